"""The indexes that a large bank has to itself. A vector index that banks shared would starve the small ones.

A plan is made without looking at parameters, so a query uses one of these only if it has the condition `own`.
"""

from typing import Any

from sqlalchemy import ColumnElement, Integer, Table, Text, cast, column, func, select, table
from sqlalchemy.dialects import postgresql
from sqlalchemy.dialects.postgresql import ARRAY, array

from keepwell.store.database import Session
from keepwell.store.expressions import Condition, constant
from keepwell.store.records import Bank
from keepwell.store.tables import banks, metadata

# Up to this many memories a scan is about as quick as an index, and a write needs no upkeep.
INDEX_FROM = 15_000
MAX_INDEXED_WIDTH = 4000  # pgvector's limit for halfvec
GRAPH_BYTES = 800  # for each vector while an HNSW index is built, besides the vector itself
_OF_BANK = "_of_bank_"

# The columns in which an erasure looks for words, of the tables that grow with a bank.
WORDED = {
    "memories": ("text", "source", "heading", "context", "metadata", "tags"),
    "evidence": ("wording",),
    "history": ("text", "reason", "remark"),
    "rivalries": ("reason",),
    "documents": ("name",),
    "digest_items": ("text",),
}
# Among the words of a text that has a character such as "ß", which an erasure reads as ASCII letters.
FOLDED = "keepwellfolded"


def own(source: Table, bank: Bank) -> Condition:
    """The bank's rows. All small banks share one statement."""
    return source.c.bank == (constant(bank.id) if bank.indexed else bank.id)


def words_in(texts: ColumnElement[Any]) -> ColumnElement[Any]:
    """The hashes of the ASCII words in an array of texts. Migration 0008 defines the function."""
    return func.keepwell_words(texts, type_=ARRAY(Integer))


def words_of_row(name: str) -> ColumnElement[Any]:
    parts = [column(part, metadata.tables[name].c[part].type) for part in WORDED[name]]
    texts: ColumnElement[Any] = array([cast(part, Text) for part in parts if part.name != "tags"])
    return words_in(texts.concat(column("tags")) if "tags" in WORDED[name] else texts)


def _definitions(bank: int, width: int) -> dict[str, str]:
    """What follows ON in each index's CREATE statement, by its name."""
    rows = f"WHERE bank = {bank:d}"
    graph = f"vectors USING hnsw (CAST(embedding AS halfvec({width:d})) halfvec_ip_ops) {rows}"
    # New entries wait in a list that every search reads, until it has this many kilobytes.
    inverted = "{} USING gin ({}) WITH (gin_pending_list_limit = 128) " + rows
    definitions = {
        "vectors": f"{graph} AND NOT retired",
        "replaced_vectors": f"{graph} AND retired",
        "tags": inverted.format("memories", "tags"),
        "requests": inverted.format("requests", "memories"),
    }
    for name in WORDED:
        words = words_of_row(name).compile(dialect=postgresql.dialect())
        definitions[f"{name}_words"] = inverted.format(name, words)
    return {f"{name}{_OF_BANK}{bank:d}": definition for name, definition in definitions.items()}


def are_wanted(bank: Bank, memory_count: int, width: int) -> bool:
    return not bank.indexed and memory_count >= INDEX_FROM and width <= MAX_INDEXED_WIDTH


async def _existing(db: Session, bank: int | None) -> dict[str, bool]:
    """Whether each index of this bank, or of any, is usable. An interrupted build leaves one that is not."""
    index = table("pg_index", column("indexrelid"), column("indisvalid"))
    relation = table("pg_class", column("oid"), column("relname", Text))
    query = select(relation.c.relname, index.c.indisvalid).where(
        relation.c.oid == index.c.indexrelid,
        relation.c.relname.regexp_match(f"{_OF_BANK}{bank or '[0-9]+'}$"),
        func.pg_table_is_visible(relation.c.oid),
    )
    return dict(await db.rows(query))


async def are_usable(db: Session, bank: int) -> bool:
    existing = await _existing(db, bank)
    return all(existing.get(name) for name in _definitions(bank, 0))


async def build(db: Session, bank: Bank, width: int) -> None:
    """Build those that are missing, without blocking writes. `db` is a connection outside the pool."""
    await _allow_memory(db, bank.next_serial * (2 * width + GRAPH_BYTES))
    existing = await _existing(db, bank.id)
    for name, definition in _definitions(bank.id, width).items():
        if not existing.get(name):
            await db.run(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")
            await db.run(f"CREATE INDEX CONCURRENTLY {name} ON {definition}")
    # The planner prefers them only once it knows that the bank is large.
    await db.run(f"ANALYZE vectors, requests, {', '.join(WORDED)}")
    await set_in_use(db, bank.id, True)


async def _allow_memory(db: Session, needed: int) -> None:
    """A graph that does not fit in memory is built many times more slowly. It gets up to half of the cache."""
    cache = await db.value(select(func.pg_size_bytes(func.current_setting("effective_cache_size"))))
    megabytes = max(min(needed, cache // 2) >> 20, 16)
    await db.run(select(func.set_config("maintenance_work_mem", f"{megabytes}MB", False)))


async def set_in_use(db: Session, bank: int, indexed: bool) -> None:
    await db.run(banks.update().where(banks.c.id == bank).values(indexed=indexed))


async def drop(db: Session, bank: int) -> None:
    """Those of a bank that has been deleted."""
    for name in await _existing(db, bank):
        await db.run(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")


async def drop_all(db: Session) -> None:
    for name in await _existing(db, None):
        await db.run(f"DROP INDEX {name}")
    await db.run(banks.update().where(banks.c.indexed).values(indexed=False))
