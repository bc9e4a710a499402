"""Changing one value in a file while all the rest of its text stays as it is."""

import copy
import io
import json
import re
import tomllib
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, Protocol

import tomlkit
import yaml
from dotenv import dotenv_values

from keepwell.agents.connect import jsonc

Keys = tuple[str | int, ...]
ABSENT: Any = object()
TEXT: Keys = ("text",)
_YAML_WIDTH = 10_000


def value_at(data: Any, keys: Keys) -> Any:
    for key in keys:
        in_list = isinstance(data, list) and isinstance(key, int) and key < len(data)
        if not (in_list or (isinstance(data, dict) and key in data)):
            return ABSENT
        data = data[key]
    return data


def nested(keys: Keys, value: Any) -> Any:
    for key in reversed(keys):
        value = [value] if isinstance(key, int) else {key: value}
    return value


def changed(data: Any, keys: Keys, value: Any) -> Any:
    """A copy with this value, or without any if it is ABSENT."""
    result, key = copy.copy(data), keys[0]
    if len(keys) > 1:
        result[key] = changed(data[key], keys[1:], value)
    elif value is ABSENT:
        del result[key]
    elif isinstance(result, list) and key == len(result):
        result.append(value)
    else:
        result[key] = value
    return result


class Format(Protocol):
    """Each raises ValueError for a text that it cannot read."""

    def load(self, text: str) -> Any: ...

    def put(self, text: str, keys: Keys, value: Any) -> str:
        """All keys but the last exist. A list's length as the last key appends to it."""

    def remove(self, text: str, keys: Keys) -> str: ...


class Variables:
    """A .env file."""

    def load(self, text: str) -> Any:
        return dict(dotenv_values(stream=io.StringIO(text), interpolate=False))

    def put(self, text: str, keys: Keys, value: Any) -> str:
        spelled = value if re.fullmatch(r"[\w.:/@-]*", value) else json.dumps(value)
        return _with_line(self.remove(text, keys), f"{keys[0]}={spelled}")

    def remove(self, text: str, keys: Keys) -> str:
        return re.sub(rf"(?m)^[ \t]*(?:export[ \t]+)?{keys[0]}[ \t]*=.*\n?", "", text)


class Patterns:
    """Git's list of paths to ignore."""

    def load(self, text: str) -> Any:
        return dict.fromkeys(text.splitlines(), True)

    def put(self, text: str, keys: Keys, value: Any) -> str:
        return _with_line(text, str(keys[0]))

    def remove(self, text: str, keys: Keys) -> str:
        return "".join(line for line in text.splitlines(keepends=True) if line.rstrip("\r\n") != keys[0])


class Whole:
    """A text that is ours as a whole."""

    def load(self, text: str) -> Any:
        return {TEXT[0]: text} if text else {}

    def put(self, text: str, keys: Keys, value: Any) -> str:
        return str(value)

    def remove(self, text: str, keys: Keys) -> str:
        return ""


def _with_line(text: str, line: str) -> str:
    return text + ("\n" if text and not text.endswith("\n") else "") + line + "\n"


class Toml:
    def load(self, text: str) -> Any:
        return tomllib.loads(text)

    def put(self, text: str, keys: Keys, value: Any) -> str:
        document = tomlkit.parse(text)
        value_at(document, keys[:-1])[keys[-1]] = value
        return document.as_string()

    def remove(self, text: str, keys: Keys) -> str:
        document = tomlkit.parse(text)
        del value_at(document, keys[:-1])[keys[-1]]
        return _with_comments_of(text, document.as_string())


