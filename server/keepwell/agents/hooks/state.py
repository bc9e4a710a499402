"""What hooks keep between their runs, under the data folder."""

import math
import time
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from keepwell.agents.private_files import read_json, write, write_json

PAUSES_KEPT = 1000


def was_paused(said_at: float, pauses: Sequence[tuple[float, float]]) -> bool:
    return any(start <= said_at < end for start, end in pauses)


class State:
    def __init__(self, data_dir: Path) -> None:
        self.folder = data_dir / "hooks"
        self.spool = self.folder / "spool"
        self.conversations = self.folder / "conversations"
        self._pauses = self.folder / "pauses.json"
        self._notices = self.folder / "notices"

    def file_of(self, agent: str, conversation: str, part: str) -> Path:
        """The hook and the courier each write a part of their own, and so need no lock."""
        return self.conversations / f"{agent}-{quote(conversation, safe='', errors='replace')[:180]}.{part}"

    def waiting(self) -> list[Path]:
        """The captures that the server has not taken yet, oldest first."""
        return sorted(self.spool.glob("[0-9]*.json"))

    def pauses(self) -> list[tuple[float, float]]:
        return [(start, end or math.inf) for start, end in read_json(self._pauses).get("pauses", [])]

    def paused_since(self) -> float | None:
        return next((start for start, end in self.pauses() if end == math.inf), None)

    def pause(self) -> None:
        if self.paused_since() is None:
            write_json(self._pauses, {"pauses": [*self.pauses()[-PAUSES_KEPT:], (time.time(), None)]})

    def resume(self) -> None:
        ended = [(start, time.time() if end == math.inf else end) for start, end in self.pauses()]
        write_json(self._pauses, {"pauses": ended})

    def off_the_record(self, document: str) -> list[str]:
        """The marks of a conversation's turns that were said in a pause, and have no time to show it."""
        return list(read_json(self._private_file(document)).get("turns", []))

    def keep_off_the_record(self, document: str, marks: list[str]) -> None:
        if marks:
            write_json(self._private_file(document), {"turns": self.off_the_record(document) + marks})

    def _private_file(self, document: str) -> Path:
        return self.folder / "private" / quote(document, safe="", errors="replace")[:200]

    def note(self, topic: str, text: str) -> None:
        """Keep this for the next start, in place of what was noted on the same topic."""
        write(self._notices / topic, text.encode(errors="replace"))

    def notices(self) -> dict[str, str]:
        return {path.name: path.read_text("utf-8") for path in sorted(self._notices.glob("[a-z]*"))}

    def take_notices(self) -> list[str]:
        notices = self.notices()
        for topic in notices:
            (self._notices / topic).unlink(missing_ok=True)
        return list(notices.values())
