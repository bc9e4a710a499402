"""Retain: prepare with no lock held, commit under the bank's lock, and tell the caller what changed."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import Field

from keepwell.answers import HIDDEN, Answer, Cited, sentences
from keepwell.arguments import Label
from keepwell.beliefs.judging import update_replaced
from keepwell.beliefs.overruling import replace_records
from keepwell.beliefs.recording import Outcome, Recorder
from keepwell.exceptions import InvalidInput, Overloaded
from keepwell.lookup import linked_banks, similar_hint
from keepwell.operations import handoffs, indexing
from keepwell.operations.forgotten import hashes_against
from keepwell.operations.intake import (
    Intake,
    Item,
    Placement,
    link_named_entities,
    place_drafts,
    size_of,
    store_drafts,
    with_inferences,
    without_forgotten,
)
from keepwell.operations.links import chosen_bank
from keepwell.operations.preparation import (
    JUDGE_AT_ONCE,
    Judged,
    Prepared,
    Request,
    prepare,
    recalled_ids,
    stored_before,
)
from keepwell.reflection import mental_models
from keepwell.reflection.mental_models import NewModel
from keepwell.secrets.masking import masked_answer
from keepwell.services import Services
from keepwell.store import banks, documents, erasures, jobs, memories, observations, requests, vectors
from keepwell.store.banks import Writer
from keepwell.store.database import Session
from keepwell.store.ids import public_id
from keepwell.store.records import Bank, Memory, Observation
from keepwell.text.plurals import count
from keepwell.vocabulary import Origin, Status

IDS_SHOWN = 20
DOUBTS_SHOWN = 3
MAX_BACKLOG = 10_000
# A request of more characters would hold the bank's lock for over a tenth of a second, and is a long write.
LARGE = 64_000
ITEM_WEIGHT = 100  # characters that cost as much to write as one more item does
OWN_OUTPUT = "This is recall's own output, which the bank already holds. Retain only what is new."


class RetainRequest(Item):
    mental_model: Label | None = Field(
        None, description="A name. `content` is then a standing question, whose answer brief keeps current."
    )
    bank: Label | None = Field(None, description="A linked bank to save to, such as the user's personal one.")


class Retained(Answer):
    status: Literal["stored", "duplicate"]
    memory_ids: list[str]
    superseded: list[Cited] = []
    conflicts: list[Cited] = []
    may_outdate: list[Cited] = []  # beliefs that still stand, and that this may have ended
    redacted: list[str] = []  # the kinds of secret that were masked
    note: str | None = None
    operation: Annotated[str | None, HIDDEN] = None  # names the request's background work


@dataclass(frozen=True)
class Committed:
    prepared: Prepared
    intake: Intake
    outcome: Outcome


class DocumentBusy(Overloaded):
    """A long write is writing a document that the request names."""


async def retain(
    services: Services,
    name: str,
    items: Sequence[Item],
    *,
    operation: str | None = None,
    origin: Origin = "retained",
) -> Retained:
    services.caller.require("write", name)
    request = Request(items, operation, origin)
    async with services.database.read() as db:
        bank = await banks.find(db, name)
    own_output = recalled_ids(bank, items[0].content) if bank and len(items) == 1 else []
    if own_output:
        return Retained(status="duplicate", memory_ids=own_output[:IDS_SHOWN], note=OWN_OUTPUT)
    is_large = size_of(items) + ITEM_WEIGHT * len(items) > LARGE
    # A new bank has nothing to replace, and that refusal must leave no bank.
    if is_large and (bank or not any(item.replaces for item in items)):
        return await _retain_large(services, name, request)
    # A bank's first write is prepared in the transaction that creates it, so that a refusal leaves no bank.
    prepared = await prepare(services, services.database.read, bank, request) if bank else None
    audit = (services.caller.name, "retain")
    with suppress(DocumentBusy):
        async with banks.writing(services.database, name, create=True, audit=audit) as writer:
            return await answer(services, writer, await commit(services, writer, request, prepared))
    async with services.writing(name, "retain", create=True) as writer:  # which waits for the long write
        return await answer(services, writer, await commit(services, writer, request, prepared))


async def commit(
    services: Services, writer: Writer, request: Request, prepared: Prepared | None = None
) -> Committed:
    """Whatever another write has changed since `prepared` is made up for, so writes end as serial ones would."""
    db, bank = writer.db, writer.bank
    is_current = prepared is None or prepared.bank == bank
    if prepared is None or not (is_current or await _still_applies(writer, prepared)):
        prepared, is_current = await prepare(services, lambda: nullcontext(db), bank, request), True
    if prepared.retry_of is not None:
        return Committed(prepared, Intake([], [], []), Outcome())

    if not await banks.are_unclaimed(db, bank.id, prepared.document_names):
        raise DocumentBusy("A large retain is writing that document. Try again in a moment.")

    known = (
        prepared.documents
        if is_current
        else await documents.named(db, bank.id, list(prepared.document_names))
    )
    lifted = await _lifted_by(db, prepared)
    intake = await store_drafts(writer, prepared.drafts, known, prepared.digest)
    await _queue_the_rest(services, writer, prepared, intake.memories, intake.retired)
    return await _complete(services, writer, prepared, intake, lifted, is_current)


async def _retain_large(services: Services, name: str, request: Request) -> Retained:
    """One transaction, which takes the bank's lock only at its end, so that other retains go on meanwhile.

    Every other write by a caller waits for it, so the bank's policy and what it has forgotten cannot change.
    """
    database = services.database
    async with banks.long_write(database, name) as db:
        async with banks.writing(database, name, create=True) as opening:
            opening.changes_evidence = False
        prepared = await prepare(services, database.read, opening.bank, request)
        lifted = await _lifted_by(db, prepared)
        ahead, placement = await _write_ahead(services, db, prepared)
        versions = [
            (await documents.parts(db, opening.bank.id, document.id, document.version), at)
            for document, at in placement.replaced.items()
        ]
        async with banks.locking(db, name, audit=(services.caller.name, "retain")) as writer:
            writer.created = opening.created
            if prepared.retry_of is not None:
                return await answer(services, writer, Committed(prepared, Intake([], [], []), Outcome()))
            writer.memory_count += ahead.memory_count
            writer.term_count += ahead.term_count
            retired = []
            for parts, at in versions:
                old = await with_inferences(writer, parts)
                await memories.mark_retired(writer, old, at)
                retired += old
            if retired:
                await jobs.add(db, writer.bank.id, "pack", [[memory.id for memory in retired]], prepared.key)
                await indexing.queue(writer, "link", retired, prepared.key)
                await _queue_the_rest(services, writer, prepared, [], retired)
            await link_named_entities(writer, placement)
            intake = Intake(placement.by_item, retired, list(placement.replaced))
            committed = await _complete(services, writer, prepared, intake, lifted, is_current=False)
            return await answer(services, writer, committed)


async def _write_ahead(services: Services, db: Session, prepared: Prepared) -> tuple[Writer, Placement]:
    """Write the rows that no other write can touch. Nobody sees them until the long write on `db` commits."""
    bank, drafts = prepared.bank, prepared.drafts
    await banks.claim_documents(db, bank.id, prepared.document_names)
    async with banks.writing(services.database, bank.name) as writer:
        writer.changes_evidence = False
        known = await documents.named(db, bank.id, list(prepared.document_names))
        ahead = writer.set_aside(db, numbers=len(drafts), serials=len(prepared.memories))
        writer.now += timedelta(microseconds=len(drafts))
    placement = await asyncio.to_thread(place_drafts, ahead, drafts, known, prepared.digest)
    new = [memory for memory, _ in placement.indexed]
    await _queue_the_rest(services, ahead, prepared, new, [])
    await indexing.queue(ahead, "link", new, prepared.key)
    await documents.save(db, bank.id, placement.documents)
    await indexing.store_unlinked(ahead, placement.indexed)
    return ahead, placement


async def _lifted_by(db: Session, prepared: Prepared) -> set[bytes]:
    """Only a deliberate retain brings a forgotten sentence back."""
    if prepared.request.origin != "retained":
        return set()
    return await hashes_against(db, prepared.bank, [memory.text for memory in prepared.memories])


async def _complete(
    services: Services,
    writer: Writer,
    prepared: Prepared,
    intake: Intake,
    lifted: set[bytes],
    is_current: bool,
) -> Committed:
    """What follows once the memories are written, under the bank's lock."""
    db, bank, new = writer.db, writer.bank, intake.memories
    if lifted:
        await erasures.remove(db, bank.id, lifted)
    if prepared.vectors is not None:
        await vectors.add(db, bank.id, [memory.id for memory in new], prepared.vectors)
    outcome = Outcome()
    if prepared.judged:
        outcome = await _record_beliefs(services, writer, prepared.judged, new, is_current)
    if prepared.is_judged:
        outcome += Outcome(moved=tuple(await update_replaced(services, writer, intake.retired)))
    await indexing.index_when_large(services, db, bank, writer.memory_count)
    for handoff in await handoffs.record(writer, intake):
        await indexing.queue(writer, "embed", [handoff], prepared.key)
    for item, own in intake.by_item:
        if item.replaces and item.kind != "handoff":
            outcome += await replace_records(services, writer, item.replaces, own, prepared.request.reason)
    await requests.save(db, bank.id, prepared.key, prepared.digest, [memory.id for memory in new], writer.now)
    writer.subject = count(len(new), "memory")
    return Committed(prepared, intake, outcome)


