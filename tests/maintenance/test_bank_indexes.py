"""A bank that has indexes of its own answers as it would without them."""

import asyncio
import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from keepwell.operations import banks
from keepwell.operations.forget import ForgetRequest, forget
from keepwell.operations.indexing import build_index
from keepwell.operations.intake import Item
from keepwell.operations.listing import EntityListing, MemoryListing, list_entities, list_memories
from keepwell.operations.recall import RecallRequest, recall
from keepwell.operations.retain import retain
from keepwell.store import bank_indexes, erasures, memories, vectors
from keepwell.store.filters import Filter
from keepwell.text.erasing import sentences_in
from tests.maintenance.rig import sql

START = datetime(2025, 1, 1, tzinfo=UTC)
OWN_INDEXES = "SELECT indexname FROM pg_indexes WHERE indexname ~ '_of_bank_'"


@pytest.fixture
async def large(patient, monkeypatch):
    monkeypatch.setattr(bank_indexes, "INDEX_FROM", 1)
    await patient.retain("The lease ends in June.")
    await patient.work()
    assert (await patient.record()).indexed
    yield patient
    await banks.delete(patient.services, patient.name)
    assert await sql(patient.services.database, OWN_INDEXES) == []


@pytest.mark.parametrize(
    "copy",
    [
        {"text": "She said: THE WAREHOUSE, on Strasse 5, keeps office files!"},
        {"text": r"Log:\nThe warehouse\ton Strasse 5\\nkeeps office files\u2019"},
        {"text": r"The warehouse on \u0053trasse 5 keeps office files"},
        {"text": "The warehouse on Straße 5 keeps ofﬁce ﬁles"},
        {"text": "倉庫The_warehouse_on_Strasse_5_keeps_office_files倉庫 " + "a1" * 5000},
        {"context": "The warehouse on Strasse 5 keeps office files"},
        {"tags": ["", "the-warehouse-on-strasse-5-keeps-office-files"]},
        {"metadata": {"note": "See below.\nThe warehouse on Strasse 5 keeps office files."}},
    ],
)
async def test_an_erasure_finds_words_however_they_are_written(large, copy):
    bank = await large.record()
    others = {("filler", f"number{n}") for n in range(2 * erasures.MAX_SOUGHT)}
    sentences = sentences_in("The warehouse on Strasse 5 keeps office files.") | others
    async with large.services.database.read() as db:
        rows = memories.memories
        await db.run(rows.update().where(rows.c.bank == bank.id, rows.c.serial == 0).values(copy))
        pages = erasures.rows_with(db, "memories", bank, bank_indexes.WORDED["memories"], sentences)
        assert {row["serial"] async for page in pages for row in page} == {0}


async def test_forgetting_reaches_a_copy_and_recounts_its_entities(large):
    said = "Alice Chen keeps the spare key under the mat."
    [first] = (await large.retain(said)).memory_ids
    await large.retain(f"The door sticks. {said}")
    await large.retain("Alice Chen drives a van.")
    assert (await forget(large.services, large.name, ForgetRequest(id=first))).memories == 2
    assert await large.sql("SELECT id FROM memories WHERE bank = :bank AND text ~ 'spare key'") == []
    assert await large.sql(
        "SELECT mention_count FROM entities WHERE bank = :bank AND name = 'Alice Chen'"
    ) == [(2,)]
    listed, _ = await list_entities(large.services, large.name, EntityListing(), 10, 0)
    assert "Alice Chen" in [entity.canonical_name for entity in listed]


async def test_a_short_sentence_goes_from_earlier_versions_and_is_reported_elsewhere(large):
    for day, text in enumerate(["Use tabs. The linter is strict about it.", "Use tabs."]):
        item = Item(content=text, document_id="style", timestamp=START + timedelta(days=day))
        [named] = (await retain(large.services, large.name, [item])).memory_ids
    [other] = (await large.retain("The Makefile is special. Use tabs.")).memory_ids
    assert (await forget(large.services, large.name, ForgetRequest(id=named))).remains_in == [other]
    left = await large.sql("SELECT text FROM memories WHERE bank = :bank AND text ~ 'tabs'")
    assert left == [("The Makefile is special. Use tabs.",)]


