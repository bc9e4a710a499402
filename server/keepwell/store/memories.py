"""Queries on memories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, lru_cache

from sqlalchemy import (
    Executable,
    Text,
    and_,
    bindparam,
    column,
    func,
    select,
    table,
)
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.sql.util import ClauseAdapter

from keepwell.store import postings
from keepwell.store.bank_indexes import own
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
    constant,
    contains,
    each,
    has_row,
    lookup,
    wildcards,
)
from keepwell.store.filters import Filter
from keepwell.store.records import Bank, Memory
from keepwell.store.tables import IS_HANDOFF, history, links, memories, vectors
from keepwell.vocabulary import Kind, Origin

ROWS_PER_STATEMENT = 100
MOST_HANDOFFS = 200
NARROW = 4000  # a filter that admits no more memories than this is searched exactly
NARROW_AMONG = 200_000  # in a larger bank, so are tags that admit the same share
# Places in a bank, from 0 to 1. Steps of the golden ratio spread evenly, and fall in with no regular pattern.
_SAMPLE = [step * 0.618034 % 1 for step in range(1, 129)]
SURELY_BROAD = 5  # of the sample; fewer may pass a narrow filter by chance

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


_CLASSES = table("pg_class", column("oid"), column("reltuples"))
_IS_UNMEASURED = select(_CLASSES.c.reltuples <= 0).where(_CLASSES.c.oid == func.to_regclass(memories.name))


async def measure_once(db: Session) -> None:
    """Give a new store its first statistics, for which autovacuum takes up to a minute.

    A plan that was made while the table was nearly empty reads the whole bank to find one memory, and is kept
    until there are some.
    """
    if await db.value(_IS_UNMEASURED):
        await db.run("ANALYZE (SKIP_LOCKED) memories (bank, id)")


async def get(db: Session, bank: int, ids: Sequence[int]) -> list[Memory]:
    """Those that exist, in the order given."""
    return await db.all(Memory, _GET, bank=bank, ids=ids) if ids else []


async def handoffs(db: Session, bank: int) -> list[Memory]:
    """Those that have not been retired, the last said first."""
    return await db.all(Memory, _HANDOFFS, bank=bank, limit=MOST_HANDOFFS)


@lru_cache(maxsize=256)
def _matching(indexed_bank: int | None, conditions: Conditions, limit: int) -> Query:
    in_bank = memories.c.bank == (constant(indexed_bank) if indexed_bank else BANK)
    return select(array_of(select(memories.c.id).where(in_bank, *conditions).limit(constant(limit))))


async def matching(db: Session, bank: int, only: Filter, limit: int) -> list[int]:
    ids: list[int] = await db.value(_matching(None, only.conditions, limit), bank=bank, **only.values)
    return ids


@cache
def _sampling(conditions: Conditions) -> Query:
    wanted = each(serial=array_parameter("serials"))
    memory = lookup(memories, memories.c.bank == BANK, memories.c.serial == wanted.c.serial)
    passes = ClauseAdapter(memory).traverse(and_(*conditions))
    return select(func.count()).select_from(wanted, memory).where(passes)


async def narrowed(db: Session, bank: Bank, only: Filter) -> Filter:
    """The filter, with `among` filled in if it admits few memories."""
    if not only.narrows:
        return only
    most = NARROW
    if bank.indexed and only.tags:
        most *= max(bank.memory_count // NARROW_AMONG, 1)
        # An index would list all that a broad filter admits before giving the first, so a sample is tried.
        serials = [int(place * bank.next_serial) for place in _SAMPLE]
        passed = await db.value(_sampling(only.conditions), bank=bank.id, serials=serials, **only.values)
        if passed >= max(SURELY_BROAD, 3 * most * len(serials) / bank.next_serial):
            return only
    query = _matching(bank.id if bank.indexed else None, only.conditions, most + 1)
    ids = await db.value(query, bank=bank.id, **only.values)
    return replace(only, among=tuple(ids)) if len(ids) <= most else only


async def page(
    db: Session, bank: Bank, only: Filter, *, containing: str, within: range | None, limit: int, offset: int
) -> tuple[list[Memory], int]:
    """Newest first, and how many there are in all."""
    only = await narrowed(db, bank, only) if bank.indexed else only
    query = _MEMORIES.where(own(memories, bank), *only.conditions).order_by(memories.c.serial.desc())
    if containing:
        query = query.where(contains(memories.c.text, containing))
    if within is not None:
        query = query.where(memories.c.id >= within.start, memories.c.id < within.stop)
    total = None if only.narrows or containing or within is not None else bank.memory_count
    return await db.page(Memory, query, limit, offset, total, **only.values)


_SET_KIND = memories.update().where(memories.c.bank == OF_BANK, memories.c.id == bindparam("memory"))


async def set_kind(db: Session, bank: int, memory: int, kind: Kind) -> None:
    await db.run(_SET_KIND, of_bank=bank, memory=memory, kind=kind)


async def set_tags(db: Session, bank: int, ids: Sequence[int], tags: Sequence[str]) -> None:
    await db.run(
        memories.update().where(memories.c.bank == bank, among(memories.c.id, ids)).values(tags=tags)
    )


async def retire(writer: Writer, retired: Sequence[Memory], at: datetime) -> None:
    """Keep these as history, out of every search but one as of an earlier time."""
    await postings.remove(writer.db, writer.bank.id, retired)
    await mark_retired(writer, retired, at)


async def mark_retired(writer: Writer, retired: Sequence[Memory], at: datetime) -> None:
    """Their postings are left to a `pack` job. Until then a search nominates them, and turns them down."""
    _uncount(writer, retired)
    db, bank, ids = writer.db, writer.bank.id, [memory.id for memory in retired]
    await db.run(
        memories.update().where(memories.c.bank == bank, among(memories.c.id, ids)).values(retired_at=at)
    )
    await db.run(
        vectors.update().where(vectors.c.bank == bank, among(vectors.c.memory, ids)).values(retired=True)
    )


async def erase(writer: Writer, erased: Sequence[Memory]) -> None:
    """The entries of beliefs' histories stay, and no longer name these memories."""
    await postings.remove(writer.db, writer.bank.id, erased)
    _uncount(writer, [memory for memory in erased if memory.retired_at is None])
    db, bank, ids = writer.db, writer.bank.id, [memory.id for memory in erased]
    for reference in (history.c.memory, history.c.worded_by):
        await db.run(
            history.update().where(history.c.bank == bank, among(reference, ids)).values({reference: None})
        )
    await db.run(memories.delete().where(memories.c.bank == bank, among(memories.c.id, ids)))


def _uncount(writer: Writer, memories: Sequence[Memory]) -> None:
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