async def _still_applies(writer: Writer, prepared: Prepared) -> bool:
    """Whether the bank's policy, its documents' versions and what it has forgotten are as they were."""
    db, bank = writer.db, writer.bank
    if (bank.id, bank.policy) != (prepared.bank.id, prepared.bank.policy) or prepared.retry_of is not None:
        return False
    known = await documents.named(db, bank.id, list(prepared.document_names))
    if await stored_before(db, bank, prepared.key, prepared.digest, known) is not None:
        return False
    if {each.id: each.version for each in known} != {each.id: each.version for each in prepared.documents}:
        return False
    if prepared.request.origin == "retained":
        return True
    kept, _ = await without_forgotten(db, bank, prepared.pieces)
    return kept == prepared.kept


async def _record_beliefs(
    services: Services, writer: Writer, judged: Judged, new: Sequence[Memory], is_current: bool
) -> Outcome:
    readings = [
        replace(reading, source=replace(reading.source, memory=new[place]))
        for reading, place in zip(judged.readings, judged.places, strict=True)
    ]
    findings = judged.findings
    if not is_current:
        searched = [writer.bank, *await linked_banks(services, writer.db, writer.bank)]
        findings = await judged.comparer.compare(lambda: nullcontext(writer.db), searched, readings)
    return await Recorder(services, writer).record_all(readings, findings)


