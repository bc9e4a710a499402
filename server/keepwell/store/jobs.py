"""The durable queue. A job is written in the same transaction as the records that it names.

A trigger on the table sends a NOTIFY whenever a job is added, finished, handed back or retried.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from sqlalchemy import (
    Executable,
    Interval,
    Text,
    and_,
    any_,
    bindparam,
    column,
    exists,
    func,
    select,
    table,
    tuple_,
)
from sqlalchemy.dialects.postgresql import insert

from keepwell.store.database import Session
from keepwell.store.expressions import (
    BANK,
    IDS,
    Condition,
    among,
    array_parameter,
    columns,
    constant,
    value_of,
)
from keepwell.store.records import Job
from keepwell.store.tables import jobs

JobKind = Literal["embed", "index", "judge", "rejudge", "extract", "review", "refresh"]

CHANNEL = "keepwell_jobs"
# Each worker holds this advisory lock, shared, so that doctor can tell whether one runs.
WORKER_LOCK = 0x776F_726B

_JOBS = select(*columns(Job, jobs))
_KIND = bindparam("of_kind", type_=Text)
_IS_WAITING = ~jobs.c.failed
_IN_A_WHILE = func.now() + bindparam("wait", type_=Interval)


def _add() -> Executable:
    after_its_own = value_of(func.max(jobs.c.turn) + 1, jobs, jobs.c.bank == BANK, jobs.c.kind == _KIND)
    head_of_queue = value_of(func.min(jobs.c.turn), jobs, jobs.c.kind == _KIND, _IS_WAITING)
    row = select(
        BANK,
        _KIND,
        IDS,
        bindparam("operation", type_=Text),
        _IN_A_WHILE,
        func.greatest(after_its_own, head_of_queue, 0),
    )
    return insert(jobs).from_select(["bank", "kind", "records", "operation", "due_at", "turn"], row)


_ADD = _add()


async def add(
    db: Session,
    bank: int,
    kind: JobKind,
    batches: Sequence[Sequence[int]],
    operation: str | None = None,
    delay: timedelta = timedelta(),
) -> None:
    """Queue a job for each batch. A bank's first job joins the head of the queue, so banks take turns."""
    shared = {"bank": bank, "of_kind": kind, "operation": operation, "wait": delay}
    await db.run_each(_ADD, [{**shared, "ids": batch} for batch in batches])


async def is_queued(db: Session, bank: int, kind: JobKind) -> bool:
    return bool(await db.value(select(exists().where(jobs.c.bank == bank, jobs.c.kind == kind, _IS_WAITING))))


_BACKLOG = select(func.count()).where(jobs.c.bank == BANK, _IS_WAITING)


async def backlog(db: Session, bank: int) -> int:
    return int(await db.value(_BACKLOG, bank=bank))


async def any_waiting(db: Session) -> bool:
    return bool(await db.value(select(exists().where(_IS_WAITING))))


def _claim() -> Executable:
    due, earlier = jobs.alias("due"), jobs.alias("earlier")
    is_blocked = exists().where(
        earlier.c.bank == due.c.bank,
        earlier.c.kind == any_(array_parameter("after", Text)),
        ~earlier.c.failed,
    )
    first = (
        select(due.c.bank, due.c.id)
        .where(due.c.kind == _KIND, ~due.c.failed, due.c.due_at <= func.now(), ~is_blocked)
        .order_by(due.c.turn, due.c.id)
        .limit(constant(1))
        .with_for_update(skip_locked=True)
    )
    return (
        jobs.update()
        .where(tuple_(jobs.c.bank, jobs.c.id) == first.scalar_subquery())
        .values(attempts=jobs.c.attempts + 1, due_at=_IN_A_WHILE)
        .returning(*columns(Job, jobs))
    )


_CLAIM = _claim()


async def claim(db: Session, kind: JobKind, after: Sequence[JobKind], lease: timedelta) -> Job | None:
    """Take the next due job from a bank that has no jobs of the kinds in `after` left."""
    return await db.first(Job, _CLAIM, of_kind=kind, after=after, wait=lease)


def _is_held(job: Job) -> Condition:
    """`attempts` fences off a worker whose lease ran out and whose job another has taken."""
    return and_(jobs.c.bank == job.bank, jobs.c.id == job.id, jobs.c.attempts == job.attempts)


async def extend(db: Session, job: Job, lease: timedelta) -> None:
    await db.run(jobs.update().where(_is_held(job)).values(due_at=_IN_A_WHILE), wait=lease)


async def finish(db: Session, job: Job) -> None:
    await db.run(jobs.delete().where(_is_held(job)))


