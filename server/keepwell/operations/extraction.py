"""The `extract` job: store the LLM's facts beside the memories that state them."""

from collections.abc import Sequence
from dataclasses import replace

from keepwell.answers import Answer
from keepwell.beliefs.assessment import Reading
from keepwell.beliefs.candidates import Statement
from keepwell.beliefs.claims import Source
from keepwell.beliefs.judging import record_now
from keepwell.exceptions import InvalidInput
from keepwell.llm.tasks import NO_LLM, BankLlm, CapReached
from keepwell.operations.entities import add_mentions
from keepwell.operations.facts import Fact, facts_in, speaker_name
from keepwell.operations.indexing import JOB_SIZES
from keepwell.operations.inferred import store_inferred, was_forgotten
from keepwell.reflection import directives, mental_models
from keepwell.services import Services
from keepwell.store import banks, inference, jobs, memories, observations
from keepwell.store import mental_models as stored_models
from keepwell.store.banks import Writer
from keepwell.store.records import Memory, Support
from keepwell.text.terms import terms
from keepwell.vocabulary import Vector

EARLIER_TURNS = 2
LONGEST_NAME = 200


async def extract_stored(services: Services, bank: int, ids: Sequence[int]) -> None:
    """What is left unread, for want of an LLM or of tokens, waits for `keepwell enrich`."""
    async with services.database.read() as db:
        unread = await memories.get(db, bank, await inference.unread_among(db, bank, ids))
    # Memories with other tags are read apart, so that no fact carries words from behind a tag filter.
    for tags in dict.fromkeys(frozenset(memory.tags) for memory in unread) if services.llm else ():
        try:
            await _extract(services, bank, [memory for memory in unread if frozenset(memory.tags) == tags])
        except CapReached:
            return


async def _extract(services: Services, number: int, unread: list[Memory]) -> None:
    first = unread[0]
    before = list(range(first.id - EARLIER_TURNS, first.id)) if first.version else []
    async with services.database.read() as db:
        bank = await banks.get(db, number)
        if bank is None:
            return
        llm = BankLlm(services, bank, await directives.applying(db, bank, first.tags))
        earlier = [
            m for m in await memories.get(db, number, before) if m.tags == first.tags and not m.retired_at
        ]
    spoken = [
        memory for memory in unread if memory.role not in ("system", "tool") and memory.kind != "handoff"
    ]
    facts, dropped = await facts_in(llm, spoken, earlier) if spoken else ([], 0)
    embeddings = (
        list(await services.embedder.embed_bulk([fact.claim.text for fact in facts])) if facts else []
    )
    async with banks.writing(services.database, number) as writer:
        writer.changes_evidence = bool(facts)
        await _store_all(services, writer, list(zip(facts, embeddings, strict=True)), unread, earlier)
        if dropped:
            await inference.record_dropped(writer.db, number, dropped)


async def _store_all(
    services: Services,
    writer: Writer,
    facts: list[tuple[Fact, Vector]],
    read: list[Memory],
    earlier: list[Memory],
) -> None:
    """Leaves out what rests on a memory that was erased, edited or read by another worker meanwhile."""
    db, bank, shown = writer.db, writer.bank.id, [*earlier, *read]
    intact = {memory.id for memory in await memories.get(db, bank, [m.id for m in shown]) if memory in shown}
    waiting = await inference.unread_among(db, bank, [memory.id for memory in read if memory.id in intact])
    holders: dict[str, int] = {}
    for fact, embedding in facts:
        sources = _sources(fact, shown)
        if (
            fact.source.id in waiting
            and sources <= intact
            and not await was_forgotten(writer, fact.claim.text)
        ):
            holders[fact.claim.text] = await _store(services, writer, fact, embedding, sources)
    pairs = ((holders.get(fact.because), holders.get(fact.claim.text)) for fact, _ in facts)
    await memories.link(db, bank, "cause", [(a, b) for a, b in pairs if a and b and a != b])
    await inference.mark_read(db, bank, waiting)


def _sources(fact: Fact, shown: Sequence[Memory]) -> set[int]:
    """Its own memory, and any other that lent it a word."""
    own = f"{speaker_name(fact.source)} {fact.source.text}"
    lent = set(terms(fact.claim.text)) - set(terms(own))
    return {fact.source.id} | {memory.id for memory in shown if lent.intersection(terms(memory.text))}


async def _store(services: Services, writer: Writer, fact: Fact, embedding: Vector, sources: set[int]) -> int:
    """Gives the memory that now holds the fact: a new one, unless the source has a belief that words it so."""
    source, claim = fact.source, fact.claim
    holder = source
    belief = await _belief_stated(writer, fact)
    if belief is None or terms(claim.text) != terms(source.text):
        like = replace(source, text=claim.text, kind=claim.kind)
        holder = await store_inferred(writer, like, embedding, sources, fact.period)
    if belief is None:
        whole = Statement(replace(claim, start=0, stop=len(claim.text)), embedding)
        outcome = await record_now(services, writer, [Reading(Source(holder), embedding, [whole])])
        belief = outcome.supported[0]
    # As an echo it proves nothing, shares its source's place in recall, and is outdated along with it.
    echo = Support(belief, holder.id, 0, len(holder.text), claim.text, 0, claim.hedged, True, None)
    await observations.add_evidence(writer.db, writer.bank.id, echo)
    # The local rules miss some, such as names in a script without capitals.
    for name in fact.entities:
        if len(name) <= LONGEST_NAME:
            await add_mentions(writer, name, [holder.id])
    return holder.id


async def _belief_stated(writer: Writer, fact: Fact) -> int | None:
    """The belief that was already drawn from the words that the fact quotes."""
    db, bank, source, claim = writer.db, writer.bank.id, fact.source.id, fact.claim
    resting = (await observations.resting_on(db, bank, [source])).get(source, [])
    evidence = await observations.evidence_for(db, bank, [belief.id for belief, _ in resting])
    quoted = [
        item
        for items in evidence.values()
        for item in items
        if item.memory == source and item.start < claim.stop and claim.start < item.stop
    ]
    own = set(terms(claim.text))
    best = max(quoted, key=lambda item: len(own.intersection(terms(item.wording))), default=None)
    return best.observation if best else None


class Queued(Answer):
    memories: int
    conflicts: int
    mental_models: int


async def enrich(services: Services, name: str) -> Queued:
    if services.llm is None:
        raise InvalidInput(NO_LLM)
    async with services.writing(name, "enrich") as writer:
        db, bank, size = writer.db, writer.bank.id, JOB_SIZES["extract"]
        writer.changes_evidence = False
        await inference.drop_failed_jobs(db, bank)
        unread = await inference.unread(db, bank)
        await jobs.add(db, bank, "extract", [unread[at : at + size] for at in range(0, len(unread), size)])
        disputes = [] if await jobs.is_queued(db, bank, "review") else await inference.disputes(db, bank)
        await jobs.add(db, bank, "review", disputes)
        local = [model.id for model in await stored_models.every(db, bank) if model.mode != "llm"]
        if local:
            await mental_models.queue_refresh(writer, local)
    return Queued(memories=len(unread), conflicts=len(disputes), mental_models=len(local))
