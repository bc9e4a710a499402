"""Uploading files to a bank, and exporting, merging, purging and scanning it."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from typing import IO, Any

from pydantic import Field
from starlette.responses import StreamingResponse

from keepwell.arguments import Arguments, Label
from keepwell.exceptions import InvalidInput
from keepwell.maintenance.scan import Scanned, ScanRequest, scan
from keepwell.operations.purge import Purged, PurgeRequest, purge
from keepwell.transfer.export import Format, export
from keepwell.transfer.load import merge
from keepwell.transfer.state import Report
from keepwell.transfer.uploads import FileDetails, import_uploads
from keepwell.web.rest import shapes
from keepwell.web.rest.routing import BANK, Call, Download, Endpoints

endpoints = Endpoints()

CHUNK_BYTES = 256 * 1024
MEDIA = {"jsonl": ("application/x-ndjson", "jsonl"), "markdown": ("text/markdown", "md")}


class ExportQuery(Arguments):
    format: Format = Field("jsonl", description="Only `jsonl` can be imported again.")


class MergeBody(Arguments):
    source: Label = Field(description="The bank to copy from. It is left as it is.")
    dry_run: bool = Field(False, description="Only say what would be added.")


class UploadBody(Arguments):
    files_metadata: list[FileDetails] = Field([], description="One entry for each file, in the same order.")


@endpoints.on("POST", BANK + "/files/retain", UploadBody, takes_files=True, gives=shapes.FilesImported)
async def upload_files(call: Call, body: UploadBody) -> Any:
    """Import files, all or none, as `keepwell import` does. They share one operation."""
    details = body.files_metadata or [FileDetails()] * len(call.uploads)
    if len(details) != len(call.uploads):
        raise InvalidInput(
            f"`files_metadata` needs one entry for each file: {len(call.uploads)}, and not {len(details)}."
        )
    uploaded = await import_uploads(call.services, call.bank, list(zip(call.uploads, details, strict=True)))
    return {"operation_ids": [uploaded.operation] * len(details), "report": asdict(uploaded.report)}


@endpoints.on(
    "GET", BANK + "/export", ExportQuery, gives=Download(tuple(media for media, _ in MEDIA.values()))
)
async def export_bank(call: Call, query: ExportQuery) -> Any:
    """Download a whole bank, as JSON Lines or Markdown."""
    # By way of a file, so that a slow reader holds no database connection and a failure has its status.
    with ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.TemporaryFile())
        await export(call.services.database, call.services.caller, call.bank, query.format, file)
        on_failure.pop_all()
    media_type, suffix = MEDIA[query.format]
    headers = {
        "Content-Length": str(file.tell()),
        "Content-Disposition": f'attachment; filename="{call.bank}.{suffix}"',
    }
    return StreamingResponse(_chunks(file), media_type=media_type, headers=headers)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(CHUNK_BYTES), b"")


@endpoints.on("POST", BANK + "/merge", MergeBody, needs="admin", gives=Report)
async def merge_banks(call: Call, body: MergeBody) -> Any:
    """Copy all that another bank holds into this one."""
    return asdict(await merge(call.services, body.source, call.bank, dry_run=body.dry_run))


@endpoints.on("POST", BANK + "/purge", PurgeRequest, needs="admin", gives=Purged)
async def purge_memories(call: Call, body: PurgeRequest) -> Any:
    """Forget memories in bulk, by tag, source or period."""
    return asdict(await purge(call.services, call.bank, body))


@endpoints.on("POST", BANK + "/scan", ScanRequest, needs="admin", gives=Scanned)
async def scan_bank(call: Call, body: ScanRequest) -> Any:
    """Mask the secrets that a bank already holds."""
    return asdict(await scan(call.services, call.bank, body))
