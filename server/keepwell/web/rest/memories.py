"""Retain, and the memories themselves."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from keepwell.arguments import MAX_ITEMS, Arguments, Label, Tags
from keepwell.operations import forget, listing, read, revise
from keepwell.operations.erasure import DryRun
from keepwell.operations.intake import ItemWithEntities
from keepwell.operations.records import MemoryRecord, ObservationRecord
from keepwell.operations.retain import retain
from keepwell.web.requests import Paging, page
from keepwell.web.rest.routing import BANK, Call, Endpoints

endpoints = Endpoints()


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


@endpoints.on("POST", BANK + "/memories", RetainBody)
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


@endpoints.on("GET", BANK + "/memories/list", ListQuery)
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


@endpoints.on("GET", BANK + "/memories/{id}", ReadQuery)
@endpoints.on("GET", BANK + "/records/{id:path}", ReadQuery)
async def read_record(call: Call, query: ReadQuery) -> Any:
    """Show any record, as the `read` tool does."""
    request = read.ReadRequest.parse({"id": call.path["id"], **dict(query)})
    return (await read.read(call.services, call.bank, request)).compact()


@endpoints.on("POST", BANK + "/revise", revise.ReviseRequest)
async def revise_record(call: Call, body: revise.ReviseRequest) -> Any:
    """Correct, retract, confirm, restore, pin or unpin, as the `revise` tool does."""
    return (await revise.revise(call.services, call.bank, body)).compact()


@endpoints.on("DELETE", BANK + "/memories/{id:path}", DryRun)
@endpoints.on("DELETE", BANK + "/observations/{id}", DryRun)
async def forget_record(call: Call, query: DryRun) -> Any:
    """Erase a record, as the `forget` tool does."""
    request = forget.ForgetRequest.parse({"id": call.path["id"]})
    forgotten = await forget.forget(call.services, call.bank, request, dry_run=query.dry_run)
    return forgotten.compact() | {"success": True}
