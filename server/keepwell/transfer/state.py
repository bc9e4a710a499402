"""What an import keeps track of: its report, its transaction, and where each record of an export has gone."""

import re
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from keepwell.operations import indexing
from keepwell.operations.edits import Cut
from keepwell.operations.forgotten import Arriving, forgotten_in
from keepwell.operations.masked_records import Mask
from keepwell.secrets.masking import Masker
from keepwell.services import Services
from keepwell.store.banks import Writer
from keepwell.store.ids import ID, parse_id, public_id
from keepwell.store.records import Document
from keepwell.text.erasing import Finder
from keepwell.transfer.reader import ExportSummary

Progress = Callable[[int, int], None]  # how many records or notes are done, and of how many


def no_progress(done: int, total: int) -> None:
    pass


@dataclass
class Report:
    bank: str
    dry_run: bool
    memories: int = 0
    documents: int = 0
    beliefs: int = 0
    joined: int = 0  # beliefs that the bank held too
    mental_models: int = 0
    directives: int = 0
    digests: int = 0
    replaced: int = 0  # documents that got a new version
    replaced_documents: list[str] = field(default_factory=list)  # their names
    retired_documents: list[str] = field(default_factory=list)  # whose file or entity is gone
    renamed_documents: dict[str, str] = field(default_factory=dict)  # the new name for each old one
    unchanged: int = 0  # memories of an export, or notes, that the bank already had
    forgotten: int = 0  # memories left out, whole or in part, because their words had been erased
    redacted: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def note_replaced(self, document: Document) -> None:
        self.replaced += 1
        if document.name:
            self.replaced_documents.append(document.name)

    def note_secrets(self, masker: Masker) -> None:
        self.redacted = masker.redacted
        if masker.warning:
            self.notes.append(
                f"Some of it looks like secrets ({', '.join(masker.kinds)}), which this bank stores as given. "
                "`keepwell scan` masks them."
            )


class _DryRunEnded(Exception):
    """Rolls a dry run back."""


@asynccontextmanager
async def all_or_nothing(services: Services, report: Report, action: str) -> AsyncIterator[Writer]:
    with suppress(_DryRunEnded):
        async with services.writing(report.bank, action, create=True) as writer:
            yield writer
            if report.dry_run:
                raise _DryRunEnded
            writer.subject = f"{report.memories} added"
            await indexing.index_when_large(services, writer.db, writer.bank, writer.memory_count)


@dataclass
class ImportState:
    """Where the records of one export have gone. Every key and set member is an id as the file has it."""

    services: Services
    writer: Writer
    file: ExportSummary
    exact: bool  # the bank has never held a record, so each keeps its number
    mask: Mask
    report: Report
    numbers: dict[int, int] = field(default_factory=dict)
    memories: dict[int, int] = field(default_factory=dict)
    known: set[int] = field(default_factory=set)  # memories that the bank had already
    left_out: set[int] = field(default_factory=set)  # memories whose words must not come in by any way
    # Those of `left_out` that came in without their forgotten sentences.
    cuts: dict[int, Cut] = field(default_factory=dict)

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
