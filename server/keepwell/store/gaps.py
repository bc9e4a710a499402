"""What is missing from a bank or left over in it: doctor counts these, and maintenance mends them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from keepwell.store.database import Session

_QUEUED = "SELECT unnest(records) FROM jobs WHERE bank = :bank AND kind = '{}'"
_CURRENT = "SELECT id FROM memories WHERE bank = :bank AND retired_at IS NULL"
_HOLDING = "SELECT id FROM observations WHERE bank = :bank AND status IN ('active', 'contested')"


async def unembedded(db: Session, bank: int) -> list[int]:
    """Memories that have no vector, and no job that would give them one."""
    return await db.column(
        f"""SELECT id FROM memories WHERE bank = :bank EXCEPT SELECT memory FROM vectors WHERE bank = :bank
            EXCEPT {_QUEUED.format("embed")} ORDER BY 1""",
        bank=bank,
    )


async def unembedded_observations(db: Session, bank: int) -> int:
    sql = "SELECT count(*) FROM observations WHERE bank = :bank AND embedding IS NULL"
    return int(await db.value(sql, bank=bank))


async def vectors_missing(db: Session, bank: int) -> int:
    """Of memories and observations, queued or not."""
    sql = """SELECT (SELECT count(*) FROM memories WHERE bank = :bank)
                  - (SELECT count(*) FROM vectors WHERE bank = :bank)"""
    return int(await db.value(sql, bank=bank)) + await unembedded_observations(db, bank)


async def unjudged(db: Session, bank: int, since_serial: int) -> list[int]:
    """Memories that support no belief, and that no job is going to judge."""
    return await db.column(
        f"""{_CURRENT} AND serial >= :serial EXCEPT SELECT memory FROM evidence WHERE bank = :bank
            EXCEPT {_QUEUED.format("judge")} ORDER BY 1""",
        bank=bank,
        serial=since_serial,
    )


async def contested(db: Session, bank: int) -> int:
    sql = "SELECT count(*) FROM observations WHERE bank = :bank AND status = 'contested'"
    return int(await db.value(sql, bank=bank))


@dataclass(frozen=True)
class Orphans:
    entities: list[int]  # that no memory mentions
    observations: list[int]  # that hold with no evidence
    miscounted: bool  # the bank's totals, which keyword search weighs by, are not those of its memories

    def __len__(self) -> int:
        return len(self.entities) + len(self.observations) + self.miscounted


async def orphans(db: Session, bank: int) -> Orphans:
    rows = await db.rows(
        f"""SELECT
            ARRAY(SELECT id FROM entities WHERE bank = :bank EXCEPT SELECT entity FROM mentions WHERE bank = :bank),
            ARRAY({_HOLDING} EXCEPT SELECT observation FROM evidence WHERE bank = :bank),
            EXISTS (SELECT memory_count, term_count FROM banks WHERE id = :bank
                    EXCEPT SELECT count(*), coalesce(sum(length), 0) FROM memories
                    WHERE bank = :bank AND retired_at IS NULL)""",
        bank=bank,
    )
    return Orphans(*rows[0])


async def totals(db: Session, bank: int) -> tuple[int, int]:
    """How many current memories there are, and how many terms they have."""
    sql = "SELECT count(*), coalesce(sum(length), 0) FROM memories WHERE bank = :bank AND retired_at IS NULL"
    memories, terms = (await db.rows(sql, bank=bank))[0]
    return memories, terms


async def drop_entities(db: Session, bank: int, ids: Sequence[int]) -> None:
    await db.run("DELETE FROM entities WHERE bank = :bank AND id = ANY(:ids)", bank=bank, ids=ids)


async def new_aliases(db: Session, bank: int, since_number: int) -> set[str]:
    """The keys of the entities that were numbered `since_number` or later."""
    sql = "SELECT key FROM aliases WHERE bank = :bank AND entity >= :number"
    return set(await db.column(sql, bank=bank, number=since_number))


async def texts_after(db: Session, bank: int, after: int, limit: int) -> dict[int, str]:
    """A page of current memories, by id."""
    sql = "SELECT id, text FROM memories WHERE bank = :bank AND id > :after AND retired_at IS NULL ORDER BY id LIMIT :n"
    return dict(await db.rows(sql, bank=bank, after=after, n=limit))


async def unchecked_models(db: Session, bank: int, age: timedelta) -> int:
    """Mental models that no job is going to refresh, though they are old or the evidence has changed."""
    sql = """SELECT count(*) FROM mental_models WHERE bank = :bank
             AND NOT EXISTS (SELECT FROM jobs WHERE bank = :bank AND kind = 'refresh')
             AND coalesce(checked_at, '-infinity') < greatest(now() - CAST(:age AS interval),
                 (SELECT stored_at FROM memories WHERE bank = :bank ORDER BY serial DESC LIMIT 1),
                 (SELECT max(changed_at) FROM observations WHERE bank = :bank))"""
    return int(await db.value(sql, bank=bank, age=age))