async def release(db: Session, job: Job, wait: timedelta = timedelta()) -> None:
    """Hand back a job that was interrupted through no fault of its own."""
    await db.run(
        jobs.update().where(_is_held(job)).values(due_at=_IN_A_WHILE, attempts=jobs.c.attempts - 1), wait=wait
    )


async def fail(db: Session, job: Job, error: str, retry_in: timedelta | None) -> None:
    """Record a failure, which is final if there is no `retry_in`."""
    failure = (
        jobs.update().where(_is_held(job)).values(error=error, failed=retry_in is None, due_at=_IN_A_WHILE)
    )
    await db.run(failure, wait=retry_in or timedelta())


async def of_operation(db: Session, bank: int, operation: str) -> list[Job]:
    return await db.all(
        Job, _JOBS.where(jobs.c.bank == bank, jobs.c.operation == operation).order_by(jobs.c.id)
    )


async def drop(
    db: Session, bank: int, operation: str, kinds: Sequence[JobKind]
) -> list[tuple[JobKind, list[int]]]:
    """Returns the kind and records of each job that was dropped. One that is running is not interrupted."""
    own = jobs.delete().where(jobs.c.bank == bank, jobs.c.operation == operation, among(jobs.c.kind, kinds))
    return [(kind, records) for kind, records in await db.rows(own.returning(jobs.c.kind, jobs.c.records))]


async def page(db: Session, bank: int, failed: bool | None, limit: int, offset: int) -> tuple[list[Job], int]:
    """Failed ones first, then oldest first, and how many there are in all."""
    query = _JOBS.where(jobs.c.bank == bank).order_by(jobs.c.failed.desc(), jobs.c.id)
    if failed is not None:
        query = query.where(jobs.c.failed == failed)
    return await db.page(Job, query, limit, offset)


async def retry(db: Session, bank: int, ids: Sequence[int] = (), kinds: Sequence[str] = ()) -> int:
    """Give failed jobs a fresh start: all of the bank's, unless `ids` or `kinds` say which."""
    other = jobs.alias("other")
    head_of_queue = value_of(func.min(other.c.turn), other, other.c.kind == jobs.c.kind, ~other.c.failed)
    chosen = jobs.update().where(jobs.c.bank == bank, jobs.c.failed)
    if ids:
        chosen = chosen.where(among(jobs.c.id, ids))
    if kinds:
        chosen = chosen.where(among(jobs.c.kind, kinds))
    return await db.run(
        chosen.values(
            failed=False,
            attempts=0,
            error=None,
            due_at=func.now(),
            turn=func.greatest(jobs.c.turn, head_of_queue),
        )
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


async def queues(db: Session, banks: Sequence[int]) -> list[Queue]:
    query = select(
        jobs.c.bank,
        jobs.c.kind,
        func.count().filter(_IS_WAITING),
        func.count().filter(jobs.c.failed),
        func.sum(func.cardinality(jobs.c.records)),
        func.greatest(func.now() - func.min(jobs.c.due_at).filter(_IS_WAITING), timedelta()),
        func.coalesce(func.max(jobs.c.error).filter(jobs.c.failed), func.max(jobs.c.error)),
    ).where(among(jobs.c.bank, banks))
    return await db.all(Queue, query.group_by(jobs.c.bank, jobs.c.kind).order_by(jobs.c.bank, jobs.c.kind))


async def listen(db: Session, changed: Callable[[], None]) -> None:
    """Count as a worker for as long as this connection lasts, and call `changed` when there may be work."""
    await db.run(select(func.pg_advisory_lock_shared(WORKER_LOCK)))
    await db.listen(CHANNEL, changed)


_UNTIL_NEXT_DUE = select(func.min(jobs.c.due_at) - func.now()).where(_IS_WAITING, jobs.c.due_at > func.now())


async def until_next_due(db: Session) -> timedelta | None:
    """How long it is until a delay, a wait before a retry or a lease next ends."""
    wait: timedelta | None = await db.value(_UNTIL_NEXT_DUE)
    return wait


async def has_worker(db: Session) -> bool:
    locks = table("pg_locks", column("locktype"), column("database"), column("classid"), column("objid"))
    databases = table("pg_database", column("oid"), column("datname"))
    is_held = exists().where(
        locks.c.locktype == constant("advisory"),
        locks.c.classid == constant(0),
        locks.c.objid == constant(WORKER_LOCK),
        locks.c.database == databases.c.oid,
        databases.c.datname == func.current_database(),
    )
    return bool(await db.value(select(is_held)))
