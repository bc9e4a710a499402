"""Lists that a person pages through in the console. Each comes with how many there are in all."""

from collections.abc import Callable, Collection
from dataclasses import fields
from typing import Any, TypeVar

from sqlalchemy import Select, Table, and_, exists, func, or_, select

from keepwell.store.database import Session
from keepwell.store.records import Doubt, Entity, Memory
from keepwell.store.tables import aliases, doubts, entities, memories, observations
from keepwell.vocabulary import Kind

T = TypeVar("T")


async def open_doubts(
    db: Session, bank: int, belief_banks: Collection[int], limit: int, offset: int
) -> tuple[list[Doubt], int]:
    """The bank's doubts about the beliefs of these banks that nobody has settled, the likeliest first."""
    belief, successor = observations.alias("belief"), observations.alias("successor")
    is_retracted = exists().where(
        successor.c.bank == bank, successor.c.id == doubts.c.successor, successor.c.status == "retracted"
    )
    query = (
        _select(Doubt, doubts)
        .join(memories, and_(memories.c.bank == bank, memories.c.id == doubts.c.memory))
        .join(belief, and_(belief.c.bank == doubts.c.belief_bank, belief.c.id == doubts.c.belief))
        .where(
            doubts.c.bank == bank,
            doubts.c.belief_bank.in_(belief_banks),
            ~doubts.c.dismissed,
            # A linked bank's belief cannot be ended from here, so settling such a doubt makes it certain.
            or_(doubts.c.belief_bank == bank, doubts.c.chance < 1),
            belief.c.status.in_(("active", "contested")),
            memories.c.retired_at.is_(None),
            memories.c.said_at >= belief.c.last_said_at,
            ~is_retracted,
        )
        .order_by(doubts.c.chance.desc(), doubts.c.memory.desc(), doubts.c.belief)
    )
    return await _page(db, Doubt, query, limit, offset)


async def memories_by_date(
    db: Session, bank: int, kind: Kind | None, containing: str, limit: int, offset: int
) -> tuple[list[Memory], int]:
    """The current memories, the last said first."""
    query = _select(Memory, memories).where(memories.c.bank == bank, memories.c.retired_at.is_(None))
    if kind:
        query = query.where(memories.c.kind == kind)
    if containing:
        query = query.where(memories.c.text.icontains(containing, autoescape=True))
    query = query.order_by(memories.c.said_at.desc(), memories.c.serial.desc())
    return await _page(db, Memory, query, limit, offset)


async def entities_named(
    db: Session, bank: int, key: str, limit: int, offset: int
) -> tuple[list[Entity], int]:
    """Those with `key` in one of their aliases, the most mentioned first."""
    query = _select(Entity, entities).where(entities.c.bank == bank)
    if key:
        named = select(aliases.c.entity).where(
            aliases.c.bank == bank, aliases.c.key.contains(key, autoescape=True)
        )
        query = query.where(entities.c.id.in_(named))
    query = query.order_by(entities.c.mention_count.desc(), entities.c.id)
    return await _page(db, Entity, query, limit, offset)


def _select(record: Any, table: Table) -> Select[Any]:
    return select(*(table.c[field.name] for field in fields(record))).select_from(table)


async def _page(
    db: Session, record: Callable[..., T], query: Select[Any], limit: int, offset: int
) -> tuple[list[T], int]:
    rows = await db.connection.execute(query.limit(limit).offset(offset))
    total = await db.connection.scalar(select(func.count()).select_from(query.order_by(None).subquery()))
    return [record(*row) for row in rows], total or 0
