import asyncio

import pytest

from tests.web.console.visitor import words


async def test_confirming_one_side_settles_a_conflict_and_returns_to_the_review(visitor, bank, conflict):
    assert "Open conflicts 1" in await visitor.read("review")
    back = f"/ui/banks/{bank.name}/review"
    response = await visitor.post("revise", id=conflict[0], action="confirm", back=back)
    assert response.url.path == back
    assert words(response).startswith("Confirmed. Now superseded: 1 other belief.")
    assert [belief["status"] for belief in await bank.beliefs()] == ["active", "superseded"]
    assert "Confirmed" not in await visitor.read("review")


async def test_a_correction_leads_to_the_new_belief(visitor, bank):
    await bank.load(["Invoices are sent in euros."])
    wrong = (await bank.beliefs())[0]["id"]
    back = f"/ui/banks/{bank.name}/beliefs/{wrong}"
    form = {"content": "Invoices are sent in pounds.", "reason": "Finance said so", "back": back}
    page = words(await visitor.post("revise", id=wrong, action="correct", **form))
    assert "Took the place of Invoices are sent in euros." in page
    assert "Finance said so" in await visitor.read(back)


async def test_a_belief_is_pinned_retracted_and_restored_in_place(visitor, bank):
    await bank.load(["Invoices are sent in euros."])
    belief = (await bank.beliefs())[0]["id"]
    for action, shown in {
        "pin": "active pinned",
        "unpin": "active fact",
        "retract": "retracted fact",
        "restore": "active fact",
    }.items():
        assert f"euros. {shown}" in words(await visitor.post("revise", id=belief, action=action))


async def test_the_work_page_shows_handoffs_and_todos_and_closes_them(visitor, bank):
    todo = await bank.note("Rotate the <staging> keys.", kind="todo")
    handoff = await bank.note("Next: port the writer.", kind="handoff", branch="export")
    page = await visitor.read("work")
    assert "Next: port the writer." in page and "branch export" in page and "<staging> keys. open" in page
    for record in (todo, handoff):
        response = await visitor.post("revise", id=record, action="done", back=f"/ui/banks/{bank.name}/work")
        assert words(response).startswith("Marked as done.")
    assert "No handoff" in words(response) and "No open to-dos" in words(response)
    assert "<staging> keys. done" in await visitor.read("work", closed="true")


async def test_forget_asks_first_and_then_leaves_nothing(visitor, bank, tables_holding):
    memory = await bank.note("The vault code is kept by Quillfeather.")
    await bank.settled()
    for asking in (await visitor.get("forget", id=memory), await visitor.post("forget", id=memory)):
        assert "Forget this memory? The vault code" in words(asking)
    assert await tables_holding("Quillfeather")
    back = f"/ui/banks/{bank.name}/memories/{memory}"
    response = await visitor.post("forget", id=memory, confirmed="true", back=back)
    assert words(response).startswith("Forgotten. Erased: 1 memory")
    assert await tables_holding("Quillfeather") == []


async def test_an_earlier_version_of_a_document_is_shown_and_restored(visitor, bank):
    first = await bank.note("Alerts go to the pager.", document_id="runbook")
    await bank.note("Backups run nightly.", document_id="runbook")
    path = f"documents/{(await bank.call('read', id='runbook'))['id']}"
    assert "pager" not in await visitor.read(path)
    earlier = await visitor.read(path, version=1)
    assert "pager" in earlier
    assert "nightly" not in earlier
    assert "current version 3" in words(await visitor.post("revise", id=first, action="restore"))


async def test_a_held_digest_is_pruned_approved_and_undone(visitor, bank):
    await bank.rest("PUT", json={"policy": {"hold_digests": True}})
    messages = [
        "Move sessions to Redis\n\nWe decided on Redis because the table was locking under load.",
        "Fix invoice totals\n\nTotals were wrong because prices were stored as floats.",
    ]
    commits = [{"hash": f"abc{n}", "timestamp": "2025-06-02", "message": m} for n, m in enumerate(messages)]
    digest = (await bank.rest("POST", "/ingest", json={"source": "git", "commits": commits}))["digest"]
    kept, refused = (await bank.rest("GET", f"/digests/{digest}"))["items"]
    assert kept["text"] in await visitor.read("review")
    await visitor.post(f"digests/{digest}", action="reject", item=refused["position"])
    assert "Nothing to review" in words(await visitor.post(f"digests/{digest}", action="approve"))
    assert [memory["text"] for memory in await bank.memories()] == [kept["text"]]
    await visitor.post(f"digests/{digest}", action="undo")
    assert await bank.memories() == []


