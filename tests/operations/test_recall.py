from datetime import UTC, datetime, timedelta

import pytest

from keepwell.text.tokens import estimate_tokens

DATABASE_NOTES = [
    "Rate limits are enforced in the gateway",
    "The orders table is partitioned by month.",
    "Replica lag above ten seconds pages the on-call engineer.",
    "Run VACUUM ANALYZE after a bulk load.",
    "Connection pooling goes through PgBouncer in transaction mode.",
]


async def test_keywords_need_not_all_match(bank):
    await bank.load(DATABASE_NOTES)
    [first, *_] = await bank.recall(
        "Could you remind me which layer of our stack handles rate limits and why?"
    )
    assert first["text"] == DATABASE_NOTES[0]
    assert "rate" in first["why"]


@pytest.mark.parametrize(
    ("wanted", "newer", "query"),
    [
        (
            "ERR_CONN_42 means that the pool is empty.",
            "ERR_CONN_43 means that the pool is full.",
            "ERR_CONN_42",
        ),
        ("src/a/b.py parses the header.", "src/b/a.py parses the footer.", "what does src/a/b.py do?"),
        ("getUserById hits the cache.", "getIdByUser hits the user id table.", "get user by id"),
    ],
)
async def test_the_exact_identifier_is_first_whatever_is_newer(bank, wanted, newer, query):
    await bank.retain(wanted, timestamp="2020-01-01")
    await bank.retain(newer)
    first = (await bank.recall(query))[0]
    assert (first["text"], first["why"][:6]) == (wanted, "exact:")


async def test_an_unknown_identifier_is_no_confident_match(bank):
    await bank.load(["ERR_CONN_42 means that the pool is empty.", "ERR_CONN_43 means that the pool is full."])
    assert (await bank.recall("ERR_CONN_42"))[0]["score"] > 0.7
    near_misses = await bank.recall("ERR_CONN_99")
    assert len(near_misses) == 2
    assert all(result["score"] < 0.3 and "lacks" in result["why"] for result in near_misses)


@pytest.mark.parametrize(
    ("text", "query"), [("下周把数据库迁移到新机房", "数据库迁移"), ("Ask Müller about it.", "muller")]
)
async def test_other_scripts_and_accents_are_found_by_keyword(bank, text, query):
    await bank.load([*DATABASE_NOTES, text])
    first = (await bank.recall(query))[0]
    assert first["text"] == text
    assert "keywords" in first["why"]


async def test_a_period_in_a_memory_is_resolved_against_its_own_time(bank):
    now = datetime.now(UTC)
    await bank.retain("Last week I adopted a puppy", timestamp=(now - timedelta(days=400)).isoformat())
    events = ["We shipped the invoice exporter.", "The office flooded."]
    await bank.load({"content": text, "timestamp": (now - timedelta(days=7)).isoformat()} for text in events)
    results = await bank.recall("what happened last week")
    assert {result["text"] for result in results} == set(events)
    assert "in the period" in results[0]["why"]


async def test_yesterday_counts_from_the_callers_offset(bank):
    await bank.retain("I painted the fence.", timestamp="2025-06-14T02:00:00Z")
    await bank.retain("I cleaned the gutters.", timestamp="2025-06-14T20:00:00Z")
    ask = "What did I do yesterday"
    assert len(await bank.texts(ask, query_timestamp="2025-06-15T12:00:00")) == 2
    assert await bank.texts(ask, query_timestamp="2025-06-15T12:00:00+14:00") == ["I painted the fence."]
    assert await bank.texts(ask, query_timestamp="2025-06-15T12:00:00-11:00") == ["I cleaned the gutters."]


@pytest.mark.parametrize(
    "query",
    [
        "does the gateway on port 2024 with version 10.12.2023 enforce rate limits?",
        "rate limits 99999 years ago or on 30 February",
        "DEBUG worker heartbeat ok\n" * 400
        + "Where are rate limits enforced?\n"
        + "INFO retrying upload\n" * 400,
    ],
    ids=["numbers", "no calendar", "paste"],
)
async def test_odd_queries_get_an_ordinary_answer(bank, query):
    await bank.load(DATABASE_NOTES)
    assert (await bank.texts(query))[0] == DATABASE_NOTES[0]


async def test_an_off_topic_question_is_empty_and_told_apart_from_an_empty_bank(bank):
    await bank.rest("PUT")
    assert "is empty" in (await bank.call("recall", query="How long do I bake sourdough?"))["note"]
    await bank.load(DATABASE_NOTES)
    answer = await bank.call("recall", query="How long do I bake sourdough?")
    assert answer["results"] == []
    assert "No relevant memories among 5" in answer["note"]


