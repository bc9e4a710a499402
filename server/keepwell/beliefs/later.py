"""What was said later about a belief: its successor, or the memories that may outdate it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from keepwell.beliefs.claims import PASSAGE_LENGTH
from keepwell.beliefs.view import View
from keepwell.store import doubts
from keepwell.store.database import Session
from keepwell.store.filters import Filter
from keepwell.store.records import Bank, Observation

MOST_LATER = 2
MOST_STEPS = 4  # of a chain of doubts; a chain of supersessions counts as one


@dataclass(frozen=True)
class Later:
    bank: Bank
    memory: int
    text: str
    said_at: datetime
    chance: float  # that it outdates the belief; 1 for a successor
    belief: Observation | None  # the memory's claim that bears on it


class LaterFinder:
    """Follows each chain to its newest memory, among the banks and under the filter that a caller reads."""

    def __init__(self, db: Session, banks: Sequence[Bank], only: Filter) -> None:
        self._db = db
        self._banks = {bank.id: bank for bank in banks}
        self._only = only
        self.views = {bank.id: View(db, bank, only) for bank in banks}

    async def about(
        self, bank: Bank, beliefs: Collection[Observation], steps: int = MOST_STEPS
    ) -> dict[int, list[Later]]:
        """For each belief that has any, the likeliest first."""
        found = await self._next(bank, beliefs)
        if steps == 1:
            return found
        onward: dict[tuple[int, int], list[Later]] = {}
        for other in {each.bank.id: each.bank for own in found.values() for each in own}.values():
            heirs = [
                each.belief for own in found.values() for each in own if each.belief and each.bank is other
            ]
            for number, further in (await self.about(other, heirs, steps - 1)).items():
                onward[other.id, number] = further
        return {
            number: _best([newest for each in own for newest in _followed(each, onward)])
            for number, own in found.items()
        }

    async def _next(self, bank: Bank, beliefs: Collection[Observation]) -> dict[int, list[Later]]:
        found: defaultdict[int, list[Later]] = defaultdict(list)
        view = self.views[bank.id]
        superseded = {belief.id: belief for belief in beliefs if belief.status == "superseded"}
        await view.get(superseded)  # loads their rivals together
        for belief in superseded.values():
            for successor in await view.successors(belief):
                found[belief.id] += await self._successor(bank, successor)
        holding = {belief.id: belief for belief in beliefs if belief.holds}
        raised = (
            await doubts.about(self._db, list(self._banks), bank.id, holding, self._only) if holding else []
        )
        heirs: dict[tuple[int, int], Observation] = {}
        for number in {doubt.bank for doubt in raised}:
            wanted = {doubt.successor for doubt in raised if doubt.bank == number and doubt.successor}
            heirs |= {(number, heir.id): heir for heir in await self.views[number].current(wanted)}
        for doubt in raised:
            heir = heirs.get((doubt.bank, doubt.successor or 0))
            # A belief that was said or confirmed again since is not in doubt.
            if doubt.said_at >= holding[doubt.belief].last_said_at and not (
                heir and heir.status == "retracted"
            ):
                text = _shown(doubt.text, doubt.heading, doubt.start, doubt.stop)
                later = Later(self._banks[doubt.bank], doubt.memory, text, doubt.said_at, doubt.chance, heir)
                found[doubt.belief].append(later)
        return {number: _best(own) for number, own in found.items() if own}

    async def _successor(self, bank: Bank, belief: Observation) -> list[Later]:
        memory = await self.views[bank.id].latest_memory(belief)
        if memory is None:
            return []
        text = memory.text if len(memory.text) <= PASSAGE_LENGTH and not memory.heading else belief.text
        return [Later(bank, memory.id, text, memory.said_at, 1.0, belief)]


def _followed(later: Later, onward: dict[tuple[int, int], list[Later]]) -> list[Later]:
    """One that has been superseded gives way to its successor. One that is only in doubt stays beside the newer."""
    further = onward.get((later.bank.id, later.belief.id), []) if later.belief else []
    newer = [replace(each, chance=each.chance * later.chance) for each in further]
    return newer if later.belief and not later.belief.holds else [later, *newer]


def _best(found: Collection[Later]) -> list[Later]:
    ordered = sorted(found, key=lambda each: (each.chance, each.said_at))
    distinct = {(each.bank.id, each.memory): each for each in ordered}
    return sorted(distinct.values(), key=lambda each: (each.chance, each.said_at), reverse=True)[:MOST_LATER]


def merged(lists: Collection[Sequence[Later]]) -> list[Later]:
    """The likeliest for several beliefs together."""
    return _best([each for own in lists for each in own])


def _shown(text: str, heading: str | None, start: int, stop: int) -> str:
    words = text if len(text) <= PASSAGE_LENGTH else text[start:stop]
    return f"{heading}: {words}" if heading and not words.startswith("#") else words
