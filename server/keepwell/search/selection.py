"""Choosing the results from a ranking: a belief and its evidence take one place, and what holds comes first."""

from collections.abc import Collection
from dataclasses import replace

from keepwell.beliefs.later import Later, LaterFinder, likeliest, shown_beside
from keepwell.beliefs.view import View
from keepwell.search import fading
from keepwell.search.explain import Explainer
from keepwell.search.passages import Passages
from keepwell.search.ranking import Ranking
from keepwell.search.results import MOST_RIVALS, Result
from keepwell.search.shortlist import Claims, read_claims
from keepwell.store import memories
from keepwell.store.database import Session
from keepwell.store.filters import Filter
from keepwell.store.ids import ID
from keepwell.store.records import Bank, Memory, Observation, neighbour
from keepwell.vocabulary import ResultType

SPARE = 3  # memories read beyond those needed, since proof and age reorder near ties
LONG_RESULT = 100  # tokens; what a result is taken to cost until one has been read
# A memory matched because of a claim when the claim alone is nearly as near the query as the whole.
CLAIM_SLACK = 0.08
# The query is about each claim that is this close to the nearest claim of its memory.
FOCUS_SLACK = 0.1
LEADS_FROM = 0.6  # the chance of a doubt from which its memory is put ahead; about half of those are right
MOST_CORRECTED = 3  # The query is hardly about a result further down, so that only shows what came later.
REPEAT_WORDS = 4  # shorter texts ("Yes") mean something else each time they are said
# These three are in log-odds.
STALE_COST = 1.0
PAST_WORTH = 1.5
STEP = 0.01


async def select(
    db: Session,
    ranking: Ranking,
    wanted: int,
    room: int | None,
    types: Collection[ResultType],
    only: Filter,
    later: LaterFinder,
    every_passage: bool,
) -> list[Result]:
    """One bank's results, best first. If more matched, they are more than `wanted` or their texts overfill `room`."""
    ranking = ranking.with_rules_ahead()
    selection = _Selection(ranking, types, only)
    passages = Passages(ranking)
    read, lacking = 0, selection.lacking(wanted, room)
    while read < len(ranking.order) and lacking > 0:
        left_out = max(read - len(selection.results), 0)  # and as many may be again
        page = ranking.order[read : read + lacking + SPARE + left_out]
        read += len(page)
        places = dict(zip(ranking.ids[page].tolist(), page.tolist(), strict=True))
        found, claims = await _read(db, ranking, later.views[ranking.bank.id], list(places))
        if not every_passage:
            await passages.read_turns(db, found)
        for memory in found:
            place = places[memory.id]
            takes_one_place = not every_passage and memory.type in types
            if takes_one_place and passages.joins_shown(memory, place):
                continue
            shown = len(selection.results)
            selection.add(memory, place, claims.get(memory.id, []))
            if takes_one_place and len(selection.results) > shown:
                passages.show(memory, place)
        lacking = selection.lacking(wanted, room)
    results = _ordered([passages.with_rest(result) for result in selection.results])
    corrections = _Corrections(db, ranking, types, only, later, results)
    return await corrections.apply(wanted)


async def _read(
    db: Session, ranking: Ranking, view: View, ids: list[int]
) -> tuple[list[Memory], dict[int, Claims]]:
    """These memories in order, and their claims. Those on the shortlist have been read already."""
    found, claims = dict(ranking.shortlist.memories), ranking.shortlist.claims
    unread = [number for number in ids if number not in found]
    if unread:
        found |= {memory.id: memory for memory in await memories.get(db, ranking.bank.id, unread)}
        claims = claims | await read_claims(view, ranking.candidates, unread)
    return [found[number] for number in ids if number in found], claims