async def test_a_walk_over_entities_finds_both_steps(bank):
    await bank.load(
        [*DATABASE_NOTES, "Billing is owned by Alice Chen.", "Carol manages alice.", "Dmitri manages Erin."]
    )
    results = await bank.recall("who manages the owner of billing?")
    assert {result["text"] for result in results[:2]} == {
        "Billing is owned by Alice Chen.",
        "Carol manages alice.",
    }
    assert any("linked by Alice Chen" in result["why"] for result in results)


async def test_a_walk_follows_a_cause_to_the_next_note_of_a_log(bank):
    await bank.load(DATABASE_NOTES)
    for text in ("Checkout was down for an hour.", "The cause was an expired certificate."):
        await bank.retain(text, document_id="log", update_mode="append")
    results = await bank.recall("why was checkout down?")
    assert "linked by cause" in results[1]["why"]


async def test_an_entity_that_is_everywhere_floods_nothing(bank):
    await bank.load(
        [f"Did Acme order crate {n} of apples?" for n in range(40)] + ["The Acme firewall blocks port 25."]
    )
    assert await bank.texts("which port does the firewall block?") == ["The Acme firewall blocks port 25."]


async def test_a_first_name_is_resolved_only_when_it_is_unambiguous(bank):
    await bank.load(
        ["We hired Maya Chen.", "Ask maya about it.", "We hired Maya Ortiz.", "Lunch is with Maya."]
    )
    assert (await bank.call("read", id="Maya Chen"))["mention_count"] == 2
    assert (await bank.call("read", id="maya ortiz"))["mention_count"] == 1


async def test_context_comes_from_the_same_document_alone(bank):
    await bank.retain("Ana: Which city is your sister moving to?\nBen: Porto, in the spring.")
    notes = [await bank.note(text) for text in ("Cy: Which colour is the new logo?", "Di: The blue one.")]
    assert "Ben: Porto, in the spring." in await bank.texts("Which city is Ben's sister moving to?")
    search = {"query": "Which colour is the new logo?", "trace": True}
    answer = await bank.rest("POST", "/memories/recall", json=search)
    context = {candidate["id"]: candidate["lanes"]["context"] for candidate in answer["trace"]["candidates"]}
    assert [context[note] for note in notes] == [0, 0]


@pytest.mark.parametrize(
    ("match", "expected"),
    [("any", "0 1 2 3"), ("all", "0 2 3"), ("any_strict", "1 2 3"), ("all_strict", "2 3"), ("exact", "2")],
)
async def test_tags_match(bank, match, expected):
    tags = [[], ["a"], ["a", "b"], ["a", "b", "c"], ["c"]]
    await bank.load({"content": f"Is timber crate {n} here?", "tags": t} for n, t in enumerate(tags))
    texts = await bank.texts("timber crate", tags=["a", "b"], tags_match=match)
    assert " ".join(sorted(text.split()[3] for text in texts)) == expected


async def test_kinds_are_inferred_or_given_and_filter(bank):
    await bank.load(["Never deploy the gateway on Fridays.", "The gateway is written in Go."])
    await bank.retain("The gateway stays on one node.", kind="decision")
    assert await bank.texts("gateway", kinds=["constraint"]) == ["Never deploy the gateway on Fridays."]
    assert await bank.texts("gateway", kinds="decision") == ["The gateway stays on one node."]


async def test_the_whole_answer_fits_its_budget_and_says_that_more_matched(bank):
    await bank.load(
        ({"content": f'Is "timber" crate {n} here?', "tags": ["yard"]} for n in range(4000)), wait=False
    )
    for budget in (1000, 300, 120, 60):
        text = await bank.text("recall", query="timber crate", max_tokens=budget, limit=100, tags=["yard"])
        assert estimate_tokens(text) <= budget
        assert "max_tokens" in text
    assert len(await bank.recall("timber crate", max_tokens=1000, limit=100)) > 5
    await bank.rest("DELETE")


async def test_a_result_too_long_for_the_budget_is_cut_and_says_so(bank):
    await bank.retain("The timber yard " + "is large and " * 70 + "full.")
    text = await bank.text("recall", query="timber yard", max_tokens=200)
    assert estimate_tokens(text) <= 200
    assert "The timber yard is large" in text
    assert "Cut to fit" in text


async def test_reranking_is_bounded_in_count(bank):
    await bank.load(
        (f"Is timber crate {n} in the yard? " + "Or is it elsewhere? " * 55 for n in range(400)), wait=False
    )
    assert "crate 7 " in (await bank.texts("timber crate 7", budget="high"))[0]
    search = {"query": "timber crate in the yard", "budget": "high", "trace": True, "limit": 10}
    answer = await bank.rest("POST", "/memories/recall", json=search)
    assert len(answer["results"]) == 10
    assert 0 < sum("rerank" in candidate["lanes"] for candidate in answer["trace"]["candidates"]) <= 30
    await bank.rest("DELETE")
