"""Queries on documents. A version's text is its memories' sources, joined in order."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from keepwell.store import memories
from keepwell.store.database import Session, row_of
from keepwell.store.filters import Filter
from keepwell.store.records import Document, Memory, columns, memory_id

_SELECT = f"SELECT {columns(Document, 'd')} FROM documents d WHERE bank = :bank"
_CURRENT_PARTS = f"""memories m WHERE m.bank = :bank AND m.version = d.version
    AND m.id >= d.id * {memory_id(1)} AND m.id < (d.id + 1) * {memory_id(1)}"""


def span(document: int) -> range:
    """The ids that this document's memories can have."""
    return range(memory_id(document), memory_id(document + 1))


def text_of(parts: Sequence[Memory]) -> str:
    return "".join(part.text if part.source is None else part.source for part in parts)


async def named(db: Session, bank: int, names: Sequence[str]) -> list[Document]:
    if not names:
        return []
    return await db.all(Document, f"{_SELECT} AND name = ANY(:names)", bank=bank, names=names)


async def get(db: Session, bank: int, ids: Sequence[int]) -> list[Document]:
    if not ids:
        return []
    return await db.all(Document, f"{_SELECT} AND id = ANY(:ids)", bank=bank, ids=ids)


async def save(db: Session, bank: int, documents: Sequence[Document]) -> None:
    await db.run_each(
        """INSERT INTO documents
           VALUES (:bank, :id, :name, :version, :next_position, :last_request, :created_at, :updated_at)
           ON CONFLICT (bank, id) DO UPDATE SET version = excluded.version, updated_at = excluded.updated_at,
               next_position = excluded.next_position, last_request = excluded.last_request""",
        [row_of(document, bank=bank) for document in documents],
    )


async def parts(db: Session, bank: int, document: int, version: int | None = None) -> list[Memory]:
    """The memories of one version, or of all, in order."""
    ids = span(document)
    return await db.all(
        Memory,
        f"""SELECT {memories.COLUMNS} FROM memories m WHERE bank = :bank AND id >= :first AND id < :stop
            AND version = coalesce(:version, version) ORDER BY id""",
        bank=bank,
        first=ids.start,
        stop=ids.stop,
        version=version,
    )


async def part_ids(db: Session, bank: int, document: int, version: int) -> list[int]:
    ids = span(document)
    sql = "SELECT id FROM memories WHERE bank = :bank AND id >= :first AND id < :stop AND version = :version"
    return await db.column(sql, bank=bank, first=ids.start, stop=ids.stop, version=version)


async def drop_empty(db: Session, bank: int, documents: Sequence[int]) -> None:
    await db.run(
        """DELETE FROM documents d WHERE bank = :bank AND id = ANY(:ids) AND NOT EXISTS (
               SELECT FROM memories m WHERE m.bank = :bank AND m.id >= d.id * :size AND m.id < (d.id + 1) * :size
               OFFSET 0)""",
        bank=bank,
        ids=documents,
        size=memory_id(1),
    )


@dataclass(frozen=True)
class Summary:
    """A document's current version, without its text."""

    id: int
    name: str | None
    version: int
    created_at: datetime
    updated_at: datetime
    memory_count: int
    text_length: int
    content_hash: str
    tags: list[str]
    metadata: dict[str, Any] | None  # of what was added last


async def summaries(db: Session, bank: int, ids: Sequence[int]) -> list[Summary]:
    """In the order given."""
    return await db.all(
        Summary,
        f"""SELECT d.id, d.name, d.version, d.created_at, d.updated_at, whole.count, length(whole.text),
                encode(sha256(convert_to(whole.text, 'UTF8')), 'hex'),
                ARRAY(SELECT DISTINCT unnest(tags) FROM {_CURRENT_PARTS} ORDER BY 1),
                (SELECT metadata FROM {_CURRENT_PARTS} ORDER BY m.id DESC LIMIT 1)
            FROM unnest(CAST(:ids AS bigint[])) wanted,
            LATERAL (SELECT * FROM documents WHERE bank = :bank AND id = wanted OFFSET 0) d,
            LATERAL (SELECT count(*), coalesce(string_agg(coalesce(source, text), '' ORDER BY m.id), '') AS text
                     FROM {_CURRENT_PARTS}) whole""",
        bank=bank,
        ids=ids,
    )


async def page(
    db: Session, bank: int, only: Filter, *, containing: str, limit: int, offset: int
) -> tuple[list[Summary], int]:
    """Last written first, and how many there are in all. `containing` is looked for in the name."""
    source = "documents d WHERE bank = :bank AND strpos(lower(coalesce(name, '')), lower(:text)) > 0"
    if only.tags:
        source += f" AND EXISTS (SELECT FROM {_CURRENT_PARTS} AND {only.tags_sql} OFFSET 0)"
    values = {"bank": bank, "text": containing, "tags": only.tags}
    sql = f"SELECT id FROM {source} ORDER BY updated_at DESC, id DESC LIMIT :limit OFFSET :offset"
    ids = await db.column(sql, limit=limit, offset=offset, **values)
    return await summaries(db, bank, ids), await db.value(f"SELECT count(*) FROM {source}", **values)
