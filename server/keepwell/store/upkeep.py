"""What doctor and maintenance keep: findings, reports and their own progress, and what they prune."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from keepwell.store.database import Session


@dataclass(frozen=True)
class Report:
    started_at: datetime
    finished_at: datetime
    steps: dict[str, int | None]  # how many things each step dealt with; None if it failed


async def save_report(db: Session, bank: int, report: Report) -> None:
    await db.run(
        "INSERT INTO reports SELECT id, :started, :finished, :steps FROM banks WHERE id = :bank",
        bank=bank,
        started=report.started_at,
        finished=report.finished_at,
        steps=json.dumps(report.steps),
    )


async def reports(db: Session, bank: int, limit: int, offset: int = 0) -> tuple[list[Report], int]:
    """Newest first, and how many there are in all."""
    sql = """SELECT started_at, finished_at, steps FROM reports WHERE bank = :bank
             ORDER BY started_at DESC LIMIT :limit OFFSET :offset"""
    found = await db.all(Report, sql, bank=bank, limit=limit, offset=offset)
    return found, await db.value("SELECT count(*) FROM reports WHERE bank = :bank", bank=bank)


async def due(db: Session, interval: timedelta) -> list[int]:
    """The banks that have been neither maintained nor created within `interval`, longest first."""
    return await db.column(
        """SELECT id FROM banks b,
                LATERAL (SELECT coalesce(max(started_at), b.created_at) AS at FROM reports WHERE bank = b.id) last
           WHERE last.at <= now() - CAST(:interval AS interval) ORDER BY last.at""",
        interval=interval,
    )


async def prune_requests(db: Session, bank: int, unnamed: timedelta, named: timedelta) -> int:
    """A request is named if its caller gave it an operation id."""
    return await db.run(
        """DELETE FROM requests WHERE bank = :bank AND stored_at < now() -
               CASE WHEN key = digest THEN CAST(:unnamed AS interval) ELSE CAST(:named AS interval) END""",
        bank=bank,
        unnamed=unnamed,
        named=named,
    )


async def prune_reports(db: Session, bank: int, age: timedelta) -> int:
    sql = "DELETE FROM reports WHERE bank = :bank AND started_at < now() - CAST(:age AS interval)"
    return await db.run(sql, bank=bank, age=age)


async def missed_reads(db: Session, age: timedelta) -> list[str]:
    """The names read within `age` that still have no bank, or an empty one. Latest first."""
    return await db.column(
        """SELECT name FROM missed_reads r WHERE read_at > now() - CAST(:age AS interval)
           AND NOT EXISTS (SELECT FROM banks b WHERE lower(b.name) = r.name AND memory_count > 0)
           ORDER BY read_at DESC""",
        age=age,
    )


async def prune_missed_reads(db: Session, kept: Sequence[str]) -> None:
    await db.run(
        "DELETE FROM missed_reads WHERE name NOT IN (SELECT unnest(CAST(:kept AS text[])))", kept=kept
    )


async def save_findings(db: Session, bank: int, found: Sequence[Mapping[str, str | None]]) -> None:
    """Replace the bank's findings. One that has not changed keeps its time."""
    await db.run(
        "DELETE FROM findings WHERE bank = :bank AND check_name <> ALL(:checks)",
        bank=bank,
        checks=[finding["check"] for finding in found],
    )
    await db.run_each(
        """INSERT INTO findings AS f SELECT id, :check, :state, :message, :fix FROM banks WHERE id = :bank
           ON CONFLICT (bank, check_name) DO UPDATE
           SET state = excluded.state, message = excluded.message, fix = excluded.fix, found_at = now()
           WHERE (f.state, f.message) <> (excluded.state, excluded.message)""",
        [{**finding, "bank": bank} for finding in found],
    )


async def with_failures(db: Session) -> list[int]:
    return await db.column("SELECT DISTINCT bank FROM findings WHERE state = 'failure'")


@dataclass(frozen=True)
class Engine:
    postgres: str
    pgvector: str
    read_only: bool
    durable: bool  # a commit is on disk before it is acknowledged


async def engine(db: Session) -> Engine:
    rows = await db.rows(
        """SELECT split_part(current_setting('server_version'), ' ', 1),
                  (SELECT extversion FROM pg_extension WHERE extname = 'vector'),
                  current_setting('transaction_read_only') = 'on',
                  current_setting('fsync') = 'on' AND current_setting('synchronous_commit') <> 'off'"""
    )
    return Engine(*rows[0])


@dataclass(frozen=True)
class Condition:
    bank: int
    maintained_at: datetime | None
    failures: int  # among its findings
    llm_tokens: int  # today
    llm_failures: int  # today


async def conditions(db: Session, among: Sequence[int]) -> list[Condition]:
    return await db.all(
        Condition,
        """SELECT b, (SELECT max(started_at) FROM reports WHERE bank = b),
                  (SELECT count(*) FROM findings WHERE bank = b AND state = 'failure'),
                  coalesce(input_tokens + output_tokens, 0), coalesce(failures, 0)
           FROM unnest(CAST(:banks AS int[])) b LEFT JOIN llm_usage ON bank = b AND day = current_date""",
        banks=among,
    )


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
