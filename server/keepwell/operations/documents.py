"""Documents by the `document_id` that they were given or, if none, by their own id."""

from dataclasses import dataclass, replace

from keepwell.arguments import Arguments, Label, Tags
from keepwell.beliefs.claims import speaker_of
from keepwell.exceptions import NotFound
from keepwell.lookup import require
from keepwell.operations import indexing
from keepwell.operations.entities import unlink_entities
from keepwell.operations.erasure import Forgotten, erasing
from keepwell.operations.erasure_plan import Target
from keepwell.secrets.masking import Masker
from keepwell.services import Services
from keepwell.store import banks, documents, inference, memories
from keepwell.store.banks import Writer
from keepwell.store.database import Session
from keepwell.store.documents import Summary
from keepwell.store.filters import Filter
from keepwell.store.ids import number_of, public_id
from keepwell.store.records import Bank, Document, Memory
from keepwell.vocabulary import TagsMatch


class DocumentListing(Arguments):
    q: Label = ""
    tags: Tags = []
    tags_match: TagsMatch = "any_strict"


@dataclass(frozen=True)
class Listed:
    bank: Bank
    summary: Summary

    @property
    def record_id(self) -> str:
        return public_id(self.bank, "doc", self.summary.id)


async def list_documents(
    services: Services, name: str, wanted: DocumentListing, limit: int, offset: int
) -> tuple[list[Listed], int]:
    only = Filter(tags=tuple(wanted.tags), tags_match=wanted.tags_match)
    async with services.database.read() as db:
        bank = await banks.find(db, name)
        if bank is None:
            return [], 0
        found, total = await documents.page(
            db, bank.id, only, containing=wanted.q, limit=limit, offset=offset
        )
    return [Listed(bank, summary) for summary in found], total


async def get_document(services: Services, name: str, document_id: str) -> tuple[Listed, list[Memory], str]:
    """With the memories of its current version, and the text that they make up."""
    async with services.database.read() as db:
        bank = await require(services, db, name)
        document = await _locate(db, bank, document_id)
        for summary in await documents.summaries(db, bank.id, [document.id]):
            parts = await documents.parts(db, bank.id, summary.id, summary.version)
            return Listed(bank, summary), parts, documents.text_of(parts)
    raise _missing(bank, document_id)


async def forget_document(
    services: Services, name: str, document_id: str, *, dry_run: bool = False
) -> Forgotten:
    """Every version. Unlike `forget`, this never takes the name for that of another kind of record."""
    async with erasing(services, name, "forget", dry_run=dry_run) as eraser:
        db, bank = eraser.db, eraser.bank
        document = await _locate(db, bank, document_id)
        target = Target(await documents.parts(db, bank.id, document.id))
        return await eraser.erase(target, public_id(bank, "doc", document.id))


async def retag_document(services: Services, name: str, document_id: str, tags: list[str]) -> Masker:
    """Every version gets the tags, so that `as_of` shows nothing through a tag that was taken away."""
    async with services.writing(name, "retag") as writer:
        db, bank = writer.db, writer.bank
        document = await _locate(db, bank, document_id)
        masker = Masker(bank)
        tags = masker.tags(tags)
        parts = await documents.parts(db, bank.id, document.id)
        changed = [part for part in parts if set(part.tags) != set(tags)]
        changed += await _derived_to_retag(writer, changed)
        await memories.set_tags(db, bank.id, [memory.id for memory in changed], tags)
        # A `user:` tag says who "I" is, which is part of a belief's text.
        reworded = [each for each in changed if speaker_of(each) != speaker_of(replace(each, tags=tags))]
        await indexing.queue(writer, "rejudge", [each for each in reworded if each.retired_at is None])
        if changed:
            # To send the document again with its old tags is now a change, and no retry.
            await documents.save(db, bank.id, [replace(document, updated_at=writer.now, last_request="")])
        writer.changes_evidence = bool(changed)
        writer.subject = public_id(bank, "doc", document.id)
    return masker


async def _derived_to_retag(writer: Writer, changed: list[Memory]) -> list[Memory]:
    """What was drawn from these memories alone. What also rests on others fits neither's tags, and is retired."""
    db, bank, ids = writer.db, writer.bank.id, [memory.id for memory in changed]
    derived = await memories.derived_from(db, bank, ids)
    inside = {*ids, *(memory.id for memory in derived)}
    mixed = [
        each.id for each in derived if not inside.issuperset(await inference.sources_of(db, bank, each.id))
    ]
    mixed += [memory.id for memory in await memories.derived_from(db, bank, mixed)]
    retired = [memory for memory in derived if memory.id in mixed and memory.retired_at is None]
    await memories.retire(writer, retired, writer.now)
    await unlink_entities(writer, retired)
    await indexing.queue(writer, "judge", retired)
    return [memory for memory in derived if memory.id not in mixed]


async def _locate(db: Session, bank: Bank, document_id: str) -> Document:
    found = await documents.named(db, bank.id, [document_id])
    for document in found or await documents.get(db, bank.id, [number_of(bank, "doc", document_id) or 0]):
        return document
    raise _missing(bank, document_id)


def _missing(bank: Bank, document_id: str) -> NotFound:
    return NotFound(f"Bank '{bank.name}' has no document {document_id[:80]!r}. GET /documents lists them.")
