"""Queries on directives."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import (
    select,
)

from keepwell.store.database import Session, row_of
from keepwell.store.expressions import (
    BANK,
    columns,
    upsert,
)
from keepwell.store.tables import directives


@dataclass(frozen=True, slots=True)
class Directive:
    id: int
    name: str
    content: str
    priority: int
    is_active: bool
    tags: list[str]
    created_at: datetime
    updated_at: datetime


_EVERY = (
    select(*columns(Directive, directives))
    .where(directives.c.bank == BANK)
    .order_by(directives.c.priority.desc(), directives.c.id)
)
_SAVE = upsert(directives, "name", "content", "priority", "is_active", "tags", "updated_at")


async def every(db: Session, bank: int) -> list[Directive]:
    """The highest priority first."""
    return await db.all(Directive, _EVERY, bank=bank)


async def save(db: Session, bank: int, directive: Directive) -> None:
    await db.run(_SAVE, **row_of(directive, bank=bank))


async def delete(db: Session, bank: int, directive: int) -> bool:
    return bool(
        await db.run(directives.delete().where(directives.c.bank == bank, directives.c.id == directive))
    )
