"""Handoffs and to-dos, through the tools and REST."""

import json

import pytest

from keepwell.maintenance.runtime import open_services
from keepwell.text.tokens import estimate_tokens
from tests.harness import ToolError
from tests.transfer.rig import exported, load

STOOD = "Done: the CSV reader.\nRejected: pandas, which is too heavy.\nNext: stream the rows into COPY."
RETRIES = "TODO: add retries to the webhook sender."


async def section(bank, name, **arguments) -> list[str]:
    return [entry["text"] for entry in (await bank.call("brief", **arguments)).get(name, [])]


async def capture(bank, name, *turns, day="2025-03-01", hour=9, **metadata):
    messages = [
        {"role": ("user", "assistant")[at % 2], "content": text, "timestamp": f"{day}T{hour:02}:{at:02}:00Z"}
        for at, text in enumerate(turns)
    ]
    item = {
        "content": json.dumps(messages),
        "document_id": name,
        "update_mode": "append",
        "metadata": {"agent": "claude-code", "branch": "main"} | metadata,
    }
    await bank.load([item], origin="captured", wait=False)


async def test_a_handoff_stays_whole_leads_the_brief_and_founds_no_belief(bank):
    await bank.retain("Never commit secrets.", kind="constraint")
    [record] = (await bank.retain(STOOD, kind="handoff", branch="export", timestamp="2025-03-01"))[
        "memory_ids"
    ]

    brief = await bank.call("brief")

    assert list(brief)[:2] == ["handoff", "constraints"] and "salient" not in brief
    assert brief["handoff"] == [{"id": record, "text": STOOD, "date": "2025-03-01", "branch": "export"}]
    assert list(await bank.statuses()) == ["Never commit secrets."]
    assert (await bank.recall("stream the rows into COPY"))[0]["branch"] == "export"
    assert "## Where work stood" in (await bank.call("reflect", query="Why was pandas rejected?"))["text"]


async def test_asking_where_we_left_off_finds_the_handoff(bank):
    await bank.retain("Marcus left the company.")
    await bank.retain(STOOD, kind="handoff")
    assert await bank.texts("where did we leave off?") == [STOOD]
    assert (
        "stream the rows into COPY" in (await bank.call("reflect", query="Where did we leave off?"))["text"]
    )


async def test_the_newest_handoff_of_each_branch_counts(bank):
    first = await bank.note(
        "Next: write the reader.", kind="handoff", branch="export", timestamp="2025-03-01"
    )
    await bank.retain("Next: fix the redirect.", kind="handoff", branch="login", timestamp="2025-03-02")
    await bank.retain("Next: write the tests.", kind="handoff", branch="export", timestamp="2025-03-03")
    await bank.retain("Next: think it over.", kind="handoff", branch="export", timestamp="2025-02-01")

    assert await section(bank, "handoff") == ["Next: write the tests.", "Next: fix the redirect."]
    assert (await section(bank, "handoff", branch="login"))[0] == "Next: fix the redirect."
    assert "Next: write the reader." not in await bank.texts("write the reader")
    assert "write the reader" in await bank.text("read", id=first)


async def test_a_handoff_is_ended_by_done_or_by_one_that_names_it(bank):
    merged = await bank.note("Next: merge.", kind="handoff", branch="export")
    later = await bank.note("Next: release.", kind="handoff", branch="main", replaces=[merged])
    assert await section(bank, "handoff") == ["Next: release."]
    await bank.call("revise", id=later, action="done")
    assert await section(bank, "handoff") == []
    await bank.retain("Next: merge.", kind="handoff", branch="export")
    assert await section(bank, "handoff") == ["Next: merge."]


async def test_handoffs_stay_within_their_tags_and_their_bank(bank):
    personal = bank.beside(f"{bank.name}-personal")
    await personal.retain("Next: book the flight.", kind="handoff")
    await bank.retain("Next: call the bank.", kind="handoff", tags=["user:ines"])
    await bank.retain("Next: pay the rent.", kind="handoff", tags=["user:omar"])
    await bank.rest("PUT", f"/links/{personal.name}")
    assert await section(bank, "handoff") == ["Next: pay the rent.", "Next: call the bank."]


