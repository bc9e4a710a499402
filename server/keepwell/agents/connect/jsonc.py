"""JSON, with the comments and trailing commas that editors allow."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

_GAP = re.compile(r"(?>(?:\s+|//[^\n]*|/\*.*?\*/)*)", re.DOTALL)
_SAME_LINE = re.compile(r"(?>(?:[ \t]*(?://[^\r\n]*|/\*.*?\*/))*)")
_INDENT = re.compile(r'^([ \t]+)"', re.MULTILINE)
_DECODER = json.JSONDecoder()
_CLOSERS = {"{": "}", "[": "]"}


@dataclass
class _Node:
    start: int
    end: int = 0
    value: Any = None
    children: dict[str | int, "_Node"] = field(default_factory=dict)
    lead: int = 0  # Its key starts here, or else the value itself.
    comma: int | None = None


def load(text: str) -> Any:
    return {} if _skip(text, 0) == len(text) else _root(text).value


def put(text: str, keys: Sequence[str | int], value: Any) -> str:
    if _skip(text, 0) == len(text):
        text += ("\n" if text and not text.endswith("\n") else "") + "{}\n"
    parent, key = _find(text, keys[:-1]), keys[-1]
    indented = _INDENT.search(text)
    unit = indented[1] if indented else "  "
    old = parent.children.get(key)
    if old:
        return text[: old.start] + _spelled(value, unit, _indent_at(text, old.lead)) + text[old.end :]
    label = f"{json.dumps(key, ensure_ascii=False)}: " if isinstance(key, str) else ""
    if not parent.children:
        outer, inside = _indent_at(text, parent.start), text[parent.start + 1 : parent.end - 1].rstrip()
        member = f"\n{outer}{unit}{label}{_spelled(value, unit, outer + unit)}\n{outer}"
        return text[: parent.start + 1] + inside + member + text[parent.end - 1 :]
    last = max(parent.children.values(), key=lambda child: child.end)
    if "\n" in text[parent.start : last.lead]:
        indent = _indent_at(text, last.lead)
        member = f"\n{indent}{label}{_spelled(value, unit, indent)}"
    else:
        return f"{text[: last.end]}, {label}{json.dumps(value, ensure_ascii=False)}{text[last.end :]}"
    if last.comma is not None:
        end = _match_end(_SAME_LINE, text, last.comma + 1)
        return f"{text[:end]}{member},{text[end:]}"
    end = _match_end(_SAME_LINE, text, last.end)
    return f"{text[: last.end]},{text[last.end : end]}{member}{text[end:]}"


def remove(text: str, keys: Sequence[str | int]) -> str:
    parent = _find(text, keys[:-1])
    node = parent.children[keys[-1]]
    earlier = [child.comma for child in parent.children.values() if child.end < node.lead and child.comma]
    start, rest = len(text[: node.lead].rstrip()), text[node.end :]
    if node.comma is not None:
        rest = text[node.end : node.comma] + text[node.comma + 1 :]
    if "\n" in text[start : node.lead] and not rest.lstrip(" \t").startswith(("\n", "\r")):
        start = node.lead  # What follows must not join a comment on the line above.
    head = text[:start]
    if node.comma is None and earlier:
        head = head[: max(earlier)] + head[max(earlier) + 1 :]
    if len(parent.children) == 1 and start == parent.start + 1 and rest.lstrip().startswith(("}", "]")):
        rest = rest.lstrip()
    return head + rest


def _find(text: str, keys: Sequence[str | int]) -> _Node:
    node = _root(text)
    for key in keys:
        node = node.children[key]
    return node


def _root(text: str) -> _Node:
    root = _parse(text, _skip(text, 0))
    end = _skip(text, root.end)
    if end < len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return root


def _parse(text: str, start: int) -> _Node:
    closer = _CLOSERS.get(text[start : start + 1])
    if closer is None:
        value, end = _DECODER.raw_decode(text, start)
        return _Node(start, end, value)
    children: dict[str | int, _Node] = {}
    position = _skip(text, start + 1)
    while not text.startswith(closer, position):
        key, at = _key(text, position) if closer == "}" else (len(children), position)
        children[key] = child = _parse(text, at)
        child.lead, position = position, _skip(text, child.end)
        if text.startswith(",", position):
            child.comma, position = position, _skip(text, position + 1)
        elif not text.startswith(closer, position):
            raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, position)
    values = {key: child.value for key, child in children.items()}
    return _Node(start, position + 1, values if closer == "}" else list(values.values()), children)


def _key(text: str, position: int) -> tuple[str | int, int]:
    key, end = _DECODER.raw_decode(text, position)
    colon = _skip(text, end)
    if not isinstance(key, str) or not text.startswith(":", colon):
        raise json.JSONDecodeError("Expecting a name and ':'", text, position)
    return key, _skip(text, colon + 1)


def _skip(text: str, position: int) -> int:
    return _match_end(_GAP, text, position)


def _match_end(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip())]


def _spelled(value: Any, unit: str, indent: str) -> str:
    return json.dumps(value, indent=unit, ensure_ascii=False).replace("\n", f"\n{indent}")
