"""Records together with what surrounds them, for a person who looks through a bank."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from keepwell.beliefs.status import source_of
from keepwell.operations.records import (
    ChangeRecord,
    MemoryRecord,
    ObservationRecord,
    history_records,
    later_about,
    memory_records,
    observation_record,
)
from keepwell.search import handoffs
from keepwell.services import Services
from keepwell.store import browsing, documents, doubts, entities, memories, observations, overview
from keepwell.store.database import Session
from keepwell.store.filters import EVERYTHING
from keepwell.store.ids import RecordType, not_found, number_of, public_id
from keepwell.store.overview import DocumentVersion
from keepwell.store.records import Bank, Document, Entity, Evidence, Memory, Observation, neighbour
from keepwell.text.entities import name_key
from keepwell.text.timestamps import in_offset
from keepwell.vocabulary import Kind, Status

MAX_CONTRADICTIONS = 10
NEIGHBOURS = 2  # on either side, in a document
# An entity's graph comes from this many of its newest mentions, so its cost does not grow with the bank.
SAMPLE = 300
# A letter of a script that puts spaces between its words. In the others, a name runs into the next word.
_LETTER = r"[^\W\u0e00-\u0eff\u2e80-\ud7ff]"


@dataclass(frozen=True)
class Quote:
    evidence: Evidence
    source: MemoryRecord


@dataclass(frozen=True)
class ListedMemory:
    memory: MemoryRecord
    statuses: list[Status]  # of its beliefs, where they are not simply active


@dataclass(frozen=True)
class BeliefDetail:
    belief: ObservationRecord
    doubted_by: set[str]  # the ids of the memories whose doubt about it can be settled
    related: dict[str, ObservationRecord]  # every belief that it has been set against
    history: list[ChangeRecord]
    supporting: list[Quote]  # one page of them
    supporting_total: int
    contradicting: list[Quote]
    proofs: list[datetime]  # when each source first said it
    contradictions: list[datetime]
    interruptions: list[datetime]  # when another belief took its place, before it was said again


@dataclass(frozen=True)
class MemoryDetail:
    memory: MemoryRecord
    spans: list[tuple[int, int]]  # the words that beliefs quote
    beliefs: list[ObservationRecord]
    entities: list[Entity]
    around: list[ListedMemory]


@dataclass(frozen=True)
class DocumentDetail:
    document: Document
    versions: list[DocumentVersion]
    shown: DocumentVersion
    rows: list[ListedMemory]


@dataclass(frozen=True)
class EntityDetail:
    entity: Entity
    aliases: list[str]  # other than its name
    named_together: list[list[Entity]]  # the entities of each of its newest memories
    beliefs: list[ObservationRecord]  # all that hold and name it, the best proven first
    rows: list[ListedMemory]


async def belief(services: Services, bank: Bank, record: str, limit: int, offset: int) -> BeliefDetail:
    number = _number(bank, "obs", record)
    async with services.database.read() as db:
        found = (await observations.get(db, bank.id, [number])).get(number)
        if found is None:
            raise not_found(bank, record)
        related = await _related(db, bank, number)
        opponents = [found.superseded_by] if found.superseded_by else found.contested_by
        evidence = await observations.evidence_for(db, bank.id, {number, *opponents, *related})
        own = evidence[number]
        against = [item for other in opponents for item in evidence[other] if counts(item)]
        ended = [other.id for other in related.values() if other.status == "superseded"]
        raised = await doubts.about(db, [bank.id], bank.id, [number], EVERYTHING)
        return BeliefDetail(
            belief=(await _with_later(db, bank, [found]))[0],
            doubted_by={public_id(bank, "mem", doubt.memory) for doubt in raised},
            related={
                public_id(bank, "obs", n): observation_record(bank, other) for n, other in related.items()
            },
            history=await history_records(db, bank, number),
            supporting=await quotes(db, bank, own[offset : offset + limit]),
            supporting_total=len(own),
            contradicting=await quotes(db, bank, against[:MAX_CONTRADICTIONS]),
            proofs=_proofs(own),
            contradictions=[item.said_at for item in against],
            interruptions=[item.said_at for other in ended for item in evidence[other] if counts(item)],
        )


async def _related(db: Session, bank: Bank, number: int) -> dict[int, Observation]:
    rivalries = await observations.rivalries_of(db, bank.id, [number])
    others = {side for rivalry in rivalries for side in (rivalry.earlier, rivalry.later)} - {number}
    return await observations.get(db, bank.id, sorted(others))


def counts(item: Evidence) -> bool:
    """Whether the evidence is current, and more than an echo."""
    return not item.echo and not item.retired_at


def _proofs(evidence: Sequence[Evidence]) -> list[datetime]:
    counted = [item for item in evidence if counts(item) and item.origin != "inferred"]
    return list(
        {source_of(item): in_offset(item.said_at, item.utc_offset) for item in reversed(counted)}.values()
    )


async def memory(services: Services, bank: Bank, record: str) -> MemoryDetail:
    number = _number(bank, "mem", record)
    async with services.database.read() as db:
        near = await memories.get(
            db, bank.id, [neighbour(number, steps) for steps in range(-NEIGHBOURS, NEIGHBOURS + 1)]
        )
        found = await memory_records(db, bank, [each for each in near if each.id == number])
        if not found:
            raise not_found(bank, record)
        resting = await observations.resting_on(db, bank.id, [number])
        beliefs = [each for each, _ in resting.get(number, [])]
        evidence = await observations.evidence_for(db, bank.id, [each.id for each in beliefs])
        return MemoryDetail(
            memory=found[0],
            spans=[
                (item.start, item.stop) for own in evidence.values() for item in own if item.memory == number
            ],
            beliefs=await _with_later(db, bank, beliefs),
            entities=(await entities.mentioned_in(db, bank.id, [number])).get(number, []),
            around=await _listed(db, bank, near) if len(near) > 1 else [],
        )


async def document(
    services: Services, bank: Bank, record: str, version: int | None, limit: int, offset: int
) -> DocumentDetail:
    """A page of one version, by default the newest."""
    number = _number(bank, "doc", record)
    async with services.database.read() as db:
        found = await documents.get(db, bank.id, [number])
        versions = await overview.document_versions(db, bank.id, number)
        if not found or not versions:
            raise not_found(bank, record)
        shown = next((each for each in versions if each.version == version), versions[0])
        parts = await overview.version_page(db, bank.id, shown, limit, offset)
        return DocumentDetail(found[0], versions, shown, await _listed(db, bank, parts))


async def place_in_document(services: Services, bank: Bank, record: str) -> tuple[str, int, int]:
    """The id of a memory's document, the version that holds it, and how many memories come before it there."""
    async with services.database.read() as db:
        for found in await memories.get(db, bank.id, [_number(bank, "mem", record)]):
            if found.document and found.version:
                parts = await documents.parts(db, bank.id, found.document, found.version)
                before = sum(part.id < found.id for part in parts)
                return public_id(bank, "doc", found.document), found.version, before
    raise not_found(bank, record)


