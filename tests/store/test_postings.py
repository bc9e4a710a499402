"""The inverted index against a plain dictionary, through writes that fill and join its segments."""

import random
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from keepwell.store import banks, postings
from keepwell.store.database import Precompiled
from keepwell.store.records import Memory, memory_id
from keepwell.text.split import Piece
from tests.maintenance.rig import sql

TERMS = [f"term{number}" for number in range(30)]
DRAFT = Memory.draft(Piece("", ""), datetime.now(UTC))


@pytest.fixture
async def name(bank, database, monkeypatch):
    monkeypatch.setattr(postings, "BLOCK_SIZE", 2)
    yield bank.name
    await bank.rest("DELETE")


def some_terms(chance):
    return Counter(chance.choices(TERMS, [1 / rank for rank in range(1, len(TERMS) + 1)], k=6))


@pytest.mark.parametrize("seed", [1, 2])
async def test_it_holds_what_was_added_and_not_removed(database, name, seed):
    chance, held = random.Random(seed), {}
    for _ in range(25):
        async with banks.writing(database, name, create=True) as writer:
            db, bank = writer.db, writer.bank.id
            gone = [
                held.pop(id_)[0] for id_ in chance.sample(list(held), min(chance.choice([1, 20]), len(held)))
            ]
            await postings.remove(db, bank, gone)
            # A turn may be appended to an old document, so ids do not follow serial numbers.
            new = [
                replace(
                    DRAFT,
                    id=memory_id(chance.randrange(9), writer.number()),
                    serial=writer.serial(),
                    length=6,
                )
                for _ in range(chance.choice([1, 10, 150]))
            ]
            added = [(memory, some_terms(chance)) for memory in gone[:2] + new]
            await postings.add(db, bank, added)
            await postings.join_segments(db, bank, writer.next_serial)
            held |= {memory.id: (memory, counts) for memory, counts in added}
        async with database.read() as db:
            found = await postings.read(db, bank, [*TERMS, "unknown"])
        expected = {
            term: [(id_, counts[term], 6) for id_, (_, counts) in sorted(held.items()) if term in counts]
            for term in TERMS
        }
        assert {term: each.entries.tolist() for term, each in found.items()} == {
            term: entries for term, entries in expected.items() if entries
        }
        assert all(each.holders == len(expected[term]) for term, each in found.items())
    [(rows,)] = await sql(
        database, "SELECT count(*) FROM postings WHERE bank = :b AND term = 'term0'", b=bank
    )
    assert rows < writer.next_serial / postings.BLOCK_SIZE / 4


async def test_of_a_very_common_term_the_newest_holders_are_read_and_all_are_counted(
    database, name, monkeypatch
):
    monkeypatch.setattr(postings, "MOST_ENTRIES", 100)
    monkeypatch.setattr(postings, "_READ", Precompiled(postings._reading()))
    async with banks.writing(database, name, create=True) as writer:
        new = [replace(DRAFT, id=writer.number(), serial=writer.serial()) for _ in range(1000)]
        await postings.add(writer.db, writer.bank.id, [(memory, Counter(["everywhere"])) for memory in new])
    async with database.read() as db:
        found = (await postings.read(db, writer.bank.id, ["everywhere"]))["everywhere"]
    assert found.holders == 1000
    assert 100 <= len(found.ids) < 200
    assert found.ids.tolist() == [memory.id for memory in new[-len(found.ids) :]]
