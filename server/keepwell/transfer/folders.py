"""Reading Markdown and text files as notes."""

import os
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from keepwell.arguments import MAX_REQUEST_BYTES
from keepwell.exceptions import InvalidInput
from keepwell.operations.intake import Item
from keepwell.text.clean import clean
from keepwell.text.decoding import decoded
from keepwell.text.front_matter import front_matter
from keepwell.text.plurals import count
from keepwell.text.timestamps import parse_timestamp
from keepwell.transfer.identity import Files
from keepwell.transfer.notes import Note, Reading, note_of, too_long

SUFFIXES = (".md", ".markdown", ".mdx", ".mdc", ".txt", ".text", ".rst")
SKIPPED_FOLDERS = frozenset({"node_modules", "__pycache__", "__MACOSX", "site-packages"})
# Fields of front matter, the best first.
TIME_FIELDS = ("updated", "modified", "lastmod", "date", "created")
TAG_FIELDS = ("tags", "tag", "categories")
MAX_FILE_BYTES = 4 * MAX_REQUEST_BYTES + 4  # the longest text, in UTF-32


def read_files(path: Path, code_page: str | None) -> Reading:
    path = Path(os.path.normpath(path.absolute()))
    found = list(_walk(path)) if path.is_dir() else [path]
    files = [file for file in found if file == path or (file.suffix.lower() in SUFFIXES and file.is_file())]
    if not files:
        raise InvalidInput(f"{path} has no files that end in {', '.join(SUFFIXES)}. Check the path.")
    others = len(found) - len(files)
    remarks = [f"Left out {count(others, 'file')} other than Markdown and text."] if others else []

    def read(file: Path) -> Item | None:
        note = _note(file, source.name(file), code_page, [])
        return note.item if note else None

    def notes(names: Mapping[Path, str]) -> Iterator[Note]:
        for file in files:
            note = _note(file, names[file], code_page, remarks)
            if note:
                yield note

    source = Files(path if path.is_dir() else path.parent, files, read)
    return Reading(len(files), notes, remarks, source)


def _walk(folder: Path) -> Iterator[Path]:
    """Links to folders are not followed."""

    def refuse(error: OSError) -> None:
        raise unreadable(error.filename, error)

    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in SKIPPED_FOLDERS)
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith((".", "~$")))


def unreadable(path: Path | str, error: OSError) -> InvalidInput:
    return InvalidInput(f"{clean(str(path))} cannot be read: {error.strerror}. Nothing was imported.")


def _note(file: Path, name: str, code_page: str | None, remarks: list[str]) -> Note | None:
    try:
        status = file.stat()
        if status.st_size > MAX_FILE_BYTES:
            raise too_long(name)
        text, guess = decoded(file.read_bytes(), name, code_page)
    except OSError as error:
        raise unreadable(file, error) from None
    if guess:
        remarks.append(f"{name} is not Unicode, and was read as {guess}. If that is wrong, give --encoding.")
    fields, body = front_matter(clean(text))
    named = {key.lower(): value for key, value in fields.items()}
    title = named.get("title") if isinstance(named.get("title"), str) else None
    if not (content := body.lstrip("\n") if body.strip() else title):
        remarks.append(f"{name} is empty.")
        return None
    said_at = _time(name, named, remarks) or datetime.fromtimestamp(status.st_mtime, UTC)
    item = {"content": content, "context": title, "tags": _tags(named), "metadata": fields}
    return note_of(name, name, item | {"timestamp": min(said_at, datetime.now(UTC))})


def _time(name: str, fields: dict[str, Any], remarks: list[str]) -> datetime | None:
    for field in TIME_FIELDS:
        if written := fields.get(field):
            try:
                return parse_timestamp(str(written))
            except InvalidInput as error:
                remarks.append(f"{name}: `{field}` was not used. {error}")
    return None


def _tags(fields: dict[str, Any]) -> list[str]:
    tags = []
    for value in (fields.get(field) for field in TAG_FIELDS):
        if isinstance(value, str):
            value = re.split("[,;]" if re.search("[,;]", value) else r"\s", value)
        if isinstance(value, list):
            tags += [tag.strip().lstrip("#") for tag in value if isinstance(tag, str)]
    return tags
