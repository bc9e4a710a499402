"""Choosing memories in bulk, those of replaced versions included."""

import re
from dataclasses import dataclass
from datetime import datetime

from keepwell.store import memories
from keepwell.store.database import Session
from keepwell.store.filters import Filter
from keepwell.store.records import POSITION_BITS, Memory
from keepwell.vocabulary import Origin


@dataclass(frozen=True)
class Selection:
    """All that is given must hold."""

    tagged: Filter
    source: str | None  # a document's name, in which * stands for anything
    origin: Origin | None
    since: datetime | None
    before: datetime | None


async def chosen(db: Session, bank: int, selection: Selection) -> list[int]:
    conditions = [
        selection.tagged.tags_sql,
        selection.source
        and f"(SELECT name FROM documents WHERE bank = :bank AND id = m.id >> {POSITION_BITS}) LIKE :source",
        selection.origin and "origin = :origin",
        selection.since and "said_at >= :since",
        selection.before and "said_at < :before",
    ]
    where = " AND ".join(condition for condition in conditions if condition)
    return await db.column(
        f"SELECT id FROM memories m WHERE bank = :bank AND {where} ORDER BY id",
        bank=bank,
        tags=selection.tagged.tags,
        source=re.sub(r"[\\%_]", r"\\\g<0>", selection.source or "").replace("*", "%"),
        origin=selection.origin,
        since=selection.since,
        before=selection.before,
    )


async def between(db: Session, bank: int, after: int, stop: int, limit: int) -> list[Memory]:
    """In the order of their ids, which keeps a document together."""
    return await db.all(
        Memory,
        f"""SELECT {memories.COLUMNS} FROM memories m WHERE bank = :bank AND id > :after AND id < :stop
            ORDER BY id LIMIT :limit""",
        bank=bank,
        after=after,
        stop=stop,
        limit=limit,
    )
