"""The entities and tags that a bank's current memories carry, with how often each occurs."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Text, and_, func, select

from keepwell.store.database import Session
from keepwell.store.expressions import Query, wildcards
from keepwell.store.filters import Filter
from keepwell.store.tables import IS_CURRENT, entities, memories, mental_models, mentions


@dataclass(frozen=True)
class EntityUse:
    id: int
    name: str
    mention_count: int
    first_said_at: datetime
    last_said_at: datetime


@dataclass(frozen=True)
class TagUse:
    tag: str
    count: int


def _entities(bank: int, only: Filter) -> Query:
    said_at = memories.c.said_at
    return (
        select(entities.c.id, entities.c.name, func.count(), func.min(said_at), func.max(said_at))
        .select_from(entities)
        .join(mentions, and_(mentions.c.bank == bank, mentions.c.entity == entities.c.id))
        .join(memories, and_(memories.c.bank == bank, memories.c.id == mentions.c.memory))
        .where(entities.c.bank == bank, *only.conditions)
        .group_by(entities.c.id, entities.c.name)
    )


async def entity_page(
    db: Session, bank: int, only: Filter, limit: int, offset: int
) -> tuple[list[EntityUse], int]:
    """The most mentioned first. Only the memories that pass the filter count."""
    # Counting again would take as long as the page, so each row brings the total.
    query = (
        _entities(bank, only).add_columns(func.count().over()).order_by(func.count().desc(), entities.c.id)
    )
    rows = await db.rows(query.limit(max(limit, 1)).offset(offset), **only.values)
    counted = rows or await db.rows(query.limit(1), **only.values)
    return [EntityUse(*row[:-1]) for row in rows[:limit]], counted[0][-1] if counted else 0


async def entity(db: Session, bank: int, only: Filter, number: int) -> EntityUse | None:
    return await db.first(EntityUse, _entities(bank, only).where(entities.c.id == number), **only.values)


async def tag_page(
    db: Session, bank: int, pattern: str, *, of_models: bool, limit: int, offset: int
) -> tuple[list[TagUse], int]:
    """The most used first. In `pattern`, * stands for anything, and case is ignored."""
    table = mental_models if of_models else memories
    uses = select(func.unnest(table.c.tags, type_=Text).label("tag")).where(table.c.bank == bank)
    tag = (uses if of_models else uses.where(IS_CURRENT)).subquery().c.tag
    query = select(tag, func.count()).where(tag.ilike(wildcards(pattern))).group_by(tag)
    return await db.page(TagUse, query.order_by(func.count().desc(), tag), limit, offset)
