"""Documents."""

from collections import Counter
from typing import Any

from keepwell.arguments import Arguments
from keepwell.operations import documents
from keepwell.operations.erasure import DryRun
from keepwell.store.documents import text_of
from keepwell.text.plurals import count
from keepwell.web.requests import Paging, page
from keepwell.web.rest.routing import BANK, Call, Endpoints

endpoints = Endpoints()

DOCUMENT = BANK + "/documents/{id:path}"


class DocumentQuery(Paging, documents.DocumentListing):
    pass


def _shown(listed: documents.Listed) -> dict[str, Any]:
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


@endpoints.on("GET", BANK + "/documents", DocumentQuery)
async def list_documents(call: Call, query: DocumentQuery) -> Any:
    """List documents, last written first. `q` is part of an id."""
    found, total = await documents.list_documents(call.services, call.bank, query, query.limit, query.offset)
    return page(list(map(_shown, found)), total, query)


@endpoints.on("GET", DOCUMENT)
async def get_document(call: Call, _: Arguments) -> Any:
    """Show a document with the text of its current version."""
    listed, parts = await documents.get_document(call.services, call.bank, call.path["id"])
    return _shown(listed) | {
        "original_text": text_of(parts),
        "nodes_by_fact_type": Counter(p.type for p in parts),
    }


@endpoints.on("DELETE", DOCUMENT, DryRun)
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
