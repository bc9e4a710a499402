"""Searching one bank: the lanes, their fusion, reranking, and the beliefs behind what was found."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from typing import Any, get_args

from pydantic import Field

from keepwell.answers import sentences
from keepwell.arguments import Arguments, QueryText, Tags, Timestamp
from keepwell.beliefs.later import LaterFinder
from keepwell.beliefs.view import View
from keepwell.exceptions import Unavailable
from keepwell.lookup import empty_hint, linked_banks
from keepwell.search import fusion, rerank
from keepwell.search.explain import Explainer, contributions
from keepwell.search.fusion import Ranked
from keepwell.search.hits import Folder, Hit, Match
from keepwell.search.lanes import EFFORTS, Gathered, Stopwatch, gather
from keepwell.search.query import Query, read_query
from keepwell.search.signals import Signals, measure
from keepwell.services import Services
from keepwell.store import banks, memories, observations
from keepwell.store.database import Session
from keepwell.store.filters import Filter
from keepwell.store.ids import public_id
from keepwell.store.records import Bank, neighbour
from keepwell.text.plurals import count
from keepwell.vocabulary import Budget, Kind, Lane, MemoryType, ResultType, TagsMatch, Vector

ALL_LANES: tuple[Lane, ...] = get_args(Lane)
ALL_TYPES: tuple[ResultType, ...] = get_args(ResultType)
SPARE = 4  # read beyond what is wanted, since proof and age reorder near ties


class Search(Arguments):
    query: QueryText = Field(description="A question or keywords, in your own words.")
    budget: Budget = Field("mid", description="`low` is quickest; `high` reranks.")
    types: list[ResultType] = Field(
        [], description="`observation` is a belief drawn from memories. Default: all."
    )
    kinds: list[Kind] = Field([], description="Only these kinds.")
    tags: Tags = Field([], description="Only memories with these tags.")
    tags_match: TagsMatch = Field("any", description="`any` and `all` also admit untagged memories.")
    query_timestamp: Timestamp | None = Field(
        None, description='The time, with offset, that "yesterday" counts from.'
    )
    as_of: Timestamp | None = Field(None, description="Answer with what held at this time.")

    def filter(self) -> Filter:
        types = set(self.types or ALL_TYPES)
        raw: list[MemoryType] = [type_ for type_ in get_args(MemoryType) if type_ in types]
        return Filter(
            type=raw[0] if len(types) == len(raw) == 1 else None,
            kinds=tuple(self.kinds),
            tags=tuple(self.tags),
            tags_match=self.tags_match,
            as_of=self.as_of,
            believed=not raw,
        )


@dataclass(frozen=True)
class Found:
    bank: Bank | None
    hits: list[Hit] = field(default_factory=list)
    more: bool = False
    note: str | None = None
    trace: dict[str, Any] | None = None
    searched: list[Bank] = field(default_factory=list)  # the banks that had anything in them


async def find(
    services: Services,
    name: str,
    search: Search,
    wanted: int,
    lanes: Collection[Lane] = ALL_LANES,
    trace: bool = False,
    *,
    linked: bool = True,
) -> Found:
    """Search a bank and, unless `linked` is false, those that it is linked to."""
    query = read_query(search.query, search.query_timestamp or search.as_of or datetime.now(UTC))
    run = _Run(services, search, query, wanted, lanes)
    async with services.database.read() as db:
        bank = await banks.find(db, name)
        readable = [bank, *(await linked_banks(services, db, bank) if linked else [])] if bank else []
        filled = [each for each in readable if each.memory_count or search.as_of]
        if not filled:
            await banks.note_missed_read(db, name)
            return Found(bank, note=await empty_hint(services, db, name, bank))
        later = LaterFinder(db, filled, search.filter())
        hits = [hit for each in filled for hit in await run.search(db, each, later, trace)]
    hits = _distinct(sorted(hits, key=lambda hit: -hit.odds))
    details = {"milliseconds": run.timed.rounded(), "candidates": run.candidates} if trace else None
    return Found(
        bank, hits[:wanted], len(hits) > wanted, " ".join(dict.fromkeys(run.notes)) or None, details, filled
    )


def _distinct(hits: list[Hit]) -> list[Hit]:
    """A memory may have been found in its own bank, and brought in beside a linked bank's belief too."""
    places: dict[tuple[int, int, str], Hit] = {}
    for hit in hits:
        places.setdefault((hit.bank.id, hit.memory.id, hit.text), hit)
    return list(places.values())


