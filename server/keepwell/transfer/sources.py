"""Telling what the paths given to `import` hold."""

import shutil
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from keepwell.exceptions import InvalidInput
from keepwell.transfer.folders import SUFFIXES, read_files, unreadable
from keepwell.transfer.listings import read_listing
from keepwell.transfer.notes import Reading
from keepwell.transfer.reader import is_export


@dataclass(frozen=True)
class Export:
    file: IO[bytes]
    what: str


def open_sources(paths: Sequence[Path], code_page: str | None, stack: ExitStack) -> Export | list[Reading]:
    """An export is known by its first line, a note by its suffix, and anything else is taken for a listing."""
    readings = []
    for path in paths:
        if path.is_dir():
            readings.append(read_files(path, code_page))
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
            readings.append(read_files(path, code_page) if is_note else read_listing(file, what, code_page))
    return readings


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
