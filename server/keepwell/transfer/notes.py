"""Importing notes, which is what files and other systems' listings are read as.

A bank remembers which file each document came from and what it last held. Both are kept as keyed hashes,
since they outlive a forget.
"""

import hashlib
import hmac
import json
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from statistics import mean

from keepwell.arguments import MAX_LABEL_LENGTH, MAX_REQUEST_BYTES
from keepwell.exceptions import InvalidInput, TooLarge
from keepwell.operations import indexing
from keepwell.operations.forgotten import erasure_keys
from keepwell.operations.intake import (
    Item,
    Split,
    draft_items,
    masked_item,
    split_items,
    store_drafts,
    without_forgotten,
)
from keepwell.secrets.masking import Masker
from keepwell.services import Services
from keepwell.store import documents, marks, requests, rows
from keepwell.store.banks import Writer
from keepwell.store.records import Document
from keepwell.text.clean import clean
from keepwell.text.terms import terms
from keepwell.transfer.state import Progress, Report, all_or_nothing, no_progress

# A document's name has a mark for what was last imported under it, and one for the file that it came from.
CONTENT = marks.IMPORTED
PLACE = "import-place"
# The first release kept no place. A folder is the one that it imported if, on average, its files still
# have this share of their documents' words. The bar is not fitted.
SAME_FOLDER = 0.5


@dataclass(frozen=True)
class Files:
    """The files that one path on the command line stands for."""

    folder: Path  # absolute
    paths: list[Path]
    read: Callable[[Path], Item | None]  # None for an empty file

    def name(self, path: Path, parents: int = 0) -> str:
        """The file's path from the folder's name on, after the names of so many of the folder's parents."""
        return _label(path.parts[max(len(self.folder.parts) - 1 - parents, 1) :])

    def place(self, path: Path) -> str:
        return _composed((self.folder.resolve() / path.relative_to(self.folder)).as_posix())


@dataclass(frozen=True)
class _Mark:
    key: bytes
    value: str

    def is_of(self, text: str) -> bool:
        return _hash(self.key, text) == self.value


async def _changed_names(writer: Writer, items: Sequence[Item]) -> set[str]:
    """The names of those that differ from their last import, whatever has been done to their memories since."""
    contents = {item.document_id or "": _content(item) for item in items}
    known = await _marks(writer, CONTENT, contents)
    new = {name: text for name, text in contents.items() if name not in known or not known[name].is_of(text)}
    await _save(writer, CONTENT, new)
    return set(new)


async def name_files(writer: Writer, files: Files) -> dict[Path, str]:
    """A file keeps the name that it has. The others get the shortest names that replace nothing of another's."""
    names = await _earlier_names(writer, files)
    new = [path for path in files.paths if path not in names]
    for offered in _candidate_names(files, new, names):
        places = await _marks(writer, PLACE, offered.values())
        contents = await _marks(writer, CONTENT, offered.values())
        if places and not names and _is_copy(files, offered, contents):
            return offered
        if not places and await _may_take(writer, files, offered, contents):
            break
    await _save(writer, PLACE, {name: files.place(path) for path, name in offered.items()})
    return names | offered


async def _may_take(
    writer: Writer, files: Files, names: Mapping[Path, str], contents: Mapping[str, _Mark]
) -> bool:
    """Whether each name is free, or is that of a document which the first release made of the same file."""
    found = await documents.named(writer.db, writer.bank.id, list(names.values()))
    stored = {document.name: document for document in found}
    if stored.keys() - contents.keys():  # retained, not imported
        return False
    similarities = [
        await _similarity(writer, files, path, contents[name], stored.get(name))
        for path, name in names.items()
        if name in contents
    ]
    return not similarities or mean(similarities) >= SAME_FOLDER


async def _earlier_names(writer: Writer, files: Files) -> dict[Path, str]:
    """A file may have come in by itself or with any folder above it, so every end of its path is tried."""
    endings = {
        path: [
            *(_label(path.parts[start:]) for start in range(1, len(path.parts))),
            _hashed_name(files, path),
        ]
        for path in files.paths
    }
    known = await _marks(writer, PLACE, [name for names in endings.values() for name in names])
    return {
        path: name
        for path, names in endings.items()
        for name in names
        if name in known and known[name].is_of(files.place(path))
    }


def _candidate_names(files: Files, new: list[Path], earlier: Mapping[Path, str]) -> Iterator[dict[Path, str]]:
    """Ever longer names for the new files, starting from the length that the folder's other files have."""
    lengths = range(max(len(files.folder.parts) - 1, 1))
    used = (n for n in lengths if any(files.name(path, n) == name for path, name in earlier.items()))
    for parents in lengths[next(used, 0) :]:
        yield {path: files.name(path, parents) for path in new}
    yield {path: _hashed_name(files, path) for path in new}


def _hashed_name(files: Files, path: Path) -> str:
    return _label([f"{files.name(path)}#{_short_hash(files.place(path))}"])


def _is_copy(files: Files, names: Mapping[Path, str], contents: Mapping[str, _Mark]) -> bool:
    """A folder that was copied or moved, and has not changed since, adds nothing."""
    items = ((name, files.read(path)) for path, name in names.items())
    return all(name in contents and contents[name].is_of(_content(item)) for name, item in items if item)


