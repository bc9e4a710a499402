"""Fetching, choosing and wording the memory that a conversation is given."""

import re
import time
import zlib
from pathlib import Path
from typing import Any

from keepwell.agents.hermes.plugin.injection import shortened, without_injected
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
BRIEF_TOKENS = 800
CONVERSATION_TOKENS = 4000  # This bounds the recalled memories, at 2% of a context of 200,000.

HEADINGS = {
    "warnings": "Warnings about the memory itself",
    "directives": "Directives",
    "constraints": "Constraints",
    "pinned": "Pinned",
    "mental_models": "Summaries",
    "changes": "Recent changes",
    "conflicts": "Open conflicts",
    "salient": "Also known",
}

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

    def brief(self) -> dict[str, Any]:
        return self._call("GET", "brief", query=f"max_tokens={BRIEF_TOKENS}")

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


def brief_text(answer: dict[str, Any], given: set[str]) -> str:
    """The brief in words. The marks of what it says are added to `given`."""
    lines = []
    for section, heading in HEADINGS.items():
        if answer.get(section):
            lines += [f"{heading}:", *(f"- {_entry(entry, given)}" for entry in answer[section])]
    return "\n".join(lines)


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


def _entry(entry: str | dict[str, Any], given: set[str]) -> str:
    if isinstance(entry, str):
        return entry
    if "name" in entry:
        return f"{entry['name']} {_labels(entry)}\n{entry.get('text', '')}".strip()
    given |= _marks(entry["text"])
    successor = [f"Now: {_entry(entry['superseded_by'], given)}"] if "superseded_by" in entry else []
    rivals = [f"But: {_entry(rival, given)}" for rival in entry.get("conflicts_with", [])]
    now = entry.get("superseded_by", {}).get("text")
    later = [f"Later: {_entry(each, given)}" for each in entry.get("later", []) if each["text"] != now]
    return " ".join([*entry["text"].split(), _labels(entry), *successor, *rivals, *later])


def _labels(record: dict[str, Any]) -> str:
    labels = (record.get(field) for field in ("id", "date", "bank", "status"))
    flags = (flag for flag in ("inferred", "stale", "cut") if record.get(flag))
    return f"[{', '.join(label for label in (*labels, *flags) if label and label != 'active')}]"
