"""Queries on memories."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from sqlalchemy import (
    Executable,
    Text,
    bindparam,
    select,
)
from sqlalchemy.dialects.postgresql import insert

from keepwell.store import postings
from keepwell.store.banks import Writer
from keepwell.store.database import Precompiled, Session, row_of
from keepwell.store.documents import name_of_document
from keepwell.store.expressions import (
    BANK,
    IDS,
    LIMIT,
    OF_BANK,
    Conditions,
    Query,
    among,
    array_of,
    array_parameter,
    columns,
    contains,
    each,
    has_row,
    lookup,
    wildcards,
)
from keepwell.store.filters import Filter
from keepwell.store.records import Memory
from keepwell.store.tables import IS_HANDOFF, history, links, memories, vectors
from keepwell.vocabulary import Kind, Origin

ROWS_PER_STATEMENT = 100
MOST_HANDOFFS = 200

_MEMORIES = select(*columns(Memory, memories))
_WANTED = each(id=IDS)
_FOUND = lookup(memories, memories.c.bank == BANK, memories.c.id == _WANTED.c.id)
_GET = Precompiled(select(*columns(Memory, _FOUND)).select_from(_WANTED, _FOUND))  # saves 0.12 ms
_HANDOFFS = (
    _MEMORIES.where(memories.c.bank == BANK, IS_HANDOFF)
    .order_by(memories.c.said_at.desc(), memories.c.serial.desc())
    .limit(LIMIT)
)


async def add(writer: Writer, new: Sequence[Memory]) -> None:
    for start in range(0, len(new), ROWS_PER_STATEMENT):
        rows = [row_of(memory, bank=writer.bank.id) for memory in new[start : start + ROWS_PER_STATEMENT]]
        await writer.db.insert(memories, rows)
    current = [memory for memory in new if memory.retired_at is None]
    writer.memory_count += len(current)
    writer.term_count += sum(memory.length for memory in current)


async def get(db: Session, bank: int, ids: Sequence[int]) -> list[Memory]:
    """Those that exist, in the order given."""
    return await db.all(Memory, _GET, bank=bank, ids=ids)


async def handoffs(db: Session, bank: int) -> list[Memory]:
    """Those that have not been retired, the last said first."""
    return await db.all(Memory, _HANDOFFS, bank=bank, limit=MOST_HANDOFFS)


@cache
def _matching(conditions: Conditions) -> Query:
    return select(array_of(select(memories.c.id).where(memories.c.bank == BANK, *conditions).limit(LIMIT)))


async def matching(db: Session, bank: int, only: Filter, limit: int) -> list[int]:
    ids: list[int] = await db.value(_matching(only.conditions), bank=bank, limit=limit, **only.values)
    return ids


async def page(
    db: Session, bank: int, only: Filter, *, containing: str, within: range | None, limit: int, offset: int
) -> tuple[list[Memory], int]:
    """Newest first, and how many there are in all."""
    query = _MEMORIES.where(memories.c.bank == bank, *only.conditions).order_by(memories.c.serial.desc())
    if containing:
        query = query.where(contains(memories.c.text, containing))
    if within is not None:
        query = query.where(memories.c.id >= within.start, memories.c.id < within.stop)
    return await db.page(Memory, query, limit, offset, **only.values)


_SET_KIND = memories.update().where(memories.c.bank == OF_BANK, memories.c.id == bindparam("memory"))


async def set_kind(db: Session, bank: int, memory: int, kind: Kind) -> None:
    await db.run(_SET_KIND, of_bank=bank, memory=memory, kind=kind)


async def set_tags(db: Session, bank: int, ids: Sequence[int], tags: Sequence[str]) -> None:
    await db.run(
        memories.update().where(memories.c.bank == bank, among(memories.c.id, ids)).values(tags=tags)
    )


async def retire(writer: Writer, retired: Sequence[Memory], at: datetime) -> None:
    """Keep these as history, out of every search but one as of an earlier time."""
    await _unindex(writer, retired)
    db, bank, ids = writer.db, writer.bank.id, [memory.id for memory in retired]
    await db.run(
        memories.update().where(memories.c.bank == bank, among(memories.c.id, ids)).values(retired_at=at)
    )
    await db.run(
        vectors.update().where(vectors.c.bank == bank, among(vectors.c.memory, ids)).values(retired=True)
    )


async def erase(writer: Writer, erased: Sequence[Memory]) -> None:
    """The entries of beliefs' histories stay, and no longer name these memories."""
    await _unindex(writer, [memory for memory in erased if memory.retired_at is None])
    db, bank, ids = writer.db, writer.bank.id, [memory.id for memory in erased]
    for reference in (history.c.memory, history.c.worded_by):
        await db.run(
            history.update().where(history.c.bank == bank, among(reference, ids)).values({reference: None})
        )
    await db.run(memories.delete().where(memories.c.bank == bank, among(memories.c.id, ids)))


async def _unindex(writer: Writer, memories: Sequence[Memory]) -> None:
    if memories:
        await postings.remove(writer.db, writer.bank.id, memories)
        writer.memory_count -= len(memories)
        writer.term_count -= sum(memory.length for memory in memories)


def _link() -> Executable:
    pair = each(source=array_parameter("sources"), target=array_parameter("targets"))
    both_exist = [has_row(memories, memories.c.bank == BANK, memories.c.id == end) for end in pair.c]
    rows = select(BANK, pair, bindparam("kind", type_=Text)).where(
        pair.c.source != pair.c.target, *both_exist
    )
    return insert(links).from_select(["bank", "source", "target", "kind"], rows).on_conflict_do_nothing()


_LINK = _link()


async def link(db: Session, bank: int, kind: str, pairs: Sequence[tuple[int, int]]) -> None:
    """Link each (source, target) of which both exist."""
    if pairs:
        sources, targets = zip(*pairs, strict=True)
        await db.run(_LINK, bank=bank, kind=kind, sources=sources, targets=targets)


async def derived_from(db: Session, bank: int, ids: Sequence[int]) -> list[Memory]:
    """What was inferred from these memories, at any remove."""
    sources = select(links.c.source).where(links.c.bank == bank, links.c.kind == "derived")
    derived = sources.where(among(links.c.target, ids)).cte("derived", recursive=True)
    derived = derived.union(sources.where(links.c.target == derived.c.source))
    return await get(db, bank, await db.column(select(derived)))


@dataclass(frozen=True)
class Selection:
    """All that is given must hold."""

    tagged: Filter
    source: str | None  # a document's name, in which * stands for anything
    origin: Origin | None
    since: datetime | None
    before: datetime | None


async def chosen(db: Session, bank: int, selection: Selection) -> list[int]:
    """The memories that the selection names, those of replaced versions included."""
    query = select(memories.c.id).where(memories.c.bank == bank, *selection.tagged.tag_conditions)
    if selection.source:
        query = query.where(name_of_document(memories).like(wildcards(selection.source)))
    if selection.origin:
        query = query.where(memories.c.origin == selection.origin)
    if selection.since:
        query = query.where(memories.c.said_at >= selection.since)
    if selection.before:
        query = query.where(memories.c.said_at < selection.before)
    return await db.column(query.order_by(memories.c.id), **selection.tagged.values)


async def between(db: Session, bank: int, after: int, stop: int, limit: int) -> list[Memory]:
    """In the order of their ids, which keeps a document together."""
    query = _MEMORIES.where(memories.c.bank == bank, memories.c.id > after, memories.c.id < stop)
    return await db.all(Memory, query.order_by(memories.c.id).limit(limit))
