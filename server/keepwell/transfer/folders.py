"""Reading a file, or each file of a folder, as a note."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from keepwell.arguments import MAX_REQUEST_BYTES
from keepwell.exceptions import InvalidInput, TooLarge
from keepwell.text.clean import clean
from keepwell.text.file_names import CONVERTED_SUFFIXES, SUFFIXES, TABLE_SUFFIXES, TEXT_SUFFIXES
from keepwell.text.plurals import count
from keepwell.transfer.conversion import INSTALL, NeedsExtra, document_as_markdown, table_as_markdown
from keepwell.transfer.markdown_notes import CLAUDE_INDEX, read_markdown
from keepwell.transfer.note import NOTHING_IMPORTED, Files, Note, NoteSource, text_of, too_long, unreadable

SKIPPED_FOLDERS = frozenset({"node_modules", "__pycache__", "__MACOSX", "site-packages"})
TEMPLATE_SETTINGS = {"templates.json": "folder", "plugins/templater-obsidian/data.json": "templates_folder"}
MAX_FILE_BYTES = 4 * MAX_REQUEST_BYTES + 4  # the longest text, in UTF-32
MAX_CONVERTED_BYTES = 128 * 1024 * 1024  # most of such a file is pictures


def read_files(path: Path, encoding: str | None) -> NoteSource:
    path = Path(os.path.normpath(path.absolute()))
    is_folder = path.is_dir()
    found = list(_walk(path)) if is_folder else [path]
    templates = _template_folders(path)
    paths = [file for file in found if file == path or _is_note(file, templates)]
    others = len(found) - len(paths)
    remarks = [f"Left out {count(others, 'file')} of other kinds."] if others else []
    unread: set[Path] = set()
    has_notes = any(file.suffix.lower() in TEXT_SUFFIXES for file in paths)

    @cache
    def place_of(folder: Path) -> str:
        return files.place(folder)

    def read(file: Path) -> Note | None:
        try:
            return _note(file, files.name(file), encoding, [])
        except (InvalidInput, TooLarge):
            return None  # `notes` tells of it

    def notes(names: Mapping[Path, str]) -> Iterator[Note]:
        needing_extra = 0
        for file in paths:
            try:
                note = _note(file, names[file], encoding, remarks)
            except (InvalidInput, TooLarge) as error:
                # One attachment does not keep a folder's notes out.
                if not has_notes or file.suffix.lower() in TEXT_SUFFIXES:
                    raise
                unread.add(file)
                if isinstance(error, NeedsExtra):
                    needing_extra += 1
                else:
                    remarks.append(str(error).replace(NOTHING_IMPORTED, "It was left out."))
                continue
            if note:
                yield replace(note, within=_folders_finding(Path(place_of(file.parent), file.name)))
        if needing_extra:
            remarks.append(
                f"Left out {count(needing_extra, 'file')} in PDF, Word or HTML. Run `{INSTALL}` first."
            )

    files = Files(path if is_folder else path.parent, paths, read)
    return NoteSource(len(paths), notes, remarks, files, place_of(path) if is_folder else None, unread)


def _is_note(file: Path, templates: set[Path]) -> bool:
    """A drawing of Obsidian's Excalidraw plugin is mostly packed data."""
    is_read = file.suffix.lower() in SUFFIXES and not file.name.endswith(".excalidraw.md")
    return is_read and templates.isdisjoint(file.parents) and file.is_file()


def _template_folders(vault: Path) -> set[Path]:
    """Where an Obsidian vault keeps its templates, whose blank tasks and headings say nothing."""
    folders = set()
    for settings, field in TEMPLATE_SETTINGS.items():
        with suppress(OSError, ValueError, LookupError, TypeError):
            folders.add(vault / json.loads((vault / ".obsidian" / settings).read_bytes())[field])
    return folders - {vault}


def _walk(folder: Path) -> Iterator[Path]:
    """Links to folders are not followed."""

    def refuse(error: OSError) -> None:
        raise unreadable(error.filename, error)

    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = sorted(filter(_is_walked, folders))
        yield from (Path(parent, name) for name in sorted(filter(_is_walked, files)))


def _is_walked(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in SKIPPED_FOLDERS


def _folders_finding(file: Path) -> list[str]:
    """The folders above it whose import would read it."""
    folders: list[str] = []
    for inner in [file, *file.parents[:-1]] if file.suffix.lower() in SUFFIXES else []:
        if not _is_walked(inner.name):
            break
        folders.append(inner.parent.as_posix())
    return folders


def _note(file: Path, name: str, encoding: str | None, remarks: list[str]) -> Note | None:
    suffix = file.suffix.lower()
    try:
        status = file.stat()
        if suffix in CONVERTED_SUFFIXES and status.st_size > MAX_CONVERTED_BYTES:
            raise TooLarge(f"{name} is over the limit of 128 MiB. {NOTHING_IMPORTED} Split it.")
        if suffix not in CONVERTED_SUFFIXES and status.st_size > MAX_FILE_BYTES:
            raise too_long(name)
        data = file.read_bytes()
    except OSError as error:
        raise unreadable(file, error) from None
    text = _as_markdown(data, suffix, name, encoding, remarks) if data else ""
    note = read_markdown(text, file, name, datetime.fromtimestamp(status.st_mtime, UTC).astimezone(), remarks)
    if note is None and file.name != CLAUDE_INDEX:
        remarks.append(f"{name} is empty.")
    return note


def _as_markdown(data: bytes, suffix: str, name: str, encoding: str | None, remarks: list[str]) -> str:
    if suffix in (".html", ".htm"):
        data = text_of(data, name, encoding, remarks).encode()
    if suffix not in CONVERTED_SUFFIXES:
        text = clean(text_of(data, name, encoding, remarks))
        return table_as_markdown(text, name) if suffix in TABLE_SUFFIXES else text
    text, title = document_as_markdown(data, suffix, name)
    if not text.strip():
        raise InvalidInput(
            f"{name} has no text. {NOTHING_IMPORTED} If it is a scan, run it through OCR first."
        )
    has_title = not title or text.lstrip().startswith(("# ", title))
    return clean(text if has_title else f"# {' '.join(str(title).split())}\n\n{text}")
