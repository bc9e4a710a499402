"""The structure of a Markdown text: its headings, its fenced code and its front matter."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token

from keepwell.text.sentences import Span

HEADING_SEPARATOR = " > "
_LONGEST_TITLE = 120
_LONGEST_FRONT_MATTER = 12_000  # characters, so that it fits a memory's metadata

_WITH_FENCES = (
    MarkdownIt("zero").enable(["heading", "lheading", "hr", "fence"]).disable(["inline", "text_join"])
)
_WITHOUT_FENCES = MarkdownIt("zero").enable(["heading", "lheading", "hr"]).disable(["inline", "text_join"])

_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_LINK = re.compile(r"\[([^\[\]]++)\]\([^()\s]*+\)")
# In a script or a settings file, a line that starts with # is a comment.
_CODE_LINE = re.compile(
    r"^(?:#!/|(?:def|class) \w++[(:]|import [\w.]++$|from [\w.]++ import |(?:export )?\w++ ?= ?\S)",
    re.MULTILINE,
)
_FEWEST_CODE_LINES = 3
_FRONT_MATTER = re.compile(
    r"\s*(?P<fence>---|\+\+\+)[ \t]*\n(?P<block>(?:.*\n)*?)(?:(?P=fence)|\.\.\.)[ \t]*(?:\n|\Z)"
)
_ENTRY_START = re.compile(r"\n(?=[^\s\]-])")
_FIELD = re.compile(r"([\w-]++(?: [\w-]++)?) ?[:=]")


@dataclass(frozen=True)
class Heading:
    start: int
    end: int
    level: int
    title: str


def find_headings(text: str) -> list[Heading]:
    """The headings in order. A text that is mostly code has none."""
    if not any(mark in text for mark in ("#", "===", "---")):
        return []
    outline = _Outline(text)
    subheadings = sum(heading.level > 1 or text[heading.end - 1] == "=" for heading in outline.headings)
    code_lines = sum(1 for _ in matches_outside(_CODE_LINE, text, outline.fences))
    return [] if code_lines >= _FEWEST_CODE_LINES * (subheadings + 1) else outline.headings


def titles_in(text: str) -> list[str]:
    """Its headings, as the passages below them carry them."""
    return [heading.title for heading in find_headings(text)]


def fence_spans(text: str) -> list[Span]:
    """The fenced code blocks. One that is never closed is not a block."""
    return _Outline(text).fences if "```" in text or "~~~" in text else []


def matches_outside(pattern: re.Pattern[str], text: str, spans: Sequence[Span]) -> Iterator[re.Match[str]]:
    position = 0
    for start, end in spans:
        yield from pattern.finditer(text, position, start)
        position = end
    yield from pattern.finditer(text, position)


class _Outline:
    """The headings and fences that markdown-it finds, placed by their offsets in the text."""

    def __init__(self, text: str) -> None:
        self._lines = list(_LINE.finditer(text))
        self.headings: list[Heading] = []
        self.fences: list[Span] = []
        self._read(_WITH_FENCES, 0)

    def _read(self, parser: MarkdownIt, first_line: int) -> None:
        # Without its indentation, a fence is found at any depth of a list.
        tokens = parser.parse("\n".join(line[1].lstrip(" \t") for line in self._lines[first_line:]))
        for place, token in enumerate(tokens):
            if token.map is None:
                continue
            first, last = first_line + token.map[0], first_line + token.map[1] - 1
            start, end = self._lines[first].start(), self._lines[last].end(1)
            if token.type == "heading_open" and self._is_heading(token, first, last):
                title = _LINK.sub(r"\1", tokens[place + 1].content)[:_LONGEST_TITLE].rstrip()
                if title:
                    self.headings.append(Heading(start, end, int(token.tag[1]), title))
            elif token.type == "fence" and self._is_closed(token, first, last):
                self.fences.append((start, end))
            elif token.type == "fence":
                # Text gets cut off inside code. What follows is still a conversation or a document.
                self._read(_WITHOUT_FENCES, first + 1)

    def _is_heading(self, token: Token, first: int, last: int) -> bool:
        """An underlined heading is one line after a blank one, so that front matter makes none."""
        line = self._lines[first][1]
        if token.markup.startswith("#"):
            return not line.expandtabs(4).startswith("    ")
        follows_blank = first == 0 or not self._lines[first - 1][1]
        is_underlined = last == first + 1 and self._lines[last][1].startswith(3 * token.markup)
        return follows_blank and is_underlined and line[0].isalnum()

    def _is_closed(self, token: Token, first: int, last: int) -> bool:
        line = self._lines[last][1].strip()
        return last > first and line.startswith(token.markup) and not line.strip(token.markup[0])


def front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Its fields, and the rest of the text. A block that is not a table of fields stays in the text."""
    found = _FRONT_MATTER.match(text, endpos=_LONGEST_FRONT_MATTER)
    if found is None:
        return {}, text
    try:
        fields = _yaml(found["block"]) if found["fence"] == "---" else _plain(tomllib.loads(found["block"]))
    except (yaml.YAMLError, ValueError, RecursionError):
        return {}, text
    return (fields, text[found.end() :]) if isinstance(fields, dict) else ({}, text)


def loose_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Like `front_matter`, for a block that is not valid as a whole. A field that is not valid is a text."""
    found = _FRONT_MATTER.match(text, endpos=_LONGEST_FRONT_MATTER)
    entries = _ENTRY_START.split(found["block"].strip()) if found else []
    openings = [_FIELD.match(entry) for entry in entries if not entry.startswith("#")]
    if found is None or not openings or not all(openings):
        return {}, text
    fields: dict[str, Any] = {}
    for field in filter(None, openings):
        valid, _ = front_matter(f"{found['fence']}\n{field.string}\n{found['fence']}")
        fields |= valid or {field[1]: " ".join(field.string[field.end() :].split())}
    return fields, text[found.end() :]


def _yaml(block: str) -> Any:
    if not block.strip():
        return {}
    if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(block, yaml.BaseLoader)):
        return None  # A few aliases can stand for gigabytes.
    # This loader keeps every value as written, so `no` and `1.10` stay what they are.
    return yaml.load(block, yaml.BaseLoader)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else str(value)
