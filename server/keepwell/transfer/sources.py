"""Reading the paths given to `import`: exports, folders of notes, and other systems' listings.

To import from another system, read its entries into `Note`s as `_mem0` does, and choose it in `_notes`.
"""

import hashlib
import json
import os
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from keepwell.arguments import MAX_REQUEST_BYTES
from keepwell.exceptions import InvalidInput, TooLarge
from keepwell.operations.intake import Item
from keepwell.text.clean import clean
from keepwell.text.decoding import decode
from keepwell.text.markdown import front_matter
from keepwell.text.plurals import count
from keepwell.text.timestamps import parse_timestamp, time_or_none
from keepwell.transfer.notes import Files, Note, NoteSource, note_of, too_long
from keepwell.transfer.reader import is_export


@dataclass(frozen=True)
class Export:
    file: IO[bytes]
    what: str


def open_sources(paths: Sequence[Path], encoding: str | None, stack: ExitStack) -> Export | list[NoteSource]:
    """An export is known by its first line, a note by its suffix, and anything else is taken for a listing."""
    note_sources = []
    for path in paths:
        if path.is_dir():
            note_sources.append(read_files(path, encoding))
            continue
        what = "Standard input" if str(path) == "-" else path.name
        with ExitStack() as opened:
            file = _seekable(path, opened)
            if is_export(file):
                if len(paths) > 1:
                    raise InvalidInput(f"{what} is an export of a whole bank. Import it by itself.")
                stack.push(opened.pop_all())
                return Export(file, what)
            is_note = path.suffix.lower() in SUFFIXES
            note_sources.append(read_files(path, encoding) if is_note else read_listing(file, what, encoding))
    return note_sources


def _seekable(path: Path, stack: ExitStack) -> IO[bytes]:
    """An export is read twice, so a pipe is copied first."""
    try:
        file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
        if file.seekable():
            return file
        copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(file, copy)
    except OSError as error:
        raise unreadable(path, error) from None
    return copy


SUFFIXES = (".md", ".markdown", ".mdx", ".mdc", ".txt", ".text", ".rst")
SKIPPED_FOLDERS = frozenset({"node_modules", "__pycache__", "__MACOSX", "site-packages"})
# Fields of front matter, the best first.
TIME_FIELDS = ("updated", "modified", "lastmod", "date", "created")
TAG_FIELDS = ("tags", "tag", "categories")
MAX_FILE_BYTES = 4 * MAX_REQUEST_BYTES + 4  # the longest text, in UTF-32


def read_files(path: Path, encoding: str | None) -> NoteSource:
    path = Path(os.path.normpath(path.absolute()))
    found = list(_walk(path)) if path.is_dir() else [path]
    files = [file for file in found if file == path or (file.suffix.lower() in SUFFIXES and file.is_file())]
    if not files:
        raise InvalidInput(f"{path} has no files that end in {', '.join(SUFFIXES)}. Check the path.")
    others = len(found) - len(files)
    remarks = [f"Left out {count(others, 'file')} other than Markdown and text."] if others else []

    def read(file: Path) -> Item | None:
        note = _note(file, source.name(file), encoding, [])
        return note.item if note else None

    def notes(names: Mapping[Path, str]) -> Iterator[Note]:
        for file in files:
            note = _note(file, names[file], encoding, remarks)
            if note:
                yield note

    source = Files(path if path.is_dir() else path.parent, files, read)
    return NoteSource(len(files), notes, remarks, source)


def _walk(folder: Path) -> Iterator[Path]:
    """Links to folders are not followed."""

    def refuse(error: OSError) -> None:
        raise unreadable(error.filename, error)

    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in SKIPPED_FOLDERS)
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith((".", "~$")))


def unreadable(path: Path | str, error: OSError) -> InvalidInput:
    return InvalidInput(f"{clean(str(path))} cannot be read: {error.strerror}. Nothing was imported.")


def _text_of(data: bytes, what: str, encoding: str | None, remarks: list[str]) -> str:
    decoded = decode(data, what, encoding)
    if decoded.remark:
        remarks.append(decoded.remark)
    return decoded.text


def _note(file: Path, name: str, encoding: str | None, remarks: list[str]) -> Note | None:
    try:
        status = file.stat()
        if status.st_size > MAX_FILE_BYTES:
            raise too_long(name)
        text = _text_of(file.read_bytes(), name, encoding, remarks)
    except OSError as error:
        raise unreadable(file, error) from None
    fields, body = front_matter(clean(text))
    named = {key.lower(): value for key, value in fields.items()}
    title = named.get("title") if isinstance(named.get("title"), str) else None
    content = body.lstrip("\n") if body.strip() else title
    if not content:
        remarks.append(f"{name} is empty.")
        return None
    said_at = _written_time(name, named, remarks) or datetime.fromtimestamp(status.st_mtime, UTC)
    item = {"content": content, "context": title, "tags": _tags(named), "metadata": fields}
    return note_of(name, name, item | {"timestamp": min(said_at, datetime.now(UTC))})


def _written_time(name: str, fields: dict[str, Any], remarks: list[str]) -> datetime | None:
    for field in TIME_FIELDS:
        written = fields.get(field)
        if written:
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


