"""Fetching, choosing and wording the memory that a conversation is given."""

import re
import time
import zlib
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from keepwell.agents.hermes.plugin.injection import as_data, shortened, without_injected
from keepwell.agents.hermes.plugin.private_files import read_json
from keepwell.agents.hermes.plugin.rest import CallFailed, Server
from keepwell.agents.hooks.connection import Connection
from keepwell.text.tokens import estimate_tokens, truncate

PATIENCE_SECONDS = 2  # This is for all of a hook's calls together.

# Nobody asked for these, so most must be right. Chosen with `python -m bench.hooks`.
CONFIDENT = 0.5
PER_PROMPT = 3
CANDIDATES = 12  # This leaves some when the best have been given already.
MEMORY_TOKENS = 150
BRIEF_TOKENS = 800  # This includes the wrapper that marks it as data.
CONVERSATION_TOKENS = 4000  # This bounds the recalled memories, at 2% of a context of 200,000.

_WORD = re.compile(r"\w+")
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_COMMAND = re.compile(r"\A/[\w:-]+(?:\s|\Z)")
_ONLY_A_QUESTION = re.compile(r"[^.!\n]*\?")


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

    def recall(self, prompt: str) -> list[dict[str, Any]]:
        query = shortened(_COMMAND.sub("", without_injected(prompt).strip()).strip())
        if not any(map(str.isalnum, query)):
            return []
        request = {"query": query, "limit": CANDIDATES, "max_tokens": CONVERSATION_TOKENS}
        return list(self._call("POST", "memories", "recall", body=request)["results"])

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
    own = _marks(said["text"]) if "id" in said and "text" in said else set()
    return own | marks_in(list(said.values()))


def chosen_lines(results: list[dict[str, Any]], document: str, given: set[str], room: int) -> list[str]:
    """The confident results that the conversation has neither been given nor said itself, in `room` tokens.

    The marks of what is chosen are added to `given`.
    """
    lines: list[str] = []
    for result in results:
        if result.get("document_id") == document or not _is_worth_giving(result):
            continue
        for notes in _ways_to_give(result):
            marks = {mark for note in notes for mark in _marks(note["text"])}
            line = _line(notes)
            if not marks <= given and estimate_tokens(line) <= room:
                lines.append(line)
                given |= marks
                room -= estimate_tokens(line)
                break
        if len(lines) == PER_PROMPT:
            break
    return lines


def _ways_to_give(result: dict[str, Any]) -> list[list[dict[str, Any]]]:
    """A note comes with all that was said later, or else the newest of those comes alone."""
    later = result.get("later", [])
    holds = result.get("status") not in ("superseded", "retracted")
    ways = [[result, *later]] if holds else []
    return [*ways, later[:1]] if later else ways


def _marks(text: str) -> set[str]:
    """One for each sentence. Ids would not do: a belief and its evidence say the same under two."""
    sentences = (" ".join(_WORD.findall(part)) for part in _SENTENCE_END.split(text.casefold()))
    return {f"{zlib.crc32(sentence.encode()):x}" for sentence in sentences if sentence}


def _is_worth_giving(result: dict[str, Any]) -> bool:
    return bool(result["score"] >= CONFIDENT) and not _ONLY_A_QUESTION.fullmatch(result["text"])


def _line(notes: list[dict[str, Any]]) -> str:
    note, *later = notes
    whole = " ".join(note["text"].split())
    text = truncate(whole, MEMORY_TOKENS)
    if text != whole:
        text += "…"
    if note.get("outdated"):
        text += f" (no longer true: {truncate('; '.join(note['outdated']), MEMORY_TOKENS)})"
    # A later note is never cut, since its last words may be the correction.
    corrections = [f"Later: {' '.join(each['text'].split())} {_labels(each)}" for each in later]
    return " ".join(["-", text, _labels(note), *corrections])


def _labels(record: dict[str, Any]) -> str:
    labels = (record.get(field) for field in ("id", "date", "bank", "status"))
    flags = ["inferred"] if record.get("inferred") else []
    return f"[{', '.join(label for label in (*labels, *flags) if label and label != 'active')}]"
