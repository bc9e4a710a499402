"""Storing what an LLM wrote as a memory that is marked as inferred, and goes when its sources go."""

from collections.abc import Collection
from dataclasses import replace

from keepwell.operations import indexing
from keepwell.operations.forgotten import Arriving, forgotten_in
from keepwell.store import memories, vectors
from keepwell.store.banks import Writer
from keepwell.store.records import Memory, memory_id
from keepwell.text.dates import Period
from keepwell.vocabulary import Vector

CONCLUSION = "concluded_from"  # in a conclusion's metadata: the ids that it cites


async def was_forgotten(writer: Writer, text: str) -> bool:
    return any(await forgotten_in(writer.db, writer.bank, [Arriving([text])]))


async def store_inferred(
    writer: Writer, like: Memory, embedding: Vector, sources: Collection[int], period: Period | None = None
) -> Memory:
    """`like` gives its text, kind, type, time, tags, context and metadata."""
    draft = replace(
        like,
        id=memory_id(writer.number()),
        serial=writer.serial(),
        version=None,
        origin="inferred",
        stored_at=writer.now,
        traits=0,
        speaker=None,
        role=None,
        source=None,
        heading=None,
    )
    memory, counts = indexing.analyse(draft, draft.said_at)
    if period:
        memory = replace(memory, about_start=period.start, about_end=period.end)
    await indexing.store(writer, [(memory, counts)])
    await vectors.add(writer.db, writer.bank.id, [memory.id], embedding[None])
    await memories.link(writer.db, writer.bank.id, "derived", [(memory.id, source) for source in sources])
    return memory
