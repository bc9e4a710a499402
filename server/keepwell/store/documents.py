"""Queries on documents. A version's text is its memories' sources, joined in order."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import (
    FromClause,
    ScalarSelect,
    Text,
    any_,
    func,
    select,
)
from sqlalchemy.dialects.postgresql import aggregate_order_by

from keepwell.store.database import Precompiled, Session, row_of
from keepwell.store.expressions import (
    BANK,
    IDS,
    Conditions,
    Query,
    among,
    array_of,
    array_parameter,
    columns,
    constant,
    contains,
    each,
    has_row,
    lookup,
    rows_of,
    upsert,
    value_of,
)
from keepwell.store.filters import Filter
from keepwell.store.records import POSITION_BITS, Document, Memory, memory_id
from keepwell.store.tables import documents, memories

_DOCUMENTS = select(*columns(Document, documents)).where(documents.c.bank == BANK)
_NAMED = _DOCUMENTS.where(documents.c.name == any_(array_parameter("names", Text)))
_NUMBERED = Precompiled(_DOCUMENTS.where(documents.c.id == any_(IDS)))  # saves 0.15 ms
_SAVE = upsert(documents, "version", "updated_at", "next_position", "last_request")


def span(document: int) -> range:
    """The ids that this document's memories can have."""
    return range(memory_id(document), memory_id(document + 1))


def parts_of(bank: int, document: int) -> Conditions:
    """The conditions that a memory belongs to any version of this document."""
    ids = span(document)
    return memories.c.bank == bank, memories.c.id >= ids.start, memories.c.id < ids.stop


def _parts_of_row(document: FromClause) -> Conditions:
    """Like `parts_of`, for a row of the enclosing query."""
    size = constant(memory_id(1))
    first = document.c.id * size
    return memories.c.bank == document.c.bank, memories.c.id >= first, memories.c.id < first + size


def _current_parts_of_row(document: FromClause) -> Conditions:
    return *_parts_of_row(document), memories.c.version == document.c.version


def name_of_document(memory: FromClause) -> ScalarSelect[Any]:
    """The name of the document of a memory in the enclosing query."""
    number = memory.c.id.bitwise_rshift(constant(POSITION_BITS))
    return value_of(documents.c.name, documents, documents.c.bank == memory.c.bank, documents.c.id == number)


def text_of(parts: Sequence[Memory]) -> str:
    return "".join(part.text if part.source is None else part.source for part in parts)


async def named(db: Session, bank: int, names: Sequence[str]) -> list[Document]:
    return await db.all(Document, _NAMED, bank=bank, names=names) if names else []


async def get(db: Session, bank: int, ids: Sequence[int]) -> list[Document]:
    return await db.all(Document, _NUMBERED, bank=bank, ids=ids) if ids else []


async def save(db: Session, bank: int, documents: Sequence[Document]) -> None:
    await db.run_each(_SAVE, [row_of(document, bank=bank) for document in documents])


async def parts(db: Session, bank: int, document: int, version: int | None = None) -> list[Memory]:
    """The memories of one version, or of all, in order."""
    in_version = memories.c.version.is_not(None) if version is None else memories.c.version == version
    query = select(*columns(Memory, memories)).where(*parts_of(bank, document), in_version)
    return await db.all(Memory, query.order_by(memories.c.id))


async def part_ids(db: Session, bank: int, document: int, version: int) -> list[int]:
    return await db.column(
        select(memories.c.id).where(*parts_of(bank, document), memories.c.version == version)
    )


async def drop_empty(db: Session, bank: int, ids: Sequence[int]) -> None:
    is_empty = ~has_row(memories, *_parts_of_row(documents))
    await db.run(documents.delete().where(documents.c.bank == bank, among(documents.c.id, ids), is_empty))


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


def _summaries() -> Query:
    wanted = each(id=IDS)
    document = lookup(documents, documents.c.bank == BANK, documents.c.id == wanted.c.id)
    current = rows_of(memories, *_current_parts_of_row(document))
    source = func.coalesce(memories.c.source, memories.c.text)
    joined = func.string_agg(source, aggregate_order_by(constant(""), memories.c.id))
    whole = current.with_only_columns(
        func.count().label("size"), func.coalesce(joined, "").label("text")
    ).lateral()
    tags = current.with_only_columns(func.unnest(memories.c.tags).label("tag")).distinct().order_by("tag")
    metadata = (
        current.with_only_columns(memories.c.metadata).order_by(memories.c.id.desc()).limit(constant(1))
    )
    return select(
        document.c.id,
        document.c.name,
        document.c.version,
        document.c.created_at,
        document.c.updated_at,
        whole.c.size,
        func.length(whole.c.text),
        func.encode(func.sha256(func.convert_to(whole.c.text, constant("UTF8"))), "hex"),
        array_of(tags),
        metadata.scalar_subquery(),
    ).select_from(wanted, document, whole)


_SUMMARIES = _summaries()


async def summaries(db: Session, bank: int, ids: Sequence[int]) -> list[Summary]:
    """In the order given."""
    return await db.all(Summary, _SUMMARIES, bank=bank, ids=ids)


async def page(
    db: Session, bank: int, only: Filter, *, containing: str, limit: int, offset: int
) -> tuple[list[Summary], int]:
    """Last written first, and how many there are in all. `containing` is looked for in the name."""
    query = select(documents.c.id).where(documents.c.bank == bank)
    if containing:
        query = query.where(contains(documents.c.name, containing))
    if only.tags:
        query = query.where(has_row(memories, *_current_parts_of_row(documents), *only.tag_conditions))
    query = query.order_by(documents.c.updated_at.desc(), documents.c.id.desc())
    ids, total = await db.page(int, query, limit, offset, **only.values)
    return await summaries(db, bank, ids), total
