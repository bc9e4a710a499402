"""Queries on entities, their aliases and their mentions."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import CTE, ColumnElement, FromClause, Integer, Text, any_, func, select
from sqlalchemy.dialects.postgresql import Insert, insert

from keepwell.store import tables
from keepwell.store.database import Precompiled, Session
from keepwell.store.expressions import (
    BANK,
    IDS,
    OF_BANK,
    Query,
    among,
    array_parameter,
    columns,
    constant,
    each,
    has_row,
    lookup,
    rows_of,
    upsert,
)
from keepwell.store.records import Entity
from keepwell.store.tables import IS_CURRENT, aliases, entities, mentions

MAX_PER_ALIAS = 8


def _entity(number: ColumnElement[Any]) -> FromClause:
    return lookup(entities, entities.c.bank == BANK, entities.c.id == number)


def _by_alias() -> Query:
    wanted = each(key=array_parameter("keys", Text))
    matches = rows_of(aliases, aliases.c.bank == BANK, aliases.c.key == wanted.c.key.collate("C"))
    alias = matches.limit(constant(MAX_PER_ALIAS)).lateral()
    entity = _entity(alias.c.entity)
    return select(wanted.c.key, *columns(Entity, entity)).select_from(wanted, alias, entity)


_BY_ALIAS = Precompiled(_by_alias())  # saves 0.05 ms


async def by_alias(db: Session, bank: int, keys: Collection[str]) -> dict[str, list[Entity]]:
    found: defaultdict[str, list[Entity]] = defaultdict(list)
    if keys:
        for key, *entity in await db.rows(_BY_ALIAS, bank=bank, keys=list(keys)):
            found[key].append(Entity(*entity))
    return dict(found)


async def get(db: Session, bank: int, entity: int) -> Entity | None:
    return await db.first(
        Entity, select(*columns(Entity, entities)).where(entities.c.bank == bank, entities.c.id == entity)
    )


async def aliases_of(db: Session, bank: int, entity: int) -> list[str]:
    query = select(aliases.c.key).where(aliases.c.bank == bank, aliases.c.entity == entity)
    return await db.column(query.order_by(aliases.c.key))


def _save() -> Query:
    """One statement for all three tables, which is given an array for each column."""

    def filled(statement: Insert, **arrays: ColumnElement[Any]) -> CTE:
        return statement.from_select(["bank", *arrays], select(OF_BANK, each(**arrays))).cte()

    return select(constant(1)).add_cte(
        filled(
            upsert(entities, "name", "mention_count"),
            id=IDS,
            name=array_parameter("names", Text),
            kind=array_parameter("kinds", Text),
            mention_count=array_parameter("counts", Integer),
        ),
        filled(
            insert(aliases).on_conflict_do_nothing(),
            key=array_parameter("keys", Text),
            entity=array_parameter("owners"),
        ),
        filled(
            insert(mentions),
            entity=array_parameter("mentioned"),
            memory=array_parameter("memories"),
            name=array_parameter("written", Text),
        ),
    )


_SAVE = _save()


async def save(
    db: Session,
    bank: int,
    entities: Sequence[Entity],
    aliases: Sequence[tuple[str, int]],
    mentions: Sequence[tuple[int, int, str]],
) -> None:
    """Upsert entities, and add (key, entity) aliases and (entity, memory, name) mentions."""
    if not entities:
        return
    await db.run(
        _SAVE,
        of_bank=bank,
        ids=[entity.id for entity in entities],
        names=[entity.name for entity in entities],
        kinds=[entity.kind for entity in entities],
        counts=[entity.mention_count for entity in entities],
        keys=[key for key, _ in aliases],
        owners=[entity for _, entity in aliases],
        mentioned=[entity for entity, _, _ in mentions],
        memories=[memory for _, memory, _ in mentions],
        written=[name for _, _, name in mentions],
    )


def _discount() -> Query:
    """Lowers entities' counts, and gives those that have lost a name, without reading all their mentions."""
    lost = each(id=IDS, name=array_parameter("names", Text), times=array_parameter("counts", Integer))
    sums = select(lost.c.id, func.sum(lost.c.times).label("times")).group_by(lost.c.id).subquery()
    lowered = (
        entities.update()
        .where(entities.c.bank == OF_BANK, entities.c.id == any_(IDS), entities.c.id == sums.c.id)
        .values(mention_count=entities.c.mention_count - sums.c.times)
    )
    is_still_used = has_row(
        mentions, mentions.c.bank == OF_BANK, mentions.c.entity == lost.c.id, mentions.c.name == lost.c.name
    )
    return select(lost.c.id).where(~is_still_used).add_cte(lowered.cte())


_DISCOUNT = _discount()


async def unmention(db: Session, bank: int, memories: Sequence[int]) -> list[tuple[Entity, list[str]]]:
    """Drop these memories' mentions, and the entities left with none.

    Returns the others that have lost a name, recounted and without aliases, each with the names that it still has.
    """
    dropped = mentions.delete().where(mentions.c.bank == bank, among(mentions.c.memory, memories))
    lost = Counter(map(tuple, await db.rows(dropped.returning(mentions.c.entity, mentions.c.name))))
    if not lost:
        return []
    ids, names = zip(*lost, strict=True)
    touched = await db.column(_DISCOUNT, of_bank=bank, ids=ids, names=names, counts=list(lost.values()))
    own = rows_of(mentions, mentions.c.bank == bank, mentions.c.entity == entities.c.id)
    left = own.with_only_columns(
        func.count(), func.array_agg(mentions.c.name.distinct()).label("names")
    ).lateral()
    query = select(entities.c.id, entities.c.name, entities.c.kind, left).select_from(entities, left)
    rows = await db.rows(query.where(entities.c.bank == bank, among(entities.c.id, touched)))
    orphans = [row.id for row in rows if not row.names]
    await db.run(entities.delete().where(entities.c.bank == bank, among(entities.c.id, orphans)))
    await db.run(aliases.delete().where(aliases.c.bank == bank, among(aliases.c.entity, touched)))
    return [(Entity(*row[:4]), row.names) for row in rows if row.names]


_MENTIONED = _entity(mentions.c.entity)
_MENTIONED_IN = (
    select(mentions.c.memory, *columns(Entity, _MENTIONED))
    .select_from(mentions, _MENTIONED)
    .where(mentions.c.bank == BANK, mentions.c.memory == any_(IDS))
)


async def mentioned_in(db: Session, bank: int, memories: Sequence[int]) -> dict[int, list[Entity]]:
    found: defaultdict[int, list[Entity]] = defaultdict(list)
    for memory, *entity in await db.rows(_MENTIONED_IN, bank=bank, ids=memories):
        found[memory].append(Entity(*entity))
    return dict(found)


async def memories_of(db: Session, bank: int, entity: int, limit: int, offset: int = 0) -> list[int]:
    """Newest first. A large document's replaced version keeps its mentions until a `link` job has run."""
    memories = tables.memories
    is_current = has_row(memories, memories.c.bank == bank, memories.c.id == mentions.c.memory, IS_CURRENT)
    query = select(mentions.c.memory).where(mentions.c.bank == bank, mentions.c.entity == entity, is_current)
    return await db.column(query.order_by(mentions.c.memory.desc()).limit(limit).offset(offset))
