"""Queries for moving a bank's records out and in."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from keepwell.store import memories
from keepwell.store.database import Session
from keepwell.store.records import Bank, Memory


async def waiting_for(db: Session, bank: int, kind: str) -> set[int]:
    """The memories for which a job of this kind is queued."""
    sql = "SELECT unnest(records) FROM jobs WHERE bank = :bank AND kind = :kind"
    return set(await db.column(sql, bank=bank, kind=kind))


async def stored_before(db: Session, bank: int, serial: int) -> int:
    sql = "SELECT count(*) FROM memories WHERE bank = :bank AND serial < :serial"
    return int(await db.value(sql, bank=bank, serial=serial))


async def adopt(db: Session, bank: Bank) -> Bank:
    """Store a bank's secret and age, and its tag unless another bank has that."""
    tag = await db.value(
        """UPDATE banks SET secret = :secret, created_at = :created_at,
               tag = CASE WHEN EXISTS (SELECT FROM banks WHERE tag = :tag) THEN tag ELSE :tag END
           WHERE id = :bank RETURNING tag""",
        bank=bank.id,
        secret=bank.secret,
        created_at=bank.created_at,
        tag=bank.tag,
    )
    return replace(bank, tag=tag)


async def lookalikes(db: Session, bank: int, wanted: Sequence[Memory], before_serial: int) -> list[Memory]:
    """Memories that were said when one of these was, and have its text or its id. Oldest first."""
    return await db.all(
        Memory,
        f"""SELECT {memories.COLUMNS} FROM memories m WHERE bank = :bank AND said_at = ANY(:times)
            AND serial < :serial AND (text = ANY(:texts) OR id + 0 = ANY(:ids)) ORDER BY serial + 0""",
        bank=bank,
        times=list({memory.said_at for memory in wanted}),
        texts=[memory.text for memory in wanted],
        ids=[memory.id for memory in wanted],
        serial=before_serial,
    )


async def repoint(db: Session, bank: int, moves: Mapping[int, int], since: datetime) -> None:
    """Make the beliefs changed `since`, and their histories, name each of these beliefs by its new number."""
    await db.run(
        """WITH moves AS (SELECT * FROM unnest(CAST(:old AS bigint[]), CAST(:new AS bigint[])) m(old, new)),
           beliefs AS (
               UPDATE observations SET
                   superseded_by = coalesce((SELECT new FROM moves WHERE old = superseded_by), superseded_by),
                   contested_by = ARRAY(SELECT coalesce(new, rival) FROM unnest(contested_by) rival
                                        LEFT JOIN moves ON old = rival ORDER BY 1)
               WHERE bank = :bank AND changed_at >= :since AND (superseded_by = ANY(:old) OR contested_by && :old))
           UPDATE history SET other = (SELECT new FROM moves WHERE old = other)
           WHERE bank = :bank AND other = ANY(:old)""",
        bank=bank,
        old=list(moves),
        new=list(moves.values()),
        since=since,
    )
