"""Queries on memories."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from keepwell.store import postings, tables
from keepwell.store.banks import Writer
from keepwell.store.database import Session, row_of
from keepwell.store.filters import Filter
from keepwell.store.records import POSITION_BITS, Memory, columns
from keepwell.vocabulary import Kind, Origin

COLUMNS = columns(Memory, "m")
ROWS_PER_STATEMENT = 100


async def add(writer: Writer, memories: Sequence[Memory]) -> None:
    for start in range(0, len(memories), ROWS_PER_STATEMENT):
        rows = [
            row_of(memory, bank=writer.bank.id) for memory in memories[start : start + ROWS_PER_STATEMENT]
        ]
        await writer.db.insert(tables.memories, rows)
    writer.memory_count += sum(memory.retired_at is None for memory in memories)
    writer.term_count += sum(memory.length for memory in memories if memory.retired_at is None)


async def get(db: Session, bank: int, ids: Sequence[int]) -> list[Memory]:
    """Those that exist, in the order given."""
    return await db.all(
        Memory,
        f"""SELECT {COLUMNS} FROM unnest(CAST(:ids AS bigint[])) wanted,
            LATERAL (SELECT * FROM memories WHERE bank = :bank AND id = wanted OFFSET 0) m""",
        bank=bank,
        ids=ids,
    )


async def matching(db: Session, bank: int, only: Filter, limit: int) -> list[int]:
    ids: list[int] | None = await db.value(
        f"SELECT array_agg(id) FROM (SELECT id FROM memories m WHERE bank = :bank AND {only.sql} LIMIT :limit) s",
        bank=bank,
        limit=limit,
        **only.values,
    )
    return ids or []


async def page(
    db: Session, bank: int, only: Filter, *, containing: str, within: range | None, limit: int, offset: int
) -> tuple[list[Memory], int]:
    """Newest first, and how many there are in all."""
    where = f"bank = :bank AND {only.sql}"
    values = {"bank": bank, "text": containing, **only.values}
    if containing:
        where += " AND strpos(lower(text), lower(:text)) > 0"
    if within is not None:
        where += " AND id >= :first AND id < :stop"
        values |= {"first": within.start, "stop": within.stop}
    found = await db.all(
        Memory,
        f"SELECT {COLUMNS} FROM memories m WHERE {where} ORDER BY serial DESC LIMIT :limit OFFSET :offset",
        limit=limit,
        offset=offset,
        **values,
    )
    return found, await db.value(f"SELECT count(*) FROM memories m WHERE {where}", **values)


async def set_kind(db: Session, bank: int, memory: int, kind: Kind) -> None:
    await db.run(
        "UPDATE memories SET kind = :kind WHERE bank = :bank AND id = :id", bank=bank, id=memory, kind=kind
    )


async def retire(writer: Writer, memories: Sequence[Memory], at: datetime) -> None:
    """Keep these as history, out of every search but one as of an earlier time."""
    await _unindex(writer, memories)
    values = {"bank": writer.bank.id, "ids": [memory.id for memory in memories]}
    await writer.db.run(
        "UPDATE memories SET retired_at = :at WHERE bank = :bank AND id = ANY(:ids)", at=at, **values
    )
    await writer.db.run(
        "UPDATE vectors SET retired = true WHERE bank = :bank AND memory = ANY(:ids)", **values
    )


async def erase(writer: Writer, memories: Sequence[Memory]) -> None:
    await _unindex(writer, [memory for memory in memories if memory.retired_at is None])
    values = {"bank": writer.bank.id, "ids": [memory.id for memory in memories]}
    await writer.db.run("DELETE FROM memories WHERE bank = :bank AND id = ANY(:ids)", **values)


async def _unindex(writer: Writer, memories: Sequence[Memory]) -> None:
    if memories:
        await postings.remove(writer.db, writer.bank.id, memories)
        writer.memory_count -= len(memories)
        writer.term_count -= sum(memory.length for memory in memories)


async def link(db: Session, bank: int, kind: str, pairs: Sequence[tuple[int, int]]) -> None:
    """Link each (source, target) of which both exist."""
    if pairs:
        await db.run(
            """INSERT INTO links SELECT CAST(:bank AS int), source, target, :kind
               FROM unnest(CAST(:sources AS bigint[]), CAST(:targets AS bigint[])) pair(source, target)
               WHERE (SELECT count(*) FROM memories WHERE bank = :bank AND id IN (pair.source, pair.target)) = 2
               ON CONFLICT DO NOTHING""",
            bank=bank,
            kind=kind,
            sources=[source for source, _ in pairs],
            targets=[target for _, target in pairs],
        )


async def derived_from(db: Session, bank: int, ids: Sequence[int]) -> list[Memory]:
    """What was inferred from these memories, at any remove."""
    return await get(
        db,
        bank,
        await db.column(
            """WITH RECURSIVE derived(id) AS (
                   SELECT source FROM links WHERE bank = :bank AND target = ANY(:ids) AND kind = 'derived'
                   UNION SELECT source FROM derived, links WHERE bank = :bank AND target = id AND kind = 'derived')
               SELECT id FROM derived""",
            bank=bank,
            ids=ids,
        ),
    )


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
        f"""SELECT {COLUMNS} FROM memories m WHERE bank = :bank AND id > :after AND id < :stop
            ORDER BY id LIMIT :limit""",
        bank=bank,
        after=after,
        stop=stop,
        limit=limit,
    )
