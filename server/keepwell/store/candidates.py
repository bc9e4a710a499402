"""What recall and reflect ask of the database, besides postings and nearest vectors."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    CompoundSelect,
    FromClause,
    Text,
    bindparam,
    cast,
    func,
    null,
    or_,
    select,
    union,
    union_all,
)

from keepwell.store.database import Precompiled, Session
from keepwell.store.expressions import (
    BANK,
    IDS,
    LIMIT,
    Conditions,
    Query,
    among,
    array_of,
    array_parameter,
    columns,
    constant,
    each,
    has_row,
    lookup,
    rows_of,
    value_of,
)
from keepwell.store.filters import Filter
from keepwell.store.records import Memory, Observation, neighbour, position_of
from keepwell.store.tables import (
    IS_RULE,
    Time,
    entities,
    evidence,
    links,
    memories,
    mentions,
    observations,
    vectors,
)
from keepwell.store.vectors import cosine
from keepwell.vocabulary import Status, Vector

# Times are seconds since 1970. What is missing (a vector, a period) is NaN.
PROFILE = np.dtype(
    [
        ("memory", ">i8"),
        ("cosine", ">f8"),
        ("said", ">f8"),
        ("about_start", ">f8"),
        ("about_end", ">f8"),
        ("length", ">i2"),
        ("traits", ">i2"),
        ("has_speaker", "?"),
        ("by_assistant", "?"),
        ("speaker_named", ">i4"),  # its speaker's place among the names in the query, from 1; 0 if not there
    ]
)
# A period that overlaps the one asked for is looked for among those that end at most this much later.
LONGEST_PERIOD = timedelta(days=32)
MEMORIES_PER_BELIEF = 3
LATEST_RULES = 500  # of a bank's rules and preferences, those that are compared with a query
LONGEST_TURN = 200  # passages

_WANTED = each(id=IDS)


def _wanted_memory(conditions: Conditions) -> FromClause:
    return lookup(memories, memories.c.bank == BANK, memories.c.id == _WANTED.c.id, *conditions)


@cache
def _profiles(conditions: Conditions) -> Precompiled:
    memory = _wanted_memory(conditions)
    numbers = [
        value_of(
            cosine(vectors.c.embedding), vectors, vectors.c.bank == BANK, vectors.c.memory == memory.c.id
        ),
        *(
            func.date_part(constant("epoch"), memory.c[name])
            for name in ("said_at", "about_start", "about_end")
        ),
    ]
    speaker_named = func.array_position(array_parameter("names", Text), func.lower(memory.c.speaker))
    fields = [
        *(func.float8send(func.coalesce(number, constant("NaN"))) for number in numbers),
        func.int2send(memory.c.length),
        func.int2send(memory.c.traits),
        func.boolsend(memory.c.speaker.is_not(None)),
        func.boolsend(func.coalesce(memory.c.role, constant("user")) != constant("user")),
        func.int4send(func.coalesce(speaker_named, constant(0))),
    ]
    packed: ColumnElement[Any] = func.int8send(memory.c.id)
    for field in fields:
        packed = packed.concat(field)
    query = select(func.string_agg(packed, constant(""))).select_from(_WANTED, memory)
    return Precompiled(query)  # saves 0.09 ms


async def profiles(
    db: Session, bank: int, ids: Sequence[int], query: Vector | None, names: Sequence[str], only: Filter
) -> NDArray[Any]:
    """What ranking needs to know of each memory that passes the filter, packed as `PROFILE`, by id."""
    packed = await db.value(
        _profiles(only.conditions), bank=bank, ids=ids, query=query, names=names, **only.values
    )
    found = np.frombuffer(packed or b"", PROFILE).astype(PROFILE.newbyteorder("="))
    return found[np.argsort(found["memory"])]


@cache
def _in_period(conditions: Conditions) -> Query:
    start, end = bindparam("start", type_=Time), bindparam("end", type_=Time)
    admitted = select(memories.c.id).where(memories.c.bank == BANK, *conditions).limit(LIMIT)
    said = admitted.where(memories.c.said_at >= start, memories.c.said_at < end)
    about = admitted.where(
        memories.c.about_end > start,
        memories.c.about_start < end,
        memories.c.about_end < end + LONGEST_PERIOD,
    )
    found = union(said.order_by(memories.c.said_at.desc()), about.order_by(memories.c.about_end.desc()))
    return select(array_of(found))


async def in_period(
    db: Session, bank: int, start: datetime, end: datetime, limit: int, only: Filter
) -> list[int]:
    """Memories said in the period, and memories about it; the latest `limit` of each."""
    ids: list[int] = await db.value(
        _in_period(only.conditions), bank=bank, start=start, end=end, limit=limit, **only.values
    )
    return ids


@cache
def _nearest_rules(conditions: Conditions) -> Precompiled:
    latest = (
        select(observations.c.id, cosine(observations.c.embedding).label("cosine"))
        .where(observations.c.bank == BANK, IS_RULE)
        .order_by(observations.c.last_said_at.desc())
        .limit(constant(LATEST_RULES))
        .subquery()
    )
    rule = select(latest).order_by(latest.c.cosine.desc().nulls_last()).offset(constant(0)).subquery()
    is_users = or_(
        memories.c.role == constant("user"), memories.c.speaker.is_(None), memories.c.version.is_(None)
    )
    is_admitted = has_row(
        memories, memories.c.bank == BANK, memories.c.id == evidence.c.memory, is_users, *conditions
    )
    said = rows_of(evidence, evidence.c.bank == BANK, evidence.c.observation == rule.c.id, is_admitted)
    last = (
        said.with_only_columns(evidence.c.memory)
        .order_by(evidence.c.memory.desc())
        .limit(constant(1))
        .lateral()
    )
    query = select(last.c.memory).select_from(rule, last).order_by(rule.c.cosine.desc().nulls_last())
    return Precompiled(query.limit(LIMIT))  # saves 0.15 ms


async def nearest_rules(db: Session, bank: int, query: Vector, limit: int, only: Filter) -> list[int]:
    """The memories in which the user last gave the rules and preferences that are nearest the query."""
    return await db.column(
        _nearest_rules(only.conditions), bank=bank, query=query, limit=limit, **only.values
    )


def _turn_starts() -> Query:
    wanted = each(id=IDS, earliest=array_parameter("earliest"))
    memory = lookup(memories, memories.c.bank == BANK, memories.c.id == wanted.c.id)
    before = memories.alias()
    last_of_another = value_of(
        func.max(before.c.id),
        before,
        before.c.bank == BANK,
        before.c.id.between(wanted.c.earliest, wanted.c.id),
        before.c.speaker.is_distinct_from(memory.c.speaker),
    )
    return select(wanted.c.id, func.coalesce(last_of_another, constant(0))).select_from(wanted, memory)


_TURN_STARTS = Precompiled(_turn_starts())  # saves 0.1 ms


async def turn_starts(db: Session, bank: int, ids: Sequence[int]) -> dict[int, int]:
    """For each memory, the last before it in its document that somebody else said, or 0."""
    earliest = [neighbour(memory, -min(position_of(memory), LONGEST_TURN)) for memory in ids]
    return dict(await db.rows(_TURN_STARTS, bank=bank, ids=ids, earliest=earliest))


@dataclass(frozen=True, slots=True)
class Step:
    """From a seed memory (None: from the query) to others, by an entity or (None) by a cause link."""

    seed: int | None
    entity: int | None
    name: str | None
    memories: list[int]


def _walk() -> CompoundSelect[*tuple[Any, ...]]:
    named, seeds = each(id=array_parameter("named")), each(id=array_parameter("seeds"))
    mention = lookup(mentions, mentions.c.bank == BANK, mentions.c.memory == seeds.c.id)
    origin = union_all(
        select(cast(null(), BigInteger).label("seed"), named.c.id.label("entity")),
        select(seeds.c.id, mention.c.entity).select_from(seeds, mention),
    ).subquery()
    entity = lookup(
        entities,
        entities.c.bank == BANK,
        entities.c.id == origin.c.entity,
        entities.c.mention_count <= bindparam("most"),
    )
    mentioning = rows_of(
        mentions, mentions.c.bank == BANK, mentions.c.entity == entity.c.id
    ).with_only_columns(mentions.c.memory)
    causes = rows_of(links, links.c.bank == BANK, links.c.kind == constant("cause"))
    linked = union_all(
        causes.where(links.c.source == seeds.c.id).with_only_columns(links.c.target),
        causes.where(links.c.target == seeds.c.id).with_only_columns(links.c.source),
    )
    return union_all(
        select(origin.c.seed, entity.c.id, entity.c.name, array_of(mentioning)).select_from(origin, entity),
        select(seeds.c.id, null(), null(), array_of(linked)),
    )


_WALK = Precompiled(_walk())  # saves 0.08 ms


async def walk(db: Session, bank: int, named: Sequence[int], seeds: Sequence[int], most: int) -> list[Step]:
    """One hop from the named entities and from the seeds, never by an entity with over `most` mentions."""
    return await db.all(Step, _WALK, bank=bank, named=named, seeds=seeds, most=most)


@dataclass(frozen=True, slots=True)
class Surveyed:
    belief: Observation
    embedding: Vector
    speaker: str | None  # of a memory that supports it


async def passing(db: Session, bank: int, ids: Collection[int], only: Filter) -> list[Memory]:
    """Those of these memories that pass the filter, in the order given."""
    memory = _wanted_memory(only.conditions)
    query = select(*columns(Memory, memory)).select_from(_WANTED, memory)
    return await db.all(Memory, query, bank=bank, ids=list(ids), **only.values)


@cache
def _first_passing(conditions: Conditions) -> Query:
    return select(_WANTED.c.id).select_from(_WANTED, _wanted_memory(conditions)).limit(LIMIT)


async def first_passing(db: Session, bank: int, ids: Sequence[int], limit: int, only: Filter) -> list[int]:
    """As `passing`, but only the ids of the first few. The memories after those are not read."""
    return await db.column(_first_passing(only.conditions), bank=bank, ids=ids, limit=limit, **only.values)


async def latest(db: Session, bank: int, only: Filter, limit: int) -> list[int]:
    query = select(memories.c.id).where(memories.c.bank == bank, *only.conditions)
    return await db.column(query.order_by(memories.c.serial.desc()).limit(limit), **only.values)


async def behind(db: Session, bank: int, statuses: Sequence[Status], limit: int) -> list[int]:
    """The memories that support the beliefs which last came to have one of these statuses."""
    beliefs = select(observations.c.id).where(
        observations.c.bank == bank, among(observations.c.status, statuses)
    )
    belief = beliefs.order_by(observations.c.changed_at.desc()).limit(limit).subquery()
    supports = rows_of(evidence, evidence.c.bank == bank, evidence.c.observation == belief.c.id)
    support = supports.limit(constant(MEMORIES_PER_BELIEF)).lateral()
    return await db.column(select(support.c.memory).select_from(belief, support))


async def beliefs_on(db: Session, bank: int, ids: Collection[int], only: Filter) -> list[Surveyed]:
    """The beliefs that rest on those of these memories that pass the filter."""
    memory = _wanted_memory(only.conditions)
    support = lookup(evidence, evidence.c.bank == BANK, evidence.c.memory == memory.c.id)
    resting = (
        select(support.c.observation, func.max(memory.c.speaker).label("speaker"))
        .select_from(_WANTED, memory, support)
        .group_by(support.c.observation)
        .subquery()
    )
    belief = lookup(observations, observations.c.bank == BANK, observations.c.id == resting.c.observation)
    query = (
        select(belief.c.embedding, resting.c.speaker, *columns(Observation, belief))
        .select_from(resting, belief)
        .where(belief.c.embedding.is_not(None))
        .order_by(belief.c.id)
    )
    rows = await db.rows(query, bank=bank, ids=list(ids), **only.values)
    return [
        Surveyed(Observation(*row[2:]), row.embedding.to_numpy().astype("f4"), row.speaker) for row in rows
    ]
