"""Memories' vectors. They have unit length, so the inner product is the cosine."""

from collections.abc import Iterable, Sequence

from pgvector import HalfVector

from keepwell.store.database import Session
from keepwell.store.filters import Filter
from keepwell.store.records import Bank
from keepwell.vocabulary import Vector

# Up to this many memories an exact scan is about as quick as an index, and a write needs no upkeep.
INDEX_FROM = 15_000
MAX_INDEXED_WIDTH = 4000  # pgvector's limit for halfvec


async def add(db: Session, bank: int, memories: Sequence[int], embeddings: Iterable[Vector]) -> None:
    """Store the vectors of those memories that still exist."""
    await db.run(
        """INSERT INTO vectors (bank, memory, retired, embedding)
           SELECT :bank, n.id, m.retired, n.embedding
           FROM unnest(CAST(:ids AS bigint[]), CAST(:embeddings AS halfvec[])) n(id, embedding),
                LATERAL (SELECT retired_at IS NOT NULL AS retired FROM memories
                         WHERE bank = :bank AND id = n.id FOR SHARE) m
           ON CONFLICT (bank, memory) DO UPDATE SET embedding = excluded.embedding""",
        bank=bank,
        ids=memories,
        embeddings=[HalfVector(row) for row in embeddings],
    )


async def get(db: Session, bank: int, memories: Sequence[int]) -> dict[int, Vector]:
    sql = "SELECT memory, embedding FROM vectors WHERE bank = :bank AND memory = ANY(:ids)"
    return {
        memory: vector.to_numpy().astype("f4")
        for memory, vector in await db.rows(sql, bank=bank, ids=memories)
    }


async def nearest(db: Session, bank: Bank, query: Vector, limit: int, only: Filter) -> list[int]:
    """Nearest first: through the bank's index if it has one, and otherwise exactly."""
    indexed = bank.indexed and not only.as_of  # the index lacks the replaced versions, which `as_of` finds
    # The bank is spelled out because the planner matches a partial index only against a constant.
    column = f"CAST(embedding AS halfvec({len(query)}))" if indexed else "embedding"
    where = f"bank = {bank.id:d} AND NOT retired" if indexed else "bank = :bank"
    if only.narrows:
        where += f" AND EXISTS (SELECT FROM memories m WHERE m.bank = v.bank AND m.id = v.memory AND {only.sql} OFFSET 0)"
    elif not indexed:
        where += " AND NOT retired"
    rows = await db.rows(
        f"SELECT memory, {column} <#> :query AS distance FROM vectors v WHERE {where} ORDER BY 2 LIMIT {limit:d}",
        bank=bank.id,
        query=query,
        **only.values,
    )
    return [row.memory for row in sorted(rows, key=lambda row: row.distance)]


async def nearest_among(
    db: Session, bank: int, query: Vector, limit: int, memories: Sequence[int]
) -> list[int]:
    return await db.column(
        """SELECT wanted FROM unnest(CAST(:ids AS bigint[])) wanted, LATERAL (
               SELECT embedding <#> :query AS distance FROM vectors WHERE bank = :bank AND memory = wanted
               OFFSET 0) v
           ORDER BY distance LIMIT :limit""",
        bank=bank,
        query=query,
        ids=memories,
        limit=limit,
    )


def wants_index(bank: Bank, memory_count: int, width: int) -> bool:
    return not bank.indexed and memory_count >= INDEX_FROM and width <= MAX_INDEXED_WIDTH


async def build_index(db: Session, bank: int, width: int) -> None:
    """Give one bank an HNSW index, without blocking writes. One shared by banks would starve the small."""
    await drop_index(db, bank)  # an interrupted build leaves an invalid one
    await db.run(
        f"""CREATE INDEX CONCURRENTLY vectors_of_bank_{bank:d} ON vectors
            USING hnsw (CAST(embedding AS halfvec({width:d})) halfvec_ip_ops)
            WHERE bank = {bank:d} AND NOT retired"""
    )
    await db.run("UPDATE banks SET indexed = true WHERE id = :bank", bank=bank)


async def drop_index(db: Session, bank: int) -> None:
    await db.run("UPDATE banks SET indexed = false WHERE id = :bank", bank=bank)
    await db.run(f"DROP INDEX CONCURRENTLY IF EXISTS vectors_of_bank_{bank:d}")
