"""What was said later about a belief: its successor, or the memories that may outdate it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from keepwell.answers import Answer, day
from keepwell.beliefs.claims import PASSAGE_LENGTH
from keepwell.beliefs.view import View
from keepwell.secrets.masking import masked_answer
from keepwell.store import doubts
from keepwell.store.database import Session
from keepwell.store.filters import Filter
from keepwell.store.ids import public_id
from keepwell.store.records import Bank, Observation
from keepwell.text.timestamps import in_offset
from keepwell.text.tokens import shorten

MOST_LATER = 2
LATER_TOKENS = 160
MOST_STEPS = 4  # of a chain of doubts; a chain of supersessions counts as one


@dataclass(frozen=True)
class Later:
    bank: Bank
    memory: int
    text: str
    said_at: datetime
    chance: float  # that it outdates the belief; 1 for a successor
    belief: Observation | None  # the memory's claim that bears on it


class LaterNote(Answer):
    """A later memory that ends a belief, or may."""

    id: str
    text: str
    date: str


def later_note(later: Later) -> LaterNote:
    text = shorten(masked_answer(later.bank, later.text), LATER_TOKENS)
    return LaterNote(id=public_id(later.bank, "mem", later.memory), text=text, date=day(later.said_at))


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
        found: defaultdict[int, list[Later]] = defaultdict(list)
        for number, later in [*await self._successors(bank, beliefs), *await self._doubts(bank, beliefs)]:
            found[number].append(later)
        direct = {number: likeliest(own) for number, own in found.items()}
        if steps == 1:
            return direct
        newer: defaultdict[int, list[Observation]] = defaultdict(list)
        for own in direct.values():
            for each in own:
                if each.belief:
                    newer[each.bank.id].append(each.belief)
        onward: dict[tuple[int, int], list[Later]] = {}
        for other, newer_beliefs in newer.items():
            further = await self.about(self._banks[other], newer_beliefs, steps - 1)
            onward |= {(other, number): own for number, own in further.items()}
        return {
            number: likeliest(newest for each in own for newest in _followed(each, onward))
            for number, own in direct.items()
        }

    async def _successors(self, bank: Bank, beliefs: Collection[Observation]) -> list[tuple[int, Later]]:
        """What holds in the place of each superseded belief, with that belief's id."""
        view = self.views[bank.id]
        successors = await view.successors_of([belief for belief in beliefs if belief.status == "superseded"])
        latest = await view.latest_memories([each for own in successors.values() for each in own])
        found = []
        for number, own in successors.items():
            for successor in own:
                memory = latest.get(successor.id)
                if memory:
                    is_short_note = len(memory.text) <= PASSAGE_LENGTH and not memory.heading
                    text = memory.text if is_short_note else successor.text
                    found.append((number, Later(bank, memory.id, text, memory.said_locally, 1.0, successor)))
        return found

    async def _doubts(self, bank: Bank, beliefs: Collection[Observation]) -> list[tuple[int, Later]]:
        """What may outdate each belief that holds, with that belief's id."""
        holding = {belief.id: belief for belief in beliefs if belief.holds}
        if not holding:
            return []
        raised = await doubts.about(self._db, list(self._banks), bank.id, holding, self._only)
        # A belief that was said or confirmed again since is not in doubt.
        raised = [doubt for doubt in raised if doubt.said_at >= holding[doubt.belief].last_said_at]
        claims: dict[tuple[int, int], Observation] = {}
        for number in {doubt.bank for doubt in raised}:
            wanted = {doubt.successor for doubt in raised if doubt.bank == number and doubt.successor}
            claims |= {(number, claim.id): claim for claim in await self.views[number].current(wanted)}
        found = []
        for doubt in raised:
            claim = claims.get((doubt.bank, doubt.successor or 0))
            if claim is None or claim.status != "retracted":
                text = _shown(doubt.text, doubt.heading, doubt.start, doubt.stop)
                said_at = in_offset(doubt.said_at, doubt.utc_offset)
                later = Later(self._banks[doubt.bank], doubt.memory, text, said_at, doubt.chance, claim)
                found.append((doubt.belief, later))
        return found


def _followed(later: Later, onward: dict[tuple[int, int], list[Later]]) -> list[Later]:
    """One that has been superseded gives way to its successor. One that is only in doubt stays beside the newer."""
    further = onward.get((later.bank.id, later.belief.id), []) if later.belief else []
    newer = [replace(each, chance=each.chance * later.chance) for each in further]
    return newer if later.belief and not later.belief.holds else [later, *newer]


def likeliest(found: Iterable[Later]) -> list[Later]:
    """The few that most likely outdate a belief, each memory once, the likeliest first."""
    distinct: dict[tuple[int, int], Later] = {}
    for each in sorted(found, key=lambda each: (each.chance, each.said_at), reverse=True):
        distinct.setdefault((each.bank.id, each.memory), each)
    return list(distinct.values())[:MOST_LATER]


def shown_beside(first: list[Later], rest: list[Later]) -> tuple[Later, ...]:
    """As many as a result shows, newest first. Those in `first` are chosen before the rest."""
    chosen = first + [each for each in rest if all(each.memory != other.memory for other in first)]
    return tuple(sorted(chosen[:MOST_LATER], key=lambda each: each.said_at, reverse=True))


def _shown(text: str, heading: str | None, start: int, stop: int) -> str:
    words = text if len(text) <= PASSAGE_LENGTH else text[start:stop]
    return f"{heading}: {words}" if heading and not words.startswith("#") else words