class _Selection:
    """Takes memories in rank order, and leaves out those that only repeat a result."""

    def __init__(self, ranking: Ranking, types: Collection[ResultType], only: Filter) -> None:
        self._ranking = ranking
        self._explainer = Explainer(ranking)
        self._types = types
        self._kinds = only.kinds
        self._now = only.as_of or ranking.query.now
        self._texts: set[str] = set()
        self._shown_beliefs: set[int] = set()
        self._repeats: set[int] = set()
        self.results: list[Result] = []

    def lacking(self, wanted: int, room: int | None) -> int:
        """About how many more results it takes to pass the number wanted, or else the room for their texts."""
        by_number = wanted + 1 - len(self.results)
        if room is None or by_number <= 0:
            return by_number
        taken = sum(result.text_tokens for result in self.results)
        each = max(taken // len(self.results), 1) if self.results else LONG_RESULT
        return min(by_number, (room - taken) // each + 1)

    def add(self, memory: Memory, place: int, claims: Claims) -> None:
        if memory.kind == "handoff" and memory.origin == "captured" and "handoff" not in self._kinds:
            return  # It only quotes turns that are found themselves.
        nearest, nearest_cosine = claims[0] if claims else (None, 0)
        if memory.type not in self._types:
            for belief, cosine in claims:
                if cosine >= nearest_cosine - 2 * CLAIM_SLACK and belief.id not in self._shown_beliefs:
                    self._append(memory, place, claims, belief, as_belief=True, cost=nearest_cosine - cosine)
            return
        is_beside_repeat = not self._repeats.isdisjoint(neighbour(memory.id, steps) for steps in range(-2, 3))
        if is_beside_repeat and self._ranking.is_only_context(place):
            return
        matched_by_claim = nearest is not None and nearest_cosine >= self._ranking.cosine(place) - CLAIM_SLACK
        may_show_belief = matched_by_claim and "observation" in self._types
        adds_nothing = all(belief.id in self._shown_beliefs for belief, _ in claims)
        if self._is_repeat(memory, bool(claims)) or (may_show_belief and adds_nothing):
            self._repeats.add(memory.id)
            return
        as_belief = may_show_belief and nearest is not None and _stands_for(nearest, memory)
        self._append(
            memory, place, claims, nearest if matched_by_claim or len(claims) == 1 else None, as_belief
        )

    def _is_repeat(self, memory: Memory, has_claims: bool) -> bool:
        if memory.text in self._texts:
            return has_claims or len(memory.text.split()) >= REPEAT_WORDS
        # It may be an earlier answer that was retained with its ids.
        has_ids = ID.search(memory.text) is not None
        return has_ids and any(result.unmasked_text in memory.text for result in self.results)

    def _append(
        self,
        memory: Memory,
        place: int,
        claims: Claims,
        belief: Observation | None,
        as_belief: bool,
        cost: float = 0,
    ) -> None:
        ranking, query = self._ranking, self._ranking.query
        others = () if as_belief else tuple(other for other, _ in claims if other is not belief)
        if belief and belief.status == "retracted" and not others and not query.about_the_past:
            return
        odds, hint = float(ranking.odds[place]) - cost, None
        if belief:
            self._shown_beliefs.add(belief.id)
            hint = fading.staleness_hint(belief, self._now)
            odds += fading.promotion(belief)
            if not (ranking.is_exact(place) or query.period or query.asks_when or query.about_the_past):
                odds -= fading.demotion(belief, self._now)
        if belief and as_belief:
            focus = [belief.id]
        else:
            focus = [other.id for other, cosine in claims if cosine >= claims[0][1] - FOCUS_SLACK]
        why = self._explainer.why(place)
        self._texts.add(memory.text)
        self.results.append(
            Result(ranking.bank, memory, odds, why, belief, as_belief, others, tuple(focus), hint)
        )


class _Corrections:
    """Puts what was said later beside each result, and ahead of it if the query is about what changed."""

    def __init__(
        self,
        db: Session,
        ranking: Ranking,
        types: Collection[ResultType],
        only: Filter,
        finder: LaterFinder,
        results: list[Result],
    ) -> None:
        self._db = db
        self._bank = ranking.bank
        self._query = ranking.query
        self._types = types
        self._only = only
        self._finder = finder
        self._results = results
        self._later: dict[int, list[Later]] = {}  # by belief
        self._rivals: dict[int, tuple[int, Observation]] = {}  # each with the last memory that said it
        self._memories: dict[tuple[int, int], tuple[Memory, Claims]] = {}  # by bank and id

    async def apply(self, wanted: int) -> list[Result]:
        best = self._results[:wanted]
        known = {belief.id: belief for result in best for belief in result.beliefs}
        self._later = await self._finder.about(self._bank, known.values())
        asked = best[:MOST_CORRECTED]
        await self._read_newer([belief for result in asked for belief in _asked_about(result)])
        # This goes from the last up, so that a result has its final odds before a newer one is put ahead.
        for place in reversed(range(len(asked))):
            self._correct(place)
        results = _ordered(self._results)
        own = [result for result in results[:wanted] if result.bank.id == self._bank.id]
        unknown = [belief for result in own for belief in result.beliefs if belief.id not in known]
        self._later |= await self._finder.about(self._bank, unknown)
        return [self._with_later(result) for result in results]

    def _leading(self, belief: Observation) -> list[Later]:
        """The memories that go ahead of this belief, the likeliest last."""
        return [each for each in reversed(self._later.get(belief.id, [])) if each.chance >= LEADS_FROM]

    def _rival_ids(self, belief: Observation) -> list[int]:
        newer = [each.belief for each in self._leading(belief) if each.bank.id == self._bank.id]
        return [rival for each in (belief, *newer) if each for rival in each.contested_by[:MOST_RIVALS]]

    async def _read_newer(self, asked: list[Observation]) -> None:
        """Read together every memory that may have to be added to the results."""
        view = self._finder.views[self._bank.id]
        wanted: dict[int, set[int]] = {bank: set() for bank in self._finder.views}
        for rival in await view.get({number for belief in asked for number in self._rival_ids(belief)}):
            for item in (await view.evidence(rival))[-1:]:
                self._rivals[rival.id] = (item.memory, rival)
                wanted[self._bank.id].add(item.memory)
        for belief in asked:
            for each in self._leading(belief):
                wanted[each.bank.id].add(each.memory)
        wanted[self._bank.id] -= {result.memory.id for result in self._results if not result.as_belief}
        for bank, ids in wanted.items():
            if ids:
                claims = await self._finder.views[bank].resting_on(list(ids))
                for memory in await memories.get(self._db, bank, list(ids)):
                    self._memories[bank, memory.id] = (memory, claims.get(memory.id, []))

    def _correct(self, place: int) -> None:
        result = self._results[place]
        asked = _asked_about(result)
        for belief in asked:
            why = "supersedes a match" if belief.status == "superseded" else "may outdate a match"
            for rank, each in enumerate(self._leading(belief), 1):
                self._include(each.bank, each.memory, each.belief, result.odds + rank * STEP, why)
            for number in self._rival_ids(belief):
                if number in self._rivals:
                    self._include(
                        self._bank, *self._rivals[number], result.odds - STEP, "conflicts with a match"
                    )
        if result.belief not in asked or result.belief.holds:
            return
        result = self._results[place]
        if self._query.about_the_past:
            self._results[place] = replace(result, odds=result.odds + PAST_WORTH)
        elif not any(belief.holds for belief in asked):
            self._results[place] = replace(result, odds=result.odds - STALE_COST)

    def _include(self, bank: Bank, number: int, belief: Observation | None, odds: float, why: str) -> None:
        """See that this memory, or the belief that it supports, is among the results with at least these odds."""
        for place, result in enumerate(self._results):
            shows_belief = belief is not None and any(belief.id == other.id for other in result.beliefs)
            shows_memory = result.memory.id == number and not result.as_belief
            if result.bank.id == bank.id and (shows_belief or shows_memory):
                self._results[place] = replace(result, odds=max(result.odds, odds))
                return
        if (bank.id, number) not in self._memories:
            return
        memory, claims = self._memories[bank.id, number]
        if self._only.kinds and memory.kind not in self._only.kinds:
            return
        may_show_memory = memory.type in self._types
        if belief and "observation" in self._types and (not may_show_memory or _stands_for(belief, memory)):
            self._results.append(Result(bank, memory, odds, why, belief, as_belief=True, focus=(belief.id,)))
        elif may_show_memory:
            others = tuple(other for other, _ in claims if not belief or other.id != belief.id)
            self._results.append(Result(bank, memory, odds, why, belief, others=others))

    def _with_later(self, result: Result) -> Result:
        if result.bank.id != self._bank.id:
            return result
        asked: list[Later] = []
        rest: list[Later] = []
        for belief in result.beliefs:
            itself = (result.bank.id, result.memory.id)
            found = [each for each in self._later.get(belief.id, []) if (each.bank.id, each.memory) != itself]
            (asked if belief.id in result.focus else rest).extend(found)
        if not asked and not rest:
            return result
        return replace(result, later=shown_beside(likeliest(asked), likeliest(rest)))


def _asked_about(result: Result) -> list[Observation]:
    return [belief for belief in result.beliefs if belief.id in result.focus]


def _stands_for(belief: Observation, memory: Memory) -> bool:
    """A belief with several proofs is shown in place of a memory that says little else."""
    return belief.proof_count > 1 and len(memory.text) <= 2 * len(belief.text)


def _ordered(results: list[Result]) -> list[Result]:
    return sorted(results, key=lambda result: -result.odds)
