import json
import socket
from dataclasses import replace

import pytest

from keepwell.caller import Caller
from keepwell.maintenance.doctor.examination import examine
from keepwell.maintenance.doctor.findings import AREAS
from keepwell.maintenance.doctor.offline import examine_offline
from keepwell.maintenance.runtime import open_database
from keepwell.maintenance.schedule import recheck_failures
from keepwell.operations.recall import RecallRequest, recall
from keepwell.settings import Settings
from tests.harness import run
from tests.maintenance.rig import sql

WITH_LLM = {"llm_provider": "ollama", "llm_model": "any"}
LONG_AGO = "now() - interval '3 hours'"

BREAKAGES = [
    ("DELETE FROM vectors WHERE bank = :bank", "embedding_coverage", "failure", "2 memories"),
    ("UPDATE observations SET embedding = NULL WHERE bank = :bank", "embedding_coverage", "failure", "2 obs"),
    ("UPDATE banks SET indexed = true WHERE id = :bank", "embedding_coverage", "warning", "index"),
    ("UPDATE banks SET created_at = '2020-01-01' WHERE id = :bank", "maintenance", "warning", "never"),
    ("INSERT INTO reports VALUES (:bank, '2020-01-02', now(), '{}')", "maintenance", "warning", "2020-01-02"),
    ("DELETE FROM mentions WHERE bank = :bank", "orphans", "warning", "no memory mentions"),
    ("DELETE FROM evidence WHERE bank = :bank", "orphans", "warning", "2 beliefs with no evidence"),
    ("UPDATE banks SET memory_count = 7 WHERE id = :bank", "orphans", "warning", "totals"),
]


def by_check(diagnosis):
    return {finding.check: finding for finding in diagnosis.findings}


async def test_a_sound_store_passes_every_check(patient):
    diagnosis = await examine(patient.services)
    assert [(f.check, f.state) for f in diagnosis.findings] == [(check, "ok") for check in AREAS]


@pytest.mark.parametrize(("damage", "check", "state", "words"), BREAKAGES)
async def test_damage_is_reported_and_the_fix_that_is_given_mends_it(patient, damage, check, state, words):
    await patient.sql(damage)
    finding = await patient.finding(check)
    assert (finding.state, finding.bank) == (state, patient.name)
    assert words in finding.message
    assert f"keepwell maintain --bank {patient.name}" in finding.fix
    assert await patient.sql("SELECT check_name FROM findings WHERE bank = :bank") == [(check,)]

    await patient.maintain()
    await patient.work()
    assert (await patient.finding(check)).state == "ok"
    assert await patient.sql("SELECT check_name FROM findings WHERE bank = :bank") == []


@pytest.mark.parametrize(
    ("columns", "state", "words"),
    [
        ({}, "ok", "No job"),
        ({"failed": "true", "error": "'No model.'"}, "failure", "1 judge job failed: No model."),
        ({"error": "'No model.'"}, "warning", "tried again: No model."),
        ({"due_at": LONG_AGO}, "failure", "3 hours, and no worker"),
    ],
)
async def test_failed_and_stuck_jobs_are_reported(patient, columns, state, words):
    await patient.queue("judge", **columns)
    finding = await patient.finding("jobs")
    assert finding.state == state and words in finding.message


async def test_a_stored_failure_goes_by_itself_once_it_is_mended(patient):
    await patient.queue("judge", due_at=LONG_AGO)
    await patient.finding("jobs")
    await patient.work()
    await recheck_failures(patient.services)
    assert await patient.sql("SELECT check_name FROM findings WHERE bank = :bank") == []


async def test_a_failed_refresh_makes_mental_models_stale(patient):
    await patient.queue("refresh", failed="true", error="'No model.'")
    assert "stale. The refresh failed: No model." in (await patient.finding("mental_models")).message


async def test_open_conflicts_are_counted(patient):
    await patient.sql("UPDATE observations SET status = 'contested' WHERE bank = :bank")
    finding = await patient.finding("conflicts")
    assert (finding.area, finding.state) == ("corpus", "warning") and "2 beliefs" in finding.message


async def test_the_llm_is_unknown_until_called_and_then_as_its_last_call_was(patient):
    patient = patient.given(**WITH_LLM)
    assert (await patient.finding("llm")).state == "unknown"
    await patient.sql(
        "INSERT INTO llm_usage (bank, day, calls, last_error) VALUES (:bank, '2020-01-01', 1, 'Bad key.')"
    )
    finding = await patient.finding("llm")
    assert finding.state == "failure" and "Bad key." in finding.message
    await patient.sql("INSERT INTO llm_usage (bank, day, input_tokens) VALUES (:bank, current_date, 50)")
    assert (await patient.finding("llm")).state == "ok"
    assert "today's tokens" in (await patient.given(llm_daily_tokens=50).finding("llm")).message