async def _queue_the_rest(
    services: Services, writer: Writer, prepared: Prepared, new: list[Memory], retired: list[Memory]
) -> None:
    if len(new) > JUDGE_AT_ONCE and await jobs.backlog(writer.db, writer.bank.id) > MAX_BACKLOG:
        raise Overloaded(
            f"This bank has over {MAX_BACKLOG} jobs waiting. Send more when `pending_operations` is lower."
        )
    if prepared.vectors is None:
        await indexing.queue(writer, "embed", new, prepared.key)
    if not prepared.is_judged:
        await indexing.queue(writer, "judge", new + retired, prepared.key)
    if services.llm:
        await indexing.queue(writer, "extract", new, prepared.key)


async def answer(services: Services, writer: Writer, committed: Committed) -> Retained:
    bank, prepared, outcome = writer.bank, committed.prepared, committed.outcome
    redacted, key = prepared.masker.redacted, prepared.key
    if prepared.retry_of is not None:
        return Retained(
            status="duplicate", memory_ids=_shown(bank, prepared.retry_of), redacted=redacted, operation=key
        )
    ids = [memory.id for memory in committed.intake.memories]
    notes: list[str | None] = []
    if writer.created:
        notes += [f"Created bank '{bank.name}'.", await similar_hint(services, writer.db, bank.name)]
    notes += [*_notes(bank, committed.intake, outcome, prepared.forgotten), prepared.masker.warning]
    if not prepared.is_judged:
        rest = (
            "Found by keyword now; meaning and beliefs follow"
            if prepared.vectors is None
            else "Beliefs follow"
        )
        notes += [f"Stored as {count(len(ids), 'memory')}. {rest} in the background.", prepared.failure]
    return Retained(
        status="stored",
        memory_ids=_shown(bank, ids),
        superseded=_changed(bank, outcome, "superseded"),
        conflicts=_changed(bank, outcome, "contested"),
        may_outdate=await _may_outdate(writer, outcome, ids),
        redacted=redacted,
        note=sentences(*notes),
        operation=key,
    )


