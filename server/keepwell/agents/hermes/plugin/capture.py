"""What is captured of a conversation: its words, the requests that carry them, and the user's pauses."""

import json
import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .injection import without_injected
from .private_files import read_json, write_json

# These keep a request under the server's limit, however its text is escaped.
MESSAGE_CHARACTERS = 100_000
REQUEST_CHARACTERS = 200_000
PAUSES_KEPT = 1000

Message = dict[str, str]  # It has `role` and `content`, and may have `name` and `timestamp`.


def text_of(content: Any) -> str:
    """The words of a message's content, without images, tool results or injected memory."""
    if isinstance(content, list | tuple):
        content = "\n".join(filter(None, map(_text_of_part, content)))
    return without_injected(content).strip() if isinstance(content, str) else ""


def _text_of_part(part: Any) -> str | None:
    text = part.get("text") if isinstance(part, Mapping) else getattr(part, "text", part)
    return text if isinstance(text, str) else None


def capture_requests(
    document: str, messages: Sequence[Message], operation: str, **fields: Any
) -> Iterator[dict[str, Any]]:
    """The retain requests that append these messages to a document. Each is safe to send twice."""
    seconds, microseconds = divmod(time.time_ns() // 1000, 1_000_000)
    now = f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{microseconds:06}Z"
    parts = (message | {"content": text} for message in messages for text in _parts(message["content"]))
    for number, batch in enumerate(_batches(parts)):
        item = {
            "content": json.dumps(batch, ensure_ascii=False),
            "document_id": document,
            "update_mode": "append",
            "timestamp": now,  # This dates the messages that have no time of their own.
        }
        yield {"items": [item | fields], "origin": "captured", "operation_id": f"{operation}-{number}"}


def _parts(text: str) -> Iterator[str]:
    """A very long text in several parts, cut between paragraphs, lines or words where it has any."""
    start = 0
    while start < len(text):
        end = start + MESSAGE_CHARACTERS
        if end < len(text):
            gaps = (text.rfind(gap, end - MESSAGE_CHARACTERS // 2, end) for gap in ("\n\n", "\n", " "))
            end = next((gap for gap in gaps if gap > 0), end)
        if text[start:end].strip():
            yield text[start:end].strip()
        start = end


def _batches(messages: Iterable[Message]) -> Iterator[list[Message]]:
    batch: list[Message] = []
    size = 0
    for message in messages:
        length = len(json.dumps(message, ensure_ascii=False))
        if batch and size + length > REQUEST_CHARACTERS:
            yield batch
            batch, size = [], 0
        batch.append(message)
        size += length
    if batch:
        yield batch


def mark_of(role: str, text: str) -> str:
    """A short hash, by which a turn is recognised without keeping its words."""
    import hashlib  # A hook that only recalls does without it.

    return hashlib.sha256((role + text).encode(errors="replace")).hexdigest()[:12]


class Pauses:
    """The record that `keepwell capture pause` and `resume` keep in the data folder."""

    def __init__(self, data_dir: Path) -> None:
        self._file = data_dir / "hooks" / "pauses.json"
        self._private = data_dir / "hooks" / "private"

    def periods(self) -> list[tuple[float, float]]:
        return [(start, end or math.inf) for start, end in read_json(self._file).get("pauses", [])]

    def paused_since(self) -> float | None:
        return next((start for start, end in self.periods() if end == math.inf), None)

    def is_paused(self) -> bool:
        return self.paused_since() is not None

    def pause(self) -> None:
        if not self.is_paused():
            write_json(self._file, {"pauses": [*self.periods()[-PAUSES_KEPT:], (time.time(), None)]})

    def resume(self) -> None:
        ended = [(start, time.time() if end == math.inf else end) for start, end in self.periods()]
        write_json(self._file, {"pauses": ended})

    def private_turns(self, document: str) -> list[str]:
        """The marks of a conversation's turns that were said in a pause, and have no time to show it."""
        return list(read_json(self._private_file(document)).get("turns", []))

    def keep_private(self, document: str, marks: list[str]) -> None:
        if marks:
            write_json(self._private_file(document), {"turns": self.private_turns(document) + marks})

    def _private_file(self, document: str) -> Path:
        return self._private / quote(document, safe="", errors="replace")[:200]


def was_paused(said_at: float, periods: Sequence[tuple[float, float]]) -> bool:
    return any(start <= said_at < end for start, end in periods)