class _Run:
    """One query, embedded once for however many banks."""

    def __init__(
        self, services: Services, search: Search, query: Query, wanted: int, lanes: Collection[Lane]
    ) -> None:
        self._services = services
        self._search = search
        self._query = query
        self._wanted = wanted
        self._lanes = lanes
        self._embed = cache(lambda text: asyncio.ensure_future(self._embedding(text)))
        self.timed = Stopwatch()
        self.notes: list[str] = []
        self.candidates: list[dict[str, Any]] = []

    async def search(self, db: Session, bank: Bank, later: LaterFinder, trace: bool) -> list[Hit]:
        query, only, timed = self._query, self._search.filter(), self.timed
        effort = EFFORTS[self._search.budget].for_results(self._wanted)
        gathered = await gather(
            db, bank, query, self._embed, only=only, lanes=self._lanes, effort=effort, timed=timed
        )
        with timed("fusion"):
            signals = measure(query, gathered, temporal="temporal" in self._lanes)
            ranked = fusion.rank(query, gathered, signals, bank.memory_count)
        if self._search.budget == "high":
            with timed("rerank"):
                ranked = await self._rerank(db, bank, ranked)
        if trace:
            self.candidates += _traced(bank, signals, ranked)
        with timed("beliefs"):
            view, explainer = later.views[bank.id], Explainer(query, gathered, signals)
            folder = Folder(db, bank, query, self._search.types or ALL_TYPES, only, later)
            read = 0
            while read < len(ranked) and len(folder.hits) <= self._wanted:
                page = ranked[read : read + max(self._wanted + SPARE, read)]
                read += len(page)
                for match in await _matches(db, bank, page, gathered, signals, explainer, view):
                    folder.add(match)
            return await folder.finish(self._wanted)

    async def _embedding(self, text: str) -> Vector | None:
        try:
            return (await self._services.embedder.embed([text]))[0] if "semantic" in self._lanes else None
        except Unavailable as error:
            self.notes.append(f"Searched without the semantic lane. {error}")
            return None

    async def _rerank(self, db: Session, bank: Bank, ranked: list[Ranked]) -> list[Ranked]:
        found = await memories.get(db, bank.id, [entry.memory for entry in ranked[: rerank.COUNT]])
        earlier = await memories.get(
            db, bank.id, [neighbour(memory.id, -1) for memory in found if memory.speaker]
        )
        before = {neighbour(memory.id, 1): memory.text for memory in earlier}
        texts = {m.id: rerank.readings(m.with_heading, before.get(m.id)) for m in found}
        try:
            return await rerank.blend(self._services.reranker, self._query.text, ranked, texts)
        except Unavailable as error:
            self.notes.append(f"Not reranked. {error}")
            return ranked


async def _matches(
    db: Session,
    bank: Bank,
    page: list[Ranked],
    gathered: Gathered,
    signals: Signals,
    explainer: Explainer,
    view: View,
) -> list[Match]:
    ranked = {entry.memory: entry for entry in page}
    resting = await observations.resting_on(db, bank.id, list(ranked), gathered.embedding)
    seen = await view.seen([belief for found in resting.values() for belief, _ in found])
    matches = []
    for memory in await memories.get(db, bank.id, list(ranked)):
        entry = ranked[memory.id]
        matches.append(
            Match(
                memory=memory,
                odds=entry.odds,
                why=explainer.why(entry),
                cosine=float(signals.values["cosine"][entry.place]),
                exact=bool(
                    signals.values["identifier"][entry.place]
                    or signals.values["coverage"][entry.place] > 0.99
                ),
                by_context=not signals.values["keyword"][entry.place]
                and signals.values["cosine"][entry.place] < fusion.RELATED,
                beliefs=[(seen[b.id], cosine) for b, cosine in resting.get(memory.id, []) if b.id in seen],
            )
        )
    return matches


def _traced(bank: Bank, signals: Signals, ranked: list[Ranked]) -> list[dict[str, Any]]:
    """Every candidate, the relevant ones first."""
    kept = {entry.place: entry for entry in ranked}
    reranked = {entry.place: {"rerank": entry.rerank} for entry in ranked if entry.rerank is not None}
    return [
        {
            "id": public_id(bank, "mem", int(signals.ids[place])),
            "relevant": place in kept,
            "lanes": contributions(signals, place) | reranked.get(place, {}),
            "signals": {name: round(float(v[place]), 4) for name, v in signals.values.items() if v[place]},
        }
        for place in [*kept, *(place for place in range(len(signals.ids)) if place not in kept)]
    ]


MORE = "More matched: raise limit or max_tokens."


def note_on(found: Found, search: Search, more: bool) -> str | None:
    if found.hits or not found.searched:
        return sentences(found.note, MORE if more else None)
    filtered = " that pass the filter" if search.filter().narrows else ""
    among = count(sum(bank.memory_count for bank in found.searched), "memory")
    names = ", ".join(f"'{bank.name}'" for bank in found.searched)
    return sentences(found.note, f"No relevant memories{filtered} among {among} in {names}.")
