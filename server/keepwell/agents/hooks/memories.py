"""Choosing and wording the memory that a conversation is given."""

import re
import zlib
from typing import Any

from keepwell.agents.hooks.wire import Server
from keepwell.agents.injection import without_injected
from keepwell.text.tokens import estimate_tokens, truncate

# Nobody asked for these, so most must be right. Chosen with `python -m bench.hooks`.
CONFIDENT = 0.5
PER_PROMPT = 3
CANDIDATES = 12  # leaves some when the best have been given already
MEMORY_TOKENS = 150
BRIEF_TOKENS = 800
CONVERSATION_TOKENS = 4000  # of recalled memories: 2% of a context of 200,000
QUERY_CHARACTERS = 1000  # from each end of a long prompt: the question comes before or after the paste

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


def brief(server: Server, given: set[str]) -> str:
    """Adds the marks of what it says to `given`."""
    answer, lines = server.call(f"/brief?max_tokens={BRIEF_TOKENS}"), []
    for section, heading in HEADINGS.items():
        if entries := answer.get(section):
            lines += [f"{heading}:", *(f"- {_entry(entry, given)}" for entry in entries)]
    return "\n".join(lines)


def recalled(server: Server, prompt: str, document: str, given: set[str], spent: int) -> list[str]:
    """Confident memories that the conversation has neither been given nor said itself. Adds to `given`."""
    query, room = _query(prompt), CONVERSATION_TOKENS - spent
    if not query or room <= 0:
        return []
    request = {"query": query, "limit": CANDIDATES, "max_tokens": CONVERSATION_TOKENS}
    lines: list[str] = []
    for result in server.call("/memories/recall", request)["results"]:
        marks = _marks(result["text"])
        known = marks <= given or result.get("document_id") == document
        if known or not _worth_giving(result) or len(lines) == PER_PROMPT:
            continue
        line = _line(result)
        if (room := room - estimate_tokens(line)) >= 0:
            lines.append(line)
            given |= marks
    return lines


def _marks(text: str) -> set[str]:
    """One for each sentence. Ids would not do: a belief and its evidence say the same under two."""
    sentences = (" ".join(_WORD.findall(part)) for part in _SENTENCE_END.split(text.casefold()))
    return {f"{zlib.crc32(sentence.encode()):x}" for sentence in sentences if sentence}


def _query(prompt: str) -> str:
    text = _COMMAND.sub("", without_injected(prompt).strip()).strip()
    if len(text) > 2 * QUERY_CHARACTERS:
        return f"{text[:QUERY_CHARACTERS]}\n{text[-QUERY_CHARACTERS:]}"
    return text if any(map(str.isalnum, text)) else ""


def _worth_giving(result: dict[str, Any]) -> bool:
    holds = result.get("status") not in ("superseded", "retracted")
    return holds and result["score"] >= CONFIDENT and not _ONLY_A_QUESTION.fullmatch(result["text"])


def _line(result: dict[str, Any]) -> str:
    text = " ".join(result["text"].split())
    if (short := truncate(text, MEMORY_TOKENS)) != text:
        text = f"{short}…"
    if outdated := result.get("outdated"):
        text += f" (no longer true: {truncate('; '.join(outdated), MEMORY_TOKENS)})"
    return f"- {text} {_labels(result)}"


def _entry(entry: str | dict[str, Any], given: set[str]) -> str:
    if isinstance(entry, str):
        return entry
    if "name" in entry:
        return f"{entry['name']} {_labels(entry)}\n{entry.get('text', '')}".strip()
    given |= _marks(entry["text"])
    successor = [f"Now: {_entry(entry['superseded_by'], given)}"] if "superseded_by" in entry else []
    rivals = [f"But: {_entry(rival, given)}" for rival in entry.get("conflicts_with", [])]
    return " ".join([*entry["text"].split(), _labels(entry), *successor, *rivals])


def _labels(record: dict[str, Any]) -> str:
    labels = (record.get(field) for field in ("id", "date", "bank", "status"))
    flags = (flag for flag in ("inferred", "stale", "cut") if record.get(flag))
    return f"[{', '.join(label for label in (*labels, *flags) if label and label != 'active')}]"
