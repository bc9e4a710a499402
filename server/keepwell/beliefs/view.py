"""Beliefs as one caller sees them: now or at a past time, and through their tags."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from keepwell.beliefs.status import Derived, statuses
from keepwell.store import memories, observations
from keepwell.store.database import Session
from keepwell.store.filters import EVERYTHING, Filter
from keepwell.store.records import Bank, Evidence, Memory, Observation, Rivalry
from keepwell.vocabulary import Vector

# A belief's status depends on its rivals' evidence and on whether they stand, so on beliefs this far away.
REACH = 2
MAX_CHAIN = 50  # successors followed in search of the one that holds


@dataclass(frozen=True)
class Neighbourhood:
    distances: dict[int, int]
    observations: dict[int, Observation]
    evidence: dict[int, list[Evidence]]
    rivalries: list[Rivalry]

    def statuses(self, as_of: datetime | None = None) -> dict[int, Derived]:
        return statuses(self.observations, self.evidence, self.rivalries, as_of)


async def neighbourhood(
    db: Session, bank: int, ids: Collection[int], reach: int = REACH, only: Filter = EVERYTHING
) -> Neighbourhood:
    distances, frontier = dict.fromkeys(ids, 0), set(ids)
    rivalries: set[Rivalry] = set()
    for distance in range(1, reach + 1):
        if frontier:
            found = await observations.rivalries_of(db, bank, frontier)
            rivalries.update(found)
            sides = {side for rivalry in found for side in (rivalry.earlier, rivalry.later)}
            frontier = sides - distances.keys()
            distances |= dict.fromkeys(frontier, distance)
    return Neighbourhood(
        distances,
        await observations.get(db, bank, distances),
        await observations.evidence_for(db, bank, distances, only),
        sorted(rivalries, key=lambda rivalry: (rivalry.earlier, rivalry.later)),
    )


class View:
    def __init__(self, db: Session, bank: Bank, only: Filter) -> None:
        self._db = db
        self._bank = bank
        self._only = only
        self._loaded: set[int] = set()
        self._beliefs: dict[int, Observation] = {}
        self._evidence: dict[int, list[Evidence]] = {}
        self._rivalries: set[Rivalry] = set()
        # Without a time or tags, what is stored is what the caller sees.
        self._recomputes = bool(only.as_of or only.tag_conditions)

    async def seen(self, stored: Collection[Observation]) -> dict[int, Observation]:
        """Leaves out beliefs for which this view has no evidence."""
        if not self._recomputes:
            return {belief.id: belief for belief in stored}
        await self._load([belief.id for belief in stored])
        return {belief.id: self._beliefs[belief.id] for belief in stored if belief.id in self._beliefs}

    async def resting_on(
        self, ids: Sequence[int], query: Vector | None = None
    ) -> dict[int, list[tuple[Observation, float]]]:
        """The beliefs that each of these memories supports, each with its cosine to `query`, nearest first."""
        stored = await observations.resting_on(self._db, self._bank.id, ids, query)
        if not self._recomputes:
            return stored
        seen = await self.seen([belief for own in stored.values() for belief, _ in own])
        return {
            memory: [(seen[belief.id], cosine) for belief, cosine in own if belief.id in seen]
            for memory, own in stored.items()
        }

    async def current(self, ids: Collection[int]) -> list[Observation]:
        """As `get`, but quicker where nothing is recomputed."""
        if self._recomputes:
            return await self.get(ids)
        return list((await observations.get(self._db, self._bank.id, ids)).values())

    async def get(self, ids: Collection[int]) -> list[Observation]:
        await self._load(ids)
        return [self._beliefs[number] for number in ids if number in self._beliefs]

    async def ended_by(self, beliefs: Collection[Observation]) -> list[Observation]:
        """The superseded beliefs that these took the place of."""
        ids = {belief.id for belief in beliefs}
        await self._load(ids)
        earlier = {
            each.earlier for each in self._rivalries if each.later in ids and each.verdict != "disputes"
        }
        return [belief for belief in await self.get(earlier) if belief.status == "superseded"]

    async def successors(self, belief: Observation) -> list[Observation]:
        """What holds in a superseded belief's place, the latest first."""
        return (await self.successors_of([belief])).get(belief.id, [])

    async def successors_of(self, beliefs: Collection[Observation]) -> dict[int, list[Observation]]:
        """The successors of several beliefs. All their chains are followed together, a step at a time."""
        found = {}
        reached = {belief.id: belief for belief in beliefs}
        for _ in range(MAX_CHAIN):
            if not reached:
                break
            await self._load([belief.id for belief in reached.values()])
            onward = {}
            for number, belief in reached.items():
                holding, following = self._next_step(belief)
                if holding:
                    found[number] = holding
                elif following:
                    onward[number] = following
            reached = onward
        return found

    def _next_step(self, belief: Observation) -> tuple[list[Observation], Observation | None]:
        """The beliefs that ended this one and still hold, and the one to follow if none does."""
        ids = {
            each.later for each in self._rivalries if each.earlier == belief.id and each.verdict != "disputes"
        }
        rivals = [self._beliefs[number] for number in ids if number in self._beliefs]
        rivals.sort(key=lambda rival: (rival.last_said_at, rival.id), reverse=True)
        holding = [
            rival
            for rival in rivals
            if rival.holds and (rival.id == belief.superseded_by or rival.last_said_at >= belief.last_said_at)
        ]
        ended = [
            rival for rival in rivals if rival.superseded_by and rival.last_said_at > belief.last_said_at
        ]
        return holding[:2], ended[0] if ended else self._beliefs.get(belief.superseded_by or 0)

    async def evidence(self, belief: Observation) -> list[Evidence]:
        """What supports it in this view, in the order said."""
        await self._load({belief.id} - self._evidence.keys())
        as_of = self._only.as_of
        said = [
            item
            for item in self._evidence.get(belief.id, [])
            if not item.echo and (not as_of or item.said_at <= as_of)
        ]
        return [item for item in said if not item.retired_at or (as_of and item.retired_at > as_of)] or said

    async def latest_memory(self, belief: Observation) -> Memory | None:
        return (await self.latest_memories([belief])).get(belief.id)

    async def latest_memories(self, beliefs: Collection[Observation]) -> dict[int, Memory]:
        """The last memory that said each belief, by the belief's id."""
        await self._load({belief.id for belief in beliefs} - self._evidence.keys())
        latest = {belief.id: item.memory for belief in beliefs for item in (await self.evidence(belief))[-1:]}
        if not latest:
            return {}
        found = {each.id: each for each in await memories.get(self._db, self._bank.id, list(latest.values()))}
        return {number: found[memory] for number, memory in latest.items() if memory in found}

    async def _load(self, ids: Collection[int]) -> None:
        wanted = set(ids) - self._loaded
        if not wanted:
            return
        reach = REACH + 1 if self._recomputes else 1
        near = await neighbourhood(self._db, self._bank.id, wanted, reach, self._only)
        beliefs = near.observations
        if self._recomputes:
            beliefs = {
                number: derived.observation for number, derived in near.statuses(self._only.as_of).items()
            }
        self._beliefs |= {number: belief for number, belief in beliefs.items() if near.distances[number] <= 1}
        self._evidence |= near.evidence
        self._rivalries.update(near.rivalries)
        self._loaded |= wanted
