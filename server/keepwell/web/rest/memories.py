"""Routes that retain, list, read, revise and forget memories, beliefs and documents."""

from collections import Counter
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from keepwell.arguments import MAX_ITEMS, Arguments, Label, QueryText, Tags
from keepwell.operations import documents, forget, listing, read, revise
from keepwell.operations.erasure import DryRun
from keepwell.operations.intake import ItemWithEntities
from keepwell.operations.purge import ClearRequest, clear
from keepwell.operations.records import ChangeRecord, MemoryRecord, ObservationRecord
from keepwell.operations.retain import retain
from keepwell.text.plurals import count
from keepwell.vocabulary import Status
from keepwell.web.requests import Paging, page
from keepwell.web.rest import shapes
from keepwell.web.rest.routing import BANK, Call, Endpoints

endpoints = Endpoints()

DOCUMENT = BANK + "/documents/{id:path}"


class RestItem(ItemWithEntities):
    harmless: ClassVar = {"resolve_entities": (True,), "observation_scopes": ("combined", "shared")}

    @model_validator(mode="before")
    @classmethod
    def _other_spellings(cls, raw: Any) -> Any:
        """Content may come as blocks of text. A timeless item is dated by its arrival, like any other."""
        if isinstance(raw, dict) and raw.get("timestamp") == "unset":
            raw = raw | {"timestamp": None}
        if isinstance(raw, dict) and isinstance(raw.get("content"), list):
            raw = raw | {"content": "\n\n".join(map(_text_of_block, raw["content"]))}
        return raw

    def with_tags(self, tags: list[str]) -> Self:
        return self.parse(dict(self) | {"tags": self.tags + tags}) if tags else self


def _text_of_block(block: Any) -> str:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
    raise ValueError(
        "`content` must be a string or blocks of type `text`. Keepwell stores no images or files"
    )


class RetainBody(Arguments):
    items: list[RestItem]
    in_background: bool = Field(
        False, alias="async", description="The text is committed before the answer either way."
    )
    document_tags: Tags = []
    operation_id: Label | None = Field(None, description="A repeat of this id is a retry.")
    origin: Literal["retained", "captured", "imported"] = "retained"

    @field_validator("items", mode="before")
    @classmethod
    def _bounded(cls, items: Any) -> Any:
        if isinstance(items, list) and len(items) > MAX_ITEMS:
            raise ValueError(f"there are {len(items)}, and the limit is {MAX_ITEMS} items in a batch")
        return items


class ListQuery(Paging, listing.MemoryListing):
    harmless: ClassVar = {"state": ("valid",)}


@endpoints.on("POST", BANK + "/memories", RetainBody, gives=shapes.BatchRetained)
async def retain_memories(call: Call, body: RetainBody) -> Any:
    """Retain a batch of items, all or none."""
    items = [item.with_tags(body.document_tags) for item in body.items]
    retained = await retain(call.services, call.bank, items, operation=body.operation_id, origin=body.origin)
    return retained.compact() | {
        "success": True,
        "bank_id": call.bank,
        "items_count": len(items),
        "async": body.in_background,
        "operation_id": retained.operation,
    }


@endpoints.on(
    "GET", BANK + "/memories/list", ListQuery, gives=shapes.Page[shapes.ListedMemory | shapes.ListedBelief]
)
async def list_memories(call: Call, query: ListQuery) -> Any:
    """List memories, newest first; or beliefs, with `type=observation`."""
    records, total = await listing.list_memories(call.services, call.bank, query, query.limit, query.offset)
    return page(list(map(_listed, records)), total, query)


def _listed(record: MemoryRecord | ObservationRecord) -> dict[str, Any]:
    if isinstance(record, MemoryRecord):
        return dict(record) | {"fact_type": record.type, "mentioned_at": record.date}
    supporting = [item.memory_id for item in record.evidence if item.stance == "supports"]
    return dict(record) | {
        "fact_type": record.type,
        "date": record.held_from,
        "source_memory_ids": supporting,
    }


class ReadQuery(Arguments):
    max_tokens: int = Field(100_000, ge=1)
    cursor: str | None = None


@endpoints.on("GET", BANK + "/memories/{id}", ReadQuery, gives=shapes.RecordPage)
@endpoints.on("GET", BANK + "/records/{id:path}", ReadQuery, gives=shapes.RecordPage)
async def read_record(call: Call, query: ReadQuery) -> Any:
    """Show any record, as the `read` tool does."""
    request = read.ReadRequest.parse({"id": call.path["id"], **dict(query)})
    return (await read.read(call.services, call.bank, request)).compact()


@endpoints.on("POST", BANK + "/revise", revise.ReviseRequest, gives=revise.Revised)
async def revise_record(call: Call, body: revise.ReviseRequest) -> Any:
    """Correct, retract, confirm, restore, pin or unpin, as the `revise` tool does."""
    return (await revise.revise(call.services, call.bank, body)).compact()


