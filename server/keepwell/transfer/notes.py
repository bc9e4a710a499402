"""Importing notes, which is what files and other systems' listings are read as."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from keepwell.arguments import MAX_REQUEST_BYTES
from keepwell.exceptions import InvalidInput, TooLarge
from keepwell.operations import indexing
from keepwell.operations.intake import (
    Item,
    Split,
    draft_items,
    masked_item,
    split_items,
    store_drafts,
    without_forgotten,
)
from keepwell.secrets.masking import Screen
from keepwell.services import Services
from keepwell.store import documents
from keepwell.store.banks import Writer
from keepwell.text.clean import clean
from keepwell.transfer import identity
from keepwell.transfer.report import Progress, Report, all_or_nothing, silent

BATCH = 250
BATCH_CHARACTERS = 500_000


@dataclass(frozen=True)
class Note:
    where: str  # for messages
    name: str  # of the document that it becomes
    item: Item
    role: str | None = None


@dataclass(frozen=True)
class Reading:
    """Notes that are read only as they are asked for. `remarks` grows meanwhile."""

    total: int
    notes: Callable[[Mapping[Path, str]], Iterator[Note]]  # takes the document's name for each of `files`
    remarks: list[str]
    files: identity.Files | None = None


def note_of(where: str, name: str, fields: dict[str, object], role: str | None = None) -> Note:
    try:
        item = Item.parse({key: _composed(value) for key, value in fields.items()} | {"document_id": name})
    except InvalidInput as error:
        raise InvalidInput(f"{where}: {error} Nothing was imported.") from None
    if len(item.content.encode()) > MAX_REQUEST_BYTES:
        raise too_long(where)
    return Note(where, item.document_id or name, item, role)


def _composed(value: object) -> object:
    """macOS stores accents apart from their letters, which would make the same note another."""
    if isinstance(value, list):
        return [_composed(inner) if isinstance(inner, str) else inner for inner in value]
    return unicodedata.normalize("NFC", value) if isinstance(value, str) else value


def too_long(where: str) -> TooLarge:
    return TooLarge(
        f"{where} is over the limit of {MAX_REQUEST_BYTES} bytes (4 MiB). Nothing was imported. Split it."
    )


async def import_notes(
    services: Services,
    name: str,
    readings: list[Reading],
    *,
    dry_run: bool = False,
    progress: Progress = silent,
) -> Report:
    report, done = Report(name, dry_run), 0
    total = sum(reading.total for reading in readings)
    async with all_or_nothing(services, report, "import") as writer:
        screen = Screen(writer.bank, "imported")
        sources = [reading.notes(await _names(writer, reading, report)) for reading in readings]
        for batch in _batches(_first_of_each(sources, report)):
            names = await identity.changed(writer, [note.item for note in batch])
            changed = [note for note in batch if note.name in names]
            report.unchanged += len(batch) - len(changed)
            await _store(services, writer, await _pieces(screen, changed), report)
            done += len(batch)
            progress(done, total)
        report.notes += [remark for reading in readings for remark in reading.remarks]
        report.note_secrets(screen)
        writer.changes_evidence = bool(report.memories)
    return report


async def _names(writer: Writer, reading: Reading, report: Report) -> dict[Path, str]:
    if reading.files is None:
        return {}
    names = await identity.name_files(writer, reading.files)
    unusual = [path for path, name in names.items() if name != reading.files.name(path)]
    if unusual:
        report.notes.append(f"{clean(str(unusual[0]))} is the document '{names[unusual[0]]}'.")
    return names


def _first_of_each(sources: list[Iterator[Note]], report: Report) -> Iterator[Note]:
    """Pages of a listing may overlap. Two different notes of one name would replace each other for ever."""
    seen: dict[str, int] = {}
    for note in chain.from_iterable(sources):
        if note.name not in seen:
            seen[note.name] = hash(note.item.content)
            yield note
        elif seen[note.name] == hash(note.item.content):
            report.unchanged += 1
        else:
            raise InvalidInput(
                f"{note.where} would be document '{note.name}', as would an earlier one with other text. "
                "Nothing was imported. Leave one out, or rename it."
            )


def _batches(notes: Iterable[Note]) -> Iterator[list[Note]]:
    batch: list[Note] = []
    size = 0
    for note in notes:
        if batch and (len(batch) == BATCH or size + len(note.item.content) > BATCH_CHARACTERS):
            yield batch
            batch, size = [], 0
        batch.append(note)
        size += len(note.item.content)
    if batch:
        yield batch


async def _pieces(screen: Screen, notes: list[Note]) -> list[Split]:
    splits = await split_items([_screened(screen, note) for note in notes])
    return [
        (item, [replace(piece, role=piece.role or note.role) for piece in pieces])
        for note, (item, pieces) in zip(notes, splits, strict=True)
    ]


def _screened(screen: Screen, note: Note) -> Item:
    try:
        return masked_item(screen, note.item)
    except InvalidInput as error:
        raise InvalidInput(f"{note.where}: {error}") from None


async def _store(services: Services, writer: Writer, splits: list[Split], report: Report) -> None:
    splits, forgotten = await without_forgotten(writer.db, writer.bank, splits)
    known = await documents.named(writer.db, writer.bank.id, [item.document_id or "" for item, _ in splits])
    intake = await store_drafts(writer, await draft_items(splits, "imported", writer.now), known, "")
    new = intake.memories
    await indexing.queue(writer, "embed", new)
    await indexing.queue(writer, "judge", new + intake.retired)
    if services.llm:
        await indexing.queue(writer, "extract", new)
    report.memories += len(new)
    for document in intake.replaced:
        report.note_replaced(document)
    report.documents += len(splits) - len(intake.replaced)
    report.forgotten += forgotten
