"""Reading the conversations that ChatGPT and Claude export.

Only what the user and the assistant said is kept, along the branch on which the conversation ended.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from keepwell.arguments import MAX_REQUEST_BYTES
from keepwell.exceptions import InvalidInput
from keepwell.text.clean import clean
from keepwell.text.plurals import count
from keepwell.text.timestamps import time_or_none
from keepwell.transfer.note import NOTHING_IMPORTED, Note, note_of, short_hash

ROLES = {"user": "user", "human": "user", "assistant": "assistant"}
# ChatGPT marks citations and names with characters from the private use area.
_MARKED_NAME = re.compile('\ue200entity\ue202\\["[^"]*", ?"([^"]*)"[^\ue201]*\ue201')
_MARKUP = re.compile("\ue200[^\ue200\ue201]*\ue201|[\ue200-\ue206]")

Entry = dict[str, Any]


@dataclass(frozen=True)
class _Turn:
    role: str
    words: str
    said_at: datetime | None


def is_conversation(entry: Any) -> bool:
    return isinstance(entry, dict) and ("mapping" in entry or "chat_messages" in entry)


def notes(entries: list[Any], what: str, remarks: list[str]) -> Iterator[Note]:
    empty = 0
    for number, entry in enumerate(entries, 1):
        where = f"{what}, conversation {number}"
        try:
            system = "chatgpt" if "mapping" in entry else "claude"
            turns = list(_chatgpt_turns(entry) if system == "chatgpt" else _claude_turns(entry))
            turns = [turn for turn in turns if turn.words.strip()]
        except (AttributeError, KeyError, TypeError):
            raise InvalidInput(
                f"{where} is not as ChatGPT or Claude writes one. {NOTHING_IMPORTED} Export the data again."
            ) from None
        empty += not turns
        yield from _notes_of(entry, system, turns, where)
    if empty:
        remarks.append(f"Left out {count(empty, 'conversation')} of {what} with no text.")


def _notes_of(entry: Entry, system: str, turns: list[_Turn], where: str) -> Iterator[Note]:
    """A conversation that is too long for one document goes on in another."""
    said_at = time_or_none(entry.get("create_time") or entry.get("created_at"))
    title = entry.get("title") or entry.get("name")
    own = (
        entry.get("conversation_id")
        or entry.get("id")
        or entry.get("uuid")
        or short_hash(ascii((title, said_at)))
    )
    parts: list[tuple[list[str], datetime | None]] = []
    size = 0
    for turn in turns:
        said_at = turn.said_at or said_at
        message = {
            "role": turn.role,
            "content": clean(turn.words),
            "timestamp": said_at and said_at.isoformat(),
        }
        line = json.dumps(message, ensure_ascii=False)
        size += len(line.encode()) + 1
        if not parts or size > MAX_REQUEST_BYTES:
            parts.append(([], said_at))
            size = len(line.encode()) + 1
        parts[-1][0].append(line)
    for number, (lines, began_at) in enumerate(parts, 1):
        name = f"{system}:{own}" if number == 1 else f"{system}:{own}#{number}"
        yield note_of(where, name, {"content": "\n".join(lines), "context": title, "timestamp": began_at})


def _role(sender: Any) -> str | None:
    return ROLES.get(str(sender).strip().lower())


def _branch(nodes: Mapping[str, Entry], last: str | None, parent: str) -> list[Entry]:
    """The nodes from the first to `last`. An edited prompt or a repeated answer leaves others behind."""
    branch: dict[str, Entry] = {}
    while last is not None and last in nodes and last not in branch:
        branch[last] = nodes[last]
        last = nodes[last].get(parent)
    return list(reversed(branch.values()))


def _chatgpt_turns(entry: Entry) -> Iterator[_Turn]:
    nodes, last = entry["mapping"] or {}, entry.get("current_node")
    if last not in nodes:
        times = {key: (node.get("message") or {}).get("create_time") or 0 for key, node in nodes.items()}
        last = max(reversed(times), key=times.__getitem__, default=None)
    for node in _branch(nodes, last, "parent"):
        message = node.get("message") or {}
        role = _role((message.get("author") or {}).get("role"))
        content = message.get("content") or {}
        is_hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
        is_text = content.get("content_type", "text") in ("text", "multimodal_text")
        if role and is_text and not is_hidden and message.get("recipient") in (None, "all"):
            # A part is a text, an image, or the transcription of what was spoken.
            parts = [
                part.get("text") if isinstance(part, dict) else part for part in content.get("parts") or []
            ]
            words = _MARKUP.sub("", _MARKED_NAME.sub(r"\1", "\n\n".join(filter(None, parts))))
            yield _Turn(role, words, time_or_none(message.get("create_time")))


def _claude_turns(entry: Entry) -> Iterator[_Turn]:
    messages = entry["chat_messages"] or []
    nodes = {message.get("uuid"): message for message in messages}
    if any(message.get("parent_message_uuid") in nodes.keys() - {None} for message in messages[:2]):
        last = entry.get("current_leaf_message_uuid")
        messages = _branch(
            nodes, last if last and last in nodes else messages[-1]["uuid"], "parent_message_uuid"
        )
    for message in messages:
        # `text` also holds the model's thinking, and placeholders for the tools that it used.
        blocks = message.get("content") or [{"type": "text", "text": message.get("text")}]
        words = "\n\n".join(block.get("text") or "" for block in blocks if block.get("type") == "text")
        role = _role(message["sender"])
        if role:
            yield _Turn(role, words, time_or_none(message.get("created_at")))
