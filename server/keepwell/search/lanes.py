"""Running the four lanes: each nominates memories, and all nominees are then profiled alike."""

import re
import time
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keepwell.models.calibration import Scale
from keepwell.search.keyword import Ids, Keywords
from keepwell.search.query import Query
from keepwell.store import candidates, entities, memories, postings, vectors
from keepwell.store.candidates import Step
from keepwell.store.database import Session
from keepwell.store.filters import Filter
from keepwell.store.records import Bank, Entity, document_of, neighbour
from keepwell.text.terms import terms
from keepwell.vocabulary import Budget, Lane, Vector

MAX_FAN_OUT = 24  # an entity with more mentions than this says little about any of them, and is not walked
BROAD_SPARE = 50  # times as many matches are tried against a broad filter, which may admit only 2% of them
RULES = 3  # the nearest rules and preferences are candidates, whatever else their memories say
UBIQUITOUS_SHARE = 0.2  # of a bank's memories; each of two people talking has half


@dataclass(frozen=True)
class Effort:
    nominees: int  # from each lane
    with_neighbours: int  # of each lane's best, whose neighbours in the document are candidates too
    seeds: int  # of each lane's best, from which the graph is walked
    shortlist: int  # of the best candidates, which are read in full and measured again

    def for_results(self, wanted: int) -> "Effort":
        return replace(self, nominees=max(self.nominees, wanted + 1))


EFFORTS: dict[Budget, Effort] = {
    "low": Effort(nominees=20, with_neighbours=6, seeds=0, shortlist=12),
    "mid": Effort(nominees=50, with_neighbours=20, seeds=2, shortlist=30),
    "high": Effort(nominees=100, with_neighbours=40, seeds=3, shortlist=50),
}


@dataclass(frozen=True)
class Candidates:
    profiles: NDArray[Any]  # of candidates.PROFILE, by id
    keywords: Keywords
    named: list[Entity]
    ubiquitous: list[str]  # names in the query that were left out of its vector
    steps: list[Step]
    embedding: Vector | None
    scale: Scale  # for its cosines; those in the profiles are already on it
    rules: list[int]  # the memories that gave the rules and preferences nearest the query


class Stopwatch:
    def __init__(self) -> None:
        self.milliseconds: dict[str, float] = {}

    def rounded(self) -> dict[str, float]:
        return {stage: round(taken, 2) for stage, taken in self.milliseconds.items()}

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.milliseconds[stage] = self.milliseconds.get(stage, 0) + (time.perf_counter() - start) * 1000


async def gather(
    db: Session,
    bank: Bank,
    query: Query,
    embed: Callable[[str], Awaitable[tuple[Vector | None, Scale]]],
    *,
    only: Filter,
    lanes: Collection[Lane],
    effort: Effort,
    timed: Stopwatch,
) -> Candidates:
    with timed("graph"):
        aliases = await entities.by_alias(db, bank.id, query.keys if "graph" in lanes else ())
        named = list({entity.id: entity for found in aliases.values() for entity in found}.values())
    most = max(MAX_FAN_OUT, UBIQUITOUS_SHARE * bank.memory_count)
    ubiquitous = [key for key, found in aliases.items() if any(e.mention_count > most for e in found)]
    # The keyword lane runs while the query is being embedded.
    embedding = embed(_without(ubiquitous, query.text))
    narrowed = await memories.narrowed(db, bank, only)
    with timed("keyword"):
        wanted = query.terms + query.joined if "keyword" in lanes else ()
        keywords = Keywords(query, await postings.read(db, bank.id, wanted) if wanted else None, bank)
        by_keyword = await _best_by_keyword(db, bank, keywords, effort.nominees, narrowed)
    with timed("embedding"):
        vector, scale = await embedding
    with timed("semantic"):
        by_meaning = await _nearest(db, bank, vector, effort.nominees, narrowed)
        rules = [] if vector is None else await candidates.nearest_rules(db, bank.id, vector, RULES, only)
    with timed("temporal"):
        by_time = (
            await _in_period(db, bank, query, vector, effort, narrowed) if "temporal" in lanes else _ids([])
        )
    with timed("graph"):
        seeds = list({*by_keyword[: effort.seeds].tolist(), *by_meaning[: effort.seeds].tolist()})
        walks = "graph" in lanes and seeds
        steps = await candidates.walk(db, bank.id, [e.id for e in named], seeds, MAX_FAN_OUT) if walks else []
        by_graph = _ids([memory for step in steps for memory in step.memories][: effort.nominees * 2])
    with timed("profiles"):
        best = np.concatenate([lane[: effort.with_neighbours] for lane in (by_keyword, by_meaning)])
        ids = np.unique(
            np.concatenate([by_keyword, by_meaning, by_time, by_graph, _ids(rules), _neighbours(best)])
        )
        names = [name for key, found in aliases.items() for name in (key, *(e.name.lower() for e in found))]
        profiles = await candidates.profiles(db, bank.id, ids.tolist(), vector, names, only)
    profiles["cosine"] = scale(profiles["cosine"])
    return Candidates(profiles, keywords, named, ubiquitous, steps, vector, scale, rules)


def _without(names: list[str], text: str) -> str:
    """A name weighs heavily in a vector. One that is all over the bank would drown what is being asked."""
    if not names:
        return text
    any_name = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    rest = re.sub(rf"\b(?:{any_name})(?:['’]s)?\b ?", "", text, flags=re.IGNORECASE)
    return rest if terms(rest) else text


def _ids(values: list[int]) -> Ids:
    return np.array(values, np.int64)


async def _best_by_keyword(db: Session, bank: Bank, keywords: Keywords, limit: int, only: Filter) -> Ids:
    if only.among is not None:
        return keywords.nominate(limit, _ids(list(only.among)))
    if not only.narrows:
        return keywords.nominate(limit, None)
    best = keywords.nominate(limit * BROAD_SPARE, None)
    return _ids(await candidates.first_passing(db, bank.id, best.tolist(), limit, only))


async def _nearest(db: Session, bank: Bank, vector: Vector | None, limit: int, only: Filter) -> Ids:
    if vector is None:
        return _ids([])
    if only.among is not None:
        return _ids(await vectors.nearest_among(db, bank.id, vector, limit, list(only.among)))
    return _ids(await vectors.nearest(db, bank, vector, limit, only))


async def _in_period(
    db: Session, bank: Bank, query: Query, vector: Vector | None, effort: Effort, only: Filter
) -> Ids:
    if query.period is None:
        return _ids([])
    found = await candidates.in_period(
        db, bank.id, query.period.start, query.period.end, effort.nominees * 8, only
    )
    if len(found) > effort.nominees and vector is not None and query.terms:
        return _ids(await vectors.nearest_among(db, bank.id, vector, effort.nominees, found))
    return _ids(sorted(found)[-effort.nominees * 2 :])


def _neighbours(ids: Ids) -> Ids:
    around: Ids = np.column_stack([neighbour(ids, steps) for steps in (-2, -1, 1, 2)]).ravel()
    return np.extract(document_of(around) == document_of(np.repeat(ids, 4)), around)
