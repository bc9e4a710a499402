"""PostgreSQL's log file: kept small, and quoted when something fails."""

import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from keepwell.exceptions import Unavailable

MAX_BYTES = 1024 * 1024
KEPT_BYTES = 64 * 1024
QUOTED_LINES = 12
CRASH_SECONDS = 5.0


@dataclass(frozen=True)
class Log:
    path: Path

    def open(self) -> IO[bytes]:
        self.path.touch(mode=0o600)
        return self.path.open("ab")

    def trim(self) -> None:
        """Cut the file in place, because a running server keeps appending to it."""
        if self.path.exists() and self.path.stat().st_size > MAX_BYTES:
            self.path.write_bytes(self._end().partition(b"\n")[2])

    def tail(self) -> str:
        lines = self._end().decode(errors="replace").splitlines() if self.path.exists() else []
        return "\n".join(lines[-QUOTED_LINES:])

    def wait_for_crash(self) -> None:
        """A client loses its connection a moment before the postmaster logs why."""
        deadline = time.monotonic() + CRASH_SECONDS
        while "was terminated by" not in self.tail() and time.monotonic() < deadline:
            time.sleep(0.01)

    def failure(self, message: str) -> Unavailable:
        return Unavailable(f"{message}\nThe end of {self.path}:\n{self.tail()}")

    def _end(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - KEPT_BYTES))
            return file.read()
