import asyncio
import itertools
import json
import random
import string

import pytest

from tests.harness import ToolError


async def test_what_is_retained_is_found_at_once_by_meaning(bank):
    note = await bank.note("We chose Postgres because the team already knows how to operate it.")
    [result] = await bank.recall("which database did we pick?")
    assert result["id"] == note
    assert 0 < result["score"] < 1
    assert "meaning" in result["why"]


@pytest.mark.parametrize(
    "options", [{}, {"document_id": "log"}, {"document_id": "log", "update_mode": "append"}]
)
async def test_a_retry_returns_the_first_answers_ids(bank, options):
    first = await bank.retain("The cache lives in Redis.", **options)
    retries = await asyncio.gather(*(bank.retain("The cache lives in Redis.", **options) for _ in range(2)))
    assert [(r["status"], r["memory_ids"]) for r in retries] == [("duplicate", first["memory_ids"])] * 2
    assert len(await bank.memories()) == 1


async def test_the_same_words_later_in_a_conversation_are_not_a_retry(bank):
    for turn in ("Yes", "And the tests too?", "Yes"):
        assert (await bank.retain(turn, document_id="chat", update_mode="append"))["status"] == "stored"
    assert (await bank.call("read", id="chat"))["text"] == "Yes\nAnd the tests too?\nYes"


async def test_a_value_that_comes_back_is_not_a_retry(bank):
    for weekday in ("Monday", "Wednesday", "Monday"):
        assert (await bank.retain(f"Deploys are on {weekday}"))["status"] == "stored"
    assert await bank.statuses() == {
        "Deploys are on Monday": "active",
        "Deploys are on Wednesday": "superseded",
    }
    assert (await bank.texts("which day are deploys"))[0] == "Deploys are on Monday"


async def test_a_conversation_becomes_turns_with_their_speakers(bank):
    await bank.retain("Ana: I adopted a greyhound.\nBen: What is she called?\nAna: Pixel.")
    messages = [
        {"role": "user", "content": "Why is the build red?"},
        {"role": "assistant", "content": "A stale lockfile."},
    ]
    await bank.retain(json.dumps(messages))
    said = [(memory["speaker"], memory["role"]) for memory in (await bank.memories())[::-1]]
    assert said == [("Ana", None), ("Ben", None), ("Ana", None), ("User", "user"), ("Assistant", "assistant")]


async def test_a_long_document_is_found_throughout_at_once_and_read_back_whole(bank):
    filler = "".join(
        f"## Part {n}\n\n" + "Is routine upkeep of the plant going on as usual? " * 20 + "\n\n"
        for n in range(150)
    )
    document = (
        f"# Manual\n\nMarker ZEBRA_START.\n\n{filler}Marker OKAPI_MIDDLE.\n\n{filler}Marker TAPIR_END.\n"
    )
    assert len(document) > 300_000
    assert "background" in (await bank.retain(document, document_id="manual"))["note"]
    for marker in ("ZEBRA_START", "OKAPI_MIDDLE", "TAPIR_END"):
        assert marker in (await bank.texts(marker))[0]
    pages = [await bank.call("read", id="manual", max_tokens=20_000)]
    while "next_cursor" in pages[-1]:
        pages.append(await bank.call("read", id="manual", max_tokens=20_000, cursor=pages[-1]["next_cursor"]))
    assert "".join(page["text"] for page in pages) == document
    await bank.rest("DELETE")


def distinct_words():
    letters = random.Random(1)
    return " ".join("".join(letters.choices(string.ascii_lowercase, k=9)) for _ in range(200_000))


@pytest.mark.parametrize("make", [distinct_words, lambda: "x" * 2**20], ids=["2 MB of words", "a 1 MB word"])
async def test_huge_content_is_stored_in_passages_while_other_calls_go_on(bank, make):
    other = bank.beside(f"other{bank.name[::-1]}")
    huge = asyncio.create_task(bank.retain(make()))
    calls = 0
    while not huge.done():
        calls += 1
        await other.recall("anything")
    assert calls > 2
    assert len(huge.result()["memory_ids"]) == 20
    await bank.retain("The spare key is under the flowerpot.")
    assert (await bank.texts("where is the spare key?"))[0] == "The spare key is under the flowerpot."
    await bank.rest("DELETE")


async def test_parallel_retains_naming_the_same_projects_are_all_stored(bank):
    orders = itertools.cycle(itertools.permutations(["Apollo", "Borealis", "Cygnus"]))
    notes = [f"Review {n} covered {', '.join(order)}." for n, order in zip(range(20), orders, strict=False)]
    answers = await asyncio.gather(*map(bank.retain, notes))
    assert sum("Created bank" in answer.get("note", "") for answer in answers) == 1
    assert sorted(memory["text"] for memory in await bank.memories()) == sorted(notes)
    assert (await bank.call("read", id="cygnus"))["mention_count"] == 20


async def test_replacing_a_document_is_announced_and_can_be_undone(bank):
    await bank.retain("The boiler is due for service.", document_id="daily")
    note = (await bank.retain("The lift is out of order.", document_id="daily"))["note"]
    assert "Replaced version 1 of document 'daily'" in note
    assert await bank.recall("boiler service") == []
    await bank.call("revise", id="daily", action="restore")
    assert await bank.texts("boiler service") == ["The boiler is due for service."]
    assert await bank.recall("lift out of order") == []
    assert len((await bank.call("read", id="daily"))["versions"]) == 2


async def test_items_of_one_batch_make_one_version_of_their_document(bank):
    await bank.load({"content": text, "document_id": "d"} for text in ("First.", "Second."))
    assert (await bank.call("read", id="d"))["text"] == "First.\nSecond."


async def test_a_failed_retain_stores_nothing(bank):
    await bank.retain("One.")
    with pytest.raises(ToolError, match="not found"):
        await bank.retain("Two.", replaces="mem_zzzz1")
    assert len(await bank.memories()) == 1


async def test_a_long_context_does_not_keep_a_record_from_being_read(bank):
    note = await bank.note("The kiln is in the shed.", context="ctx word " * 1200)
    assert (await bank.call("read", id=note))["raise_max_tokens_for"] == ["context"]
    assert len((await bank.call("read", id=note, max_tokens=20_000))["context"]) > 10_000


async def test_items_with_the_same_text_keep_their_own_entities(bank):
    items = [{"content": "Yes", "entities": [{"text": name}]} for name in ("Ines Rocha", "Omar Haddad")]
    answer = await bank.rest("POST", "/memories", json={"items": [*items, {"content": "Yes"}]})
    for name, memory in zip(("Ines Rocha", "Omar Haddad"), answer["memory_ids"], strict=False):
        record = await bank.text("read", id=name)
        assert [id_ for id_ in answer["memory_ids"] if f'"{id_}"' in record] == [memory]