def _shown(bank: Bank, ids: list[int]) -> list[str]:
    return [public_id(bank, "mem", memory) for memory in ids[:IDS_SHOWN]]


def _notes(bank: Bank, intake: Intake, outcome: Outcome, forgotten: int) -> list[str]:
    notes = [
        f"Replaced version {document.version} of document '{document.name}'; revise "
        f"{public_id(bank, 'doc', document.id)} with action=restore to undo, or use update_mode=append to add."
        for document in intake.replaced[:3]
    ]
    outdated = [
        belief for belief in _moved(outcome) if belief.id in outcome.supported and belief.superseded_by
    ]
    notes += [
        f"Kept as history: {public_id(bank, 'obs', belief.superseded_by or 0)} was said later and supersedes it."
        for belief in outdated[:1]
        if belief.superseded_by not in outcome.supported
    ]
    if forgotten:
        notes.append(f"Left out what had been forgotten of {count(forgotten, 'passage')}.")
    return notes


def _moved(outcome: Outcome) -> list[Observation]:
    """Each belief whose status changed, as it is now."""
    return list({belief.id: belief for belief in outcome.moved}.values())


async def _may_outdate(writer: Writer, outcome: Outcome, new: Sequence[int]) -> list[Cited]:
    cited: dict[str, Cited] = {}
    for doubt in sorted(outcome.doubts, key=lambda doubt: -doubt.chance):
        if doubt.memory not in new or len(cited) == DOUBTS_SHOWN:
            continue
        bank = (
            writer.bank
            if doubt.belief_bank == writer.bank.id
            else await banks.get(writer.db, doubt.belief_bank)
        )
        for belief in (await observations.get(writer.db, doubt.belief_bank, [doubt.belief])).values():
            if bank and belief.holds:
                id_ = public_id(bank, "obs", belief.id)
                cited[id_] = Cited(id=id_, text=masked_answer(bank, belief.text))
    return list(cited.values())


def _changed(bank: Bank, outcome: Outcome, status: Status) -> list[Cited]:
    """One of the request's own beliefs is news only if the request also holds its rival."""
    own = set(outcome.supported)
    return [
        Cited(id=public_id(bank, "obs", belief.id), text=masked_answer(bank, belief.text))
        for belief in _moved(outcome)
        if belief.status == status
        and (belief.id not in own or own & {belief.superseded_by, *belief.contested_by})
    ][:IDS_SHOWN]


async def retain_one(services: Services, name: str, request: RetainRequest) -> Retained:
    """The `retain` tool: one item or one standing question, for this bank or a linked one."""
    name = await chosen_bank(services, name, request.bank)
    if request.mental_model:
        return await _define(services, name, request)
    item = Item.model_construct(**{field: getattr(request, field) for field in Item.model_fields})
    return await retain(services, name, [item])


async def _define(services: Services, name: str, request: RetainRequest) -> Retained:
    for argument in ("document_id", "replaces"):
        if getattr(request, argument):
            raise InvalidInput(f"`{argument}` does not go with `mental_model`. Leave one of them out.")
    wanted = {"name": request.mental_model, "source_query": request.content, "tags": request.tags}
    defined = await mental_models.define(services, name, NewModel.parse(wanted))
    return Retained(
        status="stored" if defined.operation else "duplicate",
        memory_ids=[defined.id],
        redacted=defined.masker.redacted,
        note="A mental model: its answer is written in the background. Read it by name, or in brief.",
    )
