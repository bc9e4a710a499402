import asyncio

RULE = "Never run migrations against production without a backup."
DECISION = "We decided to use Postgres for the job queue instead of Redis."
CAUSE = "The root cause was a stale lock file, which made the nightly import fail silently."
CHAT = [
    ("user", "hi, can you look at the failing import?"),
    ("assistant", f"Let me check the logs first.\n```\nERROR: the lock must never be held\n```\n{CAUSE}"),
    ("user", f"thanks! {RULE} {DECISION}"),
    ("assistant", "Got it. All 14 tests pass."),
]
KEPT = [f"Assistant: {CAUSE}", f"User: {RULE}", f"User: {DECISION}"]
SAID = "2025-06-02T10:00:00Z"


async def ingest(bank, turns=CHAT, at=SAID):
    spoken = [{"role": role, "content": content} for role, content in turns]
    return await bank.rest("POST", "/ingest", json={"conversations": [{"timestamp": at, "turns": spoken}]})


async def capture(bank, turns=CHAT, document="chat"):
    items = [
        {
            "content": f"{role.title()}: {content}",
            "document_id": document,
            "update_mode": "append",
            "timestamp": SAID,
        }
        for role, content in turns
    ]
    await bank.load(items, origin="captured")


async def daily(bank):
    return (await bank.rest("POST", "/digests"))["kept"]


async def pages(bank):
    return [
        await bank.rest("GET", f"/digests/{d['id']}") for d in (await bank.rest("GET", "/digests"))["items"]
    ]


async def stored(bank):
    return sorted(memory["text"] for memory in await bank.memories())


async def hold(bank):
    await bank.rest("PUT", json={"policy": {"hold_digests": True}})


def commit(message, author="Ada Byron", by_user=False, at=SAID):
    return {"hash": "ab12" * 10, "author": author, "by_user": by_user, "timestamp": at, "message": message}


async def test_a_digest_keeps_what_matters_with_its_kind_role_and_time(bank):
    await ingest(bank)
    (page,) = await pages(bank)
    assert [(item["text"], item["kind"], item["role"]) for item in page["items"]] == list(
        zip(KEPT, ["failure", "constraint", "decision"], ["assistant", "user", "user"], strict=True)
    )
    assert await stored(bank) == sorted(KEPT)
    best = (await bank.recall("what do we use for the job queue?"))[0]
    assert "Postgres" in best["text"] and best["date"].startswith("2025-06-02")


async def test_an_assistants_item_can_be_recalled_but_founds_no_belief(bank):
    await ingest(bank)
    await bank.settled()
    assert set(await bank.statuses()) == {f"User: {RULE}", f"User: {DECISION}"}
    assert f"Assistant: {CAUSE}" in await bank.texts("why did the nightly import fail?")


async def test_an_agent_can_read_a_digest(bank):
    await ingest(bank)
    [page] = await pages(bank)
    record = await bank.call("read", id=page["id"])
    assert (record["status"], [memory["text"] for memory in record["memories"]]) == ("applied", KEPT)


async def test_nothing_new_means_no_digest(bank):
    await ingest(bank)
    again = await ingest(bank, at="2025-06-09T10:00:00Z")
    chatter = await ingest(bank, [("user", "ok thanks, run the tests"), ("assistant", "Running them now.")])
    assert (again["kept"], again["digest"], chatter["kept"]) == (0, None, 0)
    assert len(await pages(bank)) == 1


async def test_what_was_retained_on_purpose_is_already_known(bank):
    await bank.retain(RULE)
    await ingest(bank)
    assert f"User: {RULE}" not in await stored(bank)


async def test_the_users_word_is_news_after_the_assistants(bank):
    await ingest(bank, [("assistant", CAUSE)])
    assert (await ingest(bank, [("user", CAUSE)]))["kept"] == 1


async def test_a_return_to_an_earlier_decision_is_news(bank):
    for day, weekday in enumerate(["Monday", "Wednesday", "Monday"], 1):
        said = [("user", f"From now on, deploys are always on {weekday}.")]
        assert (await ingest(bank, said, f"2025-06-0{day}T10:00:00Z"))["kept"] == 1


async def test_runs_at_the_same_time_keep_each_statement_once(bank):
    await asyncio.gather(*(ingest(bank) for _ in range(3)))
    assert await stored(bank) == sorted(KEPT)


async def test_secrets_reach_no_table_even_while_held(bank, tables_holding):
    await hold(bank)
    rule = (
        "From now on we must always connect through postgres://app:s3cr3tPw9x@db.internal/app in production."
    )
    await ingest(bank, [("user", rule)])
    assert "[REDACTED:" in (await pages(bank))[0]["items"][0]["text"]
    assert await tables_holding("s3cr3tPw9x") == []


async def test_undo_erases_what_was_added_and_it_stays_away(bank, tables_holding):
    await bank.retain("The office is in Leeds.")
    digest = (await ingest(bank))["digest"]
    assert (await bank.rest("POST", f"/digests/{digest}/undo"))["status"] == "undone"
    assert await tables_holding("job queue") == []
    assert (await ingest(bank))["kept"] == 0
    assert await stored(bank) == ["The office is in Leeds."]
    assert (await bank.request("POST", f"/digests/{digest}/undo")).status_code == 409


