"""Memories' vectors, and the model that they belong to. They have unit length, so the inner product is the cosine.

Each connection of a process that embeds holds a shared lock named after its model, and checks the recorded
model once it has the lock. The record changes only under the exclusive lock of the model that it names.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any

from pgvector import HalfVector
from sqlalchemy import (
    ColumnElement,
    Executable,
    Float,
    Text,
    and_,
    any_,
    bindparam,
    cast,
    func,
    select,
    true,
    union,
)

from keepwell.store import bank_indexes
from keepwell.store.database import Precompiled, Session
from keepwell.store.expressions import (
    BANK,
    IDS,
    LIMIT,
    OF_BANK,
    Conditions,
    Query,
    among,
    array_of,
    array_parameter,
    constant,
    each,
    has_row,
    lookup,
    rows_of,
    upsert,
)
from keepwell.store.filters import REPLACED_SINCE, Filter
from keepwell.store.records import Bank
from keepwell.store.tables import HalfVec, jobs, memories, observations, properties, vectors
from keepwell.vocabulary import Vector

EXACTLY_UP_TO = 1000  # replaced versions, of those that were current at the time asked for
REPLACED_BREADTH = 120  # they are a small part of a bank, and of what is found
_LOCKS = 0x7665_6374  # the first half of the key of each model's lock

_QUERY = bindparam("query", type_=HalfVec())


def _distance(embedding: ColumnElement[Any]) -> ColumnElement[float]:
    """The negated inner product with the parameter `query`, which is what an index is ordered by."""
    return embedding.op("<#>", return_type=Float())(_QUERY)


def cosine(embedding: ColumnElement[Any]) -> ColumnElement[float]:
    """The cosine to the parameter `query`."""
    return -_distance(embedding)


def _add() -> Executable:
    given = each(id=IDS, embedding=array_parameter("embeddings", HalfVec()))
    memory = (
        rows_of(memories, memories.c.bank == BANK, memories.c.id == given.c.id)
        .with_for_update(read=True)
        .lateral()
    )
    rows = select(BANK, given.c.id, memory.c.retired_at.is_not(None), given.c.embedding).select_from(
        given, memory
    )
    return upsert(vectors, "embedding").from_select(["bank", "memory", "retired", "embedding"], rows)


_ADD = _add()


async def add(db: Session, bank: int, memories: Sequence[int], embeddings: Iterable[Vector]) -> None:
    """Store the vectors of those memories that still exist."""
    await db.run(_ADD, bank=bank, ids=memories, embeddings=[HalfVector(row) for row in embeddings])


_GET = Precompiled(  # saves 0.1 ms
    select(vectors.c.memory, vectors.c.embedding).where(vectors.c.bank == BANK, vectors.c.memory == any_(IDS))
)


async def get(db: Session, bank: int, memories: Sequence[int]) -> dict[int, Vector]:
    rows = await db.rows(_GET, bank=bank, ids=memories)
    return {memory: vector.to_numpy().astype("f4") for memory, vector in rows}


@lru_cache(maxsize=256)
def _nearest(
    index: tuple[int, int] | None, limit: int, conditions: Conditions, replaced: bool
) -> Precompiled:
    """`index` is the bank and the width of the index to use. Without conditions, all current memories count."""
    if index:
        bank, width = index
        distance = _distance(cast(vectors.c.embedding, HalfVec(width))).label("distance")
        # As a subquery, this is run once, before the search begins.
        setting = select(
            func.set_config(constant("hnsw.ef_search"), bindparam("breadth", type_=Text), true())
        )
        where = [vectors.c.bank == constant(bank), setting.scalar_subquery().is_not(None)]
    else:
        distance = _distance(vectors.c.embedding).label("distance")
        where = [vectors.c.bank == BANK]
    if index or not conditions:
        where.append(vectors.c.retired if replaced else ~vectors.c.retired)
    if conditions:
        where.append(
            has_row(
                memories, memories.c.bank == vectors.c.bank, memories.c.id == vectors.c.memory, *conditions
            )
        )
    query = select(vectors.c.memory, distance).where(*where).order_by(distance).limit(constant(limit))
    return Precompiled(query)  # saves 0.23 ms


def _breadth(memory_count: int) -> str:
    """How many candidates a search of the index keeps in view.

    320 keeps 97% of the exact top 10 of 100,000 memories, and 680 keeps 95% of a million. pgvector allows 1,000.
    """
    return str(min(round(320 * max(memory_count / 100_000, 1) ** 0.33), 1000))


async def nearest(db: Session, bank: Bank, query: Vector, limit: int, only: Filter) -> list[int]:
    """Nearest first: through the bank's indexes if it has them, and otherwise exactly."""
    index = (bank.id, len(query)) if bank.indexed else None
    conditions = only.conditions if only.narrows else ()
    values = {"bank": bank.id, "query": query, **only.values}
    rows = list(
        await db.rows(
            _nearest(index, limit, conditions, False), breadth=_breadth(bank.memory_count), **values
        )
    )
    if index and only.as_of:
        # Replaced versions have an index of their own, which is slow to search if few of them are wanted.
        replaced = await db.value(_replaced_since(conditions, EXACTLY_UP_TO + 1), **values)
        if len(replaced) > EXACTLY_UP_TO:
            rows += await db.rows(
                _nearest(index, limit, conditions, True), breadth=str(REPLACED_BREADTH), **values
            )
        else:
            rows += await db.rows(_NEAREST_AMONG, ids=replaced, limit=limit, **values)
    return [memory for memory, _ in sorted(rows, key=itemgetter(1))[:limit]]