async def _similarity(
    writer: Writer, files: Files, path: Path, mark: _Mark, document: Document | None
) -> float:
    """From 0 to 1, how likely it is that a document with no recorded place came from this file."""
    item = files.read(path)
    if item and mark.is_of(_content(item)):
        return 1
    status = path.stat()
    touched = datetime.fromtimestamp(max(status.st_mtime, status.st_ctime), UTC)
    if item is None or document is None or touched < document.created_at:
        return 0  # in the last case it differed already when the document was imported
    parts = await documents.parts(writer.db, writer.bank.id, document.id, document.version)
    old, new = Counter(terms(documents.text_of(parts))), Counter(terms(item.content))
    return (old & new).total() / max(old.total(), 1)


async def _marks(writer: Writer, kind: str, names: Collection[str]) -> dict[str, _Mark]:
    """The bank's own mark goes before one that came with a merged bank."""
    found: dict[str, _Mark] = {}
    for key in await erasure_keys(writer.db, writer.bank):
        hashed = {f"{kind}:{_hash(key, name)}": name for name in names if name not in found}
        stored = await rows.grouped(writer.db, "marks", writer.bank.id, "name", hashed)
        found |= {hashed[mark]: _Mark(key, row["value"]) for mark, [row] in stored.items()}
    return found


async def _save(writer: Writer, kind: str, texts: Mapping[str, str]) -> None:
    key = writer.bank.secret
    hashed = {f"{kind}:{_hash(key, name)}": _hash(key, text) for name, text in texts.items()}
    await marks.save(writer.db, writer.bank.id, hashed)


def _content(item: Item) -> str:
    """The time is left out: copying a file changes it."""
    return json.dumps([item.content.strip(), item.context, item.tags])


def _hash(key: bytes, text: str) -> str:
    return hmac.new(key, text.encode(), "sha256").hexdigest()[:32]


def _label(parts: Sequence[str]) -> str:
    name = _composed("/".join(parts)).strip()
    return name if len(name) <= MAX_LABEL_LENGTH else f"{name[:100]}…{name[-100:]}#{_short_hash(name)}"


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _composed(path: str) -> str:
    """macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", clean(path))


BATCH = 250
BATCH_CHARACTERS = 500_000


@dataclass(frozen=True)
class Note:
    where: str  # for messages
    name: str  # of the document that it becomes
    item: Item
    role: str | None = None


@dataclass(frozen=True)
class NoteSource:
    """Notes that are read only as they are asked for. `remarks` grows meanwhile."""

    total: int
    notes: Callable[[Mapping[Path, str]], Iterator[Note]]  # takes the document's name for each of `files`
    remarks: list[str]
    files: Files | None = None


def note_of(where: str, name: str, fields: dict[str, object], role: str | None = None) -> Note:
    try:
        item = Item.parse(
            {key: _composed_field(value) for key, value in fields.items()} | {"document_id": name}
        )
    except InvalidInput as error:
        raise InvalidInput(f"{where}: {error} Nothing was imported.") from None
    if len(item.content.encode()) > MAX_REQUEST_BYTES:
        raise too_long(where)
    return Note(where, item.document_id or name, item, role)


def _composed_field(value: object) -> object:
    """macOS stores accents apart from their letters, which would make the same note another."""
    if isinstance(value, list):
        return [_composed_field(inner) if isinstance(inner, str) else inner for inner in value]
    return unicodedata.normalize("NFC", value) if isinstance(value, str) else value


def too_long(where: str) -> TooLarge:
    return TooLarge(
        f"{where} is over the limit of {MAX_REQUEST_BYTES} bytes (4 MiB). Nothing was imported. Split it."
    )


async def import_notes(
    services: Services,
    name: str,
    note_sources: list[NoteSource],
    *,
    dry_run: bool = False,
    progress: Progress = no_progress,
    operation: str | None = None,
) -> Report:
    """With `operation`, the background work can be followed under that id."""
    report, done = Report(name, dry_run), 0
    stored: list[int] = []
    total = sum(source.total for source in note_sources)
    async with all_or_nothing(services, report, "import") as writer:
        masker = Masker(writer.bank, "imported")
        sources = [source.notes(await _names(writer, source, report)) for source in note_sources]
        for batch in _batches(_first_of_each(sources, report)):
            names = await _changed_names(writer, [note.item for note in batch])
            changed = [note for note in batch if note.name in names]
            report.unchanged += len(batch) - len(changed)
            stored += await _store(services, writer, await _pieces(masker, changed), report, operation)
            done += len(batch)
            progress(done, total)
        report.notes += [remark for source in note_sources for remark in source.remarks]
        report.note_secrets(masker)
        if operation:
            await requests.save(writer.db, writer.bank.id, operation, operation, stored, writer.now)
        writer.changes_evidence = bool(report.memories)
    return report


async def _names(writer: Writer, source: NoteSource, report: Report) -> dict[Path, str]:
    if source.files is None:
        return {}
    names = await name_files(writer, source.files)
    unusual = [path for path, name in names.items() if name != source.files.name(path)]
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
) -> list[int]:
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
    return [memory.id for memory in new]
