"""Changes to files that a crash leaves either done or undone."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_write(target: Path) -> Iterator[Path]:
    """A file of mode 0600 that takes the place of `target` only if the block succeeds."""
    descriptor, name = tempfile.mkstemp(prefix=".keepwell-", suffix=".partial", dir=target.parent)
    os.close(descriptor)
    draft = Path(name)
    try:
        yield draft
        with draft.open("ab") as file:
            os.fsync(file.fileno())
        durable_rename(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def durable_rename(source: Path, target: Path) -> None:
    source.replace(target)
    if sys.platform != "win32":
        descriptor = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
