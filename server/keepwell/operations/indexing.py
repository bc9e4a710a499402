"""Making memories findable in each lane."""

import asyncio
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from keepwell.operations.entities import link_entities
from keepwell.services import Services
from keepwell.store import bank_indexes, banks, jobs, memories, postings, vectors
from keepwell.store.banks import Writer
from keepwell.store.database import Session
from keepwell.store.jobs import JobKind
from keepwell.store.records import Bank, Memory, Trait, neighbour
from keepwell.text.paths import paths_in
from keepwell.text.periods import find_period, mentions_time
from keepwell.text.terms import is_identifier, terms

# In memories.
JOB_SIZES: dict[JobKind, int] = {"embed": 64, "link": 200, "judge": 64, "rejudge": 32, "extract": 12}
MAX_CONTEXT_TERMS = 24
INDEX_WAIT_SECONDS = 1
FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b")
# A name that follows a comma or a greeting is somebody being addressed.
SPECIFICS = re.compile(r'(?<=[a-z] )(?<![Hh]ey )(?<![Hh]i )(?<![Tt]hanks )(?<![Ww]ow )[A-Z][a-z]+|\d+|["“]')
# An opening that makes a memory the reason for, or the result of, the one before it.
CAUSAL_OPENING = re.compile(
    r"(?:[^:\n]{1,40}: )?\W*(?:because|as a result|therefore|consequently|hence|due to (?:this|that)"
    r"|(?:that|this|which|it)(?:'s| is| was) (?:why|because|caused by|due to)"
    r"|(?:that|this|it) (?:caused|led to|broke|meant|happened because)|the (?:root )?(?:cause|reason) (?:is|was)"
    r"|root cause)\b",
    re.IGNORECASE,
)

Indexed = tuple[Memory, Counter[str]]


def analyse(memory: Memory, said_at: datetime) -> Indexed:
    """Fill in what follows from the text. `said_at` is in the speaker's offset, where "yesterday" is."""
    found = terms(memory.with_heading) + terms(memory.context or "")[:MAX_CONTEXT_TERMS]
    found += terms(str(memory.metadata.get("aliases") or ""))[:MAX_CONTEXT_TERMS]
    period = find_period(memory.text, said_at)
    specifics = len(SPECIFICS.findall(memory.text))
    traits = (
        memory.traits & Trait.KIND_GIVEN
        | Trait.ASKS * ("?" in memory.text)
        | Trait.MENTIONS_TIME * (period is not None or mentions_time(memory.text))
        | Trait.FIRST_PERSON * bool(FIRST_PERSON.search(memory.text))
        | Trait.SPECIFIC * (specifics >= 1)
        | Trait.VERY_SPECIFIC * (specifics >= 3)
    )
    start, end = (period.start, period.end) if period else (None, None)
    analysed = replace(memory, length=len(found), traits=int(traits), about_start=start, about_end=end)
    # A changed file is found by its name, and not by the words in its name or its folders' names.
    names = {term for path in paths_in(memory.metadata) for term in _names_of(path)}
    return analysed, Counter(found) | Counter(names)


def _names_of(path: str) -> list[str]:
    found = terms(path)
    return [term for term in found if is_identifier(term)] or found


async def store(writer: Writer, indexed: Sequence[Indexed]) -> None:
    """Write new memories, found from now on by keyword, entity and time."""
    await store_unlinked(writer, indexed)
    await link_entities(writer, [memory for memory, _ in indexed if memory.retired_at is None])


async def store_unlinked(writer: Writer, indexed: Sequence[Indexed]) -> None:
    """All but their entities, which are the only rows that they share with other memories."""
    await memories.add(writer, [memory for memory, _ in indexed])
    current = [(memory, counts) for memory, counts in indexed if memory.retired_at is None]
    await postings.add(writer.db, writer.bank.id, current)
    causes = [
        (memory.id, neighbour(memory.id, -1))
        for memory, _ in current
        if memory.version and CAUSAL_OPENING.match(memory.text)
    ]
    await memories.link(writer.db, writer.bank.id, "cause", causes)


async def queue(
    writer: Writer, kind: JobKind, waiting: Sequence[Memory], operation: str | None = None
) -> None:
    ids, size = [memory.id for memory in waiting], JOB_SIZES[kind]
    await jobs.add(
        writer.db, writer.bank.id, kind, [ids[at : at + size] for at in range(0, len(ids), size)], operation
    )


async def index_when_large(services: Services, db: Session, bank: Bank, memory_count: int) -> None:
    wanted = bank_indexes.are_wanted(bank, memory_count, services.embedder.dimensions)
    if wanted and not await jobs.is_queued(db, bank.id, "index"):
        await jobs.add(db, bank.id, "index", [[]])


async def embed_stored(services: Services, bank: int, ids: Sequence[int]) -> None:
    """The `embed` job."""
    async with services.database.read() as db:
        await memories.measure_once(db)
        found = await memories.get(db, bank, ids)
    if found:
        embeddings = await services.embedder.embed_bulk([memory.with_heading for memory in found])
        async with services.database.read() as db:
            await vectors.add(db, bank, [memory.id for memory in found], embeddings)


async def pack_postings(services: Services, bank: int, retired: Sequence[int]) -> None:
    """The `pack` job: drop the postings of what a large retain replaced, and join those of full segments."""
    async with services.database.read() as db:
        found = await banks.get(db, bank)
    if found is None:
        return
    # A long write that was given its serials by then has ended once this transaction begins.
    async with banks.between_long_writes(services.database, found.name) as db:
        await postings.remove(db, bank, await memories.get(db, bank, retired))
        await postings.join_segments(db, bank, found.next_serial)


async def build_index(services: Services, bank: int, _: Sequence[int]) -> None:
    """The `index` job. Two builds at once would deadlock, and so would one with a statement that waits for it."""
    while True:
        async with services.database.sole("index") as is_alone:
            if is_alone:
                return await _build_index(services, bank)
        await asyncio.sleep(INDEX_WAIT_SECONDS)


async def _build_index(services: Services, bank: int) -> None:
    async with services.database.apart() as db:
        found = await banks.get(db, bank)
        if found and not found.indexed:
            await bank_indexes.build(db, found, services.embedder.dimensions)
