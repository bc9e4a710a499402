import asyncio
from dataclasses import replace
from datetime import timedelta

import pytest

from keepwell.exceptions import Unavailable
from keepwell.maintenance import worker
from keepwell.maintenance.runtime import open_database
from keepwell.maintenance.worker import Handler
from keepwell.reflection import mental_models
from keepwell.reflection.mental_models import NewModel
from keepwell.store import jobs
from tests.harness import Bank, Server
from tests.maintenance.rig import sql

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
    assert (await claim(patient)).bank == late


async def test_banks_take_turns_and_a_job_that_stops_early_keeps_its_place(patient):
    other, served, last_banks = replace(patient, name="latecomer"), [], {}
    await other.retain("Hello.")

    async def run_one(_services, _bank, records):
        served.append(records[0])
        return records[1:]

    for owner, records in ((patient, "'{1,2,3}'"), (patient, "'{4}'"), (other, "'{11,12}'")):
        await owner.queue("judge", records=records)
    while await worker.run_next(patient.services, Handler("judge", run_one), last_banks):
        pass
    assert served == [1, 11, 2, 12, 3, 4]


async def test_a_banks_judge_jobs_run_one_at_a_time_and_its_embed_jobs_side_by_side(patient):
    for kind in ("judge", "judge", "embed", "embed"):
        await patient.queue(kind)
    async with patient.services.database.read() as db:
        for kind, expected in (("judge", [True, False]), ("embed", [True, True])):
            assert [bool(await jobs.claim(db, kind, (), worker.LEASE)) for _ in range(2)] == expected


async def test_a_mental_model_is_written_while_the_judge_has_a_backlog(patient):
    await patient.queue("judge", due_at="now() + interval '1 day'")
    model = NewModel.parse({"name": "Billing", "source_query": "Which port does billing listen on?"})
    await mental_models.define(patient.services, patient.name, model)
    await patient.work()
    [(text,)] = await patient.sql("SELECT text FROM mental_model_versions WHERE bank = :bank")
    assert "8081" in text


async def test_two_servers_share_the_backlogs_and_judge_each_bank_as_one_would(spare_url, tmp_path, http):
    """A trigger notes each claim, and how many of its bank's jobs of that kind were running by then."""
    noting = """CREATE FUNCTION note_claim() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                    INSERT INTO claims SELECT new.kind, new.attempts, count(*)
                    FROM jobs WHERE bank = new.bank AND kind = new.kind AND attempts > 0;
                    RETURN NULL;
                END $$"""
    ports = [f"The billing service listens on port {port}." for port in (8081, 8082, 8083)]
    filler = [{"content": "Assistant: Anything else?", "document_id": "chat", "update_mode": "append"}] * 64
    items = [item for port in ports for item in ({"content": port}, *filler)]
    servers = [Server(tmp_path / name, database_url=spare_url, log_level="debug") for name in "ab"]
    with servers[0] as first, servers[1] as second:
        async with open_database(first.store) as database:
            await sql(database, "CREATE TABLE claims (kind text, attempts int, running int)")
            await sql(database, noting)
            await sql(
                database,
                """CREATE TRIGGER claimed AFTER UPDATE ON jobs FOR EACH ROW
                   WHEN (new.attempts > old.attempts) EXECUTE FUNCTION note_claim()""",
            )
            loaded = [Bank(first, f"bank{number}", http) for number in range(6)]
            await asyncio.gather(*(bank.load(items) for bank in loaded))
            claims = await sql(
                database, "SELECT kind, count(*), max(attempts), max(running) FROM claims GROUP BY 1"
            )
        for bank in loaded:
            assert await bank.statuses() == dict(
                zip(ports, ("superseded", "superseded", "active"), strict=True)
            )
    assert {row[0]: row[1:3] for row in claims} == {"embed": (24, 1), "judge": (24, 1)}
    assert [row[3] for row in claims if row[0] == "judge"] == [1]
    assert all("Ran a judge job" in each.log.read_text() for each in (first, second))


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
