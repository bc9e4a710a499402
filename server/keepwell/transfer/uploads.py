"""Importing files that were sent over HTTP. They are read exactly as `keepwell import` reads them from disk."""

import asyncio
import hashlib
import mimetypes
import secrets
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

from pydantic import Field

from keepwell.arguments import Arguments, Label, Metadata, QueryText, Tags, Timestamp
from keepwell.exceptions import Conflict, InvalidInput
from keepwell.services import Services
from keepwell.store import banks, documents
from keepwell.text.clean import clean
from keepwell.transfer.note import Note, NoteSource, note_of
from keepwell.transfer.notes import import_notes
from keepwell.transfer.sources import Export, open_sources
from keepwell.transfer.state import Report


@dataclass(frozen=True)
class Upload:
    name: str
    media_type: str
    data: bytes

    @property
    def file_name(self) -> str:
        """Without any folder. The importer goes by the suffix, which a browser's nameless blob lacks."""
        path = PureWindowsPath(clean(self.name))
        name = path.name.strip(". ") or "file"
        return name if path.suffix else name + (mimetypes.guess_extension(self.media_type) or "")


class FileDetails(Arguments):
    """What the caller adds to what a file says of itself."""

    document_id: Label | None = Field(
        None, description="Default: the file's name, `#` and a hash of its bytes."
    )
    context: QueryText | None = None
    timestamp: Timestamp | None = None
    tags: Tags = []
    metadata: Metadata = {}


@dataclass(frozen=True)
class Uploaded:
    operation: str
    report: Report


async def import_uploads(
    services: Services, name: str, files: Sequence[tuple[Upload, FileDetails]]
) -> Uploaded:
    """All of them, or none."""
    remarks: list[str] = []
    notes: list[Note] = []
    for upload, details in files:
        notes += await asyncio.to_thread(_read, upload, details, remarks)
    operation = secrets.token_hex(16)
    source = NoteSource(len(notes), lambda _: iter(notes), remarks)
    report = await import_notes(services, name, [source], operation=operation)
    if not report.memories:
        await _require_any_stored(services, name, notes)
    return Uploaded(operation, report)


def _read(upload: Upload, details: FileDetails, remarks: list[str]) -> list[Note]:
    name = upload.file_name
    # A name alone says too little: two people may each upload a notes.md.
    document = details.document_id or f"{name[:200]}#{hashlib.sha256(upload.data).hexdigest()[:8]}"
    with ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), name)
        try:
            path.write_bytes(upload.data)
        except OSError as error:
            raise InvalidInput(
                f"{name[:80]} cannot be read: {error.strerror}. Nothing was imported."
            ) from None
        opened = open_sources([path], None, stack, temporary=True)
        if isinstance(opened, Export):
            raise InvalidInput(f"{name} is an export of a whole bank. Load it with `keepwell import`.")
        notes = [note for source in opened for note in source.notes({path: document})]
    if not notes:
        raise InvalidInput(f"{name} has no text to remember. Nothing was imported. Leave it out.")
    remarks += [remark for source in opened for remark in source.remarks]
    return [_with_details(note, details) for note in notes]


def _with_details(note: Note, details: FileDetails) -> Note:
    item = note.item
    fields = {
        "context": details.context or item.context,
        "timestamp": details.timestamp or item.timestamp,
        "tags": details.tags + item.tags,
        "metadata": item.metadata | details.metadata,
    }
    return replace(note_of(note.where, note.name, dict(item) | fields, note.role), entities=note.entities)


async def _require_any_stored(services: Services, name: str, notes: Sequence[Note]) -> None:
    """An upload that added nothing is a success only if the bank has it already."""
    async with services.database.read() as db:
        bank = await banks.find(db, name)
        if bank and await documents.named(db, bank.id, [note.name for note in notes]):
            return
    raise Conflict(
        "Nothing was stored: this text was forgotten, and no import brings it back. Retain it as text instead."
    )
