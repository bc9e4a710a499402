import hashlib
import json

import pytest

from keepwell.operations.banks import templates
from tests.harness import ToolError
from tests.maintenance.rig import sql

PASSWORD = "s3" + "cr3t" + "Pw9"
URL = f"postgresql://app:{PASSWORD}@db.example/shop"
ASSIGNMENT = "password=" + "hunter" + "2"
TOKEN = "ghp_" + hashlib.sha256(b"made up").hexdigest()[:18] + "QwErTyUiOpAsDfGhJk"
COMMIT = hashlib.sha1(b"made up").hexdigest()
TEXT = f"Connect to {URL} with {ASSIGNMENT} as of {COMMIT}"


async def defend(bank, mode, **more):
    await bank.rest("PUT", json={"policy": {"defense": mode, **more}})


async def test_redact_masks_every_field_and_leaves_a_hash_alone(bank, tables_holding):
    await defend(bank, "redact")
    metadata = {"note": TEXT, "deep": [{"password": PASSWORD}], TOKEN: 1}
    answer = await bank.retain(
        TEXT, context=TEXT, tags=[URL, ASSIGNMENT, COMMIT], metadata=metadata, document_id=URL
    )
    assert "github_token" in answer["redacted"]
    corrected = {"id": answer["memory_ids"][0], "action": "pin", "reason": f"see {TOKEN}"}
    assert (await bank.call("revise", **corrected))["redacted"] == ["github_token"]
    await bank.rest("PUT", json={"mission": TEXT})
    for secret in (PASSWORD, "hunter2", TOKEN):
        assert await tables_holding(secret) == []
    [memory] = await bank.memories()
    for field in (memory["text"], memory["context"], memory["metadata"]["note"], " ".join(memory["tags"])):
        assert "[REDACTED:" in field
        assert COMMIT in field
    assert PASSWORD not in json.dumps(await bank.rest("GET")) + bank.server.log.read_text()


@pytest.mark.parametrize("template", [None, *templates()])
async def test_by_default_every_write_is_masked_and_the_caller_is_told(bank, template, tables_holding):
    text = f"Deploy with {TOKEN}."
    model = {"name": text, "source_query": text}
    answers = [
        await bank.rest("PUT", json={"template": template, "mission": text}),
        await bank.rest("PUT", json={"directives": [{"name": "Deploys", "content": text}]}),
        await bank.rest("PATCH", "/config", json={"updates": {"retain_mission": text}}),
        await bank.rest("POST", "/directives", json={"name": text, "content": text, "tags": [TOKEN]}),
        await bank.rest("POST", "/mental-models", json=model),
        await bank.rest(
            "POST", "/memories", json={"items": [{"content": "Hi", "entities": [{"text": TOKEN}]}]}
        ),
        await bank.retain(text),
    ]
    assert [answer["redacted"] for answer in answers] == [["github_token"]] * len(answers)
    await bank.settled()
    assert await tables_holding(TOKEN[4:]) == []
    assert TOKEN not in json.dumps(await bank.rest("GET"))


async def test_secrets_from_before_the_default_are_not_shown_and_doctor_points_to_scan(bank, database):
    async def doctor():
        findings = (await bank.rest("GET", "/doctor"))["findings"]
        return next(finding for finding in findings if finding["check"] == "secrets")

    async def answers():
        asked = {"query": "Which token do we deploy with?"}
        included = {"include": {"entities": {}, "chunks": {}, "source_facts": {}}}
        return [
            json.dumps(await bank.rest("GET", "/brief")),
            json.dumps(await bank.rest("POST", "/memories/recall", json=asked | included)),
            json.dumps(await bank.rest("POST", "/reflect", json=asked)),
            await bank.text("recall", **asked),
            await bank.text("reflect", **asked),
        ]

    await bank.retain("Lunch is at noon.")
    assert (await doctor())["state"] == "ok"
    await defend(bank, "warn")
    text = f"Always deploy with the token {TOKEN}."
    await bank.retain(text, kind="constraint", context=text, metadata={"password": PASSWORD})
    await bank.rest("POST", "/directives", json={"name": "Deploys", "content": text})
    await bank.retain("Which token do we deploy with?", mental_model="Deploys")
    await bank.settled()
    assert TOKEN in (await answers())[0]
    assert (await doctor())["state"] == "ok"

    await sql(database, "UPDATE banks SET policy = '{}' WHERE name = :name", name=bank.name)
    for answer in await answers():
        assert "[REDACTED:github_token]" in answer
        assert TOKEN[:12] not in answer and PASSWORD not in answer
    assert f"keepwell scan --bank {bank.name}" in (await doctor())["fix"]
    assert "keepwell scan" in (await bank.call("brief"))["warnings"][0]
    await bank.rest("POST", "/scan")
    assert "warnings" not in await bank.call("brief")
    assert (await doctor())["state"] == "ok"


async def test_under_warn_a_secret_is_stored_as_given_and_the_caller_is_told(bank):
    await defend(bank, "warn")
    answer = await bank.retain(f"The token is {TOKEN}")
    assert "github_token" in answer["note"]
    assert "redacted" not in answer
    assert TOKEN in (await bank.memories())[0]["text"]


async def test_block_refuses_the_whole_write_and_does_not_repeat_the_secret(bank):
    await defend(bank, "block")
    with pytest.raises(ToolError, match=r"`tags` holds a secret \(github_token\)") as refusal:
        await bank.retain("Harmless.", tags=[TOKEN])
    assert TOKEN not in str(refusal.value)
    assert await bank.memories() == []


async def test_what_is_captured_is_redacted_even_with_the_defense_off(bank):
    await defend(bank, "off")
    assert "note" not in await bank.retain(f"Kept: {TOKEN}")
    await bank.load([json.dumps([{"role": "user", "content": f"Use\n{TOKEN}"}])], origin="captured")
    assert [m["text"] for m in await bank.memories()] == [
        "User: Use\n[REDACTED:github_token]",
        f"Kept: {TOKEN}",
    ]


async def test_contacts_and_custom_patterns_are_the_banks_choice(bank):
    await defend(bank, "redact")
    text = "Write to ana@corp.io about badge EMP-004217"
    assert "redacted" not in await bank.retain(text)
    await defend(bank, "redact", defend_contacts=True, defense_patterns={"badge": r"EMP-\d{6}"})
    assert set((await bank.retain(text))["redacted"]) == {"email", "badge"}
    refused = await bank.request("PUT", json={"policy": {"defense_patterns": {"broken": "("}}})
    assert refused.status_code == 422
    assert "broken" in refused.json()["detail"]