@cache
def _replaced_since(conditions: Conditions, limit: int) -> Query:
    replaced = rows_of(memories, memories.c.bank == BANK, REPLACED_SINCE, *conditions)
    first = replaced.with_only_columns(memories.c.id).order_by(memories.c.retired_at)
    return select(array_of(first.limit(constant(limit))))


def _nearest_among() -> Query:
    wanted = each(id=IDS)
    vector = lookup(vectors, vectors.c.bank == BANK, vectors.c.memory == wanted.c.id)
    distance = _distance(vector.c.embedding).label("distance")
    return select(wanted.c.id, distance).select_from(wanted, vector).order_by(distance).limit(LIMIT)


_NEAREST_AMONG = _nearest_among()


async def nearest_among(
    db: Session, bank: int, query: Vector, limit: int, memories: Sequence[int]
) -> list[int]:
    return await db.column(_NEAREST_AMONG, bank=bank, query=query, ids=memories, limit=limit)


@dataclass(frozen=True)
class Space:
    name: str
    dimensions: int
    ready: bool = True  # false until a change of model has reached every observation


async def recorded(db: Session) -> Space | None:
    found = await db.value(select(properties.c.value).where(properties.c.name == "embedder"))
    return Space(**found) if found else None


async def record(db: Session, space: Space) -> None:
    await db.run(upsert(properties, "value"), name="embedder", value=asdict(space))


async def enter(db: Session, space: Space) -> None:
    """Keep the record from being changed away from `space` for as long as this connection lives."""
    await db.run(select(func.pg_advisory_lock_shared(_LOCKS, func.hashtext(space.name))))


async def lock_record(db: Session) -> None:
    await db.run(select(func.pg_advisory_xact_lock(_LOCKS)))


async def vacate(db: Session, space: Space) -> bool:
    """False if any process uses `space`. Otherwise none can until this transaction ends."""
    return bool(await db.value(select(func.pg_try_advisory_xact_lock(_LOCKS, func.hashtext(space.name)))))


async def is_empty(db: Session) -> bool:
    return not await db.value(
        select(has_row(vectors) | has_row(observations, observations.c.embedding.is_not(None)))
    )


async def clear(db: Session) -> None:
    """Drop every vector and the banks' own indexes, and the jobs that would have made more."""
    await bank_indexes.drop_all(db)
    await db.run("TRUNCATE vectors")
    await db.run(observations.update().where(observations.c.embedding.is_not(None)).values(embedding=None))
    await db.run(jobs.delete().where(among(jobs.c.kind, ["embed", "index"])))


_IS_BARE = and_(observations.c.bank == OF_BANK, observations.c.embedding.is_(None))


async def bare_observations(db: Session, bank: int, after: int, limit: int) -> dict[int, str]:
    """The texts of observations that have no vector."""
    query = select(observations.c.id, observations.c.text).where(_IS_BARE, observations.c.id > after)
    return dict(await db.rows(query.order_by(observations.c.id).limit(limit), of_bank=bank))


async def fill_observations(db: Session, bank: int, ids: Sequence[int], embeddings: Vector) -> None:
    """One that was reworded meanwhile got its vector then, and keeps it."""
    rows = [
        {"of_bank": bank, "of_id": number, "embedding": HalfVector(row)}
        for number, row in zip(ids, embeddings, strict=True)
    ]
    await db.run_each(observations.update().where(_IS_BARE, observations.c.id == bindparam("of_id")), rows)


async def sample(db: Session, bank: int, limit: int) -> list[int]:
    """The bank's first and last memories that have a vector."""
    some = select(vectors.c.memory).where(vectors.c.bank == bank).limit(limit)
    return await db.column(union(some.order_by(vectors.c.memory), some.order_by(vectors.c.memory.desc())))
