"""Importing notes, and following what has been edited, renamed and deleted since their last import."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from keepwell.exceptions import Conflict, InvalidInput
from keepwell.operations import indexing
from keepwell.operations.entities import add_mentions
from keepwell.operations.intake import (
    Intake,
    Item,
    Split,
    draft_items,
    masked_item,
    next_version,
    split_items,
    store_drafts,
    without_forgotten,
)
from keepwell.secrets.masking import Masker
from keepwell.services import Services
from keepwell.store import documents, requests, rows
from keepwell.store.banks import Writer
from keepwell.text.clean import clean
from keepwell.text.file_names import SUFFIXES
from keepwell.text.plurals import count
from keepwell.transfer import tracking
from keepwell.transfer.note import Note, NoteSource
from keepwell.transfer.state import Progress, Report, all_or_nothing, no_progress

BATCH = 250
BATCH_CHARACTERS = 500_000
LONGEST_ENTITY = 120


class Emptied(Conflict):
    """A folder has lost every note, as it also seems to when its disk is not mounted."""


@dataclass(frozen=True)
class _Plan:
    source: NoteSource
    names: tracking.Names
    earlier: list[str]  # the documents that its last import gave, by the names that they have now

    def notes(self) -> Iterator[Note]:
        for note in self.source.notes(self.names.of_files):
            yield replace(note, within=()) if self.names.is_copy else note


async def import_notes(
    services: Services,
    name: str,
    note_sources: list[NoteSource],
    *,
    dry_run: bool = False,
    progress: Progress = no_progress,
    operation: str | None = None,
    retire_all: bool = False,
) -> Report:
    """With `operation`, the background work can be followed under that id.

    `retire_all` confirms that a folder which has no notes left was emptied on purpose.
    """
    report, done = Report(name, dry_run), 0
    stored: list[int] = []
    total = sum(source.total for source in note_sources)
    async with all_or_nothing(services, report, "import") as writer:
        masker = Masker(writer.bank, "imported")
        plans = [await _plan(writer, masker, source, report) for source in note_sources]
        seen: dict[str, int] = {}
        notes = (note for plan in plans for note in plan.notes())
        for batch in _batches(_first_of_each(notes, seen, report)):
            changed = await tracking.changed_among(writer, batch)
            report.unchanged += len(batch) - len(changed)
            intake = await _store(services, writer, await _pieces(masker, changed), report, operation)
            stored += [memory.id for memory in intake.memories]
            await _link_entities(writer, changed, intake)
            done += len(batch)
            progress(done, total)
        for plan in plans:
            await _retire(writer, _gone(plan, seen, retire_all or dry_run), report)
        report.notes += [remark for source in note_sources for remark in source.remarks]
        report.note_secrets(masker)
        if operation:
            await requests.save(writer.db, writer.bank.id, operation, operation, stored, writer.now)
        writer.changes_evidence = bool(
            report.memories or report.retired_documents or report.renamed_documents
        )
    return report


async def _plan(writer: Writer, masker: Masker, source: NoteSource, report: Report) -> _Plan:
    """Name the files' documents. A renamed file takes its document along, and so is no second proof."""
    earlier = await tracking.imported_from(writer, source.place) if source.place else []
    files = source.files
    if files is None:
        return _Plan(source, tracking.Names({}), earlier)
    if not files.paths and not earlier:
        folder = clean(str(files.folder))
        raise InvalidInput(f"{folder} has no files that end in {', '.join(SUFFIXES)}. Check the path.")
    if source.place:
        earlier = earlier or await tracking.follow_move(writer, files)
        await tracking.note_folder(writer, source.place)
    names = await tracking.name_files(writer, files)
    unusual = [path for path, name in names.of_files.items() if name != files.name(path)]
    if unusual:
        report.notes.append(f"{clean(str(unusual[0]))} is the document '{names.of_files[unusual[0]]}'.")
    gone = sorted(set(earlier) - set(names.of_files.values()))
    renamed = await tracking.renamed_among(writer, files, names.of_files, gone)
    for document in await documents.named(writer.db, writer.bank.id, list(renamed)):
        old = document.name or ""
        new = masker.name(renamed[old], "document_id")
        await rows.change(writer.db, "documents", writer.bank.id, {"id": document.id}, {"name": new})
        await tracking.move_marks(writer, old, new)
        report.renamed_documents[old] = new
    return _Plan(source, names, [renamed.get(name, name) for name in earlier])


