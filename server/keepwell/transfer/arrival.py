"""The state of one export's way into a bank: where each of its records has gone."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from keepwell.operations.edits import Cut
from keepwell.operations.forgotten import Arriving, forgotten_in
from keepwell.operations.masked_records import Mask
from keepwell.services import Services
from keepwell.store.banks import Writer
from keepwell.store.ids import ID, parse_id, public_id
from keepwell.text.erasing import Finder
from keepwell.transfer.reader import Survey
from keepwell.transfer.report import Report


@dataclass
class Arrival:
    """Every key and member here is an id as the file has it."""

    services: Services
    writer: Writer
    file: Survey
    exact: bool  # the bank has never held a record, so each keeps its number
    mask: Mask
    report: Report
    numbers: dict[int, int] = field(default_factory=dict)
    memories: dict[int, int] = field(default_factory=dict)
    known: set[int] = field(default_factory=set)  # memories that the bank had already
    left_out: set[int] = field(default_factory=set)  # memories whose words must not come in by any way
    cuts: dict[int, Cut] = field(
        default_factory=dict
    )  # those of them that came in without a forgotten sentence

    async def forgotten_in(self, texts: Iterable[str | None]) -> Finder:
        """Finds the sentences in these texts that the bank has forgotten."""
        [found] = await forgotten_in(self.writer.db, self.writer.bank, [Arriving(list(filter(None, texts)))])
        return Finder(found)

    def number(self, number: int) -> int:
        """A record's number here, given out when it is first named."""
        if number not in self.numbers:
            self.numbers[number] = number if self.exact else self.writer.number()
        return self.numbers[number]

    def memory(self, memory: int | None) -> int | None:
        return memory if self.exact or memory is None else self.memories.get(memory)

    def cited(self, text: str) -> str:
        """The text with the ids that its records have here."""
        return ID.sub(self._citation, text)

    def _citation(self, found: re.Match[str]) -> str:
        cited = parse_id(found[0])
        if cited is None or cited.tag != self.file.bank.tag:
            return found[0]
        here = self.memories if cited.type == "mem" else self.numbers
        number = cited.number if self.exact else here.get(cited.number)
        return found[0] if number is None else public_id(self.writer.bank, cited.type, number)
