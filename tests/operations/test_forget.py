import json

import pytest

from tests.harness import ToolError


async def test_a_forgotten_memory_is_in_no_answer_and_no_table(bank, tables_holding):
    await bank.retain("The office opens at eight.")
    note = await bank.note("Zoltan Quibble must never be told about the merger.")
    assert len(await tables_holding("zoltan")) > 5
    assert await bank.call("forget", id=note) == {
        "status": "forgotten",
        "id": note,
        "memories": 1,
        "beliefs": 1,
    }
    assert await tables_holding("zoltan") == []
    assert (
        await bank.recall("Zoltan")
        == await bank.recall("who is kept in the dark about the acquisition?")
        == []
    )
    assert "Zoltan" not in await bank.text("reflect", query="the merger") + await bank.text("brief")
    assert await bank.texts("office") == ["The office opens at eight."]
    with pytest.raises(ToolError, match="not found"):
        await bank.call("read", id=note)
    assert (await bank.retain("Zoltan Quibble must never be told about the merger."))["status"] == "stored"


async def test_forgetting_reaches_into_earlier_versions_of_the_document(bank, tables_holding):
    await bank.retain(
        "The vault code is kept in the Kestrel drawer. Lunch is served at noon.", document_id="d"
    )
    note = await bank.note("The vault code is kept in the Kestrel drawer.", document_id="d")
    await bank.call("forget", id=note)
    assert await tables_holding("kestrel") == []
    await bank.call("revise", id="d", action="restore")
    assert (await bank.call("read", id="d"))["text"] == "[forgotten] Lunch is served at noon."


async def test_forgetting_a_turn_takes_it_out_of_the_conversation_as_given(bank, tables_holding):
    messages = [
        {"role": "user", "content": text} for text in ("Hello there", 'My "Kestrel" pin is örn', "Goodbye")
    ]
    ids = (await bank.retain(json.dumps(messages), document_id="chat"))["memory_ids"]
    await bank.call("forget", id=ids[1])
    assert await tables_holding("kestrel") == []
    assert "Goodbye" in (await bank.call("read", id="chat"))["text"]


async def test_forgetting_a_belief_erases_its_quotes_and_leaves_the_rest(bank, tables_holding):
    await bank.retain("Noor lives in Tromso.", timestamp="2025-01-01")
    note = await bank.note("Noor lives in Tromso. The build server runs Debian.", timestamp="2025-02-01")
    await bank.call("forget", id=(await bank.beliefs())[0]["id"])
    await bank.settled()
    assert await tables_holding("tromso") == []
    assert [(memory["id"], memory["text"]) for memory in await bank.memories()] == [
        (note, "[forgotten] The build server runs Debian.")
    ]
    [belief] = await bank.beliefs()
    assert belief["evidence"][0]["quote"] == "The build server runs Debian."


async def test_a_belief_loses_the_detail_and_proof_of_a_forgotten_memory(bank, tables_holding):
    await bank.retain("Alice works at Google.", timestamp="2025-01-01")
    detail = await bank.note("Alice works at Google in Zurich.", timestamp="2025-02-01")
    assert [(b["text"], b["proof_count"]) for b in await bank.beliefs()] == [
        ("Alice works at Google in Zurich.", 2)
    ]
    await bank.call("forget", id=detail)
    assert [(b["text"], b["proof_count"]) for b in await bank.beliefs()] == [("Alice works at Google.", 1)]
    assert await tables_holding("zurich") == []


async def test_a_belief_returns_when_what_superseded_it_is_forgotten(bank):
    await bank.retain("Alice works at Google.", timestamp="2025-01-01")
    answer = await bank.call("forget", id=await bank.note("Alice left Google."))
    assert [belief["text"] for belief in answer["restored"]] == ["Alice works at Google."]
    assert await bank.statuses() == {"Alice works at Google.": "active"}


async def test_an_entity_loses_a_name_that_only_the_forgotten_memory_gave(bank, tables_holding):
    await bank.retain("The roadmap belongs to Alice.")
    await bank.call("forget", id=await bank.note("We hired Alice Vandersloot in May."))
    assert (await bank.call("read", id="alice"))["name"] == "Alice"
    assert await tables_holding("vandersloot") == []


