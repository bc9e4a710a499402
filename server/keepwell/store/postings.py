"""The inverted index behind BM25.

A row holds one term's entries for one block of memories, packed, so that a write rewrites little. Once a segment
of blocks is full, each term's rows in it are joined into one, which takes the number of its first block.
A term that occurs all over a million memories is then about 140 rows, read straight into an array.
"""

import asyncio
import struct
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import (
    ColumnElement,
    Executable,
    FromClause,
    Integer,
    LargeBinary,
    Text,
    any_,
    bindparam,
    func,
    select,
)
from sqlalchemy.dialects.postgresql import aggregate_order_by, insert

from keepwell.store.database import Precompiled, Session
from keepwell.store.expressions import (
    BANK,
    Query,
    array_parameter,
    constant,
    each,
    has_row,
    rows_of,
)
from keepwell.store.records import Memory
from keepwell.store.tables import BY_BLOCK, postings

ENTRY = np.dtype([("memory", "<i8"), ("count", "<u2"), ("length", "<u2")])
_pack = struct.Struct("<qHH").pack
BLOCK_SIZE = 256  # a full row stays well inside one page
SEGMENT_BLOCKS = 32  # a forget reads a whole segment, and a recall one row of each
MOST_ENTRIES = 100_000  # that are read of one term
ROWS_PER_STATEMENT = 4000
# Up to this many memories are looked for in a block's rows. For more, it is quicker to read the whole block.
MAX_SOUGHT = 4

Ids = NDArray[np.int64]


class Posting:
    """The memories that hold a term, by id. Of more than `MOST_ENTRIES` holders, about so many of the newest."""

    def __init__(self, holders: int, packed: bytes) -> None:
        entries = np.frombuffer(packed, ENTRY)
        ids = np.ascontiguousarray(entries["memory"])
        if (ids[1:] < ids[:-1]).any():
            order = np.argsort(ids, kind="stable")
            entries, ids = entries.take(order), ids[order]
        self.holders = holders
        self.ids: Ids = ids
        self.entries: NDArray[Any] = entries

    def find(self, ids: Ids) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """For each of these memories, a place among the entries, and whether the entry there is its own."""
        places = np.minimum(self.ids.searchsorted(ids), len(self.ids) - 1)
        return places, self.ids[places] == ids


_TERMS = array_parameter("terms", Text)


def next_block_from(serial: int) -> int:
    """The first serial, from this one on, with which a block begins."""
    return serial + -serial % BLOCK_SIZE


