"""Choosing a reader for each path given to `import`."""

import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from keepwell.exceptions import InvalidInput
from keepwell.text.file_names import INSTRUCTION_FILE, SUFFIXES
from keepwell.transfer.folders import read_files
from keepwell.transfer.note import NOTHING_IMPORTED, NoteSource, unreadable
from keepwell.transfer.other_systems import read_listing
from keepwell.transfer.reader import is_export

# Large exports of ChatGPT and Claude come in numbered parts.
_CONVERSATIONS = re.compile(r"conversations(?:-\d+)?\.json")
_BESIDE_CONVERSATIONS = ("chat.html", "user.json", "users.json")


@dataclass(frozen=True)
class Export:
    file: IO[bytes]
    what: str


def open_sources(
    paths: Sequence[Path], encoding: str | None, stack: ExitStack, *, temporary: bool = False
) -> Export | list[NoteSource]:
    """An export is known by its first line, a note by its name, and anything else is taken for a listing.

    The place of a `temporary` file says nothing of where it came from.
    """
    note_sources = []
    for path in paths:
        if path.is_dir():
            note_sources += _read_folder(path, encoding)
            continue
        what = "Standard input" if str(path) == "-" else path.name
        with ExitStack() as opened:
            file = _seekable(path, opened)
            if is_export(file):
                if len(paths) > 1:
                    raise InvalidInput(f"{what} is an export of a whole bank. Import it by itself.")
                stack.push(opened.pop_all())
                return Export(file, what)
            if path.suffix.lower() in SUFFIXES or INSTRUCTION_FILE.search(path.name):
                note_sources.append(read_files(path, encoding))
            elif path.suffix.lower() == ".zip":
                note_sources += _read_archive(file, what, encoding)
            else:
                home = path if path.is_file() and not temporary else None
                note_sources.append(read_listing(file, what, encoding, home))
    return note_sources


def _read_folder(folder: Path, encoding: str | None) -> list[NoteSource]:
    """Of an unpacked export of conversations, only those are read: `chat.html` says the same again."""
    parts = sorted(path for path in folder.glob("*.json") if _CONVERSATIONS.fullmatch(path.name))
    has_only_json = all(path.suffix == ".json" for path in folder.glob("[!.]*"))
    if not parts or not (has_only_json or any((folder / name).exists() for name in _BESIDE_CONVERSATIONS)):
        return [read_files(folder, encoding)]
    with ExitStack() as opened:
        return [read_listing(_seekable(path, opened), path.name, encoding) for path in parts]


def _read_archive(file: IO[bytes], what: str, encoding: str | None) -> list[NoteSource]:
    note_sources = []
    try:
        with zipfile.ZipFile(file) as archive:
            for name in sorted(archive.namelist()):
                if _CONVERSATIONS.fullmatch(PurePosixPath(name.replace("\\", "/")).name):
                    with archive.open(name) as part:
                        note_sources.append(read_listing(part, f"{name} in {what}", encoding))
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise InvalidInput(
            f"{what} cannot be unpacked: {error}. {NOTHING_IMPORTED} Download it again."
        ) from None
    if not note_sources:
        raise InvalidInput(f"{what} has no conversations.json. Unpack it, and import what it holds.")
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