async def test_bad_arguments_name_the_remedy(bank):
    fact, handoff = (
        await bank.note("Deploys are on Monday.", kind="fact"),
        await bank.note(STOOD, kind="handoff"),
    )
    for tool, arguments, remedy in (
        ("retain", {"content": "A note.", "branch": "main"}, "only with kind=handoff"),
        ("retain", {"content": "word " * 2000, "kind": "handoff"}, "notes of their own"),
        ("retain", {"content": "Next: rest.", "kind": "handoff", "replaces": [fact]}, "a note of its own"),
        ("revise", {"id": fact, "action": "done"}, "action=retract"),
        ("revise", {"id": handoff, "action": "pin"}, "Retain a newer handoff"),
    ):
        with pytest.raises(ToolError, match=remedy):
            await bank.call(tool, **arguments)
    assert await section(bank, "handoff") == [STOOD]


async def test_conversations_at_once_keep_a_handoff_each_until_a_later_one_replaces_them(bank):
    await capture(bank, "a", "Port the exporter to Rust.", "The exporter now builds with cargo.", hour=9)
    await capture(bank, "a", "Benchmark the exporter.", "The exporter writes 9,000 rows a second.", hour=12)
    await capture(bank, "b", "Fix the login redirect.", "The redirect now keeps its query string.", hour=10)
    both = await section(bank, "handoff")
    assert [text.splitlines()[0] for text in both] == [
        "Asked: Port the exporter to Rust.",
        "Asked: Fix the login redirect.",
    ]
    own = await bank.rest("GET", "/brief", params={"conversation": "b"})
    assert own["handoff"][0]["text"] == both[1]

    await capture(
        bank, "c", "What is the capital of Peru?", "The capital of Peru is Lima, on the coast.", hour=13
    )
    assert await section(bank, "handoff") == both
    await capture(bank, "d", "Release the exporter.", "Version 2.0 of the exporter is tagged.", hour=14)
    assert len(await section(bank, "handoff")) == 1


async def test_capture_makes_no_handoff_where_the_agent_wrote_one(bank):
    await bank.retain(STOOD, kind="handoff", branch="main", timestamp="2025-03-01T09:00:30Z")
    await capture(
        bank, "a", "Speed up the export.", "I have stopped half-way, and saved a handoff.", "Thanks!"
    )
    assert await section(bank, "handoff") == [STOOD]


async def test_a_captured_handoff_goes_with_the_words_that_it_quotes(bank, tables_holding):
    await capture(bank, "a", "Rename the Zanzibar module.", "The module is now called billing everywhere.")
    await bank.settled()
    assert all(not text.startswith("Asked") for text in await bank.texts("Zanzibar module"))
    assert (await bank.texts("Where did we leave off?"))[0].startswith("Asked: Rename the Zanzibar module.")
    await bank.rest("DELETE", "/documents/a")
    assert await tables_holding("Zanzibar") == []


async def test_a_long_handoff_is_cut_so_that_every_rule_fits(bank):
    steps = " ".join(f"Step {number} of the migration is finished." for number in range(100))
    await bank.retain(f"Goal: move to COPY. {steps} Next: drop the old table.", kind="handoff")
    rules = [f"Never restart service svc-{number} by hand." for number in range(30)]
    await bank.load({"content": rule, "kind": "constraint", "timestamp": "2025-01-01"} for rule in rules)
    holding = [text for text, status in (await bank.statuses()).items() if status == "active"]

    text = (await bank.rest("GET", "/brief", params={"as_text": True, "max_tokens": 750}))["text"]

    assert estimate_tokens(text) <= 750
    assert "Goal: move to COPY." in text and "Next: drop the old table." in text
    assert holding and all(rule in text for rule in holding)
    less = (await bank.rest("GET", "/brief", params={"as_text": True, "max_tokens": 300}))["text"]
    assert estimate_tokens(less) <= 300 and "Call brief with a high max_tokens for more: constraints" in less


