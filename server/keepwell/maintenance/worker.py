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
from keepwell.operations import entities, extraction, indexing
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
    # It may stop early and return the records that are left, which then wait for their bank's next turn.
    run: Callable[[Services, int, Sequence[int]], Awaitable[Sequence[int] | None]]
    after: tuple[JobKind, ...] = ()  # waits until its bank has none of these left
    at_once: int = 1


@dataclass(frozen=True)
class Attempt:
    rest: Sequence[int] = ()  # the records that it left for later
    error: str | None = None


HANDLERS = (
    # Two, so that the embedder has work while the other writes.
    Handler("embed", indexing.embed_stored, at_once=2),
    Handler("link", entities.link_stored, at_once=2),
    Handler("pack", indexing.pack_postings),
    # Building an index at the end of a load is several times cheaper than growing it.
    Handler("index", indexing.build_index, after=("embed",)),
    # Two banks at once, for the same reason.
    Handler("judge", judging.judge_some, after=("embed", "link"), at_once=2),
    Handler("rejudge", judging.rejudge_stored, after=("embed",)),
    # After the local judge, whose beliefs the LLM's facts join.
    Handler("extract", extraction.extract_stored, after=("embed", "judge"), at_once=2),
    Handler("review", second_opinion.review_stored),
    # Not after the judge or the LLM, whose backlogs can last for hours. They queue a refresh of their own.
    Handler("refresh", refresh.refresh_models, after=("embed",)),
)


async def work(services: Services, handlers: Sequence[Handler] = HANDLERS) -> None:
    """Run until cancelled."""
    logged: set[str] = set()  # so that an outage is logged once, and not by every loop
    loops = [(handler, asyncio.Event()) for handler in handlers for _ in range(handler.at_once)]
    last_banks: dict[JobKind, int] = {}
    async with asyncio.TaskGroup() as tasks:
        for handler, may_have_work in loops:
            tasks.create_task(_run_jobs(services, handler, may_have_work, last_banks, logged))
        while True:
            with _logging_failures(logged):
                await _wake_on_changes(services, loops)
            await asyncio.sleep(RECONNECT_SECONDS)


async def _wake_on_changes(services: Services, loops: Sequence[tuple[Handler, asyncio.Event]]) -> None:
    """Wake the loops that have jobs when the queue changes or a job comes due, until the connection is lost."""
    changed = asyncio.Event()
    async with services.database.apart() as db:
        await jobs.listen(db, changed.set)
        while True:
            changed.clear()
            # This is asked before the loops are woken, so that no job comes due unseen in between.
            async with asyncio.timeout(POLL.total_seconds()):
                outlook = await jobs.outlook(db)
            for handler, may_have_work in loops:
                if handler.kind in outlook.kinds:
                    may_have_work.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(outlook.next_due or POLL, POLL).total_seconds()):
                    await changed.wait()


async def _run_jobs(
    services: Services,
    handler: Handler,
    may_have_work: asyncio.Event,
    last_banks: dict[JobKind, int],
    logged: set[str],
) -> None:
    while True:
        await may_have_work.wait()
        may_have_work.clear()
        with _logging_failures(logged):
            if await run_next(services, handler, last_banks):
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


async def run_next(
    services: Services, handler: Handler, last_banks: dict[JobKind, int] | None = None
) -> bool:
    """Run one job, if any is due. `last_banks` remembers which bank had the last turn at each kind."""
    last_banks = {} if last_banks is None else last_banks
    async with services.database.read() as db:
        job = await jobs.claim(db, handler.kind, handler.after, LEASE, last_banks.get(handler.kind, 0))
    if job is None:
        return False
    last_banks[handler.kind] = job.bank
    try:
        attempt = await _under_lease(services, handler, job)
    except asyncio.CancelledError:
        with suppress(Unavailable):
            async with services.database.read() as db:
                await jobs.release(db, job)
        raise
    except (DatabaseDown, OtherSpace):
        await _record(services, lambda db: jobs.release(db, job, OUTAGE_PAUSE))
        raise
    logger.debug("Ran a %s job of bank %d", job.kind, job.bank)
    error = attempt.error
    if attempt.rest:
        await _record(services, lambda db: jobs.advance(db, job, attempt.rest))
    elif error is None:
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


async def _under_lease(services: Services, handler: Handler, job: Job) -> Attempt:
    if job.attempts > MAX_CLAIMS:
        return Attempt(error="Its worker died each time it ran.")
    renewal = asyncio.create_task(_renew(services, job))
    try:
        return await _attempt(services, handler, job)
    finally:
        renewal.cancel()


async def _attempt(services: Services, handler: Handler, job: Job) -> Attempt:
    try:
        return Attempt(await handler.run(services, job.bank, job.records) or ())
    except (DatabaseDown, OtherSpace):
        raise
    except NotFound:
        return Attempt()  # its bank has been deleted
    except KeepwellError as error:
        return Attempt(error=str(error))
    except Exception as error:
        logger.exception("A %s job hit a bug", job.kind)
        return Attempt(error=f"{type(error).__name__}; the server's log has the details.")


async def _renew(services: Services, job: Job) -> None:
    while True:
        await asyncio.sleep(LEASE.total_seconds() / 3)
        with suppress(Unavailable):
            async with services.database.read() as db:
                await jobs.extend(db, job, LEASE)