async def entity(services: Services, bank: Bank, record: str, limit: int, offset: int) -> EntityDetail:
    number = _number(bank, "ent", record)
    async with services.database.read() as db:
        found = await entities.get(db, bank.id, number)
        if found is None:
            raise not_found(bank, record)
        aliases = await entities.aliases_of(db, bank.id, number)
        mentions = await entities.memories_of(db, bank.id, number, found.mention_count)
        shown = await memories.get(db, bank.id, mentions[offset : offset + limit])
        return EntityDetail(
            entity=found,
            aliases=[alias for alias in aliases if alias != name_key(found.name)],
            named_together=list((await entities.mentioned_in(db, bank.id, mentions[:SAMPLE])).values()),
            beliefs=await _beliefs_naming(db, bank, aliases, mentions),
            rows=await _listed(db, bank, shown),
        )


async def _beliefs_naming(
    db: Session, bank: Bank, aliases: list[str], among: list[int]
) -> list[ObservationRecord]:
    whole_name = re.compile(rf"(?<!{_LETTER})(?:{'|'.join(map(re.escape, aliases))})(?!{_LETTER})")
    resting = await observations.resting_on(db, bank.id, among)
    holding = {each.id: each for found in resting.values() for each, _ in found if each.holds}
    naming = [each for each in holding.values() if whole_name.search(name_key(each.text))]
    naming.sort(key=lambda each: (each.proof_count, each.last_said_at, each.id), reverse=True)
    return [observation_record(bank, each) for each in naming]


async def list_memories(
    services: Services, bank: Bank, kind: Kind | None, containing: str, limit: int, offset: int
) -> tuple[list[ListedMemory], int]:
    async with services.database.read() as db:
        found, total = await browsing.memories_by_date(db, bank, kind, containing, limit, offset)
        return await _listed(db, bank, found), total


async def list_todos(
    services: Services, bank: Bank, closed: bool, limit: int, offset: int
) -> tuple[list[ObservationRecord], int]:
    async with services.database.read() as db:
        found, total = await browsing.todos(db, bank.id, closed, limit, offset)
        return await _with_later(db, bank, found), total


async def list_handoffs(services: Services, bank: Bank) -> list[MemoryRecord]:
    async with services.database.read() as db:
        return await memory_records(db, bank, await handoffs.current(db, bank.id))


async def list_entities(
    services: Services, bank: Bank, containing: str, limit: int, offset: int
) -> tuple[list[Entity], int]:
    """Case and accents do not count."""
    async with services.database.read() as db:
        return await browsing.entities_named(db, bank.id, name_key(containing), limit, offset)


async def memories_among(
    services: Services, bank: Bank, ids: Sequence[str], limit: int
) -> list[MemoryRecord]:
    """The first of these ids that are this bank's memories."""
    numbers = list(filter(None, (number_of(bank, "mem", each) for each in ids)))
    async with services.database.read() as db:
        return await memory_records(db, bank, await memories.get(db, bank.id, numbers[:limit]))


async def quotes(db: Session, bank: Bank, evidence: Sequence[Evidence]) -> list[Quote]:
    found = await memories.get(db, bank.id, [item.memory for item in evidence])
    sources = dict(zip((each.id for each in found), await memory_records(db, bank, found), strict=True))
    return [Quote(item, sources[item.memory]) for item in evidence if item.memory in sources]


async def _listed(db: Session, bank: Bank, found: Sequence[Memory]) -> list[ListedMemory]:
    resting = await observations.resting_on(db, bank.id, [each.id for each in found])
    return [
        ListedMemory(record, sorted({b.status for b, _ in resting.get(each.id, []) if b.status != "active"}))
        for each, record in zip(found, await memory_records(db, bank, found), strict=True)
    ]


async def _with_later(db: Session, bank: Bank, beliefs: Sequence[Observation]) -> list[ObservationRecord]:
    later = await later_about(db, bank, beliefs)
    return [observation_record(bank, each, later=later.get(each.id, [])) for each in beliefs]


def _number(bank: Bank, record_type: RecordType, record: str) -> int:
    number = number_of(bank, record_type, record)
    if number is None:
        raise not_found(bank, record)
    return number
