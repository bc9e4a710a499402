"""What a bank remembers of its imports: where each document came from, and what it last held.

All of it is kept as keyed hashes, since it outlives a forget.
"""

import hmac
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from statistics import mean

from keepwell.operations.forgotten import erasure_keys
from keepwell.store import documents, marks, rows
from keepwell.store.banks import Writer
from keepwell.store.records import Document
from keepwell.text.terms import terms
from keepwell.transfer.note import Files, Note, composed, label, short_hash

# A document's name has a mark for a note's `written`, `details` and `within`, and one for its file.
CONTENT = marks.IMPORTED
DETAILS = "import-details"
WITHIN = "import-within"
PLACE = "import-place"
FOLDER = "import-folder"  # An imported folder has a mark with a hash of each part of its path.
# A folder that has moved, or whose place the first release did not keep, is known again if its files
# still have this share of their documents' words, on average. The bar is not fitted.
SAME_FOLDER = 0.5


@dataclass(frozen=True)
class Names:
    of_files: dict[Path, str]
    is_copy: bool = False  # of another folder, to which the documents go on belonging


@dataclass(frozen=True)
class _Mark:
    key: bytes
    value: str

    def is_of(self, text: str) -> bool:
        return _hash(self.key, text) == self.value

    def lists(self, text: str) -> bool:
        return _hash(self.key, text) in self.value.split()


async def changed_among(writer: Writer, notes: Sequence[Note]) -> list[Note]:
    """Those that differ from their last import, whatever has been done to their memories since."""
    names = [note.name for note in notes]
    contents, details = await _marks(writer, CONTENT, names), await _marks(writer, DETAILS, names)

    def has_changed(note: Note) -> bool:
        if note.name not in contents or not contents[note.name].is_of(note.written):
            return True
        return not details[note.name].is_of(note.details) if note.name in details else note.is_read_anew

    changed = list(filter(has_changed, notes))
    await _save(writer, CONTENT, {note.name: note.written for note in changed})
    await _save(writer, DETAILS, {note.name: note.details for note in notes if note.details})
    key = writer.bank.secret
    within = {
        f"{WITHIN}:{_hash(key, note.name)}": " ".join(_hash(key, place) for place in note.within)
        for note in notes
        if note.within
    }
    await marks.save(writer.db, writer.bank.id, within)
    return changed


async def imported_from(writer: Writer, place: str) -> list[str]:
    """The names of the documents that were last seen within this folder or graph."""
    return [name for name, mark in (await _whereabouts(writer)).items() if mark.lists(place)]


async def _whereabouts(writer: Writer) -> dict[str, _Mark]:
    names = [row["name"] for row in await rows.every(writer.db, "documents", writer.bank.id) if row["name"]]
    return await _marks(writer, WITHIN, names)


async def note_folder(writer: Writer, place: str) -> None:
    key = writer.bank.secret
    parts = " ".join(_hash(key, part.casefold()) for part in Path(place).parts)
    await marks.save(writer.db, writer.bank.id, {f"{FOLDER}:{_hash(key, place)}": parts})


async def follow_move(writer: Writer, files: Files) -> list[str]:
    """The documents of a folder that is gone from the disk, if these files are that folder in a new place."""
    known = await marks.starting_with(writer.db, writer.bank.id, f"{FOLDER}:")
    root = Path(files.folder.resolve().anchor)
    gone = [name for name, parts in known.items() if _is_gone(writer.bank.secret, root, parts.split())]
    whereabouts = await _whereabouts(writer) if gone else {}
    for folder in gone:
        hashed = folder.removeprefix(f"{FOLDER}:")
        earlier = [name for name, mark in whereabouts.items() if hashed in mark.value.split()]
        names = _namesakes(files, earlier)
        contents = await _marks(writer, CONTENT, names.values())
        # Two projects' files may well share their names and many words, so one must be just as it was.
        is_alike = 2 * len(names) >= len(earlier) and any(_unchanged(files, names, contents))
        if is_alike and await _may_take(writer, files, names, contents):
            await _save(writer, PLACE, {name: files.place(path) for path, name in names.items()})
            return earlier
    return []


def _is_gone(key: bytes, root: Path, parts: Sequence[str]) -> bool:
    """Whether the folder whose path has these hashes is missing or empty. One that cannot be seen is neither."""
    if parts[0] != _hash(key, str(root).casefold()):
        return False
    folder = root
    try:
        for part in parts[1:]:
            inner = [path for path in folder.iterdir() if _hash(key, composed(path.name).casefold()) == part]
            if not inner:
                return True
            folder = inner[0]
        return not any(folder.glob("[!.]*"))
    except OSError:
        return False