async def test_the_sentences_of_a_short_note_are_given_together(bank):
    note = "The RAW schema is append-only. Never run UPDATE or DELETE on its tables. Always fix bad rows downstream."
    await bank.retain(note)
    brief = await bank.call("brief")
    assert [line["text"] for line in brief["constraints"]] == [note] and "salient" not in brief


async def test_a_rule_in_a_long_capture_is_in_the_very_next_brief(bank):
    work = [text for n in range(26) for text in (f"Look at step {n}.", f"Step {n} reads its rows lazily.")]
    rule = "From now on, never use pandas in this repository."
    await capture(bank, "a", *work[:10], rule, "Understood.", *work[10:])
    assert f"User: {rule}" in await section(bank, "constraints")
    await bank.settled()
    [belief] = [belief for belief in await bank.beliefs() if "pandas" in belief["text"]]
    assert len([item for item in belief["evidence"] if item["stance"] == "supports"]) == 1


async def test_a_todo_is_open_until_it_is_done_and_can_be_opened_again(bank):
    record = await bank.note(
        "Rotate the staging keys until 1 March 2025.", kind="todo", timestamp="2025-01-01"
    )
    assert await section(bank, "todos") == ["Rotate the staging keys until 1 March 2025."]
    assert "## Open to-dos" in (await bank.call("reflect", query="What is left to do?"))["text"]

    for _ in range(2):
        assert (await bank.call("revise", id=record, action="done"))["todo"] == "done"
    brief = await bank.call("brief")
    assert "todos" not in brief and "changes" not in brief
    assert (await bank.recall("staging keys"))[0]["todo"] == "done"
    assert (await bank.recall("staging keys", as_of="2025-06-01"))[0]["todo"] == "open"
    assert (
        "## To-dos that are closed" in (await bank.call("reflect", query="Which to-dos are there?"))["text"]
    )

    assert (await bank.call("revise", id=record, action="restore"))["todo"] == "open"


async def test_a_corrected_todo_does_not_return_when_its_successor_is_done(bank):
    first = await bank.note("Write the guide for Python.", kind="todo")
    second = await bank.call("revise", id=first, action="correct", content="Record a video tour instead.")
    await bank.call("revise", id=second["id"], action="done")
    assert await section(bank, "todos") == []


async def test_a_note_that_finishes_a_todo_closes_it(bank):
    await bank.retain(RETRIES, timestamp="2025-03-01")
    assert await section(bank, "todos") == [RETRIES]
    await bank.retain("Added retries to the webhook sender.", timestamp="2025-04-01")
    assert await section(bank, "todos") == []


async def test_a_todo_ends_no_fact(bank):
    await bank.retain("Deploys are on Monday.", timestamp="2025-03-01")
    await bank.retain("Move deploys to Wednesday.", kind="todo", timestamp="2025-04-01")
    assert set((await bank.statuses()).values()) == {"active"}


async def test_handoffs_and_todos_survive_an_export(bank, server):
    await bank.retain("Next: write the reader.", kind="handoff", branch="export")
    await bank.retain(STOOD, kind="handoff", branch="export")
    await capture(bank, "a", "Fix the login redirect.", "The redirect now keeps its query string.")
    await bank.retain("Rotate the staging keys.", kind="todo")
    await bank.call("revise", id=await bank.note("Book the venue.", kind="todo"), action="done")
    await bank.settled()
    copy = bank.beside(f"{bank.name}-copy")

    async with open_services(server.store, work=False) as services:
        await load(services, copy, await exported(bank))

    assert await section(copy, "handoff") == await section(bank, "handoff")
    todos = await section(copy, "todos")
    assert "Rotate the staging keys." in todos and "Book the venue." not in todos
    assert (await copy.recall("Book the venue"))[0]["todo"] == "done"
    assert len(await copy.texts("login redirect", kinds=["handoff"])) == 1
