"""Digests: making, reviewing and undoing them."""

from typing import Any

from keepwell.arguments import Arguments
from keepwell.digests import review
from keepwell.digests.review import IngestRequest, ItemsRequest, UndoRequest
from keepwell.web.requests import Paging, page
from keepwell.web.rest import shapes
from keepwell.web.rest.routing import BANK, Call, Endpoints

endpoints = Endpoints()


class DigestQuery(review.DigestListing, Paging):
    pass


@endpoints.on("POST", BANK + "/ingest", IngestRequest, gives=review.Ingested)
async def ingest(call: Call, request: IngestRequest) -> Any:
    """Keep what is new and worth keeping from conversations or commits, as a digest."""
    return await review.ingest(call.services, call.bank, request)


@endpoints.on("GET", BANK + "/ingest/marks", gives=shapes.IngestMarks)
async def ingest_marks(call: Call, _: Arguments) -> Any:
    """Show how far each source has been ingested."""
    return {"marks": await review.ingest_marks(call.services, call.bank)}


@endpoints.on("POST", BANK + "/digests", gives=shapes.Digested)
async def digest_captured(call: Call, _: Arguments) -> Any:
    """Digest the turns captured since the last digest, without waiting for the daily run."""
    return {"kept": await review.run_daily(call.services, call.bank)}


@endpoints.on("GET", BANK + "/digests", DigestQuery, gives=shapes.Page[review.DigestSummary])
async def list_digests(call: Call, query: DigestQuery) -> Any:
    """List digests, newest first."""
    found, total = await review.list_digests(
        call.services, call.bank, query.status, query.limit, query.offset
    )
    return page(found, total, query)


@endpoints.on("GET", BANK + "/digests/{id}", gives=review.DigestPage)
async def show_digest(call: Call, _: Arguments) -> Any:
    """Show a digest with its items."""
    return await review.show(call.services, call.bank, call.path["id"])


@endpoints.on("POST", BANK + "/digests/{id}/approve", gives=review.DigestPage)
async def approve_digest(call: Call, _: Arguments) -> Any:
    """Turn a held digest's items into memories."""
    return await review.approve(call.services, call.bank, call.path["id"])


@endpoints.on("POST", BANK + "/digests/{id}/reject", ItemsRequest, gives=review.DigestPage)
async def reject_digest(call: Call, request: ItemsRequest) -> Any:
    """Discard a held digest, or some of its items."""
    return await review.reject(call.services, call.bank, call.path["id"], request.items)


@endpoints.on("POST", BANK + "/digests/{id}/undo", UndoRequest, gives=review.Undone)
async def undo_digest(call: Call, request: UndoRequest) -> Any:
    """Erase the memories that a digest added, or some of them."""
    return await review.undo(
        call.services, call.bank, call.path["id"], request.items, dry_run=request.dry_run
    )
