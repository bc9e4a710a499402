"""The options that only REST has."""

import pytest

from keepwell.text.tokens import estimate_tokens

FACT = "Alice works at Northwind."


async def recall(bank, query="Where does Alice work?", **options):
    return await bank.rest("POST", "/memories/recall", json={"query": query, **options})


async def test_an_items_entities_lead_to_it_and_are_erased_with_it(bank, tables_holding):
    named = {
        "content": "Bob moved the launch to spring.",
        "entities": [{"text": "Kestrel", "type": "X"}, {"text": "bob"}],
    }
    for _ in range(2):
        await bank.load([{"content": "Lunch is at noon."}, named], document_tags=["news"])
    result = (await recall(bank, "When is the launch?", include={"entities": {}}))["results"][0]
    assert [memory["id"] for memory in (await bank.call("read", id="Kestrel"))["memories"]] == [result["id"]]
    assert (result["text"], sorted(result["entities"])) == (named["content"], ["Bob", "Kestrel"])
    await bank.call("forget", id=result["id"])
    assert await tables_holding("Kestrel") == []


async def test_an_entitys_name_passes_the_banks_defense(bank, tables_holding):
    await bank.load(
        [{"content": "It is set.", "entities": [{"text": "password=hunter2x9"}]}], origin="captured"
    )
    assert await tables_holding("hunter2x9") == []


async def test_content_may_be_blocks_of_text_and_the_time_unset(bank):
    await bank.load(
        [{"content": [{"type": "text", "text": t} for t in ("One.", "Two.")], "timestamp": "unset"}]
    )
    assert [memory["text"] for memory in await bank.memories()] == ["One.\n\nTwo."]


async def test_source_facts_keep_to_the_filter_and_the_allowance(bank):
    await bank.load({"content": FACT, "document_id": tag, "tags": [tag]} for tag in "ab")
    found = await recall(bank, types=["observation"], include={"source_facts": {}})
    assert set(found["results"][0]["source_fact_ids"]) == set(found["source_facts"])
    assert (len(found["source_facts"]), found["source_facts_truncated"]) == (2, False)
    found = await recall(bank, types=["observation"], tags=["a"], include={"source_facts": {}})
    assert [fact["tags"] for fact in found["source_facts"].values()] == [["a"]]
    found = await recall(bank, types=["observation"], include={"source_facts": {"max_tokens": 1}})
    assert (found["source_facts"], found["source_facts_truncated"]) == ({}, True)


async def test_a_chunk_is_the_whole_memory_behind_a_belief(bank):
    await bank.retain(f"{FACT} Lunch is at noon.")
    found = await recall(
        bank, types=["observation"], include={"chunks": {"max_tokens": 100}, "entities": None}
    )
    assert found["chunks"][found["results"][0]["chunk_id"]]["text"] == f"{FACT} Lunch is at noon."
    assert "entities" not in found


async def test_a_final_score_can_be_required(bank):
    await bank.retain(FACT)
    score = (await recall(bank))["results"][0]["scores"]["final"]
    assert (await recall(bank, min_scores={"final": score - 0.01}))["results"]
    assert not (await recall(bank, min_scores={"final": score + 0.01}))["results"]


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        ("/memories", {"items": [{"content": [{"type": "image"}]}]}, "no images"),
        ("/memories/recall", {"query": "x", "min_scores": {"reranker": 0.5}}, "`reranker`"),
        ("/memories/recall", {"query": "x", "include": {"graph": {}}}, "`graph`"),
    ],
)
async def test_other_options_are_refused_by_name(bank, path, body, expected):
    response = await bank.request("POST", path, json=body)
    assert (response.status_code, expected in response.json()["detail"]) == (422, True)


async def test_a_banks_mission_can_be_set_as_its_config(bank):
    await bank.rest("PATCH", "/config", json={"updates": {"reflect_mission": "Mend lamps."}})
    assert (await bank.rest("GET"))["mission"] == "Mend lamps."
    assert (await bank.rest("GET", "/config"))["config"]["retain_mission"] == "Mend lamps."
    refused = await bank.request("PATCH", "/config", json={"updates": {"retain_chunk_size": 100}})
    assert "`retain_chunk_size`" in refused.json()["detail"]


async def test_a_budget_is_filled_and_the_answer_says_that_more_matched(bank):
    await bank.load([f"Is crate {n} packed{', wrapped and labelled' * (3 + n % 5)}?" for n in range(120)])

    async def recall(max_tokens):
        return await bank.rest("POST", "/memories/recall", json={"query": "crate", "max_tokens": max_tokens})

    whole = await recall(100_000)
    assert len(whole["results"]) == 120 and "note" not in whole
    for max_tokens in (900, 2000):
        answer = await recall(max_tokens)
        texts = [result["text"] for result in answer["results"]]
        spent = sum(map(estimate_tokens, texts))
        assert max_tokens - 60 < spent <= max_tokens and "More matched" in answer["note"]
        assert len(set(texts)) == len(texts)
