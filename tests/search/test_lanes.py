"""A small bank and a narrow filter beside a large bank that has a vector index."""

from datetime import UTC, datetime

import numpy as np
import pytest

from keepwell.models.defaults import EMBEDDING_MODEL, default_cache
from keepwell.models.embedder import LocalEmbedder
from keepwell.store import bank_indexes, banks, vectors
from keepwell.store.records import memory_id
from tests.harness import Bank

QUERY = "storage of wood"
LARGE = 6000  # above the limit of a narrow filter
TWELVE = [f"Is oak plank {n} in the shed?" for n in range(12)]


@pytest.fixture(scope="module")
async def large(server, http, database):
    """Its vectors are made up, and all nearer the query than any of the twelve."""
    bank = Bank(server, "large-and-indexed", http)
    await bank.load({"content": text, "tags": ["rare"]} for text in TWELVE)
    query = (await LocalEmbedder(EMBEDDING_MODEL, default_cache()).embed([QUERY]))[0]
    near = query + np.random.default_rng(0).normal(0, 0.02, (LARGE, len(query)))
    async with banks.writing(database, bank.name) as writer:
        ids = [memory_id(writer.number()) for _ in range(LARGE)]
        await writer.db.run(
            """INSERT INTO memories (bank, id, serial, type, kind, origin, said_at, stored_at, length, traits, tags,
                                     text, metadata)
               SELECT :bank, id, id, 'world', 'fact', 'retained', now(), now(), 1, 0, '{common}', 'Filler ' || id, '{}'
               FROM unnest(CAST(:ids AS bigint[])) id""",
            bank=writer.bank.id,
            ids=ids,
        )
        await vectors.add(writer.db, writer.bank.id, ids, near / np.linalg.norm(near, axis=1, keepdims=True))
    async with database.apart() as db:
        await bank_indexes.build(db, writer.bank, len(query))
    yield bank
    await bank.rest("DELETE")


async def test_every_memory_of_a_small_bank_is_a_candidate(bank, large):
    await bank.load(TWELVE)
    assert sorted(await bank.texts(QUERY, limit=20)) == sorted(TWELVE)


async def test_every_memory_of_a_narrow_filter_is_a_candidate(large):
    assert sorted(await large.texts(QUERY, limit=20, tags=["rare"])) == sorted(TWELVE)


@pytest.mark.parametrize("tags", [[], ["common"]])
async def test_the_index_serves_no_filter_and_a_broad_one(large, tags):
    assert [text[:6] for text in await large.texts(QUERY, tags=tags)] == ["Filler"] * 10


async def test_as_of_finds_a_replaced_version_though_the_index_lacks_it(large):
    await large.retain("The boiler is serviced by Hotwell.", document_id="boiler")
    before = datetime.now(UTC).isoformat()
    await large.retain("Ask the landlord.", document_id="boiler")
    assert (await large.texts("Who services the boiler?", as_of=before))[:1] == [
        "The boiler is serviced by Hotwell."
    ]