async def test_an_import_does_not_bring_back_what_was_forgotten(bank):
    await bank.call("forget", id=await bank.note("The alarm code is 4711."))
    await bank.load(["The alarm  code is 4711.", "The door is blue."], origin="imported")
    assert [memory["text"] for memory in await bank.memories()] == ["The door is blue."]


async def test_forgetting_a_document_erases_every_version(bank, tables_holding):
    for text in ("Kestrel is the first draft.", "Kestrel is the second draft."):
        await bank.retain(text, document_id="kestrel-notes")
    assert (await bank.call("forget", id="kestrel-notes"))["memories"] == 2
    assert await tables_holding("kestrel") == []


async def test_a_forgotten_belief_leaves_no_repeat_context_or_remark_and_is_not_captured_again(
    bank, tables_holding
):
    await bank.retain("Rui lives in Bergen.", timestamp="2025-01-01")
    await bank.retain("Rui moved to Riga. Use pnpm. Rui moved to Riga.", context="rui moved to riga")
    bergen, riga = (await bank.beliefs())[:2]
    await bank.call("revise", id=bergen["id"], action="pin", reason="Rui moved to Riga, sadly")
    await bank.call("forget", id=riga["id"])
    await bank.load(["Rui moved to Riga."], origin="captured")
    assert await tables_holding("riga") == []
    assert (await bank.memories())[0]["text"] == "[forgotten] Use pnpm. [forgotten]"


async def test_a_short_sentence_goes_from_earlier_versions_too(bank, tables_holding):
    await bank.retain("PIN is QZ71. The door is green.", document_id="door")
    await bank.call("forget", id=await bank.note("PIN is QZ71. The door is red.", document_id="door"))
    await bank.settled()
    assert await tables_holding("qz71") == []


async def test_a_name_that_two_records_have_erases_neither(bank):
    await bank.retain("Sam likes jazz.", document_id="Sam")
    await bank.retain("What does Sam like?", mental_model="Sam")
    with pytest.raises(ToolError, match="both a document and a mental model"):
        await bank.call("forget", id="Sam")


async def export_of(bank) -> str:
    return (await bank.request("GET", "/export")).text.lower()


@pytest.mark.parametrize("title", ["Dana has cancer", "Cancer", "[Dana has cancer](notes/dana.md)"])
async def test_a_heading_goes_from_the_passages_below_it(bank, tables_holding, title):
    paragraphs = [" ".join(f"Visit {n} of week {week} went as planned." for n in range(20)) for week in "AB"]
    first, second = (await bank.retain("\n\n".join([f"# {title}", *paragraphs])))["memory_ids"]
    assert (await bank.call("forget", id=first))["memories"] == 1
    await bank.settled()
    assert await tables_holding("cancer") == []
    assert "cancer" not in await export_of(bank)
    assert [(memory["id"], memory["text"]) for memory in await bank.memories()] == [(second, paragraphs[1])]


@pytest.mark.parametrize("reply", [None, "Saved."])
async def test_a_turn_goes_from_the_tool_call_that_repeats_it(bank, tables_holding, reply):
    said = 'My "Kestrel" pin is örn.'
    call = {"type": "function", "function": {"name": "save", "arguments": json.dumps({"note": said})}}
    messages = [
        {"role": "user", "content": "Hello there"},
        {"role": "user", "content": said},
        {"role": "assistant", "content": reply, "tool_calls": [call]},
        {"role": "tool", "content": json.dumps({"saved": said, "count": 1})},
        {"role": "user", "content": "Goodbye"},
    ]
    ids = (await bank.retain(json.dumps(messages), document_id="chat"))["memory_ids"]
    await bank.call("forget", id=ids[1])
    assert await tables_holding("kestrel") == []
    assert "kestrel" not in await export_of(bank)
    assert json.loads((await bank.call("read", id="chat"))["text"])[-1] == messages[-1]


