import asyncio
from datetime import timedelta

import pytest

from keepwell.exceptions import Conflict, Unavailable
from keepwell.maintenance import steps
from keepwell.maintenance.schedule import maintain_due
from keepwell.store.tables import metadata
from tests.maintenance.rig import sql


async def contents(patient):
    tables = [name for name, table in metadata.tables.items() if "bank" in table.c and name != "reports"]
    rows = {
        name: await patient.sql(f"SELECT CAST(t AS text) FROM {name} t WHERE bank = :bank") for name in tables
    }
    return await patient.record(), {name: sorted(found) for name, found in rows.items()}


async def add_model(patient):
    await patient.sql(
        """INSERT INTO mental_models (bank, id, name, question, tags, max_tokens)
           VALUES (:bank, 9999, 'ports', 'Which port does billing use?', '{}', 200)"""
    )


async def test_a_second_run_changes_nothing(patient):
    await patient.retain("we moved the queue to zorblat last week", "Priya maintains Zorblat.")
    await add_model(patient)
    await patient.sql("DELETE FROM vectors WHERE bank = :bank")
    await patient.queue("judge", failed="true")
    assert await patient.maintain() == {"retry": 1, "embed": 4, "relink": 1, "refresh": 1}
    await patient.work()
    before = await contents(patient)
    assert await patient.maintain() == {}
    assert await contents(patient) == before


async def test_what_is_already_queued_is_not_queued_again(patient):
    await patient.retain(*(f"Service {number} is written in Go." for number in range(50)))
    await add_model(patient)
    await patient.maintain()
    assert await patient.maintain() == {}


async def test_a_memory_whose_claim_was_never_judged_gets_its_belief(patient):
    await patient.sql("DELETE FROM observations WHERE bank = :bank")
    assert await patient.maintain() == {"consolidate": 2}
    await patient.work()
    assert len(await patient.sql("SELECT id FROM observations WHERE bank = :bank")) == 2


async def test_an_older_memory_is_linked_to_an_entity_that_became_known_later(patient):
    await patient.retain("we moved the queue to zorblat last week")
    await patient.maintain()
    await patient.retain("Priya maintains Zorblat.")
    assert await patient.maintain() == {"relink": 1}
    counted = """SELECT mention_count, (SELECT count(*) FROM mentions WHERE bank = :bank AND entity = id)
                 FROM entities WHERE bank = :bank AND name = 'Zorblat'"""
    assert await patient.sql(counted) == [(2, 2)]


async def test_part_of_another_name_is_not_linked(patient):
    await patient.retain("The office is run by Maria Jordan.")
    await patient.retain("We sell most in Jordan.")
    assert await patient.maintain() == {}


async def test_a_callers_operation_id_is_remembered_for_longer_than_a_digest(patient):
    await patient.retain("Lunch is at noon.", operation="mine")
    age = "UPDATE requests SET stored_at = now() - make_interval(days => :days) WHERE bank = :bank"
    await patient.sql(age, days=2)
    assert await patient.maintain() == {"prune": 1}
    assert await patient.sql("SELECT key FROM requests WHERE bank = :bank") == [("mine",)]
    await patient.sql(age, days=40)
    assert await patient.maintain() == {"prune": 1}


async def test_missed_reads_go_once_they_are_old_or_the_bank_has_filled(patient):
    await patient.sql("DELETE FROM missed_reads")
    await patient.sql(
        "INSERT INTO missed_reads VALUES ('old', '2020-01-01'), ('new', now()), (:name, now())",
        name=patient.name,
    )
    await patient.maintain()
    assert await patient.sql("SELECT name FROM missed_reads") == [("new",)]


async def test_a_step_that_fails_is_reported_and_the_others_run(patient, monkeypatch):
    async def fail(*_):
        raise Unavailable("No model.")

    monkeypatch.setitem(steps.STEPS, "embed", fail)
    await patient.sql("UPDATE banks SET memory_count = 9 WHERE id = :bank")
    assert await patient.maintain() == {"embed": None, "sweep": 1}
    assert "could not finish: embed" in (await patient.finding("maintenance")).message


async def test_a_bank_is_maintained_once_in_each_interval_however_many_try(patient):
    async def runs_after_a_round():
        await asyncio.gather(*(maintain_due(patient.services, timedelta(hours=1)) for _ in range(3)))
        return len(await patient.sql("SELECT started_at FROM reports WHERE bank = :bank"))

    assert await runs_after_a_round() == 0
    await patient.sql("UPDATE banks SET created_at = now() - interval '2 hours' WHERE id = :bank")
    assert [await runs_after_a_round(), await runs_after_a_round()] == [1, 1]
    await patient.sql("UPDATE reports SET started_at = now() - interval '61 minutes' WHERE bank = :bank")
    assert await runs_after_a_round() == 2


async def test_two_runs_on_one_bank_do_not_overlap(patient):
    async with patient.services.database.sole(f"maintain {(await patient.record()).id}"):
        with pytest.raises(Conflict, match="being maintained"):
            await patient.maintain()


async def test_jobs_are_listed_and_retried_and_reports_kept_over_rest(bank, database):
    await bank.retain("Releases go out on Tuesdays.")
    failed = """INSERT INTO jobs (bank, kind, records, failed, error)
                SELECT id, 'judge', '{1,2}', true, 'No model.' FROM banks, generate_series(1, 2) WHERE name = :n"""
    await sql(database, failed, n=bank.name)
    first, _ = (await bank.rest("GET", "/jobs", params={"state": "failed"}))["items"]
    assert (first["kind"], first["state"], first["records"], first["error"]) == (
        "judge",
        "failed",
        2,
        "No model.",
    )

    assert await bank.rest("POST", "/jobs/retry", json={"ids": [first["id"]]}) == {"retried": 1}
    assert (await bank.settled())["failed_operations"] == 1
    report = await bank.rest("POST", "/maintain")
    assert report["steps"]["retry"] == 1
    assert (await bank.settled())["failed_operations"] == 0
    assert (await bank.rest("GET", "/reports"))["items"][0]["started_at"] == report["started_at"]
    assert (await bank.beside("nowhere").request("POST", "/maintain")).status_code == 404
