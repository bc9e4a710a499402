"""Changing one value in a file while all the rest of its text stays as it is."""

import io
import json
import re
import tomllib
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, Protocol

import tomlkit
from dotenv import dotenv_values

from keepwell.agents.connect.formats import jsonc, yaml
from keepwell.agents.connect.formats.values import Keys, value_at

TEXT: Keys = ("text",)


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


_BY_ENDING: dict[str, Format] = {
    ".json": jsonc,
    ".jsonc": jsonc,
    ".toml": Toml(),
    ".yaml": yaml,
    ".env": Variables(),
    "exclude": Patterns(),
}


def format_of(path: Path) -> Format:
    return next((form for ending, form in _BY_ENDING.items() if path.name.endswith(ending)), Whole())