def _namesakes(files: Files, names: Collection[str]) -> dict[Path, str]:
    """The document whose name ends in each file's path within its folder."""
    by_ending: dict[str, str] = {}
    for name in sorted(names, key=len, reverse=True):
        parts = name.split("/")
        by_ending |= {"/".join(parts[start:]): name for start in range(1, len(parts))}
    inner = {path: label(path.relative_to(files.folder).parts) for path in files.paths}
    # Where two files end one name, it goes to the longer path.
    by_name = {
        by_ending[inner[path]]: path
        for path in sorted(inner, key=lambda path: len(path.parts))
        if inner[path] in by_ending
    }
    return {path: name for name, path in by_name.items()}


async def renamed_among(
    writer: Writer, files: Files, names: Mapping[Path, str], gone: list[str]
) -> dict[str, str]:
    """The new name for each document that is gone, if a new file has its content or its file name."""
    if not gone:
        return {}
    taken = {each.name for each in await documents.named(writer.db, writer.bank.id, list(names.values()))}
    by_content = {
        (mark.key, mark.value): name for name, mark in (await _marks(writer, CONTENT, gone)).items()
    }
    keys = {key for key, _ in by_content}
    new = {path: name for path, name in names.items() if name not in taken}
    renamed: dict[str, str] = {}
    for path, name in new.items():
        note = files.read(path)
        if note is None:
            continue
        for key in keys:
            old = by_content.pop((key, _hash(key, note.written)), None)
            if old:
                renamed[old] = name
                break
    olds = _by_file_name(set(gone) - renamed.keys())
    news = _by_file_name(set(new.values()) - set(renamed.values()))
    return renamed | {olds[file_name]: news[file_name] for file_name in sorted(olds.keys() & news.keys())}


def _by_file_name(names: Collection[str]) -> dict[str, str]:
    """Names whose last part another has too are left out."""
    counts = Counter(PurePosixPath(name).name for name in names)
    return {PurePosixPath(name).name: name for name in names if counts[PurePosixPath(name).name] == 1}


async def move_marks(writer: Writer, old: str, new: str) -> None:
    for kind in (CONTENT, DETAILS):
        for mark in (await _marks(writer, kind, [old])).values():
            await marks.save(writer.db, writer.bank.id, {f"{kind}:{_hash(mark.key, new)}": mark.value})
    await clear_marks(writer, [old])


async def clear_marks(writer: Writer, names: Sequence[str]) -> None:
    """These are missed no more, and are imported afresh if they come back."""
    for kind in (CONTENT, WITHIN):
        await _save(writer, kind, dict.fromkeys(names, ""))


async def name_files(writer: Writer, files: Files) -> Names:
    """A file keeps the name that it has. The others get the shortest names that replace nothing of another's."""
    names = await _earlier_names(writer, files)
    new = [path for path in files.paths if path not in names]
    for offered in _candidate_names(files, new, names):
        places = await _marks(writer, PLACE, offered.values())
        contents = await _marks(writer, CONTENT, offered.values())
        if places and not names and all(_unchanged(files, offered, contents)):  # A copy adds nothing.
            return Names(offered, is_copy=True)
        if not places and await _may_take(writer, files, offered, contents):
            break
    await _save(writer, PLACE, {name: files.place(path) for path, name in offered.items()})
    return Names(names | offered)


async def _may_take(
    writer: Writer, files: Files, names: Mapping[Path, str], contents: Mapping[str, _Mark]
) -> bool:
    """Whether each name is free, or is that of a document which was made of the same file in an unknown place."""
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
            *(label(path.parts[start:]) for start in range(1, len(path.parts))),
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
    return label([f"{files.name(path)}#{short_hash(files.place(path))}"])


def _unchanged(files: Files, names: Mapping[Path, str], contents: Mapping[str, _Mark]) -> Iterator[bool]:
    """For each file, whether it is what the document of that name was last imported with."""
    notes = ((name, files.read(path)) for path, name in names.items())
    return (name in contents and contents[name].is_of(note.written) for name, note in notes if note)


async def _similarity(
    writer: Writer, files: Files, path: Path, mark: _Mark, document: Document | None
) -> float:
    """From 0 to 1, how likely it is that a document with no recorded place came from this file."""
    note = files.read(path)
    if note and mark.is_of(note.written):
        return 1
    status = path.stat()
    touched = datetime.fromtimestamp(max(status.st_mtime, status.st_ctime), UTC)
    if note is None or document is None or touched < document.created_at:
        return 0  # in the last case it differed already when the document was imported
    parts = await documents.parts(writer.db, writer.bank.id, document.id, document.version)
    old, new = Counter(terms(documents.text_of(parts))), Counter(terms(note.item.content))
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


def _hash(key: bytes, text: str) -> str:
    return hmac.new(key, text.encode(), "sha256").hexdigest()[:32]