def _with_comments_of(before: str, after: str) -> str:
    """A table owns the comments below it, though they are usually about the next one."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    merged = []
    for change, start, end, new_start, new_end in SequenceMatcher(
        None, old, new, autojunk=False
    ).get_opcodes():
        merged += new[new_start:new_end]
        if change != "equal":
            merged += [line for line in old[start:end] if line.startswith("#")]
    return "".join(merged)


class Yaml:
    """Libraries that keep comments still indent and wrap anew, so the text is spliced."""

    def load(self, text: str) -> Any:
        try:
            data = yaml.safe_load(text)
        except yaml.YAMLError as error:
            raise ValueError(" ".join(str(error).split())) from None
        return {} if data is None else data

    def put(self, text: str, keys: Keys, value: Any) -> str:
        return _edit_yaml(text, keys, value)

    def remove(self, text: str, keys: Keys) -> str:
        return _edit_yaml(text, keys, ABSENT)


def _edit_yaml(text: str, keys: Keys, value: Any) -> str:
    node = yaml.compose(text, yaml.SafeLoader)
    if not isinstance(node, yaml.CollectionNode):
        return _insert(text, len(text), _block(keys[0], value, 0))
    for depth, key in enumerate(keys):
        members = _members(node)
        if node.flow_style or (value is ABSENT and len(members) == 1 and 0 < depth == len(keys) - 1):
            return _rewrite(
                text, node, changed(value_at(yaml.safe_load(text), keys[:depth]), keys[depth:], value)
            )
        if key not in members or depth == len(keys) - 1:
            break
        node = members[key][1]
    column = _column(text, next(iter(members.values()))[0])
    block = "" if value is ABSENT else _block(key, value, column)
    if key not in members:
        return _insert(text, _line_end(text, _end(node)), block)
    label, old = members[key]
    if isinstance(value, str) and isinstance(old, yaml.ScalarNode) and _end(old) > old.start_mark.index:
        return text[: old.start_mark.index] + _flow(value) + text[_end(old) :]
    end = _line_end(text, _end(old))
    first, newline, others = block.partition("\n")
    comment = text[_end(old) : end].rstrip() if block and isinstance(old, yaml.ScalarNode) else ""
    return text[: _line_start(text, label)] + first + comment + newline + others + text[end:]


def _members(node: Any) -> dict[str | int, tuple[Any, Any]]:
    """Each member's first node, and its value's."""
    if isinstance(node, yaml.MappingNode):
        return {label.value: (label, value) for label, value in node.value}
    return {index: (item, item) for index, item in enumerate(node.value)}


def _end(node: Any) -> int:
    """A block's own end mark lies after the comments that follow it."""
    if isinstance(node, yaml.ScalarNode) or node.flow_style:
        return int(node.end_mark.index)
    return max(_end(each) for member in _members(node).values() for each in member)


def _rewrite(text: str, node: Any, value: Any) -> str:
    start = node.start_mark.index
    indentless = not node.flow_style and isinstance(node, yaml.SequenceNode)
    return f"{text[:start]}{'  ' * indentless}{_flow(value)}{text[_end(node) :]}"


def _insert(text: str, position: int, block: str) -> str:
    head = text[:position]
    return head + ("\n" if head and not head.endswith("\n") else "") + block + text[position:]


def _line_start(text: str, node: Any) -> int:
    return text.rfind("\n", 0, node.start_mark.index) + 1


def _line_end(text: str, position: int) -> int:
    return text.find("\n", position - 1) + 1 or len(text)


def _column(text: str, node: Any) -> int:
    line = text[_line_start(text, node) :]
    return len(line) - len(line.lstrip(" "))


def _block(key: str | int, value: Any, column: int) -> str:
    member = [value] if isinstance(key, int) else {key: value}
    lines = yaml.safe_dump(member, sort_keys=False, allow_unicode=True, width=_YAML_WIDTH).splitlines(
        keepends=True
    )
    return "".join(" " * column + line for line in lines)


def _flow(value: Any) -> str:
    text = yaml.safe_dump(
        [value], default_flow_style=True, sort_keys=False, allow_unicode=True, width=_YAML_WIDTH
    )
    return text.strip()[1:-1]


_BY_ENDING: dict[str, Format] = {
    ".json": jsonc,
    ".jsonc": jsonc,
    ".toml": Toml(),
    ".yaml": Yaml(),
    ".yml": Yaml(),
    ".env": Variables(),
    "exclude": Patterns(),
}


def format_of(path: Path) -> Format:
    return next((form for ending, form in _BY_ENDING.items() if path.name.endswith(ending)), Whole())
