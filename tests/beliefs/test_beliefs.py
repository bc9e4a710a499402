import asyncio
import json
import random

import pytest

from tests.harness import ToolError

GOOGLE, LEFT, META = "Alice works at Google.", "Alice left Google.", "Alice works at Meta."
DEPLOYS = ["Deploys are on Monday", "Deploys moved to Wednesday", "Deploys are now on Thursday"]


def month(number):
    return f"2025-{number:02}-01"


async def history(bank, belief):
    return (await bank.rest("GET", f"/observations/{belief['id']}/history"))["items"]


async def test_one_departure_ends_three_statements_and_keeps_their_proofs(bank):
    for number, text in enumerate([GOOGLE, "Alice is employed by Google.", GOOGLE], 1):
        await bank.retain(text, timestamp=month(number))
    [result] = await bank.recall("Where does Alice work?")
    assert (result["type"], result["proof_count"]) == ("observation", 3)

    answer = await bank.retain(LEFT, timestamp=month(6))
    old, new = await bank.beliefs()
    assert answer["superseded"] == [{"id": old["id"], "text": GOOGLE}]
    assert (old["status"], old["proof_count"], old["superseded_by"]) == ("superseded", 3, new["id"])
    assert [item["stance"] for item in old["evidence"]] == ["supports"] * 3 + ["contradicts"]
    changes = await history(bank, old)
    assert [change["event"] for change in changes] == ["founded", "supported", "supported", "superseded"]
    assert (changes[-1]["quote"], changes[-1]["said_at"][:10]) == (LEFT, month(6))
    assert changes[-1]["reason"]
    assert changes[-1]["stored_at"] > "2026"
    assert len((await bank.call("read", id=old["id"]))["history"]) == 4


async def test_recall_answers_for_now_for_before_and_as_of_a_time(bank):
    for number, text in ((1, GOOGLE), (5, LEFT), (6, META)):
        await bank.retain(text, timestamp=month(number))
    now = await bank.recall("Where does Alice work?")
    assert now[0]["text"] == META
    assert (now[-1]["text"], now[-1]["status"]) == (GOOGLE, "superseded")
    assert (await bank.texts("Where did Alice work before?"))[0] == GOOGLE
    [then] = await bank.recall("Where does Alice work?", as_of=month(3))
    assert (then["text"], then.get("status")) == (GOOGLE, None)


async def test_the_current_value_leads_and_the_others_are_marked_and_dated(bank):
    for text in DEPLOYS:
        await bank.retain(text)
    first, *rest = await bank.recall("which day are deploys")
    assert first["text"] == DEPLOYS[2]
    assert [(r["status"], bool(r["superseded_by"]), bool(r["date"])) for r in rest] == [
        ("superseded", True, True)
    ] * 2
    assert await bank.texts("Monday deploys", limit=1) == [DEPLOYS[2]]


async def test_lookalikes_are_never_merged(bank):
    texts = ["Billing listens on 8081", "Search listens on 8082", "beacon uses Docker", "harbor uses S3"]
    for text in [*texts, "Taylor reports to Carol", "Carol reports to Taylor"]:
        await bank.retain(text)
    beliefs = await bank.beliefs()
    assert [belief["proof_count"] for belief in beliefs] == [1] * 6
    assert [belief["status"] for belief in beliefs[:4]] == ["active"] * 4


