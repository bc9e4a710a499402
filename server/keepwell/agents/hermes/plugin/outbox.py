"""Captures on their way to a server. Each is a private file, which is removed once the server has it.

Several processes may empty one outbox at the same time. Each sends the oldest first, and the server
stores a request once however often it arrives, so they need no lock.
"""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .private_files import read_json, write_json
from .rest import CallFailed, Server

MAX_BYTES = 20_000_000  # This holds some months of conversations.
DISK_BLOCK = 4096  # A smaller file takes this much all the same.
MAX_AGE_SECONDS = 30 * 86400
WRITE_SECONDS = 60
FAULTS = 5  # A capture that meets a bug of the server this often no longer holds up the others.

SERVER_BUG = 500
ALREADY_STORED = 409
NEVER_ACCEPTED = (400, 413, 422)


class Outbox:
    """What waits for one server and one key."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._last_added = 0

    def add(self, bank: str, request: dict[str, Any], *, unless_stored: bool = False) -> None:
        """With `unless_stored`, the messages that the document already holds are left out on delivery."""
        # Some clocks give the same time twice, and the names must keep their order.
        self._last_added = max(time.time_ns(), self._last_added + 1)
        entry = {"bank": bank, "request": request, "unless_stored": unless_stored}
        write_json(self.folder / f"{self._last_added}-{request['operation_id']}.json", entry)

    def waiting(self) -> list[Path]:
        """The captures that the server has not taken yet, oldest first."""
        try:
            return sorted(self.folder.glob("[0-9]*.json"))
        except OSError:
            return []

    def deliver(self, server: Server, on_refusal: Callable[[CallFailed], object]) -> None:
        """Send what is waiting, in order. Raises `CallFailed` if some of it has to wait longer.

        A capture that the server can never take is dropped, and `on_refusal` is told why.
        """
        forbidden: dict[str, CallFailed] = {}
        faulty: dict[Path, CallFailed] = {}
        for path in self.waiting():
            entry = read_json(path)
            if not entry or entry["bank"] in forbidden:
                continue
            try:
                _send(server, entry)
            except CallFailed as error:
                if error.status == SERVER_BUG and _count_fault(path, entry) >= FAULTS:
                    faulty[path] = error
                    continue
                if error.is_outage:
                    raise
                if error.status in NEVER_ACCEPTED:
                    on_refusal(error)
                elif error.status != ALREADY_STORED:
                    forbidden[entry["bank"]] = error
                    continue
            path.unlink(missing_ok=True)
            # The server is well, so the fault lay in those captures.
            while faulty:
                skipped, fault = faulty.popitem()
                on_refusal(fault)
                skipped.unlink(missing_ok=True)
        failures = [*forbidden.values(), *faulty.values()]
        if failures:
            raise failures[0]

    def trim(self) -> int:
        """Drop the captures that are too old, and the oldest of a full outbox. Gives their number."""
        room, dropped = MAX_BYTES, 0
        for path in reversed(self.waiting()):
            with suppress(FileNotFoundError):  # Another process has delivered it.
                status = path.stat()
                room -= max(status.st_size, DISK_BLOCK)
                if room < 0 or status.st_mtime < time.time() - MAX_AGE_SECONDS:
                    path.unlink()
                    dropped += 1
        return dropped


def outboxes_in(folder: Path) -> list[Outbox]:
    return [Outbox(path) for path in sorted(folder.glob("*"))]


def _count_fault(path: Path, entry: dict[str, Any]) -> int:
    faults: int = entry.get("faults", 0) + 1
    if faults <= FAULTS:
        write_json(path, entry | {"faults": faults})
    return faults


def _send(server: Server, entry: dict[str, Any]) -> None:
    bank, request = entry["bank"], entry["request"]
    if entry.get("unless_stored"):
        item = request["items"][0]
        missing = _missing_messages(server, bank, item)
        if not missing:
            return
        request = request | {"items": [item | {"content": json.dumps(missing, ensure_ascii=False)}]}
    server.call("POST", bank, "memories", body=request, timeout=WRITE_SECONDS)


def _missing_messages(server: Server, bank: str, item: dict[str, Any]) -> list[dict[str, str]]:
    try:
        document = server.call("GET", bank, "documents", item["document_id"], timeout=WRITE_SECONDS)
    except CallFailed as error:
        if error.is_outage:
            raise
        document = {}
    stored = document.get("original_text", "")
    messages = json.loads(item["content"])
    return [each for each in messages if json.dumps(each["content"], ensure_ascii=False) not in stored]
