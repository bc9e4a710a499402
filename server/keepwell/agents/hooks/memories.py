"""Fetching and wording the memory that a conversation is given."""

import re
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from keepwell.agents.hermes.plugin.injection import as_data, query_of, without_injected
from keepwell.agents.hermes.plugin.private_files import read_json
from keepwell.agents.hermes.plugin.rest import CallFailed, Server
from keepwell.agents.hooks.connection import Connection
from keepwell.text.marks import marks_of
from keepwell.text.tokens import estimate_tokens

PATIENCE_SECONDS = 2  # This is for all of a hook's calls together.

PROMPT_TOKENS = 600
BRIEF_TOKENS = 800  # This includes the wrapper that marks it as data.
CONVERSATION_TOKENS = 4000  # This bounds the recalled memories, at 2% of a context of 200,000.

_COMMAND = re.compile(r"\A/[\w:-]+(?:\s|\Z)")


class Bank:
    """A connection's bank, for the time that one hook may take."""

    def __init__(self, connection: Connection) -> None:
        self._deadline = time.monotonic() + PATIENCE_SECONDS
        self._name = connection.bank
        url = connection.url or read_json(Path(connection.address_file)).get("url", "")
        self._server = Server(url, connection.key)
        # After a crash another program may have the port, and must get neither the key nor the prompt.
        if not (
            connection.url or (url and self._server.health(PATIENCE_SECONDS).get("store") == connection.store)
        ):
            raise CallFailed("The server is not running.")

    def brief(self, place: dict[str, str]) -> dict[str, Any]:
        """`place` names the project, branch and conversation whose handoff should lead."""
        query = place | {"as_text": "true", "max_tokens": BRIEF_TOKENS - estimate_tokens(as_data(""))}
        return self._call("GET", "brief", query=urlencode(query, errors="replace"))

    def lines_for(self, prompt: str, document: str, given: set[str], room: int) -> list[str]:
        """What the server finds worth adding to this prompt. The marks of its words are added to `given`."""
        words = _COMMAND.sub("", without_injected(prompt).strip()).strip()
        if not any(map(str.isalnum, words)):
            return []
        in_view = {"document_in_view": document, "given": sorted(given)}
        request = {**query_of(words), **in_view, "max_tokens": min(room, PROMPT_TOKENS)}
        chosen = self._call("POST", "memories", "for-prompt", body=request)
        given.update(chosen.get("given", []))
        return [_line(result) for result in chosen["results"]]

    def _call(self, method: str, *path: str, **request: Any) -> dict[str, Any]:
        return self._server.call(
            method, self._name, *path, **request, timeout=self._deadline - time.monotonic()
        )


def marks_in(said: Any) -> set[str]:
    """The marks of all the statements in a brief's sections."""
    if isinstance(said, list):
        return {mark for each in said for mark in marks_in(each)}
    if not isinstance(said, dict):
        return set()
    own = marks_of(said["text"]) if "id" in said and "text" in said else set()
    return own | marks_in(list(said.values()))


def _line(note: dict[str, Any]) -> str:
    outdated = [f"(no longer true: {'; '.join(note['outdated'])})"] if note.get("outdated") else []
    corrections = [f"Later: {each['text']} {_labels(each)}" for each in note.get("later", [])]
    return " ".join(" ".join(["-", note["text"], *outdated, _labels(note), *corrections]).split())


def _labels(record: dict[str, Any]) -> str:
    labels = (record.get(field) for field in ("id", "date", "bank", "branch", "status"))
    flags = ["inferred"] if record.get("inferred") else []
    return f"[{', '.join(label for label in (*labels, *flags) if label and label != 'active')}]"
