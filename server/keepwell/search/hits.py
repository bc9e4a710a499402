"""From ranked memories to results: a belief and its evidence take one place, and what holds comes first."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from keepwell.beliefs import fading
from keepwell.beliefs.later import MOST_LATER, Later, LaterFinder, merged
from keepwell.search.query import Query
from keepwell.store import memories, observations
from keepwell.store.database import Session
from keepwell.store.filters import Filter
from keepwell.store.ids import ID
from keepwell.store.records import Bank, Memory, Observation, neighbour
from keepwell.vocabulary import ResultType

# A memory matched because of a claim when the claim alone is nearly as near the query as the whole.
CLAIM_SLACK = 0.08
# The query is about each claim that is this close to the nearest claim of its memory.
FOCUS_SLACK = 0.1
LEADS_FROM = 0.3  # the chance of a doubt from which its memory is put ahead
REPEAT_WORDS = 4  # shorter texts ("Yes") mean something else each time they are said
# In log-odds.
STALE_COST = 1.0
PAST_WORTH = 1.5
STEP = 0.01


@dataclass(frozen=True)
class Match:
    """A memory as the search ranked it."""

    memory: Memory
    odds: float
    why: str
    cosine: float
    exact: bool
    by_context: bool  # found only for being next to a match
    beliefs: list[tuple[Observation, float]]  # that rest on it, each with its cosine, nearest first


@dataclass(frozen=True)
class Hit:
    bank: Bank
    memory: Memory
    odds: float
    why: str
    belief: Observation | None = None  # the one that made it match
    as_belief: bool = False  # shown in the belief's words, not the memory's
    others: tuple[Observation, ...] = ()  # resting on the same memory
    hint: str | None = None
    focus: tuple[int, ...] = ()  # those of its beliefs that the query is about
    later: tuple[Later, ...] = ()

    @property
    def beliefs(self) -> list[Observation]:
        return [belief for belief in (self.belief, *self.others) if belief]

    @property
    def text(self) -> str:
        return self.belief.text if self.belief and self.as_belief else self.memory.text


class Folder:
    """Takes matches in rank order."""

    def __init__(
        self,
        db: Session,
        bank: Bank,
        query: Query,
        types: Collection[ResultType],
        only: Filter,
        later: LaterFinder,
    ) -> None:
        self._db = db
        self._bank = bank
        self._query = query
        self._types = types
        self._only = only
        self._later = later
        self._view = later.views[bank.id]
        self._texts: set[str] = set()
        self._shown: set[int] = set()
        self._folded: set[int] = set()  # memories that only repeated a hit
        self.hits: list[Hit] = []

    def add(self, match: Match) -> None:
        memory = match.memory
        if memory.type not in self._types:
            nearest = match.beliefs[0][1] if match.beliefs else 0
            for belief, cosine in match.beliefs:
                if cosine >= nearest - 2 * CLAIM_SLACK and belief.id not in self._shown:
                    self._append(replace(match, odds=match.odds - (nearest - cosine)), belief, as_belief=True)
            return
        focus, cosine = match.beliefs[0] if match.beliefs else (None, 0)
        about_it = focus is not None and cosine >= match.cosine - CLAIM_SLACK
        folds = about_it and "observation" in self._types
        if match.by_context and not self._folded.isdisjoint(
            neighbour(memory.id, steps) for steps in range(-2, 3)
        ):
            return
        if self._repeats(memory, focus) or (folds and self._adds_nothing(match)):
            self._folded.add(memory.id)
            return
        repeated = focus is not None and _stands_for(focus, memory)
        self._append(
            match, focus if about_it or len(match.beliefs) == 1 else None, as_belief=folds and repeated
        )

    def _adds_nothing(self, match: Match) -> bool:
        return all(belief.id in self._shown for belief, _ in match.beliefs)

    def _repeats(self, memory: Memory, focus: Observation | None) -> bool:
        if memory.text in self._texts:
            return focus is not None or len(memory.text.split()) >= REPEAT_WORDS
        # An earlier answer that was retained with its ids.
        return bool(ID.search(memory.text)) and any(hit.text in memory.text for hit in self.hits)

    def _append(self, match: Match, belief: Observation | None, as_belief: bool) -> None:
        query, odds = self._query, match.odds
        others = () if as_belief else tuple(other for other, _ in match.beliefs if other is not belief)
        if belief and belief.status == "retracted" and not others and not query.about_the_past:
            return
        now = self._only.as_of or query.now
        if belief:
            self._shown.add(belief.id)
            odds += fading.promotion(belief)
            if not (match.exact or query.period or query.asks_when or query.about_the_past):
                odds -= fading.demotion(belief, now)
        hint = fading.staleness_hint(belief, now) if belief else None
        self._texts.add(match.memory.text)
        nearest = match.beliefs[0][1] if match.beliefs else 0
        focus = [other.id for other, cosine in match.beliefs if cosine >= nearest - FOCUS_SLACK]
        about = (belief.id,) if belief and as_belief else tuple(focus)
        self.hits.append(
            Hit(self._bank, match.memory, odds, match.why, belief, as_belief, others, hint, about)
        )

    async def finish(self, wanted: int) -> list[Hit]:
        """Rank order, with what was said later beside each hit, and ahead of it if the query is about that."""
        self.hits = _ordered(self.hits)
        best = self.hits[:wanted]
        later = await self._later.about(self._bank, [belief for hit in best for belief in hit.beliefs])
        # From the last up, so that a hit has its final odds before a newer memory is put ahead of it.
        for place, hit in reversed(list(enumerate(best))):
            await self._bring_newer(place, {belief.id: later.get(belief.id, []) for belief in hit.beliefs})
        brought = [
            hit for hit in _ordered(self.hits)[:wanted] if not any(hit.memory is b.memory for b in best)
        ]
        own = [belief for hit in brought if hit.bank.id == self._bank.id for belief in hit.beliefs]
        later |= await self._later.about(self._bank, own)
        return [self._with_later(hit, later) for hit in _ordered(self.hits)]

    def _with_later(self, hit: Hit, later: dict[int, list[Later]]) -> Hit:
        beliefs = hit.beliefs if hit.bank.id == self._bank.id else []
        found = [[each for each in later.get(b.id, []) if each.memory != hit.memory.id] for b in beliefs]
        asked = merged([own for belief, own in zip(beliefs, found, strict=True) if belief.id in hit.focus])
        rest = [each for each in merged(found) if all(each.memory != other.memory for other in asked)]
        shown = sorted([*asked, *rest][:MOST_LATER], key=lambda each: each.said_at, reverse=True)
        return replace(hit, later=tuple(shown)) if shown else hit

    async def _bring_newer(self, place: int, later: dict[int, list[Later]]) -> None:
        hit = self.hits[place]
        asked = [belief for belief in hit.beliefs if belief.id in hit.focus]
        for belief in asked:
            why = "supersedes a match" if belief.status == "superseded" else "may outdate a match"
            newer = [each for each in later[belief.id] if each.chance >= LEADS_FROM]
            for rank, each in enumerate(sorted(newer, key=lambda each: (each.chance, each.said_at)), 1):
                await self._bring(each.bank, each.memory, each.belief, hit.odds + rank * STEP, why)
            for disputed in (belief, *(each.belief for each in newer if each.bank.id == self._bank.id)):
                await self._bring_rivals(disputed, hit.odds - STEP)
        if hit.belief and hit.belief in asked and not hit.belief.holds:
            is_wholly_stale = not any(belief.holds for belief in asked)
            change = PAST_WORTH if self._query.about_the_past else -STALE_COST * is_wholly_stale
            self.hits[place] = replace(self.hits[place], odds=self.hits[place].odds + change)

    async def _bring_rivals(self, belief: Observation | None, odds: float) -> None:
        for rival in await self._view.get(belief.contested_by[:3] if belief else []):
            for item in (await self._view.evidence(rival))[-1:]:
                await self._bring(self._bank, item.memory, rival, odds, "conflicts with a match")

    async def _bring(
        self, bank: Bank, number: int, belief: Observation | None, odds: float, why: str
    ) -> None:
        """See that this memory, or the belief that it supports, is among the hits with at least these odds."""
        for place, hit in enumerate(self.hits):
            shows_belief = belief is not None and any(belief.id == other.id for other in hit.beliefs)
            if hit.bank.id == bank.id and (shows_belief or (hit.memory.id == number and not hit.as_belief)):
                self.hits[place] = replace(hit, odds=max(hit.odds, odds))
                return
        for memory in await memories.get(self._db, bank.id, [number]):
            if self._only.kinds and memory.kind not in self._only.kinds:
                continue
            shows_beliefs = belief is not None and "observation" in self._types
            if belief and shows_beliefs and (memory.type not in self._types or _stands_for(belief, memory)):
                self.hits.append(Hit(bank, memory, odds, why, belief, as_belief=True, focus=(belief.id,)))
            elif memory.type in self._types:
                resting = (await observations.resting_on(self._db, bank.id, [number])).get(number, [])
                seen = await self._later.views[bank.id].seen([other for other, _ in resting])
                others = tuple(other for other in seen.values() if not belief or other.id != belief.id)
                self.hits.append(Hit(bank, memory, odds, why, belief, others=others))


def _stands_for(belief: Observation, memory: Memory) -> bool:
    """A belief with several proofs is shown in place of a memory that says little else."""
    return belief.proof_count > 1 and len(memory.text) <= 2 * len(belief.text)


def _ordered(hits: list[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: -hit.odds)