@pytest.mark.parametrize("narrow", [3, 4000])
async def test_tags_choose_the_same_memories(large, monkeypatch, narrow):
    monkeypatch.setattr(memories, "NARROW", narrow)
    chance = random.Random(narrow)
    items = [
        Item(content=f"Is crate {n} packed?", tags=chance.sample("abcd", chance.randrange(3)))
        for n in range(30)
    ]
    await retain(large.services, large.name, items)
    await large.work()

    async def answers():
        found = []
        for match in ("any", "all", "any_strict", "all_strict", "exact"):
            for tags in (["a"], ["a", "b"], ["none"]):
                wanted = {"tags": tags, "tags_match": match}
                page, total = await list_memories(large.services, large.name, MemoryListing(**wanted), 50, 0)
                assert total == len(page)
                found.append([memory.id for memory in page])
                for query in ("", "Which crate is packed?"):
                    answer = await recall(large.services, large.name, RecallRequest(query=query, **wanted))
                    found.append([result["id"] for result in answer.results])
        return found

    indexed = await answers()
    await large.sql("UPDATE banks SET indexed = false WHERE id = :bank")
    assert any(indexed) and indexed == await answers()


async def test_a_broad_filter_finds_its_keyword_match_behind_hundreds_that_it_leaves_out(
    patient, monkeypatch
):
    monkeypatch.setattr(memories, "NARROW", 1)
    wanted = "Is the crate on the long list of what the movers have to take away?"
    items = [Item(content=text, tags=["mine"]) for text in (wanted, "Who has the key?")]
    await retain(patient.services, patient.name, items + [Item(content=f"Crate {n}?") for n in range(300)])
    request = RecallRequest(query="crate", tags=["mine"], tags_match="any_strict")
    assert [each["text"] for each in (await recall(patient.services, patient.name, request)).results] == [
        wanted
    ]


@pytest.mark.parametrize("exactly_up_to", [0, 1000])
async def test_the_nearest_at_any_time_are_those_of_an_exact_search(large, monkeypatch, exactly_up_to):
    monkeypatch.setattr(vectors, "EXACTLY_UP_TO", exactly_up_to)
    for day in range(12):
        item = Item(
            content=f"Is boiler {day % 3} due on day {day}?",
            document_id=f"boiler-{day % 3}",
            timestamp=START + timedelta(days=day),
        )
        await retain(large.services, large.name, [item])
    bank = await large.record()
    [query] = await large.services.embedder.embed(["When is the boiler due?"])
    async with large.services.database.read() as db:
        for day in (2, 5, 9, 4000):
            only = Filter(as_of=START + timedelta(days=day, hours=1))
            exact = await vectors.nearest(db, replace(bank, indexed=False), query, 3, only)
            assert len(exact) == 3 and await vectors.nearest(db, bank, query, 3, only) == exact


async def test_maintenance_rebuilds_one_that_is_lost(large):
    bank = await large.record()
    before = await sql(large.services.database, OWN_INDEXES)
    await sql(large.services.database, f"DROP INDEX tags_of_bank_{bank.id}")
    assert (await large.finding("embedding_coverage")).state == "warning"
    await large.maintain()
    await large.work()
    assert (await large.record()).indexed
    assert sorted(await sql(large.services.database, OWN_INDEXES)) == sorted(before)


async def test_workers_that_index_several_banks_at_once_do_not_deadlock(patient):
    others = [replace(patient, name=f"{patient.name}-{number}") for number in range(3)]
    for other in others:
        await other.retain("The lease ends in June.")
    await asyncio.gather(*[build_index(patient.services, (await other.record()).id, []) for other in others])
    assert [(await other.record()).indexed for other in others] == [True] * 3
