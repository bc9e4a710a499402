"""Memories' vectors. They have unit length, so the inner product is the cosine."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

from pgvector import HalfVector

from keepwell.store import properties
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


_LOCKS = 0x7665_6374  # the first half of each lock's key


@dataclass(frozen=True)
class Space:
    name: str
    dimensions: int
    ready: bool = True  # false until a change of model has reached every observation


async def recorded(db: Session) -> Space | None:
    found = await properties.get(db, "embedder")
    return Space(**found) if found else None


async def record(db: Session, space: Space) -> None:
    await properties.put(db, "embedder", asdict(space))


async def enter(db: Session, space: Space) -> None:
    """Keep the record from being changed away from `space` for as long as this connection lives."""
    await db.run(f"SELECT pg_advisory_lock_shared({_LOCKS}, hashtext(:name))", name=space.name)


async def lock_record(db: Session) -> None:
    await db.run(f"SELECT pg_advisory_xact_lock({_LOCKS})")


async def vacate(db: Session, space: Space) -> bool:
    """False if any process uses `space`. Otherwise none can until this transaction ends."""
    return bool(
        await db.value(f"SELECT pg_try_advisory_xact_lock({_LOCKS}, hashtext(:name))", name=space.name)
    )


async def is_empty(db: Session) -> bool:
    sql = (
        "SELECT EXISTS (SELECT FROM vectors) OR EXISTS (SELECT FROM observations WHERE embedding IS NOT NULL)"
    )
    return not await db.value(sql)


async def indexes(db: Session) -> dict[int, bool]:
    """The banks that have a vector index, and whether each one's is usable."""
    rows = await db.rows(
        """SELECT CAST(substring(relname FROM '^vectors_of_bank_([0-9]+)$') AS int) AS bank, indisvalid
           FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = CAST('vectors' AS regclass)"""
    )
    return {bank: valid for bank, valid in rows if bank is not None}


async def clear(db: Session) -> None:
    """Drop every vector and vector index, and the jobs that would have made more."""
    for bank in await indexes(db):
        await db.run(f"DROP INDEX vectors_of_bank_{bank:d}")
    await db.run("TRUNCATE vectors")
    await db.run("UPDATE banks SET indexed = false WHERE indexed")
    await db.run("UPDATE observations SET embedding = NULL WHERE embedding IS NOT NULL")
    await db.run("DELETE FROM jobs WHERE kind IN ('embed', 'index')")


async def bare_observations(db: Session, bank: int, after: int, limit: int) -> dict[int, str]:
    """The texts of observations that have no vector."""
    sql = """SELECT id, text FROM observations WHERE bank = :bank AND id > :after AND embedding IS NULL
             ORDER BY id LIMIT :limit"""
    return dict(await db.rows(sql, bank=bank, after=after, limit=limit))


async def fill_observations(db: Session, bank: int, ids: Sequence[int], embeddings: Vector) -> None:
    """One that was reworded meanwhile got its vector then, and keeps it."""
    await db.run_each(
        "UPDATE observations SET embedding = :new WHERE bank = :bank AND id = :id AND embedding IS NULL",
        [{"bank": bank, "id": n, "new": HalfVector(row)} for n, row in zip(ids, embeddings, strict=True)],
    )


async def sample(db: Session, bank: int, limit: int) -> list[int]:
    """The bank's first and last memories that have a vector."""
    select = "SELECT memory FROM vectors WHERE bank = :bank ORDER BY memory"
    return await db.column(
        f"({select} LIMIT :limit) UNION ({select} DESC LIMIT :limit)", bank=bank, limit=limit
    )
