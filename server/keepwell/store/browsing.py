"""Lists that a person pages through in the console. Each comes with how many there are in all."""

from collections.abc import Collection

from sqlalchemy import and_, exists, or_, select

from keepwell.store.database import Session
from keepwell.store.expressions import columns
from keepwell.store.records import Bank, Doubt, Entity, Memory, Observation
from keepwell.store.tables import (
    HOLDS,
    IS_CURRENT,
    IS_OPEN_TODO,
    aliases,
    doubts,
    entities,
    memories,
    observations,
)
from keepwell.vocabulary import Kind


async def open_doubts(
    db: Session, bank: int, belief_banks: Collection[int], limit: int, offset: int
) -> tuple[list[Doubt], int]:
    """The bank's doubts about the beliefs of these banks that nobody has settled, the likeliest first."""
    belief, successor = observations.alias("belief"), observations.alias("successor")
    is_retracted = exists().where(
        successor.c.bank == bank, successor.c.id == doubts.c.successor, successor.c.status == "retracted"
    )
    query = (
        select(*columns(Doubt, doubts))
        .select_from(doubts)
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
    return await db.page(Doubt, query, limit, offset)


async def memories_by_date(
    db: Session, bank: Bank, kind: Kind | None, containing: str, limit: int, offset: int
) -> tuple[list[Memory], int]:
    """The current memories, the last said first."""
    query = select(*columns(Memory, memories)).where(memories.c.bank == bank.id, IS_CURRENT)
    if kind:
        query = query.where(memories.c.kind == kind)
    if containing:
        query = query.where(memories.c.text.icontains(containing, autoescape=True))
    query = query.order_by(memories.c.said_at.desc(), memories.c.serial.desc())
    return await db.page(Memory, query, limit, offset, None if kind or containing else bank.memory_count)


async def todos(
    db: Session, bank: int, closed: bool, limit: int, offset: int
) -> tuple[list[Observation], int]:
    """The open to-dos or the closed ones, the last said first."""
    wanted = and_(observations.c.kind == "todo", ~HOLDS) if closed else IS_OPEN_TODO
    query = select(*columns(Observation, observations)).where(observations.c.bank == bank, wanted)
    query = query.order_by(observations.c.last_said_at.desc(), observations.c.id.desc())
    return await db.page(Observation, query, limit, offset)


async def entities_named(
    db: Session, bank: int, key: str, limit: int, offset: int
) -> tuple[list[Entity], int]:
    """Those with `key` in one of their aliases, the most mentioned first."""
    query = select(*columns(Entity, entities)).where(entities.c.bank == bank)
    if key:
        named = select(aliases.c.entity).where(
            aliases.c.bank == bank, aliases.c.key.contains(key, autoescape=True)
        )
        query = query.where(entities.c.id.in_(named))
    query = query.order_by(entities.c.mention_count.desc(), entities.c.id)
    return await db.page(Entity, query, limit, offset)
