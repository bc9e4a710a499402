import pytest

from keepwell.operations.banks import Configuration, templates
from tests.harness import ToolError

QUESTION = "Which day are deploys?"


async def test_a_model_is_rewritten_only_when_its_evidence_changes(bank):
    await bank.retain("Deploys are on Monday.", timestamp="2025-03-01")
    await bank.retain(QUESTION, mental_model="Deploys")
    await bank.settled()
    first = await bank.call("read", id="deploys")
    assert "Monday" in first["text"] and first["version"] == 1 and "stale" not in first

    await bank.retain("Priya's cat is called Biscuit.")
    await bank.settled()
    assert (await bank.call("read", id=first["id"]))["version"] == 1

    await bank.retain("Deploys moved to Wednesday.", timestamp="2025-04-01")
    assert (await bank.call("read", id="Deploys"))["stale"]
    await bank.settled()
    [model] = (await bank.call("brief"))["mental_models"]
    assert "Wednesday" in model["text"] and "stale" not in model
    versions = (await bank.rest("GET", "/mental-models/Deploys/history"))["items"]
    assert [version["version"] for version in versions] == [2, 1]


async def test_defining_it_again_is_a_duplicate_and_stores_no_memory(bank):
    first = await bank.retain(QUESTION, mental_model="Deploys")
    again = await bank.retain(QUESTION, mental_model="Deploys")

    assert (again["status"], again["memory_ids"]) == ("duplicate", first["memory_ids"])
    assert await bank.memories() == []


async def test_forgetting_a_memory_erases_the_versions_that_held_it(bank, tables_holding):
    secret = await bank.note("Deploys are on Monday, from the Zanzibar office.")
    await bank.retain(QUESTION, mental_model="Deploys")
    await bank.settled()
    assert "mental_model_versions" in await tables_holding("zanzibar")

    await bank.call("forget", id=secret)

    assert await tables_holding("zanzibar") == []


async def test_a_model_is_forgotten_by_name(bank, tables_holding):
    await bank.retain("What about Zanzibar?", mental_model="Islands")
    await bank.call("forget", id="islands")

    assert await tables_holding("zanzibar") == []
    with pytest.raises(ToolError, match="not found"):
        await bank.call("read", id="Islands")


async def test_a_model_holds_nothing_from_a_linked_bank_or_outside_its_tags(bank, tables_holding):
    other = bank.beside(f"{bank.name}-other")
    await other.retain("Deploys are on Friday in Zanzibar.")
    await bank.rest("PUT", f"/links/{other.name}")
    await bank.retain("Deploys of the search team are on Sunday.", tags=["search"])
    await bank.retain("Deploys of the billing team are on Monday.", tags=["billing"])
    await bank.retain(QUESTION, mental_model="Deploys", tags=["billing"])
    await bank.settled()

    text = (await bank.call("read", id="Deploys"))["text"]
    assert "Monday" in text and "Sunday" not in text
    assert await tables_holding("zanzibar") == []


async def test_models_by_rest(bank):
    await bank.retain("Deploys are on Monday.")
    body = {"id": "day", "name": "CI/CD", "source_query": QUESTION, "trigger": {"mode": "full"}}
    assert (await bank.rest("POST", "/mental-models", json=body))["mental_model_id"] == "day"
    await bank.settled()
    assert "Monday" in (await bank.rest("GET", "/mental-models/CI%2FCD"))["content"]

    assert (await bank.rest("PATCH", "/mental-models/day", json={"name": "Day"}))["name"] == "Day"
    taken = await bank.request("POST", "/mental-models", json=body | {"id": "other", "name": "DAY"})
    assert taken.status_code == 409
    cron = await bank.request("PATCH", "/mental-models/day", json={"trigger": {"refresh_cron": "* * * * *"}})
    assert cron.status_code == 422 and "refresh_cron" in cron.text
    assert (await bank.rest("POST", "/mental-models/day/clear"))["content"] is None
    await bank.rest("DELETE", "/mental-models/day")
    assert (await bank.rest("GET", "/mental-models"))["total"] == 0


async def test_directives_by_rest(bank):
    low = await bank.rest("POST", "/directives", json={"name": "Tone", "content": "Be brief."})
    await bank.rest("POST", "/directives", json={"name": "Units", "content": "Use metres.", "priority": 5})
    assert (await bank.call("brief"))["directives"] == ["Use metres.", "Be brief."]

    await bank.rest("PATCH", f"/directives/{low['id']}", json={"is_active": False})
    assert [d["name"] for d in (await bank.rest("GET", "/directives"))["items"]] == ["Units"]
    await bank.rest("DELETE", f"/directives/{low['id']}")
    assert (await bank.request("GET", f"/directives/{low['id']}")).status_code == 404


def test_every_template_is_a_whole_configuration():
    parsed = {name: Configuration.parse(table) for name, table in templates().items()}

    assert set(parsed) == {"assistant", "coding", "project-manager", "sales", "support"}
    assert all(each.mission and each.directives and each.mental_models for each in parsed.values())


async def test_a_template_applied_twice_adds_nothing(bank):
    await bank.rest("PUT", json={"template": "coding"})
    profile = await bank.rest("PUT", json={"template": "coding", "mission": "The shop's backend."})

    assert (profile["policy"]["defense"], profile["mission"]) == ("redact", "The shop's backend.")
    assert (await bank.rest("GET", "/mental-models"))["total"] == 3
    assert (await bank.rest("GET", "/directives"))["total"] == 2
    unknown = await bank.request("PUT", json={"template": "../pyproject"})
    assert unknown.status_code == 422 and "coding" in unknown.text


async def test_the_commands_take_a_users_own_template(bank, server, tmp_path):
    path = tmp_path / "ops.toml"
    path.write_text(f'mission = "Ops."\n[[mental_models]]\nname = "Deploys"\nsource_query = "{QUESTION}"\n')
    await bank.retain("Deploys are on Monday.")

    assert server.run("banks", "create", bank.name, "--template", path).returncode == 0
    assert "Monday" in server.run("mental-models", "refresh", "Deploys", "--bank", bank.name).stdout
    assert "Deploys [mm_" in server.run("brief", "--bank", bank.name).stdout


async def test_a_template_replaces_another_templates_mission_and_never_the_users(bank, server, tmp_path):
    await bank.rest("PUT", json={"template": "coding"})
    switched = await bank.rest("PUT", json={"template": "sales"})
    assert switched["mission"] == templates()["sales"]["mission"]

    await bank.rest("PUT", json={"mission": "The shop's backend."})
    await bank.rest("PUT", json={"template": "support"})
    path = tmp_path / "team.toml"
    path.write_text('mission = "Any project of the team."')
    assert "keeps its own mission" in server.run("banks", "create", bank.name, "--template", path).stdout
    assert (await bank.rest("GET"))["mission"] == "The shop's backend."
