"""Read a conversation written as JSON messages, keeping where each one stands in the JSON."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from keepwell.text.clean import clean
from keepwell.text.conversation import role_of
from keepwell.text.timestamps import time_or_none

_BLOCK_SEPARATOR = "\n\n"
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_CALL_ITEMS = ("function_call", "function_call_output", "reasoning")
_MESSAGE_FIELDS = {"content", "tool_calls", "function_call"}
_DEEPEST_NESTING = 4
_LONGEST_NAME = 60

_DECODER = json.JSONDecoder(strict=False)
_VALUE_START = re.compile(r"[^\s,:]")
_ESCAPE = re.compile(r"\\ud[89ab]..\\ud[c-f]..|\\u....|\\.", re.IGNORECASE)


class _NotMessages(ValueError):
    pass


@dataclass(frozen=True)
class _Value:
    """A decoded JSON value and its place in the source."""

    value: Any
    start: int
    end: int


@dataclass(frozen=True)
class Message:
    speaker: str
    role: str | None
    said_at: datetime | None
    start: int
    source: str
    strings: tuple[_Value, ...]

    @property
    def words(self) -> str:
        """What was said, not yet cleaned."""
        return _BLOCK_SEPARATOR.join(string.value for string in self.strings)

    def source_offset(self, offset: int) -> int:
        """Where the character at `offset` of `words` is spelled in the source."""
        decoded, spelled = self._landmarks[
            bisect_right(self._landmarks, offset, key=lambda mark: mark[0]) - 1
        ]
        return spelled + offset - decoded

    @cached_property
    def _landmarks(self) -> list[tuple[int, int]]:
        """Pairs of offsets in `words` and in the source, from which the two advance in step."""
        marks = []
        string_start = 0
        for string in self.strings:
            marks.append((string_start, string.start + 1))
            for escape in _ESCAPE.finditer(self.source, string.start, string.end):
                decoded, spelled = marks[-1]
                marks.append((decoded + escape.start() - spelled + 1, escape.end()))
            string_start += len(string.value) + len(_BLOCK_SEPARATOR)
        return marks


def find_messages(text: str) -> list[Message]:
    """The messages of a JSON or JSON Lines conversation; none if the text is anything else."""
    if not text.lstrip().startswith(("[", "{")):
        return []
    try:
        return [message for value in _values(text, 0, len(text)) for message in _messages(text, value, 0)]
    except (ValueError, RecursionError):
        return []


def _values(text: str, start: int, end: int) -> Iterator[_Value]:
    while True:
        opening = _VALUE_START.search(text, start, end)
        if opening is None:
            return
        value, start = _DECODER.raw_decode(text, opening.start())
        yield _Value(value, opening.start(), start)


def _items(text: str, container: _Value) -> Iterator[_Value]:
    return _values(text, container.start + 1, container.end - 1)


def _fields(text: str, container: _Value) -> dict[str, _Value]:
    items = _items(text, container)
    return {key.value: value for key, value in zip(items, items, strict=True)}


def _messages(text: str, node: _Value, depth: int) -> Iterator[Message]:
    if depth > _DEEPEST_NESTING:
        raise _NotMessages
    match node.value:
        case list():
            for item in _items(text, node):
                yield from _messages(text, item, depth + 1)
        case {"role": str()} if not _MESSAGE_FIELDS.isdisjoint(node.value):
            yield _message(text, node)
        case {"messages": list()}:
            yield from _messages(text, _fields(text, node)["messages"], depth + 1)
        case {"type": kind} if kind in _CALL_ITEMS:
            return
        case _:
            raise _NotMessages


def _message(text: str, node: _Value) -> Message:
    role, name = _label(node.value["role"]), _label(node.value.get("name"))
    content = _fields(text, node).get("content")
    return Message(
        speaker=name or role[:1].upper() + role[1:] or "Unknown",
        role=role_of(role) or role_of(name),
        said_at=time_or_none(node.value.get("timestamp")),
        start=node.start,
        source=text,
        strings=tuple(_strings(text, content)) if content else (),
    )


def _strings(text: str, content: _Value) -> Iterator[_Value]:
    for block in _items(text, content) if isinstance(content.value, list) else [content]:
        match block.value:
            case str():
                yield block
            case {"text": str()} if block.value.get("type", "text") in _TEXT_BLOCKS:
                yield _fields(text, block)["text"]
            case None | {"type": str()}:
                continue
            case _:
                raise _NotMessages


def _label(value: object) -> str:
    return " ".join(clean(value).split())[:_LONGEST_NAME].rstrip() if isinstance(value, str) else ""
