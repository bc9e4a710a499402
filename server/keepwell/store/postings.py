"""The inverted index behind BM25.

A row holds one term's entries for one block of memories, packed, so that a term which occurs in a whole
large bank is a few hundred rows, read straight into an array.
"""

import asyncio
import struct
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import (
    Executable,
    Integer,
    LargeBinary,
    Text,
    func,
    literal,
    select,
)
from sqlalchemy.dialects.postgresql import ARRAY, insert

from keepwell.store.database import Precompiled, Session
from keepwell.store.expressions import (
    BANK,
    among,
    array_parameter,
    constant,
    each,
    has_row,
    value_of,
)
from keepwell.store.records import Memory
from keepwell.store.tables import postings

ENTRY = np.dtype([("memory", "<i8"), ("count", "<u2"), ("length", "<u2")])
_pack = struct.Struct("<qHH").pack
BLOCK_SIZE = 256  # a full row stays well inside one page
ROWS_PER_STATEMENT = 4000
# Up to this many memories are looked for in each row. For more, it is quicker to rewrite their whole blocks.
MAX_SOUGHT = 16

Entries = NDArray[Any]

_TERMS = array_parameter("terms", Text)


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


async def remove(db: Session, bank: int, memories: Sequence[Memory]) -> None:
    """Drop these memories' entries. Their blocks are searched, so it does not matter how terms were made."""
    gone = np.array([memory.id for memory in memories])
    blocks = {memory.serial // BLOCK_SIZE for memory in memories}
    taken = postings.delete().where(postings.c.bank == bank, among(postings.c.block, blocks))
    if len(memories) <= MAX_SOUGHT:
        sought = each(id=literal([struct.pack("<q", memory.id) for memory in memories], ARRAY(LargeBinary)))
        taken = taken.where(has_row(sought, func.pg_catalog.position(postings.c.entries, sought.c.id) > 0))
    rows = await db.rows(taken.returning(postings.c.term, postings.c.block, postings.c.entries))
    for start in range(0, len(rows), ROWS_PER_STATEMENT):
        part = rows[start : start + ROWS_PER_STATEMENT]
        entries = np.frombuffer(b"".join(row.entries for row in part), ENTRY)
        owner = np.repeat(np.arange(len(part)), [len(row.entries) // ENTRY.itemsize for row in part])
        kept: defaultdict[tuple[str, int], bytes] = defaultdict(bytes)
        for index in np.flatnonzero(~np.isin(entries["memory"], gone)):
            term, block, _ = part[owner[index]]
            kept[term, block] += entries[index].tobytes()
        await _append(db, bank, kept)


_WANTED = each(term=_TERMS)
_ENTRIES = select(
    _WANTED.c.term,
    value_of(
        func.string_agg(postings.c.entries, constant("")),
        postings,
        postings.c.bank == BANK,
        postings.c.term == _WANTED.c.term.collate("C"),
    ),
)


_READ = Precompiled(_ENTRIES)  # saves 0.06 ms


async def read(db: Session, bank: int, terms: Sequence[str]) -> dict[str, Entries]:
    """The entries of each of these terms that the bank has."""
    rows = await db.rows(_READ, bank=bank, terms=terms)
    return {term: np.frombuffer(entries, ENTRY) for term, entries in rows if entries}
