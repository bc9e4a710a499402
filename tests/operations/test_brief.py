import asyncio
import json
from datetime import UTC, datetime

from keepwell.store.briefing import MAX_STANDING
from keepwell.text.tokens import estimate_tokens

RULE = "Never run migrations against the production database by hand."


def texts(brief, section):
    return [line["text"] for line in brief.get(section, [])]


async def test_a_constraint_from_turn_5_is_in_the_brief_at_turn_500(bank):
    await bank.load([f"Step {number} done" for number in range(4)], wait=False)
    await bank.retain(RULE, kind="constraint")
    await bank.load([{"content": f"ok {number}", "document_id": "chat"} for number in range(495)])

    assert texts(await bank.call("brief", max_tokens=200), "constraints") == [RULE]


async def test_a_pin_and_a_filed_constraint_lead_however_many_rules_came_before(bank):
    await bank.load(f"Service svc-{n} must never be restarted by hand." for n in range(MAX_STANDING + 5))
    await bank.retain(RULE, kind="constraint")
    await bank.call("revise", id=await bank.note("The staging cluster runs in Frankfurt."), action="pin")
    brief = await bank.call("brief")
    assert texts(brief, "constraints")[0] == RULE
    assert texts(brief, "pinned") == ["The staging cluster runs in Frankfurt."]


async def test_a_brief_shows_pins_changes_and_conflicts(bank):
    pinned = await bank.note("The staging cluster runs in Frankfurt.")
    await bank.call("revise", id=pinned, action="pin")
    await bank.retain("Deploys are on Monday.", timestamp="2025-03-01")
    await bank.retain("Deploys moved to Wednesday.", timestamp="2025-04-01")
    await bank.retain("The billing service listens on port 8081.", timestamp="2025-05-01")
    await bank.retain("The billing service listens on port 9090.", timestamp="2025-05-01")

    brief = await bank.call("brief")

    assert texts(brief, "pinned") == ["The staging cluster runs in Frankfurt."]
    [change] = brief["changes"]
    assert "Monday" in change["text"] and "Wednesday" in change["superseded_by"]["text"]
    assert (change["date"], change["superseded_by"]["date"]) == ("2025-03-01", "2025-04-01")
    [conflict] = brief["conflicts"]
    assert "8081" in json.dumps(conflict) and "9090" in json.dumps(conflict)
    assert (await bank.rest("GET", "/brief")) | {"now": 0} == brief | {"now": 0}


async def test_since_counts_from_the_time_stored(bank):
    await bank.retain("Alice works at Initech.")
    since = datetime.now(UTC).isoformat()
    assert "Nothing has changed" in (await bank.call("brief", since=since))["note"]
    await bank.retain("Bob lives in Lisbon.", timestamp="2019-01-01")

    assert texts(await bank.call("brief", since=since), "changes") == ["Bob lives in Lisbon."]


async def test_every_budget_is_kept_and_what_is_left_out_is_named(bank):
    await bank.rest("PUT", json={"template": "coding"})
    rules = [RULE, 'Commit subjects must start with "fix" or "feat".', "Invoices must be kept for ten years."]
    rules += ["Always pin Docker images by digest.", "Never log e-mail addresses.", "下周之前不要迁移数据库"]
    await bank.load([{"content": rule, "kind": "constraint"} for rule in rules])

    budgets = range(10, 900, 37)
    answers = await asyncio.gather(*(bank.text("brief", max_tokens=budget) for budget in budgets))

    assert all(estimate_tokens(text) <= budget for text, budget in zip(answers, budgets, strict=True))
    assert "constraints" in json.loads(answers[3])["note"]
    assert len(json.loads(answers[-1])["constraints"]) == len(rules)


async def test_a_linked_banks_lines_are_labelled(bank):
    personal = bank.beside(f"{bank.name}-personal")
    await personal.retain(RULE, kind="constraint")
    await bank.rest("PUT", f"/links/{personal.name}")

    assert [line["bank"] for line in (await bank.call("brief"))["constraints"]] == [personal.name]


async def test_a_missing_bank_gives_a_hint(bank):
    assert "does not exist yet" in (await bank.call("brief"))["note"]


async def test_findings_and_failed_jobs_are_warnings(bank, database):
    await bank.retain("Alice works at Initech.")
    own = "FROM banks WHERE name = :name"
    async with database.read() as db:
        await db.run(
            f"INSERT INTO findings SELECT id, 'disk', 'warning', 'Disk low.', 'Free it.' {own}",
            name=bank.name,
        )
        await db.run(
            f"INSERT INTO jobs (bank, kind, records, failed) SELECT id, 'embed', '{{}}', true {own}",
            name=bank.name,
        )

    warnings = (await bank.call("brief"))["warnings"]

    assert "1 background job failed" in warnings[0] and warnings[1] == "Disk low. Fix: Free it."
