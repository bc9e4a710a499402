"""The durable queue. A job is written in the same transaction as the records that it names."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from keepwell.store.database import Session
from keepwell.store.records import Job, columns

JobKind = Literal["embed", "index", "judge", "rejudge", "extract", "review", "refresh"]

# The name under which a process that runs jobs connects.
WORKER_APPLICATION = "keepwell worker"

_COLUMNS = columns(Job, "j")
# `attempts` fences off a worker whose lease ran out and whose job another has taken.
_HELD = "bank = :bank AND id = :id AND attempts = :attempts"


async def add(
    db: Session,
    bank: int,
    kind: JobKind,
    batches: Sequence[Sequence[int]],
    operation: str | None = None,
    delay: timedelta = timedelta(),
) -> None:
    """Queue a job for each batch. A bank's first job joins the head of the queue, so banks take turns."""
    await db.run_each(
        """INSERT INTO jobs (bank, kind, records, operation, due_at, turn)
           VALUES (:bank, :kind, :records, :operation, now() + :delay, greatest(
               (SELECT max(turn) + 1 FROM jobs WHERE bank = :bank AND kind = :kind),
               (SELECT min(turn) FROM jobs WHERE kind = :kind AND NOT failed), 0))""",
        [{"bank": bank, "kind": kind, "records": b, "operation": operation, "delay": delay} for b in batches],
    )


async def is_queued(db: Session, bank: int, kind: JobKind) -> bool:
    sql = "SELECT EXISTS (SELECT FROM jobs WHERE bank = :bank AND kind = :kind AND NOT failed)"
    return bool(await db.value(sql, bank=bank, kind=kind))


async def backlog(db: Session, bank: int) -> int:
    return int(await db.value("SELECT count(*) FROM jobs WHERE bank = :bank AND NOT failed", bank=bank))


async def any_waiting(db: Session) -> bool:
    return bool(await db.value("SELECT EXISTS (SELECT FROM jobs WHERE NOT failed)"))


async def claim(db: Session, kind: JobKind, after: Sequence[JobKind], lease: timedelta) -> Job | None:
    """Take the next due job from a bank that has no jobs of the kinds in `after` left."""
    return await db.first(
        Job,
        f"""UPDATE jobs j SET attempts = attempts + 1, due_at = now() + :lease
            WHERE (bank, id) = (
                SELECT bank, id FROM jobs q WHERE kind = :kind AND NOT failed AND due_at <= now()
                AND NOT EXISTS (SELECT FROM jobs WHERE bank = q.bank AND kind = ANY(:after) AND NOT failed)
                ORDER BY turn, id LIMIT 1 FOR UPDATE SKIP LOCKED)
            RETURNING {_COLUMNS}""",
        kind=kind,
        after=after,
        lease=lease,
    )


async def extend(db: Session, job: Job, lease: timedelta) -> None:
    sql = f"UPDATE jobs SET due_at = now() + :lease WHERE {_HELD}"
    await db.run(sql, bank=job.bank, id=job.id, attempts=job.attempts, lease=lease)


async def finish(db: Session, job: Job) -> None:
    await db.run(f"DELETE FROM jobs WHERE {_HELD}", bank=job.bank, id=job.id, attempts=job.attempts)


async def release(db: Session, job: Job, wait: timedelta = timedelta()) -> None:
    """Hand back a job that was interrupted through no fault of its own."""
    sql = f"UPDATE jobs SET due_at = now() + :wait, attempts = attempts - 1 WHERE {_HELD}"
    await db.run(sql, bank=job.bank, id=job.id, attempts=job.attempts, wait=wait)


async def fail(db: Session, job: Job, error: str, retry_in: timedelta | None) -> None:
    """Record a failure, which is final if there is no `retry_in`."""
    await db.run(
        f"UPDATE jobs SET error = :error, failed = :final, due_at = now() + :wait WHERE {_HELD}",
        bank=job.bank,
        id=job.id,
        attempts=job.attempts,
        error=error,
        final=retry_in is None,
        wait=retry_in or timedelta(),
    )


async def of_operation(db: Session, bank: int, operation: str) -> list[Job]:
    sql = f"SELECT {_COLUMNS} FROM jobs j WHERE bank = :bank AND operation = :operation ORDER BY id"
    return await db.all(Job, sql, bank=bank, operation=operation)


async def page(db: Session, bank: int, failed: bool | None, limit: int, offset: int) -> tuple[list[Job], int]:
    """Failed ones first, then oldest first, and how many there are in all."""
    source = "jobs j WHERE bank = :bank AND failed = coalesce(:failed, failed)"
    sql = f"SELECT {_COLUMNS} FROM {source} ORDER BY failed DESC, id LIMIT :limit OFFSET :offset"
    found = await db.all(Job, sql, bank=bank, failed=failed, limit=limit, offset=offset)
    return found, await db.value(f"SELECT count(*) FROM {source}", bank=bank, failed=failed)


async def retry(db: Session, bank: int, ids: Sequence[int] = (), kinds: Sequence[str] = ()) -> int:
    """Give failed jobs a fresh start: all of the bank's, unless `ids` or `kinds` say which."""
    return await db.run(
        """UPDATE jobs SET failed = false, attempts = 0, error = NULL, due_at = now(),
                           turn = greatest(turn, (SELECT min(turn) FROM jobs q WHERE kind = jobs.kind AND NOT failed))
           WHERE bank = :bank AND failed AND (id = ANY(:ids) OR cardinality(:ids) = 0)
           AND (kind = ANY(:kinds) OR cardinality(:kinds) = 0)""",
        bank=bank,
        ids=ids,
        kinds=kinds,
    )


@dataclass(frozen=True)
class Queue:
    """One bank's jobs of one kind."""

    bank: int
    kind: str
    pending: int
    failed: int
    records: int
    overdue: timedelta  # how long its oldest due job has waited
    error: str | None  # of a job that has failed for good, or else of one that will be tried again


async def queues(db: Session, among: Sequence[int]) -> list[Queue]:
    return await db.all(
        Queue,
        """SELECT bank, kind, count(*) FILTER (WHERE NOT failed), count(*) FILTER (WHERE failed),
                  sum(cardinality(records)),
                  greatest(now() - min(due_at) FILTER (WHERE NOT failed), interval '0'),
                  coalesce(max(error) FILTER (WHERE failed), max(error))
           FROM jobs WHERE bank = ANY(:banks) GROUP BY 1, 2 ORDER BY 1, 2""",
        banks=among,
    )


async def has_worker(db: Session) -> bool:
    sql = "SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND application_name = :name"
    return bool(await db.value(sql, name=WORKER_APPLICATION))
