import asyncio
from dataclasses import replace
from datetime import timedelta

import pytest

from keepwell.exceptions import Unavailable
from keepwell.maintenance import worker
from keepwell.maintenance.worker import Handler
from keepwell.store import jobs

STATE = (
    "SELECT attempts, failed, error, round(extract(epoch FROM due_at - now())) FROM jobs WHERE bank = :bank"
)
MAKE_DUE = "UPDATE jobs SET due_at = now() WHERE bank = :bank"


def raising(error):
    async def run(*_):
        raise error

    return Handler("judge", run)


async def claim(patient):
    async with patient.services.database.read() as db:
        return await jobs.claim(db, "judge", (), worker.LEASE)


async def test_a_failing_job_backs_off_and_then_stays_visibly_failed(patient):
    await patient.queue("judge")
    handler, waits = raising(Unavailable("No model.")), []
    while await worker.run_next(patient.services, handler):
        [(attempts, failed, error, wait)] = await patient.sql(STATE)
        waits.append(wait)
        await patient.sql(MAKE_DUE)
    assert (attempts, failed, error) == (worker.MAX_ATTEMPTS, True, "No model.")
    assert waits[:-1] == sorted(set(waits[:-1]))


async def test_a_bugs_message_is_not_stored_with_its_job(patient):
    await patient.queue("judge")
    await worker.run_next(patient.services, raising(KeyError("private words")))
    assert (await patient.sql(STATE))[0].error == "KeyError; the server's log has the details."


async def test_an_outage_costs_a_job_no_attempt(patient):
    async def lose_the_connection(services, *_):
        async with services.database.read() as db:
            await db.run("SELECT pg_terminate_backend(pg_backend_pid())")

    await patient.queue("judge")
    for _ in range(worker.MAX_ATTEMPTS + 1):
        await patient.sql(MAKE_DUE)
        with pytest.raises(Unavailable):
            await worker.run_next(patient.services, Handler("judge", lose_the_connection))
    assert (await patient.sql(STATE))[0][:3] == (0, False, None)


async def test_a_job_that_is_interrupted_is_handed_back_at_once(patient):
    started = asyncio.Event()

    async def hang(*_):
        started.set()
        await asyncio.Event().wait()

    await patient.queue("judge")
    running = asyncio.create_task(worker.run_next(patient.services, Handler("judge", hang)))
    await started.wait()
    running.cancel()
    await asyncio.wait([running])
    assert (await claim(patient)).attempts == 1


async def test_a_lapsed_lease_hands_the_job_on_and_fences_off_its_first_holder(patient):
    await patient.queue("judge")
    first = await claim(patient)
    assert await claim(patient) is None
    await patient.sql(MAKE_DUE)
    assert (await claim(patient)).id == first.id
    async with patient.services.database.read() as db:
        await jobs.fail(db, first, "Too late.", timedelta())
        await jobs.finish(db, first)
    assert (await patient.sql(STATE))[0][:3] == (2, False, None)


async def test_a_job_that_kills_every_worker_is_given_up(patient):
    await patient.queue("judge", attempts=str(worker.MAX_CLAIMS))
    await patient.work()
    assert (await patient.sql(STATE))[0][1:3] == (True, "Its worker died each time it ran.")


async def test_one_banks_backlog_does_not_starve_anothers_job(patient):
    other = replace(patient, name="latecomer")
    await other.retain("Hello.")
    busy, late = (await patient.record()).id, (await other.record()).id
    async with patient.services.database.read() as db:
        await jobs.add(db, busy, "judge", [[]] * 50)
        await claim(patient)
        await jobs.add(db, late, "judge", [[]])
    assert late in [(await claim(patient)).bank for _ in range(2)]


@pytest.fixture
async def done(patient, monkeypatch):
    """The records of each job that a worker has run, which would not poll within the test."""
    records = asyncio.Queue()

    async def run(_services, _bank, batch):
        records.put_nowait(batch)

    monkeypatch.setattr(worker, "POLL", timedelta(hours=1))
    handlers = [Handler("review", run, after=("extract",))]
    working = asyncio.create_task(worker.work(patient.services, handlers))
    await patient.queue("review", records="'{0}'")
    assert await records.get() == [0]
    yield lambda: asyncio.wait_for(records.get(), 30)
    working.cancel()
    await asyncio.wait([working])


@pytest.mark.parametrize("due_at", ["now()", "now() + interval '0.3 seconds'"])
async def test_an_idle_worker_runs_a_job_that_another_connection_queues(patient, done, due_at):
    await patient.queue("review", records="'{1}'", due_at=due_at)
    assert await done() == [1]


async def test_a_job_starts_when_the_one_that_it_waits_for_has_failed_for_good(patient, done):
    await patient.queue("extract")
    await patient.queue("review", records="'{1}'")
    await patient.sql("UPDATE jobs SET failed = true WHERE bank = :bank AND kind = 'extract'")
    assert await done() == [1]


async def test_a_worker_that_lost_its_connections_listens_again(patient, done):
    await patient.sql(
        """SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
           WHERE datname = current_database() AND pid <> pg_backend_pid()"""
    )
    for number in (1, 2):
        await patient.queue("review", records=f"'{{{number}}}'")
        assert await done() == [number]
    async with patient.services.database.read() as db:
        assert await jobs.has_worker(db)
