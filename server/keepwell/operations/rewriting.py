"""Changing memories' words in place, with all that was built on them. Unlike an erasure, it keeps what it can."""

from collections.abc import Sequence

from keepwell.beliefs.changes import Cause, reindex, update_statuses
from keepwell.operations import indexing
from keepwell.operations.entities import link_entities, unlink_entities
from keepwell.services import Services
from keepwell.store import observations, postings, rows
from keepwell.store.banks import Writer
from keepwell.store.database import row_of
from keepwell.store.records import Memory, Support

REWRITTEN = (
    "text",
    "source",
    "heading",
    "context",
    "speaker",
    "role",
    "tags",
    "metadata",
    "length",
    "traits",
)


async def rewrite_memories(writer: Writer, changes: Sequence[tuple[Memory, Memory]]) -> None:
    """Each pair is a memory as it is stored and as it is to be."""
    db, bank = writer.db, writer.bank.id
    indexed = [indexing.analyse(new, new.said_locally) for _, new in changes]
    for memory, _ in indexed:
        await rows.change(db, "memories", bank, row_of(memory), {f: getattr(memory, f) for f in REWRITTEN})
    old = [memory for memory, _ in changes if memory.retired_at is None]
    current = [(memory, terms) for memory, terms in indexed if memory.retired_at is None]
    await postings.remove(db, bank, old)
    await postings.add(db, bank, current)
    writer.term_count += sum(memory.length for memory, _ in current) - sum(memory.length for memory in old)
    await unlink_entities(writer, old)
    await link_entities(writer, [memory for memory, _ in current])

    stale = [new for was, new in changes if was.with_heading != new.with_heading]
    await rows.remove(db, "vectors", bank, "memory", [memory.id for memory in stale])
    await indexing.queue(writer, "embed", stale)


async def rewrite_beliefs(
    services: Services,
    writer: Writer,
    evidence: Sequence[tuple[Support, Support | None]],
    reworded: set[int],
    edited: Sequence[Memory],
) -> None:
    """Replace or drop each piece of evidence, then judge what the `edited` memories say anew."""
    db, bank = writer.db, writer.bank.id
    for old, new in evidence:
        for kept in await observations.take_evidence(db, bank, old.memory):
            same = (kept.observation, kept.start) == (old.observation, old.start)
            replacement = new if same else kept
            if replacement:
                await observations.add_evidence(db, bank, replacement)
    beliefs = reworded | {old.observation for old, _ in evidence}
    rivals = {
        side for r in await observations.rivalries_of(db, bank, beliefs) for side in (r.earlier, r.later)
    }
    left = await observations.evidence_for(db, bank, beliefs)
    unsupported = {number for number, found in left.items() if all(item.echo for item in found)}
    await observations.erase(db, bank, unsupported)
    await update_statuses(services, writer, (beliefs | rivals) - unsupported, Cause(writer.now))
    for belief in (await observations.get(db, bank, beliefs)).values():
        await reindex(services, writer, belief)
    lost_a_quote = {old.memory for old, new in evidence if new is None}
    current = [memory for memory in edited if memory.retired_at is None]
    await indexing.queue(writer, "rejudge", [memory for memory in current if memory.id in lost_a_quote])
    await indexing.queue(writer, "judge", [memory for memory in current if memory.id not in lost_a_quote])
