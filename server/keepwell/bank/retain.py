"""Retain: commit the text, make it findable, and tell the caller what it changed."""

from collections.abc import Sequence
from typing import Annotated, Literal

from keepwell.bank import indexing
from keepwell.bank.answers import HIDDEN, Answer, Cited, sentences
from keepwell.bank.banks import similar_hint
from keepwell.bank.consolidate import Outcome
from keepwell.bank.defense import Screen
from keepwell.bank.finishing import finish_or_queue, start_embedding
from keepwell.bank.ids import public_id
from keepwell.bank.intake import Intake, Item, split_items, take_in, without_forgotten
from keepwell.bank.overrule import supersede
from keepwell.bank.retries import digest_of, recalled_ids, stored_before
from keepwell.bank.services import Services
from keepwell.store import documents, requests
from keepwell.store.banks import Writer
from keepwell.store.records import Bank
from keepwell.text.plurals import count
from keepwell.vocabulary import Origin, Status

IDS_SHOWN = 20
OWN_OUTPUT = "This is recall's own output, which the bank already holds. Retain only what is new."


class Retained(Answer):
    status: Literal["stored", "duplicate"]
    memory_ids: list[str]
    superseded: list[Cited] = []
    conflicts: list[Cited] = []
    redacted: list[str] = []  # the kinds of secret that were masked
    note: str | None = None
    operation: Annotated[str | None, HIDDEN] = None  # names the request's background work
    by_item: Annotated[list[tuple[Item, list[int]]], HIDDEN] = []  # each item as stored, with its memories


async def retain(
    services: Services,
    name: str,
    items: Sequence[Item],
    *,
    operation: str | None = None,
    origin: Origin = "retained",
) -> Retained:
    async with services.writing(name, "retain", create=True) as writer:
        return await retain_with(services, writer, items, operation=operation, origin=origin)


async def retain_with(
    services: Services,
    writer: Writer,
    items: Sequence[Item],
    *,
    operation: str | None = None,
    origin: Origin = "retained",
    reason: str | None = None,
) -> Retained:
    db, bank = writer.db, writer.bank
    screen = Screen(bank, origin)
    items, operation = await screen.items(items), operation and screen.name(operation, "operation_id")
    digest = digest_of(items)
    key = operation or digest
    if len(items) == 1 and (cited := recalled_ids(bank, items[0].content)):
        return Retained(status="duplicate", memory_ids=cited[:IDS_SHOWN], note=OWN_OUTPUT)
    known = await documents.named(db, bank.id, list({item.document_id for item in items if item.document_id}))
    if (earlier := await stored_before(writer, key, digest, known)) is not None:
        return Retained(
            status="duplicate", memory_ids=_shown(bank, earlier), redacted=screen.redacted, operation=key
        )

    split, forgotten = await without_forgotten(writer, await split_items(items), origin)
    embedding = start_embedding(services, [piece for _, pieces in split for piece in pieces])
    intake = await take_in(writer, split, known, digest, origin)
    ids = [memory.id for memory in intake.memories]
    outcome, delay = await finish_or_queue(services, writer, intake.memories, intake.retired, embedding, key)
    for item, new in intake.by_item:
        if item.replaces:
            await supersede(services, writer, item.replaces, new, outcome, reason)
    await requests.save(db, bank.id, key, digest, ids, writer.now)
    writer.subject = count(len(ids), "memory")
    await indexing.index_when_large(services, db, bank, writer.memory_count)

    created = writer.created and sentences(
        f"Created bank '{bank.name}'.", await similar_hint(services, db, bank.name)
    )
    note = sentences(created or None, *_notes(bank, intake, outcome, forgotten), screen.warning, delay)
    return Retained(
        status="stored",
        memory_ids=_shown(bank, ids),
        superseded=_changed(bank, outcome, "superseded"),
        conflicts=_changed(bank, outcome, "contested"),
        redacted=screen.redacted,
        note=note,
        operation=key,
        by_item=[(item, [memory.id for memory in new]) for item, new in intake.by_item],
    )


def _shown(bank: Bank, memories: list[int]) -> list[str]:
    return [public_id(bank, "mem", memory) for memory in memories[:IDS_SHOWN]]


def _notes(bank: Bank, intake: Intake, outcome: Outcome, forgotten: int) -> list[str]:
    notes = [
        f"Replaced version {document.version} of document '{document.name}'; revise "
        f"{public_id(bank, 'doc', document.id)} with action=restore to undo, or use update_mode=append to add."
        for document in intake.replaced[:3]
    ]
    outdated = [b for number in outcome.supported if (b := outcome.moved.get(number)) and b.superseded_by]
    notes += [
        f"Kept as history: {public_id(bank, 'obs', belief.superseded_by or 0)} was said later and supersedes it."
        for belief in outdated[:1]
        if belief.superseded_by not in outcome.supported
    ]
    if forgotten:
        notes.append(f"Left out what had been forgotten of {count(forgotten, 'passage')}.")
    return notes


def _changed(bank: Bank, outcome: Outcome, status: Status) -> list[Cited]:
    """One of the request's own beliefs is news only if the request also holds its rival."""
    own = set(outcome.supported)
    return [
        Cited(id=public_id(bank, "obs", belief.id), text=belief.text)
        for belief in outcome.moved.values()
        if belief.status == status
        and (belief.id not in own or own & {belief.superseded_by, *belief.contested_by})
    ][:IDS_SHOWN]
