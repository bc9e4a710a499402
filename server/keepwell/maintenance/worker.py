"""The job worker. Any number may run against one database; a lease hands a dead one's job to another."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

from keepwell.beliefs import judging, second_opinion
from keepwell.exceptions import KeepwellError, NotFound, Unavailable
from keepwell.maintenance.embedding import OtherSpace
from keepwell.operations import extraction, indexing
from keepwell.reflection import refresh
from keepwell.services import Services
from keepwell.store import jobs
from keepwell.store.database import DatabaseDown, Session
from keepwell.store.jobs import JobKind
from keepwell.store.records import Job

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=15)  # renewed while the job runs
# NOTIFY tells of new jobs. The poll finds a job whose worker died, or that a write had locked when it came due.
POLL = timedelta(seconds=5)
RECONNECT_SECONDS = 1.0
MAX_ATTEMPTS = 5
BACKOFF = 3  # 1, 3, 9 and 27 seconds
# A job that kills its worker is never recorded as failed, so claims are bounded too.
MAX_CLAIMS = 25
# Lets other jobs by, in case this one is what the database cannot bear.
OUTAGE_PAUSE = timedelta(seconds=2)


@dataclass(frozen=True)
class Handler:
    """What runs the jobs of one kind."""

    kind: JobKind
    run: Callable[[Services, int, Sequence[int]], Awaitable[None]]
    after: tuple[JobKind, ...] = ()  # waits until its bank has none of these left
    at_once: int = 1


HANDLERS = (
    # Two, so that the embedder has work while the other writes.
    Handler("embed", indexing.embed_stored, at_once=2),
    # Building an index at the end of a load is several times cheaper than growing it.
    Handler("index", indexing.build_index, after=("embed",)),
    Handler("judge", judging.judge_stored, after=("embed",)),
    Handler("rejudge", judging.rejudge_stored, after=("embed",)),
    # After the local judge, whose beliefs the LLM's facts join.
    Handler("extract", extraction.extract_stored, after=("embed", "judge"), at_once=2),
    Handler("review", second_opinion.review_stored),
    # Not after the LLM's jobs: a slow LLM must not hold the mental models back.
    Handler("refresh", refresh.refresh_models, after=("embed", "judge", "rejudge")),
)


async def work(services: Services, handlers: Sequence[Handler] = HANDLERS) -> None:
    """Run until cancelled."""
    logged: set[str] = set()  # so that an outage is logged once, and not by every loop
    loops = [(handler, asyncio.Event()) for handler in handlers for _ in range(handler.at_once)]
    async with asyncio.TaskGroup() as tasks:
        for handler, may_have_work in loops:
            tasks.create_task(_run_jobs(services, handler, may_have_work, logged))
        while True:
            with _logging_failures(logged):
                await _wake_on_changes(services, [may_have_work for _, may_have_work in loops])
            await asyncio.sleep(RECONNECT_SECONDS)


async def _wake_on_changes(services: Services, loops: Sequence[asyncio.Event]) -> None:
    """Wake the loops when the queue changes or a job comes due, until the connection is lost."""
    changed = asyncio.Event()
    async with services.database.apart() as db:
        await jobs.listen(db, changed.set)
        while True:
            changed.clear()
            # This is asked before the loops are woken, so that no job comes due unseen in between.
            async with asyncio.timeout(POLL.total_seconds()):
                next_due = await jobs.until_next_due(db)
            for may_have_work in loops:
                may_have_work.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(next_due or POLL, POLL).total_seconds()):
                    await changed.wait()


async def _run_jobs(
    services: Services, handler: Handler, may_have_work: asyncio.Event, logged: set[str]
) -> None:
    while True:
        await may_have_work.wait()
        may_have_work.clear()
        with _logging_failures(logged):
            if await run_next(services, handler):
                may_have_work.set()
            logged.clear()


@contextmanager
def _logging_failures(logged: set[str]) -> Iterator[None]:
    try:
        yield
    except (Unavailable, TimeoutError) as error:
        reason = str(error) or "The database does not answer."
        if reason not in logged:
            logged.add(reason)
            logger.warning("Jobs are waiting: %s", reason)
    except Exception:
        logger.exception("The job queue could not be read")


async def run_next(services: Services, handler: Handler) -> bool:
    """Run one job, if any is due."""
    async with services.database.read() as db:
        job = await jobs.claim(db, handler.kind, handler.after, LEASE)
    if job is None:
        return False
    try:
        error = await _under_lease(services, handler, job)
    except asyncio.CancelledError:
        with suppress(Unavailable):
            async with services.database.read() as db:
                await jobs.release(db, job)
        raise
    except (DatabaseDown, OtherSpace):
        await _record(services, lambda db: jobs.release(db, job, OUTAGE_PAUSE))
        raise
    if error is None:
        await _record(services, lambda db: jobs.finish(db, job))
    else:
        logger.warning("A %s job failed (attempt %d): %s", job.kind, job.attempts, error)
        wait = timedelta(seconds=BACKOFF ** (job.attempts - 1)) if job.attempts < MAX_ATTEMPTS else None
        await _record(services, lambda db: jobs.fail(db, job, error, wait))
    return True


async def _record(services: Services, outcome: Callable[[Session], Awaitable[None]]) -> None:
    """Waits out an outage, which would otherwise cost the job its lease and an attempt."""
    while True:
        with suppress(DatabaseDown):
            async with services.database.read() as db:
                return await outcome(db)
        await asyncio.sleep(RECONNECT_SECONDS / 4)


async def _under_lease(services: Services, handler: Handler, job: Job) -> str | None:
    if job.attempts > MAX_CLAIMS:
        return "Its worker died each time it ran."
    renewal = asyncio.create_task(_renew(services, job))
    try:
        return await _attempt(services, handler, job)
    finally:
        renewal.cancel()


async def _attempt(services: Services, handler: Handler, job: Job) -> str | None:
    try:
        await handler.run(services, job.bank, job.records)
    except (DatabaseDown, OtherSpace):
        raise
    except NotFound:
        return None  # its bank has been deleted
    except KeepwellError as error:
        return str(error)
    except Exception as error:
        logger.exception("A %s job hit a bug", job.kind)
        return f"{type(error).__name__}; the server's log has the details."
    return None


async def _renew(services: Services, job: Job) -> None:
    while True:
        await asyncio.sleep(LEASE.total_seconds() / 3)
        with suppress(Unavailable):
            async with services.database.read() as db:
                await jobs.extend(db, job, LEASE)