def _gone(plan: _Plan, seen: Mapping[str, int], retire_all: bool) -> list[str]:
    source, names = plan.source, plan.names.of_files
    unread = {names[path] for path in source.unread}
    gone = sorted(name for name in plan.earlier if name not in seen and name not in unread)
    is_emptied = source.files is not None and seen.keys().isdisjoint(names.values())
    if gone and is_emptied and not retire_all:
        raise Emptied(f"{source.place} has no notes left, and gave {count(len(gone), 'document')} before.")
    return gone


async def _retire(writer: Writer, names: Sequence[str], report: Report) -> None:
    """Each document gets a version with nothing in it. One that has since been retained over stays."""
    db, bank = writer.db, writer.bank.id
    for document in await documents.named(db, bank, names):
        parts = await documents.parts(db, bank, document.id, document.version)
        if parts and all(part.origin == "imported" for part in parts):
            emptied, retired = await next_version(writer, document, writer.now)
            await documents.save(db, bank, [replace(emptied, last_request="", updated_at=writer.now)])
            await indexing.queue(writer, "judge", retired)
            report.retired_documents.append(document.name or "")
    await tracking.clear_marks(writer, names)


async def _link_entities(writer: Writer, notes: Sequence[Note], intake: Intake) -> None:
    """A name must stand in the stored words, so that none comes in that was masked or forgotten."""
    entities = {note.name: note.entities for note in notes}
    mentions: defaultdict[str, list[int]] = defaultdict(list)
    for item, own in intake.by_item:
        for name in dict.fromkeys(entities.get(item.document_id or "", ())):
            whole_words = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.IGNORECASE)
            mentions[name] += [memory.id for memory in own if whole_words.search(memory.with_heading)]
    for name, ids in mentions.items():
        if ids and len(name) <= LONGEST_ENTITY:
            await add_mentions(writer, name, ids)


def _first_of_each(notes: Iterable[Note], seen: dict[str, int], report: Report) -> Iterator[Note]:
    """Pages of a listing may overlap. Two different notes of one name would replace each other for ever."""
    for note in notes:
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


async def _pieces(masker: Masker, notes: list[Note]) -> list[Split]:
    splits = await split_items([_masked(masker, note) for note in notes])
    return [
        (item, [replace(piece, role=piece.role or note.role) for piece in pieces])
        for note, (item, pieces) in zip(notes, splits, strict=True)
    ]


def _masked(masker: Masker, note: Note) -> Item:
    try:
        return masked_item(masker, note.item)
    except InvalidInput as error:
        raise InvalidInput(f"{note.where}: {error}") from None


async def _store(
    services: Services, writer: Writer, splits: list[Split], report: Report, operation: str | None
) -> Intake:
    splits, forgotten = await without_forgotten(writer.db, writer.bank, splits)
    known = await documents.named(writer.db, writer.bank.id, [item.document_id or "" for item, _ in splits])
    intake = await store_drafts(writer, await draft_items(splits, "imported", writer.now), known, "")
    new = intake.memories
    await indexing.queue(writer, "embed", new, operation)
    await indexing.queue(writer, "judge", new + intake.retired, operation)
    if services.llm:
        await indexing.queue(writer, "extract", new, operation)
    report.memories += len(new)
    for document in intake.replaced:
        report.note_replaced(document)
    report.documents += len(splits) - len(intake.replaced)
    report.forgotten += forgotten
    return intake