async def add(db: Session, bank: int, indexed: Iterable[tuple[Memory, Counter[str]]]) -> None:
    packed: defaultdict[tuple[str, int], bytes] = defaultdict(bytes)
    for memory, counts in indexed:
        for term, count in counts.items():
            packed[term, memory.serial // BLOCK_SIZE] += _pack(memory.id, count, memory.length)
        if len(packed) >= ROWS_PER_STATEMENT:
            await _append(db, bank, packed)
            packed.clear()
        if memory.serial % 32 == 31:
            await asyncio.sleep(0)
    await _append(db, bank, packed)


def _appending() -> Executable:
    rows = each(
        term=_TERMS, block=array_parameter("blocks", Integer), entries=array_parameter("packed", LargeBinary)
    )
    new = insert(postings).from_select(["bank", "term", "block", "entries"], select(BANK, rows))
    joined = postings.c.entries.concat(new.excluded.entries)
    return new.on_conflict_do_update(index_elements=list(postings.primary_key), set_={"entries": joined})


_APPEND = _appending()


async def _append(db: Session, bank: int, packed: dict[tuple[str, int], bytes]) -> None:
    if packed:
        terms, blocks = zip(*packed, strict=True)
        await db.run(_APPEND, bank=bank, terms=terms, blocks=blocks, packed=list(packed.values()))


def _joining() -> Executable:
    first = bindparam("first", type_=Integer)
    in_segment = (postings.c.block >= first, postings.c.block < first + constant(SEGMENT_BLOCKS))
    taken = postings.delete().where(postings.c.bank == BANK, BY_BLOCK, *in_segment).returning(postings).cte()
    joined = select(BANK, taken.c.term, first, _in_order(taken)).group_by(taken.c.term)
    return insert(postings).from_select(["bank", "term", "block", "entries"], joined)


def _in_order(rows: FromClause) -> ColumnElement[bytes]:
    return func.string_agg(rows.c.entries, aggregate_order_by(constant(""), rows.c.block))


def _loose() -> Query:
    """The first block of each segment, up to a last one, that has rows in its other blocks."""
    first = func.generate_series(0, bindparam("last", type_=Integer), SEGMENT_BLOCKS).column_valued()
    later = (postings.c.block > first, postings.c.block < first + constant(SEGMENT_BLOCKS))
    return select(first).where(has_row(postings, postings.c.bank == BANK, BY_BLOCK, *later))


_JOIN = _joining()
_LOOSE = _loose()
# Old rows are rewritten both under the bank's lock and by the `pack` job, which does not hold it.
_LOCK = select(func.pg_advisory_xact_lock(constant(0x706F_7374), BANK))


def full_segments(next_serial: int) -> int:
    return next_serial // (SEGMENT_BLOCKS * BLOCK_SIZE)


async def join_segments(db: Session, bank: int, next_serial: int) -> None:
    """Those that are full. No memory with a lower serial may be still to come."""
    await db.run(_LOCK, bank=bank)
    for first in await db.column(_LOOSE, bank=bank, last=(full_segments(next_serial) - 1) * SEGMENT_BLOCKS):
        await db.run(_JOIN, bank=bank, first=first)


async def remove(db: Session, bank: int, memories: Sequence[Memory]) -> None:
    """Drop these memories' entries. Their blocks are searched, so it does not matter how terms were made."""
    by_block: defaultdict[int, set[int]] = defaultdict(set)
    for memory in memories:
        block = memory.serial // BLOCK_SIZE
        by_block[block].add(memory.id)
        by_block[block - block % SEGMENT_BLOCKS].add(memory.id)
    for block, gone in by_block.items():
        query = _HOLDING if len(gone) <= MAX_SOUGHT else _OF_BLOCK
        rows = await db.rows(query, bank=bank, block=block, sought=[struct.pack("<q", id_) for id_ in gone])
        entries = np.frombuffer(b"".join(row.entries for row in rows), ENTRY)
        bounds = np.cumsum([0, *(len(row.entries) // ENTRY.itemsize for row in rows)])
        stays = ~np.isin(entries["memory"], list(gone))
        kept = {}
        for place in np.unique(bounds.searchsorted(np.flatnonzero(~stays), "right") - 1):
            own = slice(bounds[place], bounds[place + 1])
            kept[rows[place].term, block] = entries[own][stays[own]].tobytes()
        await db.run(_DROP, bank=bank, block=block, terms=[term for term, _ in kept])
        await _append(db, bank, {key: packed for key, packed in kept.items() if packed})


_OF_BLOCK = select(postings.c.term, postings.c.block, postings.c.entries).where(
    postings.c.bank == BANK, BY_BLOCK, postings.c.block == bindparam("block")
)
_SOUGHT = each(id=array_parameter("sought", LargeBinary))
_HOLDING = _OF_BLOCK.where(has_row(_SOUGHT, func.pg_catalog.position(postings.c.entries, _SOUGHT.c.id) > 0))
_DROP = postings.delete().where(
    postings.c.bank == BANK, postings.c.term == any_(_TERMS), postings.c.block == bindparam("block")
)


def _reading() -> Query:
    wanted = each(term=_TERMS)
    size = func.length(postings.c.entries)
    newer = func.sum(size).over(order_by=postings.c.block.desc()) - size
    own = rows_of(postings, postings.c.bank == BANK, postings.c.term == wanted.c.term.collate("C"))
    rows = own.add_columns(newer.label("newer")).lateral()
    is_read = rows.c.newer < constant(MOST_ENTRIES * ENTRY.itemsize)
    whole = select(func.sum(func.length(rows.c.entries)), _in_order(rows).filter(is_read)).lateral()
    return select(wanted.c.term, whole).select_from(wanted, whole)


_READ = Precompiled(_reading())  # saves 0.06 ms


async def read(db: Session, bank: int, terms: Sequence[str]) -> dict[str, Posting]:
    """For each of these terms that the bank has."""
    rows = await db.rows(_READ, bank=bank, terms=terms)
    return {term: Posting(size // ENTRY.itemsize, packed) for term, size, packed in rows if packed}
