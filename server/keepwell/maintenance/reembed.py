"""Changing the embedding model, resumably.

Observations come first, and no server starts until they are done: a belief without a vector would never meet
its rivals. Memories follow as ordinary jobs, which a server that has the new model shares or finishes.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack

from keepwell.exceptions import Unavailable
from keepwell.maintenance import embedding, worker
from keepwell.maintenance.runtime import assemble, open_database, open_embedder
from keepwell.services import Services
from keepwell.settings import Settings
from keepwell.store import banks, jobs, upkeep, vectors
from keepwell.store.records import Bank

KINDS = ("embed", "index")
POLL_SECONDS = 0.25

Progress = Callable[[int, int], None]  # told how many vectors are made, and of how many


async def change_over(settings: Settings, progress: Progress, *, again: bool = False) -> int:
    """Counts the vectors that were made."""
    async with AsyncExitStack() as stack:
        embedder = await open_embedder(settings, stack)
        database = await stack.enter_async_context(open_database(settings))
        await embedding.change_space(database, embedding.space_of(embedder), again=again)
        services = assemble(settings, database, embedder, None)
        async with database.read() as db:
            every = await banks.every(db)
            total = sum([await upkeep.vectors_missing(db, bank.id) for bank in every])
        done = 0
        for bank in every:
            async for size in embedding.embed_observations(database, embedder, bank.id):
                done += size
                progress(done, total)
        await _queue_memories(services, every)
        handlers = [handler for handler in worker.HANDLERS if handler.kind in KINDS]
        working = asyncio.create_task(worker.work(services, handlers))
        try:
            await _wait(services, every, lambda left: progress(total - left, total))
        finally:
            working.cancel()
            await asyncio.gather(working, return_exceptions=True)
    return total


async def _queue_memories(services: Services, every: Sequence[Bank]) -> None:
    async with services.database.write() as db:
        for bank in every:
            await jobs.retry(db, bank.id, kinds=KINDS)
            await embedding.queue_missing(db, bank, services.embedder.dimensions)
        await vectors.record(db, embedding.space_of(services.embedder))


async def _wait(services: Services, every: Sequence[Bank], tell_left: Callable[[int], None]) -> None:
    while True:
        async with services.database.read() as db:
            queues = [q for q in await jobs.queues(db, [bank.id for bank in every]) if q.kind in KINDS]
        failed = [queue for queue in queues if queue.failed]
        if failed:
            raise Unavailable(f"{failed[0].error} Run `keepwell reembed` again to resume.")
        if not queues:
            return
        tell_left(sum(queue.records for queue in queues))
        await asyncio.sleep(POLL_SECONDS)
