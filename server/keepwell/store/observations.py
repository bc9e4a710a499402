"""Queries on observations, their evidence, rivalries and history."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np
from pgvector import HalfVector
from sqlalchemy import (
    ColumnElement,
    Executable,
    FromClause,
    Text,
    and_,
    any_,
    bindparam,
    case,
    func,
    select,
    union,
)
from sqlalchemy.dialects.postgresql import insert

from keepwell.store import tables
from keepwell.store.database import Precompiled, Session, row_of
from keepwell.store.documents import name_of_document
from keepwell.store.expressions import (
    BANK,
    IDS,
    OF_BANK,
    Conditions,
    Query,
    among,
    array_parameter,
    columns,
    constant,
    contains,
    each,
    lookup,
    rows_of,
    value_of,
)
from keepwell.store.filters import EVERYTHING, Filter
from keepwell.store.records import (
    Change,
    Evidence,
    Memory,
    Observation,
    QuotedBelief,
    Rivalry,
    Support,
)
from keepwell.store.tables import evidence, history, memories, observations, rivalries, vectors
from keepwell.store.vectors import cosine
from keepwell.vocabulary import Kind, Status, Vector

# Of a belief that is found by its text, only the latest quotes are needed.
QUOTES_PER_TWIN = 2

_WANTED = each(id=IDS)


def _observation(number: ColumnElement[Any]) -> FromClause:
    return lookup(observations, observations.c.bank == BANK, observations.c.id == number)


_FOUND = _observation(_WANTED.c.id)
_GET = Precompiled(select(*columns(Observation, _FOUND)).select_from(_WANTED, _FOUND))  # saves 0.1 ms


async def get(db: Session, bank: int, ids: Collection[int]) -> dict[int, Observation]:
    if not ids:
        return {}
    found = await db.all(Observation, _GET, bank=bank, ids=list(ids))
    return {observation.id: observation for observation in found}


async def page(
    db: Session,
    bank: int,
    statuses: Sequence[Status],
    limit: int,
    offset: int,
    containing: str,
    total: int | None,
) -> tuple[list[Observation], int]:
    """Newest first, and how many there are in all."""
    query = select(*columns(Observation, observations)).where(
        observations.c.bank == bank, among(observations.c.status, statuses)
    )
    if "active" not in statuses:
        query = query.where(tables.IS_INACTIVE)  # which has an index
    if containing:
        query = query.where(contains(observations.c.text, containing))
    return await db.page(Observation, query.order_by(observations.c.id.desc()), limit, offset, total)


_BELIEVED = select(evidence.c.memory).where(
    evidence.c.bank == BANK, evidence.c.memory == any_(IDS), ~evidence.c.echo
)


async def believed_among(db: Session, bank: int, memories: Sequence[int]) -> set[int]:
    """Those of the memories that support a belief."""
    return set(await db.column(_BELIEVED, bank=bank, ids=memories))


def _quoted_by() -> Query:
    quotes = rows_of(evidence, evidence.c.bank == BANK, ~evidence.c.echo, evidence.c.withdrawn_at.is_(None))
    quotes = quotes.with_only_columns(
        evidence.c.observation, evidence.c.memory, evidence.c.start, evidence.c.stop
    )
    wanted = each(text=array_parameter("texts", Text))
    same_hash = func.hashtext(observations.c.text) == func.hashtext(wanted.c.text)
    twin = lookup(observations, observations.c.bank == BANK, same_hash, observations.c.text == wanted.c.text)
    latest = (
        quotes.where(evidence.c.observation == twin.c.id)
        .order_by(evidence.c.memory.desc())
        .limit(constant(QUOTES_PER_TWIN))
        .lateral()
    )
    quote = union(
        quotes.where(evidence.c.memory == any_(IDS)), select(latest).select_from(wanted, twin, latest)
    ).subquery()
    belief = _observation(quote.c.observation)
    memory = lookup(memories, memories.c.bank == BANK, memories.c.id == quote.c.memory)
    return (
        select(
            belief.c.embedding,
            value_of(
                vectors.c.embedding, vectors, vectors.c.bank == BANK, vectors.c.memory == quote.c.memory
            ),
            quote.c.start,
            quote.c.stop,
            *columns(Observation, belief),
            *columns(Memory, memory),
        )
        .select_from(quote, belief, memory)
        .where(belief.c.embedding.is_not(None))
    )


_QUOTED_BY = _quoted_by()


async def quoted_by(
    db: Session, bank: int, memories: Collection[int], texts: Sequence[str]
) -> list[QuotedBelief]:
    """The beliefs that these memories support, and those that have one of these texts, with their quotes."""
    rows = await db.rows(_QUOTED_BY, bank=bank, ids=list(memories), texts=texts)
    found, width = [], len(fields(Observation))
    for vector, memory_vector, start, stop, *rest in rows:
        belief, memory = Observation(*rest[:width]), Memory(*rest[width:])
        found.append(
            QuotedBelief(
                belief, _floats(vector), memory_vector and _floats(memory_vector), memory, start, stop
            )
        )
    return found


def _floats(vector: HalfVector) -> Vector:
    return np.asarray(vector.to_numpy(), np.float32)


async def past_their_end(db: Session) -> dict[int, list[int]]:
    """For each bank, the beliefs that are marked as holding though their end date has come."""
    query = select(observations.c.bank, func.array_agg(observations.c.id)).where(
        tables.WILL_END, observations.c.ends_at <= func.now()
    )
    return dict(await db.rows(query.group_by(observations.c.bank)))


def _resting_on() -> Query:
    supports = rows_of(
        evidence,
        evidence.c.bank == BANK,
        evidence.c.memory == _WANTED.c.id,
        evidence.c.withdrawn_at.is_(None),
    )
    support = supports.with_only_columns(evidence.c.observation).distinct().lateral()
    belief = _observation(support.c.observation)
    nearness = func.coalesce(cosine(belief.c.embedding), constant(0)).label("cosine")
    return (
        select(_WANTED.c.id, nearness, *columns(Observation, belief))
        .select_from(_WANTED, support, belief)
        .order_by(nearness.desc(), belief.c.id)
    )


_RESTING_ON = Precompiled(_resting_on())  # saves 0.15 ms


async def resting_on(
    db: Session, bank: int, memories: Sequence[int], query: Vector | None = None
) -> dict[int, list[tuple[Observation, float]]]:
    """The beliefs that each memory supports, each with its cosine to `query`, nearest first."""
    found: defaultdict[int, list[tuple[Observation, float]]] = defaultdict(list)
    for memory, nearness, *observation in await db.rows(_RESTING_ON, bank=bank, ids=memories, query=query):
        found[memory].append((Observation(*observation), nearness))
    return dict(found)


async def add(db: Session, bank: int, observation: Observation, embedding: Vector | None) -> None:
    await db.insert(tables.observations, [row_of(observation, bank=bank, embedding=embedding)])


# It sets whichever columns it is given values for.
_UPDATE = observations.update().where(observations.c.bank == OF_BANK, observations.c.id == bindparam("of_id"))


async def update(db: Session, bank: int, changed: Sequence[Observation]) -> None:
    rows = [row_of(observation, of_bank=bank) for observation in changed]
    for row in rows:
        row["of_id"] = row.pop("id")
    await db.run_each(_UPDATE, rows)


async def set_embedding(db: Session, bank: int, observation: int, embedding: Vector) -> None:
    await db.run(_UPDATE, of_bank=bank, of_id=observation, embedding=embedding)


async def set_kind(db: Session, bank: int, observation: int, kind: Kind) -> None:
    await db.run(_UPDATE, of_bank=bank, of_id=observation, kind=kind)


async def erase(db: Session, bank: int, ids: Collection[int]) -> None:
    """Other beliefs and their histories stay, and no longer name these as a successor or a rival."""
    if not ids:
        return
    for reference in (observations.c.superseded_by, history.c.other):
        referring = reference.table
        await db.run(
            referring.update()
            .where(referring.c.bank == bank, among(reference, ids))
            .values({reference: None})
        )
    await db.run(observations.delete().where(observations.c.bank == bank, among(observations.c.id, ids)))


_ADD_EVIDENCE = insert(evidence).on_conflict_do_nothing()


async def add_evidence(db: Session, bank: int, support: Support) -> None:
    await db.run(_ADD_EVIDENCE, **row_of(support, bank=bank))


async def take_evidence(db: Session, bank: int, memory: int) -> list[Support]:
    """Remove and return the support that one memory gives."""
    taken = evidence.delete().where(evidence.c.bank == bank, evidence.c.memory == memory)
    return await db.all(Support, taken.returning(*columns(Support, evidence)))


_DETAIL = select(func.max(evidence.c.detail)).where(
    evidence.c.bank == BANK, evidence.c.observation == bindparam("observation"), ~evidence.c.echo
)


async def detail_of(db: Session, bank: int, observation: int) -> int:
    return await db.value(_DETAIL, bank=bank, observation=observation) or 0


@cache
def _evidence_for(conditions: Conditions) -> Precompiled:
    support = lookup(evidence, evidence.c.bank == BANK, evidence.c.observation == _WANTED.c.id)
    memory = lookup(memories, memories.c.bank == BANK, memories.c.id == support.c.memory, *conditions)
    quote = func.substr(memory.c.text, support.c.start + constant(1), support.c.stop - support.c.start)
    is_turn = and_(memory.c.speaker.is_not(None), memory.c.version.is_not(None))
    query = (
        select(
            *columns(Support, support),
            quote,
            memory.c.said_at,
            memory.c.retired_at,
            memory.c.origin,
            memory.c.role,
            name_of_document(memory),
            is_turn,
            memory.c.utc_offset,
        )
        .select_from(_WANTED, support, memory)
        .order_by(memory.c.said_at, memory.c.id, support.c.start)
    )
    return Precompiled(query)  # saves 0.1 ms


async def evidence_for(
    db: Session, bank: int, ids: Collection[int], only: Filter = EVERYTHING
) -> dict[int, list[Evidence]]:
    """Each belief's evidence that has the filter's tags, in the order said."""
    found: dict[int, list[Evidence]] = {observation: [] for observation in ids}
    for item in await db.all(
        Evidence, _evidence_for(only.tag_conditions), bank=bank, ids=list(ids), **only.values
    ):
        found[item.observation].append(item)
    return found


def _save_rivalry() -> Executable:
    new = insert(rivalries)
    changes = {
        "verdict": func.coalesce(new.excluded.verdict, rivalries.c.verdict),
        "reason": case((new.excluded.verdict.is_(None), rivalries.c.reason), else_=new.excluded.reason),
        "overruled_at": func.coalesce(new.excluded.overruled_at, rivalries.c.overruled_at),
    }
    return new.on_conflict_do_update(index_elements=list(rivalries.primary_key), set_=changes)


_SAVE_RIVALRY = _save_rivalry()


async def save_rivalries(db: Session, bank: int, rivalries: Sequence[Rivalry]) -> None:
    """A new verdict keeps an earlier overruling, and the reverse."""
    await db.run_each(_SAVE_RIVALRY, [row_of(rivalry, bank=bank) for rivalry in rivalries])


_IS_PAIR = and_(
    rivalries.c.bank == OF_BANK,
    rivalries.c.earlier == bindparam("first"),
    rivalries.c.later == bindparam("second"),
)


async def drop_verdicts(db: Session, bank: int, pairs: Collection[tuple[int, int]]) -> None:
    """Undo what a judge said of each (earlier, later). What a caller overruled stays overruled."""
    values = [{"of_bank": bank, "first": earlier, "second": later} for earlier, later in pairs]
    await db.run_each(rivalries.delete().where(_IS_PAIR, rivalries.c.overruled_at.is_(None)), values)
    await db.run_each(rivalries.update().where(_IS_PAIR).values(verdict=None), values)


async def drop_overruling(db: Session, bank: int, earlier: int, later: int) -> None:
    await db.run(
        rivalries.update().where(_IS_PAIR).values(overruled_at=None),
        of_bank=bank,
        first=earlier,
        second=later,
    )


async def drop_rivalries(db: Session, bank: int, one: int, other: int) -> None:
    both_ways = [
        {"of_bank": bank, "first": one, "second": other},
        {"of_bank": bank, "first": other, "second": one},
    ]
    await db.run_each(rivalries.delete().where(_IS_PAIR), both_ways)


_RIVALRIES = select(*columns(Rivalry, rivalries)).where(rivalries.c.bank == BANK)
_RIVALRIES_OF = Precompiled(  # saves 0.1 ms
    union(
        _RIVALRIES.where(rivalries.c.earlier == any_(IDS)), _RIVALRIES.where(rivalries.c.later == any_(IDS))
    )
)


async def rivalries_of(db: Session, bank: int, ids: Collection[int]) -> list[Rivalry]:
    return await db.all(Rivalry, _RIVALRIES_OF, bank=bank, ids=list(ids))


async def add_history(db: Session, bank: int, changes: Sequence[Change]) -> None:
    await db.insert(tables.history, [row_of(change, bank=bank) for change in changes])


_HISTORY = (
    select(*columns(Change, history))
    .where(history.c.bank == BANK, history.c.observation == bindparam("observation"))
    .order_by(history.c.number)
)


async def history_of(db: Session, bank: int, observation: int) -> list[Change]:
    return await db.all(Change, _HISTORY, bank=bank, observation=observation)
