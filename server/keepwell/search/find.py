"""Searching a bank from query to results: the lanes, the ranking, reranking, and the choice of results."""

import asyncio
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from typing import Self, get_args

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from keepwell.answers import sentences
from keepwell.arguments import Arguments, QueryText, Tags, Timestamp
from keepwell.beliefs.later import LaterFinder
from keepwell.beliefs.view import View
from keepwell.exceptions import Unavailable
from keepwell.lookup import empty_hint, linked_banks
from keepwell.models.calibration import Scale, scale_of
from keepwell.search import explain
from keepwell.search.lanes import EFFORTS, Stopwatch, gather
from keepwell.search.options import TagGroups, Window, all_of
from keepwell.search.query import read_query
from keepwell.search.ranking import Ranking, leading, rank
from keepwell.search.reranking import Readings, read_texts, rerank
from keepwell.search.results import Found, Result
from keepwell.search.selection import select
from keepwell.search.shortlist import read_shortlist
from keepwell.search.signals import measure
from keepwell.services import Services
from keepwell.store import banks
from keepwell.store.database import Session
from keepwell.store.filters import Filter
from keepwell.store.records import Bank
from keepwell.vocabulary import Budget, Kind, Lane, MemoryType, ResultType, TagsMatch, Vector

ALL_LANES: tuple[Lane, ...] = get_args(Lane)
ALL_TYPES: tuple[ResultType, ...] = get_args(ResultType)