@endpoints.on("DELETE", BANK + "/memories/{id:path}", DryRun, gives=shapes.RecordErased)
@endpoints.on("DELETE", BANK + "/observations/{id}", DryRun, gives=shapes.RecordErased)
async def forget_record(call: Call, query: DryRun) -> Any:
    """Erase a record, as the `forget` tool does."""
    request = forget.ForgetRequest.parse({"id": call.path["id"]})
    forgotten = await forget.forget(call.services, call.bank, request, dry_run=query.dry_run)
    return forgotten.compact() | {"success": True}


@endpoints.on("DELETE", BANK + "/memories", ClearRequest, needs="admin", gives=shapes.MemoriesCleared)
async def clear_memories(call: Call, query: ClearRequest) -> Any:
    """Erase a bank's memories and what was derived from them. Its settings, directives and questions stay."""
    cleared = await clear(call.services, call.bank, query)
    verb = "Would erase" if query.dry_run else "Erased"
    return cleared.compact() | {
        "success": True,
        "message": f"{verb} {count(cleared.memories, 'memory')}.",
        "deleted_count": cleared.memories,
    }


class ObservationQuery(Paging):
    status: Status | Literal["current", "all"] = "current"
    q: QueryText = ""


@endpoints.on("GET", BANK + "/observations", ObservationQuery, gives=shapes.Page[ObservationRecord])
async def list_observations(call: Call, query: ObservationQuery) -> Any:
    """List beliefs with their evidence, newest first. `current` is active and contested."""
    found, total = await listing.list_observations(
        call.services, call.bank, query.status, query.q, query.limit, query.offset
    )
    return page(found, total, query)


@endpoints.on("GET", BANK + "/observations/{id}", gives=ObservationRecord)
async def get_observation(call: Call, _: Arguments) -> Any:
    """Show a belief with its evidence."""
    return (await listing.observation(call.services, call.bank, call.path["id"]))[0]


@endpoints.on("GET", BANK + "/memories/{id}/history", gives=shapes.Items[ChangeRecord])
@endpoints.on("GET", BANK + "/observations/{id}/history", gives=shapes.Items[ChangeRecord])
async def observation_history(call: Call, _: Arguments) -> Any:
    """List a belief's changes, oldest first."""
    return {"items": (await listing.observation(call.services, call.bank, call.path["id"]))[1]}


class DocumentQuery(Paging, documents.DocumentListing):
    pass


def _document(listed: documents.Listed) -> dict[str, Any]:
    summary = listed.summary
    return {
        "id": summary.name or listed.record_id,
        "record_id": listed.record_id,
        "bank_id": listed.bank.name,
        "version": summary.version,
        "content_hash": summary.content_hash,
        "text_length": summary.text_length,
        "memory_unit_count": summary.memory_count,
        "tags": summary.tags,
        "document_metadata": summary.metadata,
        "created_at": summary.created_at,
        "updated_at": summary.updated_at,
    }


@endpoints.on("GET", BANK + "/documents", DocumentQuery, gives=shapes.Page[shapes.ListedDocument])
async def list_documents(call: Call, query: DocumentQuery) -> Any:
    """List documents, last written first. `q` is part of an id."""
    found, total = await documents.list_documents(call.services, call.bank, query, query.limit, query.offset)
    return page(list(map(_document, found)), total, query)


@endpoints.on("GET", DOCUMENT, gives=shapes.Document)
async def get_document(call: Call, _: Arguments) -> Any:
    """Show a document with the text of its current version."""
    listed, parts, text = await documents.get_document(call.services, call.bank, call.path["id"])
    return _document(listed) | {
        "original_text": text,
        "nodes_by_fact_type": Counter(p.type for p in parts),
    }


class DocumentChange(Arguments):
    harmless: ClassVar = {"observation_scopes": ("combined", "shared")}
    may_be_empty: ClassVar = ("tags",)

    tags: Tags = Field(description="They replace the document's tags. Send `[]` to leave it with none.")


@endpoints.on("PATCH", DOCUMENT, DocumentChange, gives=shapes.DocumentChanged)
async def change_document(call: Call, body: DocumentChange) -> Any:
    """Replace the tags of a document, in every version and in what was derived from it."""
    masker = await documents.retag_document(call.services, call.bank, call.path["id"], body.tags)
    return {"success": True} | masker.notice


@endpoints.on("DELETE", DOCUMENT, DryRun, gives=shapes.DocumentErased)
async def delete_document(call: Call, query: DryRun) -> Any:
    """Erase every version of a document, and what was derived from it."""
    forgotten = await documents.forget_document(
        call.services, call.bank, call.path["id"], dry_run=query.dry_run
    )
    verb = "Would erase" if query.dry_run else "Erased"
    return forgotten.compact() | {
        "success": True,
        "message": f"{verb} the document and its {count(forgotten.memories, 'memory')}.",
        "document_id": call.path["id"],
        "memory_units_deleted": forgotten.memories,
    }
