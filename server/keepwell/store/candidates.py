"""What recall asks of the database besides postings and vectors."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keepwell.store import memories, observations
from keepwell.store.database import Session
from keepwell.store.filters import Filter
from keepwell.store.records import Memory, Observation
from keepwell.vocabulary import Status, Vector

# Times are seconds since 1970. What is missing (a vector, a period) is NaN.
PROFILE = np.dtype(
    [
        ("memory", ">i8"),
        ("cosine", ">f8"),
        ("said", ">f8"),
        ("about_start", ">f8"),
        ("about_end", ">f8"),
        ("length", ">i2"),
        ("traits", ">i2"),
        ("has_speaker", "?"),
        ("speaker_named", ">i4"),  # its speaker's place among the names in the query, from 1; 0 if not there
    ]
)


async def profiles(
    db: Session, bank: int, ids: Sequence[int], query: Vector | None, names: Sequence[str], only: Filter
) -> NDArray[Any]:
    """What ranking needs to know of each memory that passes the filter, packed as `PROFILE`, by id."""
    packed = await db.value(
        f"""SELECT string_agg(int8send(m.id) || float8send(coalesce(
                    (SELECT -(embedding <#> :query) FROM vectors WHERE bank = :bank AND memory = m.id), 'NaN'))
                || float8send(date_part('epoch', said_at))
                || float8send(coalesce(date_part('epoch', about_start), 'NaN'))
                || float8send(coalesce(date_part('epoch', about_end), 'NaN'))
                || int2send(length) || int2send(traits) || boolsend(speaker IS NOT NULL)
                || int4send(coalesce(array_position(CAST(:names AS text[]), lower(speaker)), 0)), '')
            FROM unnest(CAST(:ids AS bigint[])) wanted, LATERAL (
                SELECT id, said_at, about_start, about_end, length, traits, speaker
                FROM memories m WHERE bank = :bank AND id = wanted AND {only.sql} OFFSET 0) m""",
        bank=bank,
        ids=ids,
        query=query,
        names=names,
        **only.values,
    )
    found = np.frombuffer(packed or b"", PROFILE).astype(PROFILE.newbyteorder("="))
    return found[np.argsort(found["memory"])]


async def in_period(
    db: Session, bank: int, start: datetime, end: datetime, limit: int, only: Filter
) -> list[int]:
    """Memories said in the period, and memories about it; the latest `limit` of each."""
    ids: list[int] | None = await db.value(
        f"""SELECT array_agg(id) FROM (
            (SELECT id FROM memories m WHERE bank = :bank AND said_at >= :start AND said_at < :end
             AND {only.sql} ORDER BY said_at DESC LIMIT :limit)
            UNION
            (SELECT id FROM memories m WHERE bank = :bank AND about_end > :start AND about_start < :end
             AND about_end < CAST(:end AS timestamptz) + interval '32 days'
             AND {only.sql} ORDER BY about_end DESC LIMIT :limit)) found""",
        bank=bank,
        start=start,
        end=end,
        limit=limit,
        **only.values,
    )
    return ids or []


@dataclass(frozen=True, slots=True)
class Step:
    """From a seed memory (None: from the query) to others, by an entity or (None) by a cause link."""

    seed: int | None
    entity: int | None
    name: str | None
    memories: list[int]


async def walk(db: Session, bank: int, named: Sequence[int], seeds: Sequence[int], most: int) -> list[Step]:
    """One hop from the named entities and from the seeds, never by an entity with over `most` mentions."""
    return await db.all(
        Step,
        """SELECT origin.seed, e.id, e.name,
                  ARRAY(SELECT memory FROM mentions WHERE bank = :bank AND entity = e.id)
           FROM (SELECT CAST(NULL AS bigint) seed, unnest(CAST(:named AS bigint[])) entity
                 UNION ALL SELECT seed, entity FROM unnest(CAST(:seeds AS bigint[])) seed,
                     LATERAL (SELECT entity FROM mentions WHERE bank = :bank AND memory = seed OFFSET 0) n) origin,
                LATERAL (SELECT id, name FROM entities
                         WHERE bank = :bank AND id = origin.entity AND mention_count <= :most OFFSET 0) e
           UNION ALL
           SELECT seed, NULL, NULL, ARRAY(
               SELECT target FROM links WHERE bank = :bank AND source = seed AND kind = 'cause'
               UNION ALL SELECT source FROM links WHERE bank = :bank AND target = seed AND kind = 'cause')
           FROM unnest(CAST(:seeds AS bigint[])) seed""",
        bank=bank,
        named=named,
        seeds=seeds,
        most=most,
    )


@dataclass(frozen=True, slots=True)
class Surveyed:
    belief: Observation
    embedding: Vector
    speaker: str | None  # of a memory that supports it


async def passing(db: Session, bank: int, ids: Collection[int], only: Filter) -> list[Memory]:
    """Those of these memories that pass the filter, in the order given."""
    return await db.all(
        Memory,
        f"""SELECT {memories.COLUMNS} FROM unnest(CAST(:ids AS bigint[])) wanted,
            LATERAL (SELECT * FROM memories m WHERE bank = :bank AND id = wanted AND {only.sql} OFFSET 0) m""",
        bank=bank,
        ids=list(ids),
        **only.values,
    )


async def latest(db: Session, bank: int, only: Filter, limit: int) -> list[int]:
    sql = f"SELECT id FROM memories m WHERE bank = :bank AND {only.sql} ORDER BY serial DESC LIMIT :limit"
    return await db.column(sql, bank=bank, limit=limit, **only.values)


async def behind(db: Session, bank: int, statuses: Sequence[Status], limit: int) -> list[int]:
    """The memories that support the beliefs which last came to have one of these statuses."""
    return await db.column(
        """SELECT e.memory FROM (
               SELECT id FROM observations WHERE bank = :bank AND status = ANY(:statuses)
               ORDER BY changed_at DESC LIMIT :limit) o,
           LATERAL (SELECT memory FROM evidence WHERE bank = :bank AND observation = o.id LIMIT 3) e""",
        bank=bank,
        statuses=statuses,
        limit=limit,
    )


async def beliefs_on(db: Session, bank: int, ids: Collection[int], only: Filter) -> list[Surveyed]:
    """The beliefs that rest on those of these memories that pass the filter."""
    rows = await db.rows(
        f"""SELECT o.embedding, resting.speaker, {observations.COLUMNS} FROM (
                SELECT observation, max(speaker) speaker FROM unnest(CAST(:ids AS bigint[])) wanted,
                LATERAL (SELECT speaker FROM memories m WHERE bank = :bank AND id = wanted AND {only.sql} OFFSET 0) m,
                LATERAL (SELECT observation FROM evidence WHERE bank = :bank AND memory = wanted OFFSET 0) e
                GROUP BY 1) resting,
            LATERAL (SELECT * FROM observations WHERE bank = :bank AND id = observation OFFSET 0) o
            WHERE o.embedding IS NOT NULL ORDER BY o.id""",
        bank=bank,
        ids=list(ids),
        **only.values,
    )
    return [Surveyed(Observation(*row[2:]), row[0].to_numpy().astype("f4"), row[1]) for row in rows]
