"""Queries on observations, their evidence, rivalries and history."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import fields

import numpy as np
from pgvector import HalfVector

from keepwell.store import tables
from keepwell.store.database import Session, row_of
from keepwell.store.filters import EVERYTHING, Filter
from keepwell.store.records import (
    POSITION_BITS,
    Change,
    Evidence,
    Observation,
    QuotedBelief,
    Rivalry,
    Support,
    columns,
)
from keepwell.vocabulary import Kind, Status, Vector

COLUMNS = columns(Observation, "o")
_UPDATE = ", ".join(f"{field.name} = :{field.name}" for field in fields(Observation)[1:])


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


async def believed_among(db: Session, bank: int, memories: Sequence[int]) -> set[int]:
    """Those of the memories that support a belief."""
    sql = "SELECT memory FROM evidence WHERE bank = :bank AND memory = ANY(:ids) AND NOT echo"
    return set(await db.column(sql, bank=bank, ids=memories))


async def quoted_by(
    db: Session, bank: int, memories: Collection[int], texts: Sequence[str]
) -> list[QuotedBelief]:
    """The beliefs that these memories support, and those that have one of these texts, with their quotes."""
    rows = await db.rows(
        f"""SELECT o.embedding, (SELECT embedding FROM vectors WHERE bank = :bank AND memory = e.memory),
                   e.memory, m.serial, m.said_at, e.start, e.stop, {COLUMNS}
            FROM (SELECT observation, memory, start, stop FROM evidence
                  WHERE bank = :bank AND memory = ANY(:ids) AND NOT echo AND withdrawn_at IS NULL
                  UNION SELECT latest.* FROM unnest(CAST(:texts AS text[])) wanted, LATERAL (
                      SELECT id FROM observations
                      WHERE bank = :bank AND hashtext(text) = hashtext(wanted) AND text = wanted OFFSET 0) twin,
                  LATERAL (SELECT observation, memory, start, stop FROM evidence
                           WHERE bank = :bank AND observation = twin.id AND NOT echo AND withdrawn_at IS NULL
                           ORDER BY memory DESC LIMIT 2) latest) e,
            LATERAL (SELECT * FROM observations WHERE bank = :bank AND id = e.observation
                     AND embedding IS NOT NULL OFFSET 0) o,
            LATERAL (SELECT serial, said_at FROM memories WHERE bank = :bank AND id = e.memory OFFSET 0) m""",
        bank=bank,
        ids=list(memories),
        texts=texts,
    )
    return [
        QuotedBelief(Observation(*row[7:]), _floats(row[0]), row[1] and _floats(row[1]), *row[2:7])
        for row in rows
    ]


def _floats(vector: HalfVector) -> Vector:
    return np.asarray(vector.to_numpy(), np.float32)


async def past_their_end(db: Session) -> dict[int, list[int]]:
    """For each bank, the beliefs that are marked as holding though their end date has come."""
    sql = f"SELECT bank, array_agg(id) FROM observations WHERE {tables.WILL_END} AND ends_at <= now() GROUP BY 1"
    return dict(await db.rows(sql))


async def resting_on(
    db: Session, bank: int, memories: Sequence[int], query: Vector | None = None
) -> dict[int, list[tuple[Observation, float]]]:
    """The beliefs that each memory supports, each with its cosine to `query`, nearest first."""
    found: defaultdict[int, list[tuple[Observation, float]]] = defaultdict(list)
    for memory, cosine, *observation in await db.rows(
        f"""SELECT wanted, coalesce(-(o.embedding <#> :query), 0), {COLUMNS}
            FROM unnest(CAST(:ids AS bigint[])) wanted,
            LATERAL (SELECT DISTINCT observation FROM evidence
                     WHERE bank = :bank AND memory = wanted AND withdrawn_at IS NULL) e,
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


async def set_embedding(db: Session, bank: int, observation: int, embedding: Vector) -> None:
    sql = "UPDATE observations SET embedding = :new WHERE bank = :bank AND id = :id"
    await db.run(sql, bank=bank, id=observation, new=embedding)


async def erase(db: Session, bank: int, ids: Collection[int]) -> None:
    await db.run("DELETE FROM observations WHERE bank = :bank AND id = ANY(:ids)", bank=bank, ids=list(ids))


async def set_kind(db: Session, bank: int, observation: int, kind: Kind) -> None:
    sql = "UPDATE observations SET kind = :kind WHERE bank = :bank AND id = :id"
    await db.run(sql, bank=bank, id=observation, kind=kind)


async def add_evidence(db: Session, bank: int, support: Support) -> None:
    await db.run(
        """INSERT INTO evidence (bank, observation, memory, start, stop, wording, detail, hedged, echo, withdrawn_at)
           VALUES (:bank, :observation, :memory, :start, :stop, :wording, :detail, :hedged, :echo, :withdrawn_at)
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
                (SELECT name FROM documents WHERE bank = :bank AND id = m.id >> {POSITION_BITS}),
                m.speaker IS NOT NULL AND m.version IS NOT NULL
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


async def drop_verdicts(db: Session, bank: int, pairs: Collection[tuple[int, int]]) -> None:
    """Undo what a judge said of each (earlier, later). What a caller overruled stays overruled."""
    pair = "bank = :bank AND earlier = :earlier AND later = :later"
    values = [{"bank": bank, "earlier": earlier, "later": later} for earlier, later in pairs]
    await db.run_each(f"DELETE FROM rivalries WHERE {pair} AND overruled_at IS NULL", values)
    await db.run_each(f"UPDATE rivalries SET verdict = NULL WHERE {pair}", values)


async def drop_overruling(db: Session, bank: int, earlier: int, later: int) -> None:
    sql = "UPDATE rivalries SET overruled_at = NULL WHERE bank = :bank AND earlier = :earlier AND later = :later"
    await db.run(sql, bank=bank, earlier=earlier, later=later)


async def drop_rivalries(db: Session, bank: int, one: int, other: int) -> None:
    sql = "DELETE FROM rivalries WHERE bank = :bank AND earlier IN (:one, :other) AND later IN (:one, :other)"
    await db.run(sql, bank=bank, one=one, other=other)


async def rivalries_of(db: Session, bank: int, ids: Collection[int]) -> list[Rivalry]:
    select = f"SELECT {columns(Rivalry, 'r')} FROM rivalries r WHERE bank = :bank"
    sql = f"{select} AND earlier = ANY(:ids) UNION {select} AND later = ANY(:ids)"
    return await db.all(Rivalry, sql, bank=bank, ids=list(ids))


async def add_history(db: Session, bank: int, changes: Sequence[Change]) -> None:
    await db.insert(tables.history, [row_of(change, bank=bank) for change in changes])


async def history_of(db: Session, bank: int, observation: int) -> list[Change]:
    sql = f"SELECT {columns(Change, 'h')} FROM history h WHERE bank = :bank AND observation = :id ORDER BY number"
    return await db.all(Change, sql, bank=bank, id=observation)
