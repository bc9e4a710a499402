"""Recall with no query, and questions that ask for a list."""

import json
from datetime import UTC, datetime

import pytest

import keepwell
from keepwell.search.intents import intent_model, list_asked, wording_of
from tests.harness import Bank, ToolError

NOW = "2025-10-20T12:00:00Z"
NOTES = {
    "queue": ("The job queue runs on Postgres, not Redis.", "decision", "2025-08-12"),
    "invoices": ("Invoices are rendered with Typst.", "decision", "2025-09-10"),
    "home": ("I live in Porto with my two cats.", "fact", "2025-09-11"),
    "tea": ("The user drinks green tea and no coffee.", "preference", "2025-09-12"),
    "marcus": ("Marcus left the company.", "event", "2025-09-20"),
    "dentist": ("The dentist appointment is on 14 January 2026.", "event", "2025-10-01"),
    "retries": ("Add retries to the webhook sender.", "todo", "2025-10-02"),
    "fridays": ("Never deploy on Fridays.", "constraint", "2025-10-03"),
    "handoff": ("The CSV parser is done. Next comes the upload form.", "handoff", "2025-10-19"),
}


def texts(*names: str) -> list[str]:
    return [NOTES[name][0] for name in names]


@pytest.fixture(scope="module")
async def notes(server, http):
    bank = Bank(server, "listed-notes", http)
    await bank.load([{"content": text, "kind": kind, "timestamp": day} for text, kind, day in NOTES.values()])
    return bank


async def test_no_query_lists_what_passes_the_filters_the_last_said_first(notes):
    assert await notes.texts(None) == texts(*reversed(NOTES))
    assert await notes.texts(" ", kinds=["decision"]) == texts("invoices", "queue")
    assert await notes.texts(None, after="2025-09-10", before="2025-09-12") == texts("home", "invoices")
    assert await notes.texts(None, as_of="2025-09-01") == texts("queue")


async def test_after_and_before_bound_a_search_too(notes):
    assert await notes.texts("job queue", before="2025-09-01") == texts("queue")
    assert texts("queue")[0] not in await notes.texts("job queue", after="2025-09-01")


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("where did we leave off?", ["handoff"]),
        ("so, where had we stopped last time", ["handoff"]),
        ("list all decisions", ["invoices", "queue"]),
        ("which decisions did we make last month?", ["invoices"]),
        ("what do you know about me?", ["tea", "home"]),
        ("what do I have in January?", ["dentist"]),
        ("which tasks are still open?", ["retries"]),
        ("what happened in August?", ["queue"]),
    ],
)
async def test_a_question_that_asks_for_a_list_gets_it(notes, question, expected):
    assert await notes.texts(question, query_timestamp=NOW) == texts(*expected)


async def test_a_question_with_a_subject_is_searched(notes):
    assert (await notes.texts("what did we decide about the job queue?"))[0] == texts("queue")[0]
    assert (await notes.texts("what do you know about Marcus?"))[0] == texts("marcus")[0]


def test_another_embedder_tells_lists_by_their_words():
    def asked(query):
        return list_asked(intent_model("another").chances(wording_of(query, datetime.now(UTC)), None))

    assert [asked("Where did we leave off?"), asked("list all decisions")] == ["handoff", "decision"]
    assert asked("Which port does staging use?") is None


async def test_a_missing_handoff_is_said_and_nothing_stands_in_for_it(bank):
    await bank.retain("Marcus left the company.")
    answer = await bank.call("recall", query="where did we leave off?")
    assert answer["results"] == [] and "No handoff is stored" in answer["note"]


async def test_a_subject_that_the_bank_knows_wins_over_the_wording_of_a_list(bank):
    await bank.load(
        [{"content": "The form is half done.", "kind": "handoff"}, "We left the canoe at the boathouse."]
    )
    assert (await bank.texts("where did we leave the canoe?"))[0] == "We left the canoe at the boathouse."


async def test_an_empty_answer_says_what_its_filter_matches(notes):
    answer = await notes.call("recall", query="sourdough hydration", kinds=["decision"])
    assert answer["results"] == [] and "matches 2 memories: leave out `query`" in answer["note"]


@pytest.mark.parametrize("size", [{"limit": 2}, {"max_tokens": 170}])
async def test_pages_miss_and_repeat_nothing_across_banks_ties_and_new_writes(bank, size):
    other = bank.beside(f"{bank.name}-own")
    for each, word in ((bank, "Shelf"), (other, "Drawer")):
        items = [{"content": f"{word} {n} holds part {n * 7}.", "timestamp": "2025-03-01"} for n in range(4)]
        await each.load(items, wait=False)
    await bank.rest("PUT", f"/links/{other.name}")
    seen, cursor = [], None
    while True:
        page = await bank.call("recall", cursor=cursor, **size)
        seen += [result["text"] for result in page["results"]]
        cursor = page.get("next_cursor")
        if not cursor:
            break
        await bank.retain(f"Page {len(seen)} was read.")
    assert len(seen) == len(set(seen)) == 8


async def test_a_list_marks_what_has_ended_and_carries_its_correction(bank):
    old = await bank.note("Deploys are on Monday.", kind="decision", timestamp="2025-01-01")
    await bank.retain("Deploys are on Thursday.", kind="decision", timestamp="2025-02-01", replaces=[old])
    [result] = await bank.recall(None, before="2025-01-15")
    assert (result["status"], result["later"][0]["text"]) == ("superseded", "Deploys are on Thursday.")


async def test_a_finished_to_do_is_listed_as_done_and_is_not_open(bank):
    done = await bank.note("Renew the certificate.", kind="todo")
    await bank.retain("Order a new keyboard.", kind="todo")
    await bank.call("revise", id=done, action="done")
    assert [result["todo"] for result in await bank.recall(None, kinds=["todo"])] == ["open", "done"]
    assert await bank.texts("what's left to do?") == ["Order a new keyboard."]


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ({"cursor": "page 2"}, "Leave it out to start again"),
        ({"cursor": "fffffffffffffff.a.1.0"}, "Leave it out to start again"),
        ({"query": "job queue", "cursor": "1.a.1.0"}, "Raise `limit`"),
        ({"after": "2025-03-02", "before": "2025-03-01"}, "`after` must be earlier"),
        ({"after": "the other day"}, "`after`"),
    ],
)
async def test_bad_arguments_are_refused_with_the_remedy(notes, arguments, remedy):
    with pytest.raises(ToolError, match=remedy):
        await notes.call("recall", **arguments)


def test_the_client_and_the_command_page_through_a_list(notes, server):
    with keepwell.Client(server.url, bank_id=notes.name) as client:
        first = client.recall(kinds=["decision"], limit=1)
        second = client.recall(kinds=["decision"], cursor=first.next_cursor)
    assert [result.text for result in first.results + second.results] == texts("invoices", "queue")
    assert second.next_cursor is None
    command = ["list", "-b", notes.name, "--kind", "decision"]
    printed = server.run(*command, "--limit", 1).stdout
    assert printed.startswith(texts("invoices")[0])
    rest = json.loads(server.run(*command, "--json", "--cursor", printed.split()[-1]).stdout)
    assert [result["text"] for result in rest["results"]] == texts("queue")
