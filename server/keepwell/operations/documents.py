"""Documents by the `document_id` that they were given or, if none, by their own id."""

from dataclasses import dataclass

from keepwell.arguments import Arguments, Label, Tags
from keepwell.exceptions import NotFound
from keepwell.lookup import require
from keepwell.operations.erasure import Forgotten, erasing
from keepwell.operations.erasure_plan import Target
from keepwell.services import Services
from keepwell.store import banks, documents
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


async def _locate(db: Session, bank: Bank, document_id: str) -> Document:
    found = await documents.named(db, bank.id, [document_id])
    for document in found or await documents.get(db, bank.id, [number_of(bank, "doc", document_id) or 0]):
        return document
    raise _missing(bank, document_id)


def _missing(bank: Bank, document_id: str) -> NotFound:
    return NotFound(f"Bank '{bank.name}' has no document {document_id[:80]!r}. GET /documents lists them.")
