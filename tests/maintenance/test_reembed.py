import subprocess
import threading
from contextlib import AsyncExitStack

import pytest

from keepwell.exceptions import Conflict, Unavailable
from keepwell.maintenance import embedding
from keepwell.maintenance.doctor.offline import examine_offline
from keepwell.maintenance.reembed import change_over
from keepwell.maintenance.runtime import open_database, open_services
from keepwell.operations.recall import RecallRequest, recall
from keepwell.settings import Settings
from keepwell.store import bank_indexes, vectors
from tests.harness import KEEPWELL, environment
from tests.maintenance.rig import Patient, sql
from tests.scripted_llm import HANG, ScriptedLlm

NOTES = ("Alice Chen works at Initech.", "The billing service listens on port 8081.", "Thanks, bye!")
WIDTHS = """SELECT vector_dims(embedding), count(*) FROM
            (SELECT embedding FROM vectors UNION ALL SELECT embedding FROM observations) v GROUP BY 1"""


@pytest.fixture
def endpoint():
    with ScriptedLlm(dimensions=384) as scripted:
        yield scripted


@pytest.fixture
def old(spare_url):
    return Settings(database_url=spare_url)


@pytest.fixture
def new(spare_url, endpoint):
    return Settings(database_url=spare_url, embedding_url=endpoint.url, embedding_model="other")


async def fill(settings):
    async with open_services(settings, work=False) as services:
        await Patient(services, "work").retain(*NOTES)


async def start(settings):
    async with open_services(settings, work=False):
        pass


async def query(settings, statement):
    async with open_database(settings) as database:
        return await sql(database, statement)


def quietly(*_):
    pass


async def test_a_restart_with_another_model_of_the_same_width_is_detected_and_reembed_offered(old, new):
    await fill(old)
    with pytest.raises(Conflict, match=r"MiniLM.*other.*keepwell reembed"):
        await start(new)
    found = {finding.check: finding for finding in (await examine_offline(new)).findings}
    assert found["vector_match"].state == "failure" and "keepwell reembed" in found["vector_match"].fix

    assert await change_over(new, quietly) == 5
    assert await change_over(new, quietly) == 0
    await start(new)
    with pytest.raises(Conflict, match="made by other"):
        await start(old)
    assert await change_over(new, quietly, again=True) == 5


async def test_another_width_reaches_memories_observations_and_the_index(old, new, endpoint, monkeypatch):
    monkeypatch.setattr(bank_indexes, "INDEX_FROM", 2)
    async with open_services(old, work=False) as services:
        await Patient(services, "work").retain(*NOTES)
        await Patient(services, "work").work()
    endpoint.dimensions = 48
    await change_over(new, quietly)
    async with open_services(new, work=False) as services:
        assert await sql(services.database, WIDTHS) == [(48, 5)]
        assert (await Patient(services, "work").record()).indexed
        [(index,)] = await sql(
            services.database, "SELECT indexdef FROM pg_indexes WHERE indexname ~ '^vectors_of_bank_'"
        )
        assert "halfvec(48)" in index
        found = await recall(services, "work", RecallRequest(query="billing service port"))
        assert "8081" in found.results[0]["text"]


async def test_it_resumes_after_a_kill_and_nothing_starts_in_between(tmp_path, spare_url, old, new, endpoint):
    await fill(old)
    async with open_services(old, work=False) as services:
        await Patient(services, "zebra").retain("Bob lives in Oslo.")
    reached = threading.Event()
    answer = endpoint._embeddings
    # The width, the first bank's observations, and then no answer for the second's.
    endpoint.embedding_steps.extend([answer, answer, lambda _: reached.set() or HANG])
    env = environment(tmp_path, database_url=spare_url, embedding_url=endpoint.url)
    with subprocess.Popen([*KEEPWELL, "reembed", "--model", "other"], env=env) as process:
        assert reached.wait(120)
        process.kill()
    for settings in (old, new):
        with pytest.raises(Conflict, match="has not finished"):
            await start(settings)
    assert await change_over(new, quietly) == 5  # four memories, and the one observation that was left
    assert await query(new, WIDTHS) == [(384, 7)]


async def test_the_model_is_not_changed_under_a_running_process(old, new):
    async with open_services(old, work=False) as services:
        with pytest.raises(Conflict, match="Another Keepwell process"):
            await start(new)  # though the store is empty
        await Patient(services, "work").retain(*NOTES)
        with pytest.raises(Conflict, match="Another Keepwell process"):
            await change_over(new, quietly)
        assert await sql(services.database, WIDTHS) == [(384, 5)]


async def test_a_process_that_was_cut_off_during_the_change_cannot_write_afterwards(old, new):
    async with AsyncExitStack() as stack:
        services = await stack.enter_async_context(open_services(old, work=False))
        await Patient(services, "work").retain(*NOTES)
        await services.database.close()
        await change_over(new, quietly)
        with pytest.raises(Unavailable, match="Restart it"):
            await Patient(services, "work").retain("Bob lives in Oslo.")


async def test_an_empty_store_takes_any_model(old, new):
    await start(old)
    async with open_services(new, work=False) as services, services.database.read() as db:
        assert await vectors.recorded(db) == embedding.space_of(services.embedder)
