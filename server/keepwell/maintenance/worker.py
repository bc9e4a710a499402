"""The job worker. Any number may run against one database; a lease hands a dead one's job to another."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import timedelta

from keepwell.exceptions import KeepwellError, NotFound, Unavailable
from keepwell.maintenance.embedding import OtherSpace
from keepwell.maintenance.job_kinds import DUTIES, Duty
from keepwell.services import Services
from keepwell.store import jobs
from keepwell.store.database import DatabaseDown, Session
from keepwell.store.records import Job

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=15)  # renewed while the job runs
POLL_SECONDS = 1.0  # for jobs that another process queued, or that have come due
MAX_ATTEMPTS = 5
BACKOFF = 3  # 1, 3, 9 and 27 seconds
# A job that kills its worker is never recorded as failed, so claims are bounded too.
MAX_CLAIMS = 25
# Lets other jobs by, in case this one is what the database cannot bear.
OUTAGE_PAUSE = timedelta(seconds=2)


class Bell:
    """Wakes this process's idle loops when there may be work."""

    def __init__(self) -> None:
        self.next_ring = asyncio.Event()

    def ring(self) -> None:
        self.next_ring.set()
        self.next_ring = asyncio.Event()


async def work(services: Services, bell: Bell, duties: Sequence[Duty] = DUTIES) -> None:
    """Run until cancelled."""
    complaints: set[str] = set()  # so that an outage is logged once, and not by every loop each second
    async with asyncio.TaskGroup() as loops:
        for duty in duties:
            for _ in range(duty.at_once):
                loops.create_task(_loop(services, bell, duty, complaints))


async def _loop(services: Services, bell: Bell, duty: Duty, complaints: set[str]) -> None:
    while True:
        rung = bell.next_ring
        try:
            ran = await run_next(services, duty)
            complaints.clear()
            if ran:
                bell.ring()
                continue
        except Unavailable as error:
            if str(error) not in complaints:
                complaints.add(str(error))
                logger.warning("Jobs are waiting: %s", error)
        except Exception:
            logger.exception("The %s queue could not be read", duty.kind)
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                await rung.wait()


async def run_next(services: Services, duty: Duty) -> bool:
    """Run one job, if any is due."""
    async with services.database.read() as db:
        job = await jobs.claim(db, duty.kind, duty.after, LEASE)
    if job is None:
        return False
    try:
        error = await _under_lease(services, duty, job)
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
        await asyncio.sleep(POLL_SECONDS / 4)


async def _under_lease(services: Services, duty: Duty, job: Job) -> str | None:
    if job.attempts > MAX_CLAIMS:
        return "Its worker died each time it ran."
    renewal = asyncio.create_task(_renew(services, job))
    try:
        return await _attempt(services, duty, job)
    finally:
        renewal.cancel()


async def _attempt(services: Services, duty: Duty, job: Job) -> str | None:
    try:
        await duty.run(services, job.bank, job.records)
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
