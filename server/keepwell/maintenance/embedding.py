"""Keeping a store to one embedding model: vectors of two cannot be compared, even when equally wide.

On a change the old vectors all go in one transaction, so whatever lacks one is what remains to be done.
"""

from collections.abc import AsyncIterator
from dataclasses import replace

from keepwell.exceptions import Conflict, Unavailable
from keepwell.models.embedder import Embedder
from keepwell.operations.indexing import JOB_SIZES
from keepwell.store import bank_indexes, jobs, upkeep, vectors
from keepwell.store.database import Database, Session
from keepwell.store.records import Bank
from keepwell.store.vectors import Space

BATCH = JOB_SIZES["embed"]


class OtherSpace(Unavailable):
    """This process's embedder is no longer the store's."""


def space_of(embedder: Embedder) -> Space:
    return Space(embedder.name, embedder.dimensions)


async def refuse_other_space(db: Session, space: Space) -> None:
    recorded = await vectors.recorded(db)
    if recorded and not recorded.ready:
        raise Conflict(
            f"The change of embedder to {recorded.name} has not finished. "
            "Run `keepwell reembed` with that model to resume it."
        )
    if recorded and recorded != space and not await vectors.is_empty(db):
        raise Conflict(
            f"The stored vectors were made by {_described(recorded)}, but the embedder is {_described(space)}. "
            "Set KEEPWELL_EMBEDDING_MODEL back, or run `keepwell reembed` to change over, which can be "
            "interrupted and resumed."
        )


def _described(space: Space) -> str:
    return f"{space.name} ({space.dimensions} dimensions)"


async def join_space(database: Database, space: Space) -> None:
    """Refuse a store that holds another model's vectors, now and on every connection from now on."""
    async with database.write() as db:
        await vectors.lock_record(db)
        recorded = await vectors.recorded(db)
        if recorded != space:
            await refuse_other_space(db, space)
            await _leave(db, recorded)
            await refuse_other_space(db, space)  # its last user may have written on the way out
            await vectors.record(db, space)
    await _stay_in(database, space)


async def change_space(database: Database, space: Space, *, again: bool = False) -> None:
    """Drop every vector, unless they are this model's already. `again` drops even those."""
    unready = replace(space, ready=False)
    async with database.write() as db:
        await vectors.lock_record(db)
        recorded = await vectors.recorded(db)
        if recorded not in (space, unready) or again:
            await _leave(db, recorded)
            await vectors.clear(db)
            await vectors.record(db, unready)
    await _stay_in(database, space, unready)


async def _leave(db: Session, space: Space | None) -> None:
    if space and not await vectors.vacate(db, space):
        raise Conflict(
            f"Another Keepwell process is using this store with the embedder {space.name}. "
            "Stop every `keepwell serve` and `keepwell worker` on it, then try again."
        )


async def _stay_in(database: Database, *spaces: Space) -> None:
    async def admit(db: Session) -> None:
        await vectors.enter(db, spaces[0])
        if await vectors.recorded(db) not in spaces:
            raise OtherSpace(
                f"The store's vectors are no longer those of {spaces[0].name}, this process's embedder. "
                "Restart it with the KEEPWELL_EMBEDDING_MODEL that `keepwell reembed` was given."
            )

    await database.admit_by(admit)


async def embed_observations(database: Database, embedder: Embedder, bank: int) -> AsyncIterator[int]:
    """Give a vector to each observation that has none. Yields the size of each batch, once it is stored."""
    after = 0
    while True:
        async with database.read() as db:
            texts = await vectors.bare_observations(db, bank, after, BATCH)
        if not texts:
            return
        embeddings = await embedder.embed_bulk(list(texts.values()))
        async with database.read() as db:
            await vectors.fill_observations(db, bank, list(texts), embeddings)
        after = max(texts)
        yield len(texts)


async def queue_missing(db: Session, bank: Bank, width: int) -> int:
    """Queue the memories that have no vector, and the bank's index if it should have one. Counts the former."""
    ids = await upkeep.unembedded(db, bank.id)
    await jobs.add(db, bank.id, "embed", [ids[at : at + BATCH] for at in range(0, len(ids), BATCH)])
    wanted = bank_indexes.are_wanted(bank, bank.memory_count, width)
    if wanted and not await jobs.is_queued(db, bank.id, "index"):
        await jobs.add(db, bank.id, "index", [[]])
    return len(ids)
