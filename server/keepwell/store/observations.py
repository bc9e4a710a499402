"""Queries on observations, their evidence, rivalries and history."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import fields

from keepwell.store import tables
from keepwell.store.database import Session, row_of
from keepwell.store.filters import EVERYTHING, Filter
from keepwell.store.records import POSITION_BITS, Change, Evidence, Observation, Rivalry, Support, columns
from keepwell.vocabulary import Kind, Status, Vector

COLUMNS = columns(Observation, "o")
_UPDATE = ", ".join(f"{field.name} = :{field.name}" for field in fields(Observation)[1:])

# Bounds the work for one claim, whatever the size of the bank.
NEWEST_PER_KEY = 60


async def get(db: Session, bank: int, ids: Collection[int]) -> dict[int, Observation]:
    if not ids:
        return {}
    found = await db.all(
        Observation,
        f"""SELECT {COLUMNS} FROM unnest(CAST(:ids AS bigint[])) wanted,
            LATERAL (SELECT * FROM observations WHERE bank = :bank AND id = wanted OFFSET 0) o""",
        bank=bank,
        ids=list(ids),
    )
    return {observation.id: observation for observation in found}


async def page(
    db: Session, bank: int, statuses: Sequence[Status], limit: int, offset: int, containing: str = ""
) -> tuple[list[Observation], int]:
    """Newest first, and how many there are in all."""
    source = "observations o WHERE bank = :bank AND status = ANY(:statuses)"
    if containing:
        source += " AND strpos(lower(text), lower(:text)) > 0"
    values = {"bank": bank, "statuses": statuses, "text": containing}
    sql = f"SELECT {COLUMNS} FROM {source} ORDER BY id DESC LIMIT :limit OFFSET :offset"
    found = await db.all(Observation, sql, limit=limit, offset=offset, **values)
    return found, await db.value(f"SELECT count(*) FROM {source}", **values)


async def nearest(
    db: Session, bank: int, keys: Sequence[str], embedding: Vector, limit: int
) -> list[tuple[Observation, float]]:
    """Of the beliefs that share a key: the nearest that still hold, and the nearest that do not."""
    rows = await db.rows(
        f"""SELECT {COLUMNS}, near.cosine FROM (
                SELECT id, cosine, row_number() OVER (PARTITION BY holds ORDER BY cosine DESC, id DESC) place
                FROM (SELECT DISTINCT observation FROM unnest(CAST(:keys AS text[])) wanted, LATERAL (
                        SELECT observation FROM observation_keys WHERE bank = :bank AND key = wanted COLLATE "C"
                        ORDER BY observation DESC LIMIT {NEWEST_PER_KEY}) newest) keyed,
                     LATERAL (SELECT id, status IN ('active', 'contested') holds,
                                     coalesce(-(embedding <#> :embedding), 0) cosine
                              FROM observations WHERE bank = :bank AND id = observation OFFSET 0) scored) near,
            LATERAL (SELECT * FROM observations WHERE bank = :bank AND id = near.id OFFSET 0) o
            WHERE place <= :limit ORDER BY cosine DESC, o.id""",
        bank=bank,
        keys=keys,
        embedding=embedding,
        limit=limit,
    )
    return [(Observation(*row[:-1]), row[-1]) for row in rows]


async def resting_on(
    db: Session, bank: int, memories: Sequence[int], query: Vector | None = None
) -> dict[int, list[tuple[Observation, float]]]:
    """The beliefs that each memory supports, each with its cosine to `query`, nearest first."""
    found: defaultdict[int, list[tuple[Observation, float]]] = defaultdict(list)
    for memory, cosine, *observation in await db.rows(
        f"""SELECT wanted, coalesce(-(o.embedding <#> :query), 0), {COLUMNS}
            FROM unnest(CAST(:ids AS bigint[])) wanted,
            LATERAL (SELECT DISTINCT observation FROM evidence WHERE bank = :bank AND memory = wanted) e,
            LATERAL (SELECT * FROM observations WHERE bank = :bank AND id = e.observation OFFSET 0) o
            ORDER BY 2 DESC, o.id""",
        bank=bank,
        ids=memories,
        query=query,
    ):
        found[memory].append((Observation(*observation), cosine))
    return dict(found)


async def add(db: Session, bank: int, observation: Observation, embedding: Vector | None) -> None:
    await db.insert(tables.observations, [row_of(observation, bank=bank, embedding=embedding)])


async def update(db: Session, bank: int, changed: Sequence[Observation]) -> None:
    sql = f"UPDATE observations SET {_UPDATE} WHERE bank = :bank AND id = :id"
    await db.run_each(sql, [row_of(observation, bank=bank) for observation in changed])


async def add_keys(db: Session, bank: int, observation: int, keys: Collection[str]) -> None:
    await db.run(
        """INSERT INTO observation_keys SELECT :bank, unnest(CAST(:keys AS text[])), :id
           ON CONFLICT DO NOTHING""",
        bank=bank,
        id=observation,
        keys=list(keys),
    )


async def reindex(
    db: Session, bank: int, observation: int, keys: Collection[str], embedding: Vector | None
) -> None:
    """Replace what was derived from a belief's wording."""
    values = {"bank": bank, "id": observation}
    await db.run(
        "UPDATE observations SET embedding = :new WHERE bank = :bank AND id = :id", new=embedding, **values
    )
    await db.run("DELETE FROM observation_keys WHERE bank = :bank AND observation = :id", **values)
    await add_keys(db, bank, observation, keys)


async def erase(db: Session, bank: int, ids: Collection[int]) -> None:
    await db.run("DELETE FROM observations WHERE bank = :bank AND id = ANY(:ids)", bank=bank, ids=list(ids))


async def set_kind(db: Session, bank: int, observation: int, kind: Kind) -> None:
    sql = "UPDATE observations SET kind = :kind WHERE bank = :bank AND id = :id"
    await db.run(sql, bank=bank, id=observation, kind=kind)


async def add_evidence(db: Session, bank: int, support: Support) -> None:
    await db.run(
        """INSERT INTO evidence VALUES (:bank, :observation, :memory, :start, :stop, :wording, :detail, :hedged, :echo)
           ON CONFLICT DO NOTHING""",
        **row_of(support, bank=bank),
    )


async def take_evidence(db: Session, bank: int, memory: int) -> list[Support]:
    """Remove and return the support that one memory gives."""
    sql = f"DELETE FROM evidence e WHERE bank = :bank AND memory = :memory RETURNING {columns(Support, 'e')}"
    return await db.all(Support, sql, bank=bank, memory=memory)


async def detail_of(db: Session, bank: int, observation: int) -> int:
    sql = "SELECT max(detail) FROM evidence WHERE bank = :bank AND observation = :id AND NOT echo"
    return await db.value(sql, bank=bank, id=observation) or 0


async def evidence_for(
    db: Session, bank: int, ids: Collection[int], only: Filter = EVERYTHING
) -> dict[int, list[Evidence]]:
    """Each belief's evidence that has the filter's tags, in the order said."""
    found: dict[int, list[Evidence]] = {observation: [] for observation in ids}
    for evidence in await db.all(
        Evidence,
        f"""SELECT {columns(Support, "e")},
                substr(m.text, e.start + 1, e.stop - e.start), m.said_at, m.retired_at, m.origin, m.role,
                (SELECT name FROM documents WHERE bank = :bank AND id = m.id >> {POSITION_BITS})
            FROM unnest(CAST(:ids AS bigint[])) wanted,
            LATERAL (SELECT * FROM evidence WHERE bank = :bank AND observation = wanted OFFSET 0) e,
            LATERAL (SELECT * FROM memories m WHERE bank = :bank AND id = e.memory AND {only.tags_sql} OFFSET 0) m
            ORDER BY m.said_at, m.id, e.start""",
        bank=bank,
        ids=list(ids),
        tags=only.tags,
    ):
        found[evidence.observation].append(evidence)
    return found


async def save_rivalries(db: Session, bank: int, rivalries: Sequence[Rivalry]) -> None:
    """A new verdict keeps an earlier overruling, and the reverse."""
    await db.run_each(
        """INSERT INTO rivalries AS r VALUES (:bank, :earlier, :later, :verdict, :reason, :overruled_at)
           ON CONFLICT (bank, earlier, later) DO UPDATE SET verdict = coalesce(excluded.verdict, r.verdict),
               reason = CASE WHEN excluded.verdict IS NULL THEN r.reason ELSE excluded.reason END,
               overruled_at = coalesce(excluded.overruled_at, r.overruled_at)""",
        [row_of(rivalry, bank=bank) for rivalry in rivalries],
    )


async def rivalries_of(db: Session, bank: int, ids: Collection[int]) -> list[Rivalry]:
    select = f"SELECT {columns(Rivalry, 'r')} FROM rivalries r WHERE bank = :bank"
    sql = f"{select} AND earlier = ANY(:ids) UNION {select} AND later = ANY(:ids)"
    return await db.all(Rivalry, sql, bank=bank, ids=list(ids))


async def add_history(db: Session, bank: int, changes: Sequence[Change]) -> None:
    await db.insert(tables.history, [row_of(change, bank=bank) for change in changes])


async def history_of(db: Session, bank: int, observation: int) -> list[Change]:
    sql = f"SELECT {columns(Change, 'h')} FROM history h WHERE bank = :bank AND observation = :id ORDER BY number"
    return await db.all(Change, sql, bank=bank, id=observation)