async def test_memories_that_the_llm_has_not_read_are_counted(patient):
    patient = patient.given(**WITH_LLM)
    await patient.sql("INSERT INTO extractions SELECT bank, id FROM memories WHERE bank = :bank LIMIT 1")
    assert "1 of 2 memories" in (await patient.finding("extraction_coverage")).message


async def test_vectors_of_another_model_under_the_same_name_are_noticed(patient):
    await patient.sql("UPDATE vectors SET embedding = embedding - embedding - embedding WHERE bank = :bank")
    finding = await patient.finding("vector_match")
    assert finding.state == "failure" and "reembed --again" in finding.fix


async def test_an_empty_bank_read_beside_a_full_one_is_named_only_to_who_sees_both(patient):
    misspelt = patient.name[:-1]
    await recall(patient.services, misspelt, RecallRequest(query="billing"))
    finding = await patient.finding("wrong_bank")
    assert (finding.state, finding.bank) == ("warning", misspelt) and patient.name in finding.fix

    await patient.sql("DELETE FROM vectors WHERE bank = :bank")
    scoped = replace(patient.services, caller=Caller("key", "read", frozenset({misspelt})))
    assert (await examine(scoped)).state == "ok"

    await replace(patient, name=misspelt).retain("It has something now.")
    assert (await patient.finding("wrong_bank")).state == "ok"


async def test_a_check_that_cannot_run_is_unknown_and_the_rest_still_run(patient):
    await patient.sql("ALTER TABLE mentions RENAME TO mislaid")
    try:
        found = by_check(await examine(patient.services))
    finally:
        await patient.sql("ALTER TABLE mislaid RENAME TO mentions")
    assert {check: f.state for check, f in found.items() if f.state != "ok"} == {"orphans": "unknown"}


async def test_with_no_server_every_cause_of_a_failed_start_is_told_at_once(tmp_path):
    (empty := tmp_path / "no model").mkdir()
    models = {f"{task}_model": str(empty) for task in ("embedding", "rerank", "entailment")}
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"postgresql://me:hunter2@127.0.0.1:{deaf.getsockname()[1]}/memory"
        settings = Settings(database_url=url, model_cache=tmp_path, llm_provider="nobody", **models)
        diagnosis = await examine_offline(settings)
    failed = {finding.check for finding in diagnosis.findings if finding.state == "failure"}
    assert failed == {"database", "embedder", "rerank_model", "entailment_model", "llm"}
    assert {finding.state for finding in diagnosis.findings} == {"failure", "unknown"}
    assert all(finding.fix for finding in diagnosis.findings)
    assert "hunter2" not in repr(diagnosis)


@pytest.mark.parametrize(
    ("setting", "state"),
    [("default_transaction_read_only = on", "failure"), ("synchronous_commit = off", "warning")],
)
async def test_a_database_that_cannot_keep_a_write_is_reported(patient, setting, state):
    settings = patient.services.settings
    name = (await patient.sql("SELECT current_database()"))[0][0]
    await patient.sql(f"ALTER DATABASE {name} SET {setting}")
    try:
        async with open_database(settings) as database:
            found = by_check(await examine(replace(patient.services, database=database)))
    finally:
        await patient.sql(f"ALTER DATABASE {name} RESET ALL")
    assert (found["database"].state, found["jobs"].state) == (state, "ok")


async def test_a_newer_schema_fails_the_command(tmp_path, spare_url):
    async with open_database(Settings(database_url=spare_url)) as database:
        await sql(database, "UPDATE keepwell_revision SET version_num = '9999'")
    done = run(tmp_path, "doctor", "--json", database_url=spare_url)
    found = {finding["check"]: finding for finding in json.loads(done.stdout)["findings"]}
    assert done.returncode == 1
    assert [found[check]["state"] for check in ("database", "schema", "jobs")] == ["ok", "failure", "unknown"]
    assert "Upgrade Keepwell" in found["schema"]["fix"]


async def test_the_command_asks_the_running_server_and_brief_repeats_it(server, bank, database):
    await bank.retain("Releases go out on Tuesdays.")
    await sql(database, "UPDATE banks SET created_at = '2020-01-01' WHERE name = :name", name=bank.name)
    done = server.run("doctor", "--bank", bank.name, "--strict")
    assert done.returncode == 1
    assert "Plumbing" in done.stdout and "Corpus quality" in done.stdout and "Fix: Run" in done.stdout
    assert "Maintenance has never run" in await bank.text("brief")

    assert server.run("maintain", "--bank", bank.name).stdout.startswith(f"{bank.name}: retry 0")
    assert (await bank.rest("GET", "/doctor"))["state"] == "ok"
    assert "Maintenance" not in await bank.text("brief")
