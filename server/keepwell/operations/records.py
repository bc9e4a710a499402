"""Records as `read`, REST and the console show them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from keepwell.answers import Answer
from keepwell.beliefs.later import Later, LaterFinder, LaterNote, later_note
from keepwell.store import documents, memories, observations
from keepwell.store.database import Session
from keepwell.store.filters import EVERYTHING
from keepwell.store.ids import public_id
from keepwell.store.records import Bank, Change, Evidence, Memory, Observation
from keepwell.text.timestamps import in_likely_offset, in_offset
from keepwell.vocabulary import Kind, MemoryType, Origin, Status, TodoState


class MemoryRecord(Answer):
    id: str
    text: str
    type: MemoryType
    kind: Kind
    date: datetime
    stored_at: datetime
    origin: Origin
    speaker: str | None
    role: str | None
    occurred_start: datetime | None
    occurred_end: datetime | None
    replaced_at: datetime | None
    document: str | None
    document_id: str | None
    heading: str | None
    context: str | None
    tags: list[str]
    metadata: dict[str, Any]


class EvidenceRecord(Answer):
    memory_id: str
    quote: str
    stance: Literal["supports", "contradicts"]
    date: datetime
    document_id: str | None
    replaced_at: datetime | None


class ChangeRecord(Answer):
    event: str
    status: Status
    proof_count: int
    reason: str
    text: str | None
    memory_id: str | None
    quote: str | None
    other: str | None
    said_at: datetime
    stored_at: datetime


class ObservationRecord(Answer):
    id: str
    text: str
    type: Literal["observation"] = "observation"
    kind: Kind
    status: Status
    todo: TodoState | None
    proof_count: int
    superseded_by: str | None
    conflicts_with: list[str]
    held_from: datetime
    held_until: datetime | None
    pinned: Literal[True] | None
    inferred: Literal[True] | None
    later: list[LaterNote] = []
    evidence: list[EvidenceRecord] = []


async def document_names(db: Session, bank: Bank, found: Sequence[Memory]) -> dict[int | None, str | None]:
    numbers = list({memory.document for memory in found if memory.document})
    return {document.id: document.name for document in await documents.get(db, bank.id, numbers)}


async def memory_records(db: Session, bank: Bank, found: Sequence[Memory]) -> list[MemoryRecord]:
    names = await document_names(db, bank, found)
    return [
        MemoryRecord(
            id=public_id(bank, "mem", memory.id),
            text=memory.text,
            type=memory.type,
            kind=memory.kind,
            date=memory.said_locally,
            stored_at=memory.stored_at,
            origin=memory.origin,
            speaker=memory.speaker,
            role=memory.role,
            occurred_start=memory.about_start,
            occurred_end=memory.about_end,
            replaced_at=memory.retired_at,
            document=public_id(bank, "doc", memory.document) if memory.document else None,
            document_id=names.get(memory.document),
            heading=memory.heading,
            context=memory.context,
            tags=memory.tags,
            metadata=memory.metadata,
        )
        for memory in found
    ]


def observation_record(
    bank: Bank, belief: Observation, evidence: Sequence[EvidenceRecord] = (), later: Sequence[Later] = ()
) -> ObservationRecord:
    def locally(moment: datetime) -> datetime:
        return next((item.date for item in evidence if item.date == moment), belief.locally(moment))

    return ObservationRecord(
        id=public_id(bank, "obs", belief.id),
        text=belief.text,
        kind=belief.kind,
        status=belief.status,
        todo=belief.todo,
        proof_count=belief.proof_count,
        superseded_by=public_id(bank, "obs", belief.superseded_by) if belief.superseded_by else None,
        conflicts_with=[public_id(bank, "obs", rival) for rival in belief.contested_by],
        held_from=locally(belief.held_from),
        held_until=belief.held_until and locally(belief.held_until),
        pinned=belief.pinned or None,
        inferred=belief.inferred or None,
        later=list(map(later_note, later)),
        evidence=list(evidence),
    )


async def observation_records(
    db: Session, bank: Bank, beliefs: Sequence[Observation], reader: Bank | None = None
) -> list[ObservationRecord]:
    """With their evidence and later notes. What supports a belief's successor or rival is what contradicts it."""
    opponents = {b.id: [b.superseded_by] if b.superseded_by else b.contested_by for b in beliefs}
    everyone = {number for own, others in opponents.items() for number in (own, *others)}
    evidence = await observations.evidence_for(db, bank.id, everyone)

    def shown(item: Evidence, stance: Literal["supports", "contradicts"]) -> EvidenceRecord:
        return EvidenceRecord(
            memory_id=public_id(bank, "mem", item.memory),
            quote=item.quote,
            stance=stance,
            date=in_offset(item.said_at, item.utc_offset),
            document_id=item.document_id,
            replaced_at=item.retired_at,
        )

    def of(belief: Observation) -> list[EvidenceRecord]:
        against = [item for other in opponents[belief.id] for item in evidence[other] if not item.retired_at]
        return [shown(item, "supports") for item in evidence[belief.id] if not item.echo] + [
            shown(item, "contradicts") for item in against if not item.echo
        ]

    later = await later_about(db, bank, beliefs, reader)
    return [observation_record(bank, belief, of(belief), later.get(belief.id, [])) for belief in beliefs]


async def later_about(
    db: Session, bank: Bank, beliefs: Sequence[Observation], reader: Bank | None = None
) -> dict[int, list[Later]]:
    """What was said later about each belief: in its own bank, and in `reader`, which reads it through a link."""
    return await LaterFinder(db, [bank, reader or bank], EVERYTHING).about(bank, beliefs)


async def history_records(db: Session, bank: Bank, observation: int) -> list[ChangeRecord]:
    changes = await observations.history_of(db, bank.id, observation)
    evidence = await observations.evidence_for(
        db, bank.id, {observation} | {c.other for c in changes if c.other}
    )
    quotes = {(item.observation, item.memory): item.quote for found in evidence.values() for item in found}
    causes = await memories.get(db, bank.id, list({change.memory for change in changes if change.memory}))
    remaining = {memory.id for memory in causes}
    said = {
        item.said_at: in_offset(item.said_at, item.utc_offset)
        for found in evidence.values()
        for item in found
    }
    offset = evidence[observation][-1].utc_offset if evidence[observation] else 0

    def shown(change: Change) -> ChangeRecord:
        memory = change.memory or 0
        return ChangeRecord(
            event=change.event,
            status=change.status,
            proof_count=change.proof_count,
            reason=f"{change.reason}: {change.remark}" if change.remark else change.reason,
            text=change.text,
            memory_id=public_id(bank, "mem", memory) if memory in remaining else None,
            quote=quotes.get((observation, memory)) or quotes.get((change.other or 0, memory)),
            other=public_id(bank, "obs", change.other) if change.other and evidence[change.other] else None,
            said_at=said.get(change.said_at) or in_likely_offset(change.said_at, offset),
            stored_at=change.stored_at,
        )

    return [shown(change) for change in changes]