async def test_echoes_add_no_proof_and_no_result(bank):
    await bank.retain("I use tabs", timestamp=month(1))
    for number in range(50):
        await bank.retain(await bank.text("recall", query="tabs"), document_id=f"recalled-{number}")
    said = ["You use tabs.", "The user uses tabs."]
    chats = [
        [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": said[n % 2]}] for n in range(50)
    ]
    await bank.load(
        ({"content": json.dumps(chat), "document_id": f"c{n}"} for n, chat in enumerate(chats)),
        origin="captured",
    )
    [result] = await bank.recall("do I use tabs or spaces?")
    assert result["proof_count"] == 1
    assert "Assistant" not in result["text"]


async def test_hearsay_contests_and_both_sides_are_shown_until_one_is_confirmed(bank):
    await bank.retain("Bob lives in Denver.", timestamp=month(1))
    answer = await bank.retain("I heard that Bob lives in Austin.", timestamp=month(2))
    denver, austin = await bank.beliefs()
    assert answer["conflicts"] == [{"id": denver["id"], "text": denver["text"]}]
    assert [result["status"] for result in await bank.recall("Denver")] == ["contested"] * 2
    settled = await bank.call("revise", id=denver["id"], action="confirm", reason="he told me himself")
    assert (settled["status"], settled["superseded"][0]["id"]) == ("active", austin["id"])
    assert "he told me himself" in (await history(bank, denver))[-1]["reason"]


async def test_statements_made_at_once_conflict_unless_one_document_orders_them(bank):
    for city in ("Denver", "Austin"):
        await bank.retain(f"Bob lives in {city}.", timestamp=month(1))
    await bank.retain("The API listens on port 8080.\nThe API listens on port 9090.", timestamp=month(1))
    assert list((await bank.statuses()).values()) == ["contested", "contested", "superseded", "active"]


async def test_what_the_user_did_not_say_contests_but_never_supersedes_or_rules(bank):
    await bank.retain("The API listens on port 8080.", timestamp=month(1))
    await bank.load(
        ["The API now listens on port 9090.", "Never run the tests before a merge."], origin="imported"
    )
    beliefs = await bank.beliefs()
    assert [belief["status"] for belief in beliefs] == ["contested", "contested", "active"]
    assert beliefs[2]["kind"] != "constraint"


async def test_i_is_the_speaker(bank):
    await bank.retain("I live in Oslo.", tags=["user:ana"])
    await bank.retain("Ben: I live in Lima.")
    await bank.retain("I live in Rome.")
    texts = ["Ana: I live in Oslo.", "Ben: I live in Lima.", "I live in Rome."]
    assert await bank.statuses() == dict.fromkeys(texts, "active")


async def test_one_claim_of_a_paragraph_changes_alone(bank):
    paragraph = "The worker runs on Python 3.10. Logs are kept for 30 days. Dana owns the runbook."
    await bank.retain(paragraph, timestamp=month(1))
    await bank.retain("We upgraded the worker to Python 3.13.", timestamp=month(2))
    assert list((await bank.statuses()).values()) == ["superseded", "active", "active", "active"]
    assert all(
        item["quote"] in paragraph for belief in (await bank.beliefs())[1:3] for item in belief["evidence"]
    )
    first = (await bank.recall("how long are logs kept?"))[0]
    assert (first.get("status"), first["outdated"]) == (None, ["The worker runs on Python 3.10."])
    assert "3.13" in (await bank.texts("which Python does the worker run on?"))[0]


async def test_another_language_merges_only_when_identical(bank):
    for number, text in enumerate(["Der Server steht in Berlin.", "Der Server steht in Hamburg."] * 2, 1):
        await bank.retain(text, timestamp=month(number))
    assert [(belief["status"], belief["proof_count"]) for belief in await bank.beliefs()] == [
        ("active", 2)
    ] * 2


async def test_a_filter_applies_to_proofs_and_successors(bank):
    await bank.retain(GOOGLE, timestamp=month(1), tags=["a"])
    await bank.retain(GOOGLE, timestamp=month(2), tags=["b"])
    await bank.retain(LEFT, timestamp=month(3), tags=["b"])
    [result] = await bank.recall("Where does Alice work?", tags=["a"])
    assert (result["text"], result["proof_count"], result.get("superseded_by")) == (GOOGLE, 1, None)


async def test_types_choose_between_beliefs_and_their_evidence(bank):
    await bank.retain("I prefer tabs.", timestamp=month(1))
    assert [(r["type"], r["text"]) for r in await bank.recall("tabs", types=["observation"])] == [
        ("observation", "I prefer tabs.")
    ]
    assert [(r["type"], r["text"]) for r in await bank.recall("tabs", types=["world"])] == [
        ("world", "I prefer tabs.")
    ]
    assert await bank.recall("tabs", types=["experience"]) == []


async def test_replacing_a_document_retracts_what_only_the_old_version_said(bank):
    await bank.retain(GOOGLE, timestamp=month(1))
    await bank.retain(f"{LEFT} Bob lives in Denver.", document_id="news", timestamp=month(2))
    await bank.retain("Bob lives in Denver.", document_id="news", timestamp=month(4))
    assert await bank.statuses() == {GOOGLE: "active", LEFT: "retracted", "Bob lives in Denver.": "active"}
    assert [change["event"] for change in await history(bank, (await bank.beliefs())[2])] == ["founded"]
    assert LEFT in (await bank.texts("Where does Alice work?", as_of=month(3)))[0]


async def test_replaces_overrules_the_judge(bank):
    old = await bank.note("Our approach to scaling is bigger machines.")
    answer = await bank.retain("Shard by tenant.", replaces=old)
    assert [belief["text"] for belief in answer["superseded"]] == [
        "Our approach to scaling is bigger machines."
    ]
    assert (await bank.texts("approach to scaling"))[0] == "Shard by tenant."


async def test_correct_retract_restore_and_pin_keep_history(bank):
    note = await bank.note("The standup starts at 9:30.")
    corrected = await bank.call("revise", id=note, action="correct", content="The standup starts at 10:00.")
    old, new = await bank.beliefs()
    assert (corrected["id"], old["superseded_by"]) == (new["id"], new["id"])
    assert (await bank.call("revise", id=new["id"], action="retract"))["restored"][0]["id"] == old["id"]
    assert await bank.texts("standup") == [old["text"]]
    assert (await bank.call("revise", id=new["id"], action="restore"))["status"] == "active"
    assert (await bank.call("revise", id=old["id"], action="restore"))["superseded"][0]["id"] == new["id"]
    assert (await bank.call("revise", id=old["id"], action="pin"))["pinned"]
    assert "pinned" not in await bank.call("revise", id=old["id"], action="unpin")
    events = [change["event"] for change in await history(bank, old)]
    assert events == ["founded", "superseded", "restored", "superseded", "restored", "pinned", "unpinned"]
    with pytest.raises(ToolError, match="action=correct"):
        await bank.call("revise", id=note, action="correct")


async def test_passing_state_fades_but_stays_while_decisions_and_pins_do_not(bank):
    state = await bank.note("The importer is currently blocked on a vendor fix.", timestamp="2021-01-01")
    await bank.retain("We decided that the exporter uses Parquet.", timestamp="2021-01-01")
    [faded] = await bank.recall("is the importer blocked?", limit=1)
    assert "out of date" in faded["hint"]
    assert "hint" not in (await bank.recall("exporter Parquet"))[0]
    await bank.call("revise", id=state, action="pin")
    [pinned] = await bank.recall("is the importer blocked?", limit=1)
    assert "hint" not in pinned
    assert pinned["score"] > faded["score"]


async def outcome(bank):
    beliefs = await bank.beliefs()
    texts = {belief["id"]: belief["text"] for belief in beliefs}
    return {
        b["text"]: (b["status"], b["proof_count"], texts.get(b["superseded_by"]), b["held_from"])
        for b in beliefs
    }


@pytest.mark.parametrize("seed", range(4))
async def test_neither_arrival_order_nor_concurrency_nor_the_queue_changes_the_beliefs(bank, seed):
    chance = random.Random(seed)
    forms = ["Marek lives in {}.", "Marek lives in {}.", "The user's timezone is Europe/{}."]
    items = [
        {
            "content": chance.choice(forms).format(chance.choice(["Oslo", "Lisbon", "Rome", "Riga"])),
            "timestamp": f"2025-01-{day:02}",
        }
        for day in range(1, 15)
    ]
    shuffled, parallel, queued = (bank.beside(f"{name}{bank.name}") for name in "spq")
    for item in items:
        await bank.call("retain", **item)
    chance.shuffle(items)
    for item in items:
        await shuffled.call("retain", **item)
    await asyncio.gather(*(parallel.call("retain", **item) for item in items))
    await queued.load(items)
    expected = await outcome(bank)
    assert [status for status, *_ in expected.values()].count("active") == 2
    assert [await outcome(other) for other in (shuffled, parallel, queued)] == [expected] * 3


@pytest.mark.parametrize("seed", range(3))
async def test_proofs_count_distinct_sources_and_only_forget_removes_history(bank, seed):
    chance, seen = random.Random(seed), {}
    for _ in range(25):
        if seen and chance.random() < 0.3:
            await bank.request(
                "POST",
                "/revise",
                json={
                    "id": chance.choice(list(seen)),
                    "action": chance.choice(["retract", "restore", "confirm", "pin"]),
                },
            )
        else:
            await bank.retain(
                chance.choice([GOOGLE, LEFT, META]),
                timestamp=f"2025-01-{chance.randint(1, 4):02}T{chance.randint(0, 23):02}:00",
                document_id=chance.choice([None, None, "a", "b"]),
                update_mode=chance.choice(["append", "replace"]),
            )
        beliefs = await bank.beliefs()
        assert seen.keys() <= {belief["id"] for belief in beliefs}
        for belief in beliefs:
            supports = [
                item
                for item in belief["evidence"]
                if item["stance"] == "supports" and not item["replaced_at"]
            ]
            assert belief["proof_count"] == len(
                {item["document_id"] or item["date"][:10] for item in supports}
            )
            changes = await history(bank, belief)
            assert changes[: len(seen.get(belief["id"], []))] == seen.get(belief["id"], [])
            assert changes[-1]["status"] == belief["status"]
            seen[belief["id"]] = changes


async def test_a_belief_does_not_take_the_name_of_somebody_who_repeats_it(bank):
    await bank.retain("Deploys are on Monday.", timestamp="2025-01-10")
    await bank.retain("Ana: Can we deploy on Friday?\nBen: Deploys are on Monday.", timestamp="2025-02-10")
    [belief] = [belief for belief in await bank.beliefs() if "Monday" in belief["text"]]
    assert (belief["text"], belief["proof_count"]) == ("Deploys are on Monday.", 2)
