"""The durable queue. A job is written in the same transaction as the records that it names.

A trigger on the table sends a NOTIFY whenever a job is added, finished, handed back or retried.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Literal, get_args

from sqlalchemy import (
    ColumnElement,
    Executable,
    Integer,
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
    true,
    tuple_,
)
from sqlalchemy.dialects.postgresql import insert

from keepwell.store.database import Session
from keepwell.store.expressions import (
    BANK,
    Condition,
    among,
    array_of,
    array_parameter,
    columns,
    constant,
    each,
    has_row,
    rows_of,
    value_of,
)
from keepwell.store.records import Job
from keepwell.store.tables import jobs

JobKind = Literal["embed", "link", "pack", "index", "judge", "rejudge", "extract", "review", "refresh"]

# A bank's jobs of these kinds run one at a time, oldest first, however many workers there are.
IN_ORDER: tuple[JobKind, ...] = ("link", "pack", "index", "judge", "rejudge", "refresh")

CHANNEL = "keepwell_jobs"
# Each worker holds this advisory lock, shared, so that doctor can tell whether one runs.
WORKER_LOCK = 0x776F_726B

_JOBS = select(*columns(Job, jobs))
_KIND = bindparam("of_kind", type_=Text)
_IS_WAITING = ~jobs.c.failed
_IN_A_WHILE = func.now() + bindparam("wait", type_=Interval)


_ADD = insert(jobs).values(due_at=_IN_A_WHILE)


async def add(
    db: Session,
    bank: int,
    kind: JobKind,
    batches: Sequence[Sequence[int]],
    operation: str | None = None,
    delay: timedelta = timedelta(),
) -> None:
    """Queue a job for each batch."""
    shared = {"bank": bank, "kind": kind, "operation": operation, "wait": delay}
    await db.run_each(_ADD, [{**shared, "records": batch} for batch in batches])


async def is_queued(db: Session, bank: int, kind: JobKind, more_than: int = 0) -> bool:
    queued = select(jobs.c.id).where(jobs.c.bank == bank, jobs.c.kind == kind, _IS_WAITING)
    return bool(await db.value(select(queued.offset(more_than).exists())))


_BACKLOG = select(func.count()).where(jobs.c.bank == BANK, _IS_WAITING)


async def backlog(db: Session, bank: int) -> int:
    return int(await db.value(_BACKLOG, bank=bank))


async def any_waiting(db: Session) -> bool:
    return bool(await db.value(select(exists().where(_IS_WAITING))))


def _next_bank(after: ColumnElement[int]) -> ColumnElement[int]:
    """The first bank past this one that has a job of the kind waiting."""
    queued = jobs.alias()
    later = rows_of(queued, queued.c.kind == _KIND, ~queued.c.failed, queued.c.bank > after)
    return later.with_only_columns(queued.c.bank).order_by(queued.c.bank).limit(constant(1)).scalar_subquery()


@cache
def _claim(in_order: bool) -> Executable:
    """It steps from bank to bank and stops at the first job, so neither idle banks nor a long backlog slow it."""
    turns = select(_next_bank(bindparam("last_bank", type_=Integer)).label("bank")).cte(
        "turns", recursive=True
    )
    turns = turns.union_all(select(_next_bank(turns.c.bank)).where(turns.c.bank.is_not(None)))
    due, earlier, own = jobs.alias("due"), jobs.alias("earlier"), jobs.alias("own")
    is_blocked = has_row(
        earlier,
        earlier.c.bank == turns.c.bank,
        earlier.c.kind == any_(array_parameter("after", Text)),
        ~earlier.c.failed,
    )
    chosen = rows_of(due, due.c.bank == turns.c.bank, ~due.c.failed, due.c.due_at <= func.now(), ~is_blocked)
    if in_order:  # A job that is running, or is to be tried again, is not due, and so holds back the others.
        oldest = value_of(
            func.min(own.c.id), own, own.c.kind == _KIND, own.c.bank == turns.c.bank, ~own.c.failed
        )
        chosen = chosen.where(due.c.id == oldest)
    else:
        chosen = chosen.where(due.c.kind == _KIND).order_by(due.c.id)
    job = chosen.limit(constant(1)).with_for_update(skip_locked=True).lateral()
    first = select(job.c.bank, job.c.id).select_from(turns.join(job, true())).limit(constant(1))
    return (
        jobs.update()
        .where(tuple_(jobs.c.bank, jobs.c.id) == first.scalar_subquery())
        .values(attempts=jobs.c.attempts + 1, due_at=_IN_A_WHILE)
        .returning(*columns(Job, jobs))
    )


async def claim(
    db: Session, kind: JobKind, after: Sequence[JobKind], lease: timedelta, last_bank: int = 0
) -> Job | None:
    """Take a due job from a bank that has no jobs of the kinds in `after` left.

    Banks take turns: the search starts past `last_bank`, and comes round to it last.
    """
    for start in dict.fromkeys((last_bank, 0)):
        job = await db.first(
            Job, _claim(kind in IN_ORDER), of_kind=kind, after=after, wait=lease, last_bank=start
        )
        if job:
            return job
    return None


def _is_held(job: Job) -> Condition:
    """`attempts` fences off a worker whose lease ran out and whose job another has taken."""
    return and_(jobs.c.bank == job.bank, jobs.c.id == job.id, jobs.c.attempts == job.attempts)


async def extend(db: Session, job: Job, lease: timedelta) -> None:
    await db.run(jobs.update().where(_is_held(job)).values(due_at=_IN_A_WHILE), wait=lease)


async def finish(db: Session, job: Job) -> None:
    await db.run(jobs.delete().where(_is_held(job)))


async def advance(db: Session, job: Job, rest: Sequence[int]) -> None:
    """Hand back a job of which only these records are left, so that another bank may have a turn."""
    await db.run(
        jobs.update().where(_is_held(job)).values(records=rest, attempts=0, error=None, due_at=func.now())
    )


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
    chosen = jobs.update().where(jobs.c.bank == bank, jobs.c.failed)
    if ids:
        chosen = chosen.where(among(jobs.c.id, ids))
    if kinds:
        chosen = chosen.where(among(jobs.c.kind, kinds))
    return await db.run(chosen.values(failed=False, attempts=0, error=None, due_at=func.now()))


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


@dataclass(frozen=True)
class Outlook:
    kinds: list[JobKind]  # those of which a job is waiting
    next_due: timedelta | None  # how long it is until a delay, a wait before a retry or a lease next ends


_KINDS = each(kind=array_parameter("kinds", Text))
_OUTLOOK = select(
    array_of(select(_KINDS.c.kind).where(has_row(jobs, jobs.c.kind == _KINDS.c.kind, _IS_WAITING))),
    value_of(func.min(jobs.c.due_at) - func.now(), jobs, _IS_WAITING, jobs.c.due_at > func.now()),
)


async def outlook(db: Session) -> Outlook:
    return await db.one(Outlook, _OUTLOOK, kinds=get_args(JobKind))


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