class Search(Arguments):
    query: QueryText = Field(description="A question or keywords, in your own words.")
    budget: Budget = Field("mid", description="`low` is quickest; `high` reranks.")
    types: list[ResultType] = Field(
        [], description="`observation` is a belief drawn from memories. Default: all."
    )
    kinds: list[Kind] = Field([], description="Only these kinds.")
    tags: Tags = Field([], description="Only memories with these tags.")
    tags_match: TagsMatch = Field("any", description="`any` and `all` also admit untagged memories.")
    # These three are for programs, and take no room in an agent's list of tools.
    tag_groups: SkipJsonSchema[TagGroups] = []
    temporal_window: SkipJsonSchema[Window | None] = None
    rerank: SkipJsonSchema[bool | None] = None
    query_timestamp: Timestamp | None = Field(
        None, description='The time, with offset, that "yesterday" counts from.'
    )
    as_of: Timestamp | None = Field(None, description="Answer with what held at this time.")
    after: Timestamp | None = Field(None, description="Only what was said from this time on.")
    before: Timestamp | None = Field(None, description="Only what was said before this time.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.after and self.before and self.after >= self.before:
            raise ValueError("`after` must be earlier than `before`. For one day, give the next as `before`")
        return self

    @property
    def room(self) -> int | None:
        """The most tokens of the results' texts that can be shown, so that no more need be read."""
        return None

    def filter(self) -> Filter:
        types = set(self.types or ALL_TYPES)
        raw: list[MemoryType] = [type_ for type_ in get_args(MemoryType) if type_ in types]
        return Filter(
            type=raw[0] if len(types) == len(raw) == 1 else None,
            kinds=tuple(self.kinds),
            tags=tuple(self.tags),
            tags_match=self.tags_match,
            tag_group=all_of(self.tag_groups),
            as_of=self.as_of,
            believed=not raw,
            after=self.after,
            before=self.before,
        )


async def find(
    services: Services,
    name: str,
    search: Search,
    wanted: int,
    lanes: Collection[Lane] = ALL_LANES,
    trace: bool = False,
    *,
    linked: bool = True,
    embedded: Mapping[str, Vector] | None = None,
    every_passage: bool = False,
) -> Found:
    """Search a bank and, unless `linked` is false, those that it is linked to.

    A long turn or document takes one place, unless `every_passage` is true.
    """
    run = _Run(services, search, wanted, lanes, trace, embedded or {}, every_passage)
    async with services.database.read() as db:
        bank = await banks.find(db, name)
        readable = [bank] if bank else []
        if bank and linked:
            readable += await linked_banks(services, db, bank)
        filled = [each for each in readable if each.memory_count or search.as_of]
        if bank is None or not filled:
            await banks.note_missed_read(db, name)
            return Found(bank, warning=await empty_hint(services, db, name, bank))
        rankings = [await run.rank(db, each) for each in filled]
        reranks = search.budget == "high" if search.rerank is None else search.rerank
        if not reranks:
            return await run.select(db, bank, rankings)
        readings = [await read_texts(db, ranking) for ranking in rankings]
    # Reranking is slow, so the connection goes back to the pool meanwhile.
    rankings = [await run.rerank(*pair) for pair in zip(rankings, readings, strict=True)]
    async with services.database.read() as db:
        return await run.select(db, bank, rankings)


class _Run:
    """The steps of one search. The query is embedded once, however many banks are searched."""

    def __init__(
        self,
        services: Services,
        search: Search,
        wanted: int,
        lanes: Collection[Lane],
        trace: bool,
        embedded: Mapping[str, Vector],
        every_passage: bool,
    ) -> None:
        self._services = services
        self._search = search
        self._query = read_query(search.query, search.query_timestamp or search.as_of or datetime.now(UTC))
        if search.temporal_window:
            self._query = replace(self._query, period=search.temporal_window.period())
        self._only = search.filter()
        self._wanted = wanted
        self._lanes = lanes
        self._traces = trace
        self._embedded = embedded
        self._every_passage = every_passage
        self._embed = cache(lambda text: asyncio.ensure_future(self._embedding(text)))
        self._timed = Stopwatch()
        self._warnings: list[str] = []

    async def rank(self, db: Session, bank: Bank) -> Ranking:
        effort = EFFORTS[self._search.budget].for_results(self._wanted)
        candidates = await gather(
            db,
            bank,
            self._query,
            self._embed,
            only=self._only,
            lanes=self._lanes,
            effort=effort,
            timed=self._timed,
        )
        with self._timed("fusion"):
            signals = measure(self._query, candidates, temporal="temporal" in self._lanes)
            best = leading(candidates, signals, effort.shortlist)
        with self._timed("shortlist"):
            shortlist = await read_shortlist(db, bank, View(db, bank, self._only), candidates, best)
            return rank(bank, self._query, candidates, signals, shortlist)

    async def rerank(self, ranking: Ranking, readings: Readings) -> Ranking:
        with self._timed("rerank"):
            try:
                return await rerank(self._services.reranker, ranking, readings)
            except Unavailable as error:
                self._warnings.append(f"Not reranked. {error}")
                return ranking

    async def select(self, db: Session, bank: Bank, rankings: list[Ranking]) -> Found:
        searched = [ranking.bank for ranking in rankings]
        later = LaterFinder(db, searched, self._only)
        types = self._search.types or ALL_TYPES
        results: list[Result] = []
        with self._timed("beliefs"):
            for ranking in rankings:
                results += await select(
                    db,
                    ranking,
                    self._wanted,
                    self._search.room,
                    types,
                    self._only,
                    later,
                    self._every_passage,
                )
        if bank.links:
            results = [replace(result, names_bank=True) for result in _merged(results)]
        trace = None
        if self._traces:
            candidates = [candidate for ranking in rankings for candidate in explain.trace(ranking)]
            trace = {"milliseconds": self._timed.rounded(), "candidates": candidates}
        return Found(
            bank,
            results[: self._wanted],
            more=len(results) > self._wanted,
            warning=sentences(*dict.fromkeys(self._warnings)),
            searched=searched,
            filtered=self._only.narrows,
            trace=trace,
        )

    async def _embedding(self, text: str) -> tuple[Vector | None, Scale]:
        if "semantic" not in self._lanes:
            return None, Scale()
        embedder = self._services.embedder
        try:
            vector = self._embedded[text] if text in self._embedded else (await embedder.embed([text]))[0]
            return vector, await scale_of(embedder)
        except Unavailable as error:
            self._warnings.append(f"Searched without the semantic lane. {error}")
            return None, Scale()


def _merged(results: list[Result]) -> list[Result]:
    """Several banks' results, best first. A memory may be found in its own bank and beside another's belief."""
    distinct: dict[tuple[int, int, str], Result] = {}
    for result in sorted(results, key=lambda result: -result.odds):
        distinct.setdefault((result.bank.id, result.memory.id, result.unmasked_text), result)
    return list(distinct.values())
