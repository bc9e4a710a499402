"""Storing what an LLM wrote as a memory that is marked as inferred, and goes when its sources go."""

from collections.abc import Collection
from dataclasses import replace

from keepwell.beliefs.candidates import Statement, nominate
from keepwell.beliefs.claims import Claim, Source
from keepwell.beliefs.recording import found_belief
from keepwell.models.calibration import scale_of
from keepwell.operations import indexing
from keepwell.operations.forgotten import Arriving, forgotten_in
from keepwell.policy import policy_of
from keepwell.reflection.gather import Findings
from keepwell.reflection.points import sources_of, still_stored
from keepwell.reflection.thinking import Thought
from keepwell.services import Services
from keepwell.store import memories, mental_models, vectors
from keepwell.store.banks import Writer
from keepwell.store.ids import public_id
from keepwell.store.records import Memory, memory_id
from keepwell.text.dates import Period
from keepwell.text.quotes import LONGEST_QUOTE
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
    memory, counts = indexing.analyse(draft, draft.said_locally)
    if period:
        memory = replace(memory, about_start=period.start, about_end=period.end)
    await indexing.store(writer, [(memory, counts)])
    await vectors.add(writer.db, writer.bank.id, [memory.id], embedding[None])
    await memories.link(writer.db, writer.bank.id, "derived", [(memory.id, source) for source in sources])
    return memory


LEAST_EVIDENCE = 2
RESTATES = 0.9  # cosine to a belief that the bank has; judgement


async def save_conclusion(services: Services, findings: Findings, thought: Thought) -> str | None:
    """The new observation's id, if one may be saved and the bank lacks it."""
    bank, conclusion, shown = findings.bank, thought.conclusion, thought.shown
    if not (bank and conclusion and policy_of(bank).save_conclusions and services.caller.may("write")):
        return None
    evidence = [point for point in conclusion.cites if not point.inferred and point.status == "active"]
    # It may hold words of anything that the LLM was shown, which must not cross a bank's or a tag's boundary.
    tags = {frozenset(point.memory.tags) for point in shown if point.memory.tags}
    contained = len(tags) <= 1 and all(point.bank.id == bank.id for point in shown)
    text = conclusion.text
    if len(evidence) < LEAST_EVIDENCE or not contained or len(text) > LONGEST_QUOTE:
        return None
    embedding = (await services.embedder.embed([text]))[0]
    scale = await scale_of(services.embedder)
    async with services.writing(bank.name, "conclude") as writer:
        near = await nominate(writer.db, writer.bank, None, [text], embedding)
        known = any(
            scale.between(each.vector, embedding) >= RESTATES for each in near.candidates
        ) or await was_forgotten(writer, text)
        summaries = [await mental_models.get(writer.db, bank.id, model.id) for model in findings.models]
        unchanged = [m and m.version for m in summaries] == [model.version for model in findings.models]
        if known or not unchanged or not await still_stored(writer.db, bank.id, shown):
            writer.changes_evidence = False
            return None
        like = replace(
            max(evidence, key=lambda point: point.said_at).memory,
            text=text,
            type="world",
            kind="take",
            tags=sorted(tags.pop()) if tags else [],
            context=None,
            metadata={CONCLUSION: [point.id for point in evidence]},
        )
        sources = sources_of(shown).union(*(model.memories or [] for model in findings.models))
        memory = await store_inferred(writer, like, embedding, sources)
        claim = Claim(0, len(text), text, "take", hedged=True)
        writer.subject = public_id(
            bank, "obs", await found_belief(writer, Source(memory), Statement(claim, embedding))
        )
    return writer.subject