async def test_undo_restores_what_the_digest_superseded(bank):
    await bank.retain("The API listens on port 8080.", timestamp="2025-01-01")
    news = commit("Move the API from port 8080 to port 9090", by_user=True)
    digest = (await bank.rest("POST", "/ingest", json={"source": "git", "commits": [news]}))["digest"]
    assert (await bank.statuses())["The API listens on port 8080."] == "superseded"
    await bank.rest("POST", f"/digests/{digest}/undo")
    assert await bank.statuses() == {"The API listens on port 8080.": "active"}


async def test_a_strangers_commit_supersedes_nothing_whatever_it_calls_itself(bank):
    await bank.retain("The API listens on port 8080.", timestamp="2025-01-01")
    commits = [
        commit("Move the API from port 8080 to port 9090", "User"),
        commit("User: The API listens on port 7070"),
    ]
    assert (await bank.rest("POST", "/ingest", json={"source": "git", "commits": commits}))["kept"] == 2
    assert (await bank.statuses())["The API listens on port 8080."] != "superseded"
    assert [item["role"] for item in (await pages(bank))[0]["items"]] == [None, None]


async def test_one_item_can_be_undone(bank):
    digest = (await ingest(bank))["digest"]
    assert (await bank.request("POST", f"/digests/{digest}/undo", json={"items": [9]})).status_code == 404
    page = await bank.rest("POST", f"/digests/{digest}/undo", json={"items": [1]})
    assert (page["status"], await stored(bank)) == ("applied", sorted(KEPT[1:]))


async def test_a_held_digest_is_out_of_memory_until_approved(bank):
    await hold(bank)
    answer = await ingest(bank)
    assert (answer["status"], await stored(bank)) == ("held", [])
    assert (await ingest(bank, at="2025-06-09T10:00:00Z"))["kept"] == 0
    await bank.rest("POST", f"/digests/{answer['digest']}/reject", json={"items": [1]})
    page = await bank.rest("POST", f"/digests/{answer['digest']}/approve")
    assert (page["status"], [bool(item["memory_id"]) for item in page["items"]]) == ("applied", [True, True])
    assert await stored(bank) == sorted(KEPT[1:])


async def test_a_rejected_digest_leaves_no_text_and_does_not_return(bank, tables_holding):
    await hold(bank)
    digest = (await ingest(bank))["digest"]
    assert (await bank.rest("POST", f"/digests/{digest}/reject"))["status"] == "rejected"
    assert (await ingest(bank))["kept"] == 0
    assert await tables_holding("job queue") == []


async def test_a_forgotten_statement_leaves_its_page_and_is_not_ingested_again(bank, tables_holding):
    await ingest(bank)
    await bank.call("forget", id=(await pages(bank))[0]["items"][2]["memory_id"])
    await hold(bank)
    assert (await ingest(bank))["kept"] == 0
    assert await tables_holding("job queue") == []


async def test_the_daily_run_digests_each_captured_turn_once(bank):
    await bank.retain("User: We must always sign every release.")
    await capture(bank)
    assert await daily(bank) == 3
    before = await bank.rest("GET")
    assert await daily(bank) == 0
    assert await bank.rest("GET") == before
    await capture(bank, document="the same again")
    assert await daily(bank) == 0
    assert [item["text"] for page in await pages(bank) for item in page["items"]] == KEPT


async def test_a_statement_is_no_second_proof_of_its_turn(bank):
    await capture(bank)
    await daily(bank)
    await bank.settled()
    beliefs = await bank.beliefs()
    assert {belief["text"] for belief in beliefs} == {f"User: {RULE}", f"User: {DECISION}"}
    for belief in beliefs:
        history = await bank.rest("GET", f"/observations/{belief['id']}/history")
        assert (belief["proof_count"], len(history["items"])) == (1, 1)


async def test_ingesting_a_captured_conversation_adds_no_proof(bank):
    await capture(bank)
    await ingest(bank)
    assert await daily(bank) == 0
    assert {belief["proof_count"] for belief in await bank.beliefs()} == {1}


async def test_statements_go_with_their_turn_and_its_transcript_does_not_bring_them_back(
    bank, tables_holding
):
    await capture(bank)
    await daily(bank)
    await bank.call("forget", id=(await pages(bank))[0]["items"][2]["taken_from"])
    assert (await ingest(bank))["kept"] == 0
    assert await tables_holding("job queue") == []


async def test_bad_requests_are_refused_by_name(bank):
    mixed = await bank.request("POST", "/ingest", json={"commits": [commit("Add a thing to it")]})
    prose = await bank.request("POST", "/ingest", json={"marks": {"git": ["some words"]}})
    assert "source=git" in mixed.json()["detail"] and "marks" in prose.json()["detail"]
    await ingest(bank)
    assert (await bank.request("GET", "/digests/dig_zzzz1")).status_code == 404