MAX_LISTING_BYTES = 64 * 1024 * 1024  # it is parsed whole
LISTS = ("results", "items", "memories")
TOTALS = ("count", "total")
MEM0_TAGS = {"user_id": "user", "agent_id": "agent", "app_id": "app", "run_id": "run"}
HINDSIGHT_DETAILS = ("document_id", "fact_type", "occurred_start", "occurred_end")
_VISIBLE = re.compile(r"[^\s\ufeff\x1a]")
EXPECTED = (
    "Give an export as it was written, or a listing whose entries have `memory` (Mem0) or `text` (Hindsight)."
)

Entry = dict[str, Any]


def read_listing(file: IO[bytes], what: str, encoding: str | None) -> NoteSource:
    """One answer of the listing call, a bare list, or several of either in a row, as in JSON Lines."""
    data = file.read(MAX_LISTING_BYTES + 1)
    if len(data) > MAX_LISTING_BYTES:
        raise TooLarge(f"{what} is over the limit of 64 MiB for a listing. Import its pages one by one.")
    remarks: list[str] = []
    text = _text_of(data, what, encoding, remarks)
    pages = list(_values(text, what))
    entries = [entry for page in pages for entry in _entries(page)]
    if not entries:
        raise InvalidInput(f"{what} lists no memories. {EXPECTED}")
    totals = [page.get(name) for page in pages if isinstance(page, dict) for name in TOTALS]
    total = max((number for number in totals if isinstance(number, int)), default=0)
    if total > len(entries):
        remarks.append(
            f"{what} has {len(entries)} of {total} memories. Import the listing's other pages too."
        )
    return NoteSource(len(entries), lambda _: _notes(entries, what, remarks), remarks)


def _values(text: str, what: str) -> Iterator[Any]:
    decoder = json.JSONDecoder(strict=False)
    position = 0
    while True:
        start = _VISIBLE.search(text, position)
        if start is None:
            return
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            line, problem = getattr(error, "lineno", 1), getattr(error, "msg", "too deep or too long")
            raise InvalidInput(
                f"{what}, line {line}: it is not JSON ({problem.removesuffix(' at')}). Nothing was imported. "
                "Save the listing again, as JSON."
            ) from None
        yield value


def _entries(page: Any) -> list[Any]:
    """Some releases of Mem0 nest one `results` in another."""
    if isinstance(page, dict):
        inner = next((page[name] for name in LISTS if isinstance(page.get(name), list | dict)), None)
        return [page] if inner is None else _entries(inner)
    return page if isinstance(page, list) else [page]


def _notes(entries: list[Any], what: str, remarks: list[str]) -> Iterator[Note]:
    skipped: Counter[str] = Counter()
    for number, given in enumerate(entries, 1):
        where = f"{what}, entry {number}"
        entry = {_snake_case(key): value for key, value in given.items()} if isinstance(given, dict) else {}
        text = entry.get("memory", entry.get("text", ()))
        if not isinstance(text, str | None):
            raise InvalidInput(f"{where} is not a memory. Nothing was imported. {EXPECTED}")
        reason = _reason_to_skip(entry, text or "")
        if reason:
            skipped[reason] += 1
        else:
            yield _mem0(entry, where) if "memory" in entry else _hindsight(entry, where)
    remarks += [f"Left out {number} of {what}: {reason}." for reason, number in skipped.items()]


def _snake_case(key: str) -> str:
    """The JavaScript clients write `userId`."""
    return re.sub(r"(?<=[a-z])[A-Z]", r"_\g<0>", key.strip()).lower()


def _reason_to_skip(entry: Entry, text: str) -> str | None:
    if not clean(text).strip():
        return "empty"
    if entry.get("state") in ("invalidated", "deleted"):
        return "withdrawn at the source"
    if (entry.get("fact_type") or entry.get("type")) == "observation":
        return "observations, which Keepwell draws from the facts itself"
    expiry = str(entry.get("expiration_date"))[:10]
    if re.fullmatch(r"\d{4}-\d\d-\d\d", expiry) and expiry < datetime.now(UTC).date().isoformat():
        return "expired"
    return None


def _mem0(entry: Entry, where: str) -> Note:
    tags = [
        f"{prefix}:{str(entry[field]).strip()}" for field, prefix in MEM0_TAGS.items() if entry.get(field)
    ]
    fields = {
        "content": entry["memory"],
        "timestamp": _listed_time(entry, "updated_at", "created_at"),
        "tags": tags + _listed(entry.get("categories")),
        "metadata": entry.get("metadata"),
    }
    role = entry.get("attributed_to") or entry.get("role")
    return note_of(where, _name("mem0", entry), fields, role if role in ("user", "assistant") else None)


def _hindsight(entry: Entry, where: str) -> Note:
    details, own = (
        {name: entry[name] for name in HINDSIGHT_DETAILS if entry.get(name)},
        entry.get("metadata") or {},
    )
    fields = {
        "content": entry["text"],
        "context": entry.get("context"),
        "timestamp": _listed_time(entry, "mentioned_at", "date", "var_date", "updated_at"),
        "tags": entry.get("tags"),
        "metadata": details | own if isinstance(own, dict) else own,
    }
    return note_of(where, _name("hindsight", entry), fields)


def _name(system: str, entry: Entry) -> str:
    own = entry.get("id") or hashlib.sha256(json.dumps(entry, sort_keys=True).encode()).hexdigest()[:16]
    return f"{system}:{own}"


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _listed_time(entry: Entry, *names: str) -> Any:
    value = next((entry[name] for name in names if entry.get(name)), None)
    if isinstance(value, int | float):
        return time_or_none(value) or value
    return value
