"""Queries on doubts. A doubt links a belief to a later memory that may outdate it, and retires nothing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from keepwell.store.database import Session, row_of
from keepwell.store.filters import Filter
from keepwell.store.records import Doubt, columns


@dataclass(frozen=True, slots=True)
class LaterWords(Doubt):
    """A doubt, with its bank and what its memory says."""

    bank: int
    text: str
    heading: str | None
    said_at: datetime


async def save(db: Session, bank: int, doubts: Sequence[Doubt]) -> None:
    """One that was dismissed stays so. A linked bank's belief may have been erased meanwhile."""
    await db.run_each(
        """INSERT INTO doubts AS d (bank, memory, belief_bank, belief, successor, start, stop, chance, dismissed)
           SELECT :bank, :memory, bank, id, :successor, :start, :stop, :chance, :dismissed
           FROM observations WHERE bank = :belief_bank AND id = :belief FOR KEY SHARE
           ON CONFLICT (bank, memory, belief_bank, belief) DO UPDATE
           SET chance = greatest(d.chance, excluded.chance), dismissed = d.dismissed OR excluded.dismissed""",
        [row_of(doubt, bank=bank) for doubt in doubts],
    )


async def about(
    db: Session, banks: Sequence[int], belief_bank: int, beliefs: Collection[int], only: Filter
) -> list[LaterWords]:
    """The open doubts that these banks hold about the beliefs, from memories that the filter's tags and time admit."""
    when = Filter(as_of=only.as_of).sql
    return await db.all(
        LaterWords,
        f"""SELECT {columns(Doubt, "d")}, d.bank, m.text, m.heading, m.said_at
            FROM unnest(CAST(:ids AS bigint[])) wanted,
            LATERAL (SELECT * FROM doubts WHERE belief_bank = :belief_bank AND belief = wanted
                     AND bank = ANY(:banks) AND NOT dismissed OFFSET 0) d,
            LATERAL (SELECT * FROM memories m WHERE bank = d.bank AND id = d.memory
                     AND {when} AND {only.tags_sql} OFFSET 0) m""",
        banks=banks,
        belief_bank=belief_bank,
        ids=list(beliefs),
        **only.values,
    )


async def raised_by(db: Session, bank: int, memories: Collection[int]) -> list[Doubt]:
    sql = f"SELECT {columns(Doubt, 'd')} FROM doubts d WHERE bank = :bank AND memory = ANY(:ids) AND NOT dismissed"
    return await db.all(Doubt, sql, bank=bank, ids=list(memories))


async def separations(
    db: Session, bank: int, belief_bank: int, beliefs: Collection[int]
) -> set[tuple[int, int]]:
    """Each of these beliefs with each belief of the bank that a caller said holds beside it."""
    rows = await db.rows(
        """SELECT d.belief, e.observation FROM doubts d, LATERAL (
               SELECT observation FROM evidence WHERE bank = :bank AND memory = d.memory OFFSET 0) e
           WHERE d.belief_bank = :belief_bank AND d.belief = ANY(:ids) AND d.bank = :bank AND d.dismissed""",
        bank=bank,
        belief_bank=belief_bank,
        ids=list(beliefs),
    )
    return {(belief, other) for belief, other in rows}


async def drop(db: Session, bank: int, belief: int, memories: Collection[int]) -> None:
    await db.run(
        "DELETE FROM doubts WHERE bank = :bank AND memory = ANY(:ids) AND belief_bank = :bank AND belief = :belief",
        bank=bank,
        belief=belief,
        ids=list(memories),
    )