async def test_a_form_cannot_send_the_visitor_out_of_the_console(visitor, bank, conflict):
    for back in ("/health", "/ui/../health", "/ui/%2E%2E/health", "/uix", "//localhost/ui", "/ui\n"):
        sent = await visitor.http.post(
            visitor.url("revise"),
            data={"id": conflict[0], "action": "pin", "back": back},
            headers={"Sec-Fetch-Site": "same-origin"},
        )
        assert sent.headers["location"] == f"/ui/banks/{bank.name}/beliefs/{conflict[0]}"


async def test_a_corrections_reason_is_kept_though_the_judge_saw_the_change_itself(visitor, bank):
    await bank.load(["The staging database listens on port 5544."])
    wrong = (await bank.beliefs())[0]["id"]
    form = {"content": "The staging database now listens on port 6000.", "reason": "Ops moved it"}
    await visitor.post("revise", id=wrong, action="correct", **form)
    assert (await visitor.read(f"beliefs/{wrong}")).count("Ops moved it") == 1


async def test_a_mental_model_is_redefined_only_after_asking(visitor, bank):
    async def questions():
        return [model["source_query"] for model in (await bank.rest("GET", "/mental-models"))["items"]]

    await bank.retain("What are the risks?", mental_model="Risks")
    form = {"name": "risks", "source_query": "Who is late?"}
    assert "Redefine this mental model?" in words(await visitor.post("mental-models", **form))
    assert await questions() == ["What are the risks?"]
    await visitor.post("mental-models", **form, confirmed="true")
    await visitor.post("mental-models", name="Owners", source_query="Who owns what?")
    assert sorted(await questions()) == ["Who is late?", "Who owns what?"]


async def test_forget_says_which_belief_will_return_and_what_else_loses_the_words(visitor, bank):
    old = await bank.note("Invoices are sent in euros.")
    new = await bank.note("Billing moved to dollars in May.", replaces=[old])
    repeat = await bank.note("Billing moved to dollars in May. Lunch is at noon.")
    asking = words(await visitor.get("forget", id=new))
    assert "This belief will hold again: Invoices are sent in euros." in asking
    assert f"The same words also go from {repeat}" in asking
    assert (await bank.statuses())["Invoices are sent in euros."] == "superseded"


@pytest.fixture
async def held(bank):
    """The id of a held digest of one captured turn."""
    await bank.rest("PUT", json={"policy": {"hold_digests": True}})
    turn = "We decided to use PostgreSQL for the job queue because it is already deployed."
    await bank.load([{"content": f"User: {turn}", "document_id": "chat"}], origin="captured")
    await bank.rest("POST", "/digests")
    return (await bank.rest("GET", "/digests"))["items"][0]["id"]


async def test_approving_twice_at_once_is_no_error(visitor, bank, held):
    answers = await asyncio.gather(*(visitor.post(f"digests/{held}", action="approve") for _ in range(2)))
    assert [answer.status_code for answer in answers] == [200, 200]
    assert words(await visitor.post(f"digests/{held}", action="approve")).startswith(
        "This digest is already approved."
    )
    assert (await bank.rest("GET", f"/digests/{held}"))["kept"] == 1


async def test_what_is_rejected_from_captured_turns_is_no_longer_believed(visitor, bank, held):
    await bank.note("Invoices are sent in euros.", kind="fact")
    assert [belief["status"] for belief in await bank.beliefs()] == ["active", "active"]
    assert words(await visitor.post(f"digests/{held}", action="reject")).startswith("Rejected.")
    assert [belief["status"] for belief in await bank.beliefs()] == ["retracted", "active"]
    assert words(await visitor.post(f"digests/{held}", action="approve")).startswith(
        "This digest is already rejected."
    )


@pytest.mark.parametrize(
    "form", [{"action": "pin"}, {"action": "correct", "content": "Invoices are sent in yen."}]
)
async def test_a_form_from_a_stale_page_changes_nothing_and_says_so(visitor, bank, form):
    memory = await bank.note("Invoices are sent in euros.", kind="fact")
    [belief] = await bank.beliefs()
    assert 'name="seen" value="active"' in (await visitor.get(f"beliefs/{belief['id']}")).text
    await bank.note("Billing moved to dollars.", replaces=[memory])
    before = await bank.beliefs()
    page = words(await visitor.post("revise", id=belief["id"], seen="active", **form))
    assert page.startswith("This belief has become superseded since the page was loaded")
    assert await bank.beliefs() == before