async def test_every_sentence_of_a_memory_that_states_the_belief_goes(bank, tables_holding):
    await bank.retain("Alice works at Google. Alice is employed by Google. Lunch is served at noon.")
    await bank.call("forget", id=(await bank.beliefs())[0]["id"])
    await bank.settled()
    assert await tables_holding("google") == []
    assert list(await bank.statuses()) == ["Lunch is served at noon."]


@pytest.mark.parametrize("held", [False, True])
@pytest.mark.parametrize("named", ["turn", "repeat"])
async def test_the_words_go_from_twins_repeats_held_digests_and_reasons(bank, tables_holding, held, named):
    said = "We decided to use Kestrel because the old queue was slow."
    await bank.rest("PUT", json={"policy": {"hold_digests": held}})
    await bank.load([f"User: {said}"], origin="captured")
    ids = {"turn": (await bank.memories())[0]["id"]}
    await bank.rest("POST", "/digests")
    assert "digest_items" in await tables_holding("kestrel")
    ids["repeat"] = await bank.note(said, context="the weekly meeting")
    lunch = await bank.note("Lunch is at noon.", context=said, metadata={"after": [said]})
    await bank.call("revise", id=lunch, action="correct", content="Lunch is at one.", reason=f"Since {said}")
    answer = await bank.call("forget", id=ids.pop(named))
    await bank.settled()
    assert set(ids.values()) <= set(answer["copies"]) and "remains_in" not in answer
    assert await tables_holding("kestrel") == []
    assert {memory["text"] for memory in await bank.memories()} == {"Lunch is at noon.", "Lunch is at one."}


async def test_the_answer_names_what_keeps_the_words(bank):
    said = "Deploy the API on Fridays."
    directive = await bank.rest("POST", "/directives", json={"name": "deploys", "content": said})
    kept = [await bank.note("Never deploy the API on Fridays."), await bank.note(said, tags=["user:bo"])]
    note = await bank.note(said, tags=["user:al"])
    assert (await bank.call("forget", id=note))["remains_in"] == [*kept, directive["id"]]
    assert {memory["text"] for memory in await bank.memories()} == {said, "Never deploy the API on Fridays."}


async def test_deleting_a_document_leaves_its_duplicate_whole_and_says_so(bank):
    notes = [await bank.note("Alerts go to the pager.", document_id=name) for name in ("runbook", "copy")]
    for dry_run in (True, False):
        answer = await bank.rest("DELETE", "/documents/copy", params={"dry_run": dry_run})
        assert (answer["memories"], answer["remains_in"]) == (1, notes[:1])
    assert await bank.texts("alerts") == ["Alerts go to the pager."]


@pytest.mark.parametrize("before", ["The Kestrel ledger is secret.", "Kestrel!"])
async def test_a_belief_loses_the_words_that_it_carried_as_its_scope(bank, database, tables_holding, before):
    quote = "The build server runs Debian."
    first = await bank.note(f"User: {before}\nUser: {quote}")
    await bank.settled()
    belief = (await bank.beliefs())[-1]["id"]
    async with database.read() as db:
        for table, column in (("evidence", "wording"), ("observations", "text"), ("history", "text")):
            await db.run(
                f"""UPDATE {table} SET {column} = :scoped WHERE strpos({column}, :quote) > 0
                    AND bank = (SELECT id FROM banks WHERE name = :name)""",
                scoped=f"{before} {quote}",
                quote=quote,
                name=bank.name,
            )
    await bank.call("forget", id=first)
    assert await tables_holding("kestrel") == []
    assert [(each["id"], each["text"].endswith(quote)) for each in await bank.beliefs()] == [(belief, True)]


async def test_a_retry_neither_brings_back_nor_doubles(bank, tables_holding):
    items = [{"content": "The Kestrel vault opens at nine."}, {"content": "Lunch is served at noon."}]
    request = {"items": items, "operation_id": "first"}
    ids = (await bank.rest("POST", "/memories", json=request))["memory_ids"]
    await bank.call("forget", id=ids[0])
    assert (await bank.rest("POST", "/memories", json=request))["memory_ids"] == ids[1:]
    assert [memory["id"] for memory in await bank.memories()] == ids[1:]
    assert await tables_holding("kestrel") == []
