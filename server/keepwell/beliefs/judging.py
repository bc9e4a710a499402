"""Judging stored memories: in the background, or inside a transaction that has just written them."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from itertools import accumulate

from keepwell.beliefs.assessment import Comparer, Embed, Reading, read_claims
from keepwell.beliefs.changes import JUDGED_AGAIN, Cause, update_statuses
from keepwell.beliefs.claims import Source
from keepwell.beliefs.judge import Judge
from keepwell.beliefs.recording import Outcome, Recorder
from keepwell.beliefs.rejudging import carry_over
from keepwell.lookup import linked_banks
from keepwell.models.calibration import scale_of
from keepwell.models.threads import unhurried
from keepwell.services import Services
from keepwell.store import banks, documents, jobs, memories, observations, vectors
from keepwell.store.banks import Writer
from keepwell.store.database import Session
from keepwell.store.records import Memory, Observation
from keepwell.vocabulary import Vector

# A group is judged together and written in one transaction. It is small, so that a backlog holds up
# neither a retain nor another bank. Only the memories that found beliefs count towards its characters.
GROUP_MEMORIES = 64
GROUP_CHARACTERS = 2400


async def judge_some(services: Services, bank: int, ids: Sequence[int]) -> Sequence[int]:
    """The `judge` job: judge the first group, and return the rest.

    For a memory that has been replaced, it recomputes what rested on it.
    """
    async with services.database.read() as db:
        found = await memories.get(db, bank, ids[:GROUP_MEMORIES])
    lengths = {memory.id: len(memory.text) for memory in found if Source(memory).founds_beliefs}
    totals = accumulate(lengths.get(memory, 0) for memory in ids[:GROUP_MEMORIES])
    size = max(sum(total <= GROUP_CHARACTERS for total in totals), 1)
    await _judge_group(services, bank, ids[:size], again=False, ends_job=size >= len(ids))
    return ids[size:]


async def judge_stored(services: Services, bank: int, ids: Sequence[int]) -> None:
    while ids:
        ids = await judge_some(services, bank, ids)


async def rejudge_stored(services: Services, bank: int, ids: Sequence[int]) -> None:
    """The `rejudge` job, for memories whose beliefs an earlier release drew. Running it twice does no harm."""
    for memory in ids:  # one at a time, since each changes the wording that the next is compared with
        await _judge_group(services, bank, [memory], again=True, ends_job=True)


async def _judge_group(
    services: Services, number: int, ids: Sequence[int], again: bool, ends_job: bool
) -> None:
    async with services.database.read() as db:
        bank = await banks.get(db, number)
        if bank is None:
            return
        searched = [bank, *await linked_banks(services, db, bank)]
        found = await memories.get(db, number, ids)
        judged = set() if again else await observations.believed_among(db, number, ids)
        waiting = [memory for memory in found if not memory.retired_at and memory.id not in judged]
        sources, known = await sources_of(db, number, waiting), await vectors.get(db, number, ids)
    comparer = Comparer(
        Judge(services.entailment),
        await scale_of(services.embedder),
        stored_before=found[0].serial if again and found else None,
    )
    priority = unhurried.set(True)
    try:
        readings = await read_all(services, services.embedder.embed_bulk, sources, known)
        findings = await comparer.compare(services.database.read, searched, readings)
    finally:
        unhurried.reset(priority)
    async with banks.writing(services.database, number) as writer:
        if writer.bank.written_at != bank.written_at:
            current = await memories.get(writer.db, number, ids)
            judged = set() if again else await observations.believed_among(writer.db, number, ids)
            readings = [each for each in readings if each.source.memory in current]
            readings = [each for each in readings if each.source.memory.id not in judged]
            findings = await comparer.compare(
                lambda: nullcontext(writer.db), [writer.bank, *searched[1:]], readings
            )
        recorder, outcome = Recorder(services, writer), Outcome()
        for reading, own in zip(readings, findings, strict=True):
            memory = reading.source.memory
            if again:
                cause = Cause(memory.said_at, memory.id, JUDGED_AGAIN)
                standing_for, affected = await carry_over(writer, reading)
                await recorder.record(reading, own, standing_for, cause)
                await update_statuses(services, writer, affected, cause)
            else:
                outcome += await recorder.record(reading, own)
        ended = await update_replaced(services, writer, [memory for memory in found if memory.retired_at])
        # Mental models learn of a changed status at once, and of the new beliefs when the backlog is done.
        is_last = ends_job and not await jobs.is_queued(writer.db, number, "judge", more_than=1)
        writer.changes_evidence = bool(outcome.moved or ended) or is_last


async def judge_now(
    services: Services, writer: Writer, new: Sequence[Memory], known: Mapping[int, Vector]
) -> Outcome:
    """Judge memories that this transaction has written. `known` has those of their vectors that are at hand."""
    sources = await sources_of(writer.db, writer.bank.id, new)
    return await record_now(
        services, writer, await read_all(services, services.embedder.embed, sources, known)
    )


async def record_now(services: Services, writer: Writer, readings: Sequence[Reading]) -> Outcome:
    searched = [writer.bank, *await linked_banks(services, writer.db, writer.bank)]
    findings = await Comparer(Judge(services.entailment), await scale_of(services.embedder)).compare(
        lambda: nullcontext(writer.db), searched, readings
    )
    return await Recorder(services, writer).record_all(readings, findings)


async def update_replaced(services: Services, writer: Writer, retired: Sequence[Memory]) -> list[Observation]:
    if not retired:
        return []
    resting = await observations.resting_on(writer.db, writer.bank.id, [memory.id for memory in retired])
    beliefs = {belief.id for found in resting.values() for belief, _ in found}
    return await update_statuses(services, writer, beliefs, Cause(retired[0].retired_at or writer.now))


async def sources_of(db: Session, bank: int, found: Sequence[Memory]) -> list[Source]:
    numbers = list({memory.document for memory in found if memory.document})
    names = {document.id: document.name for document in await documents.get(db, bank, numbers)}
    versions = {(memory.document, memory.version) for memory in found}
    replaced = {
        (document, version): await documents.part_ids(db, bank, document, version - 1)
        for document, version in versions
        if document and version and version > 1
    }
    return [
        Source(
            memory,
            names.get(memory.document or 0),
            replaced.get((memory.document or 0, memory.version or 0), ()),
        )
        for memory in found
    ]


async def read_all(
    services: Services, embed: Embed, sources: Sequence[Source], known: Mapping[int, Vector]
) -> list[Reading]:
    async def read(source: Source) -> Reading:
        vector = known.get(source.memory.id)
        if vector is None:
            [vector] = await embed([source.memory.with_heading])
        if source.memory.origin == "inferred":  # an LLM's fact meets its rivals when it is drawn
            return Reading(source, vector, [])
        return await read_claims(Judge(services.entailment), embed, source, vector)

    return await asyncio.gather(*map(read, sources))
