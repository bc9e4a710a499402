"""The structure of a Markdown text: its headings, its fenced code and its front matter."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from keepwell.text.passages import PASSAGE_SIZE, outside_fences, passage_spans, size
from keepwell.text.sentences import trim

HEADING_SEPARATOR = " > "
_LONGEST_TITLE = 120
# Headings ride on the passage below them only while they leave it most of the room.
_LONGEST_LEAD = 400

_HEADING = re.compile(
    r"^ {0,3}(?P<hashes>#{1,6})[ \t]++(?P<title>\S.*)"
    r"|(?:\A|(?<=\n\n))(?P<underlined>\w.*+)\n(?P<rule>={3,}+|-{3,}+)[ \t]*+$",
    re.MULTILINE,
)
_LINK = re.compile(r"\[([^\[\]]++)\]\([^()\s]*+\)")
# In a script or a settings file, a line that starts with # is a comment.
_CODE_LINE = re.compile(
    r"^(?:#!/|(?:def|class) \w++[(:]|import [\w.]++$|from [\w.]++ import |(?:export )?\w++ ?= ?\S)",
    re.MULTILINE,
)
_FEWEST_CODE_LINES = 3


@dataclass(frozen=True)
class Passage:
    start: int
    end: int
    heading: str | None


def document_passages(text: str) -> Iterator[Passage]:
    """Passages that never span two sections. A heading starts the first passage below it."""
    start = 0
    for body, end, heading in _sections(text):
        body, _ = trim(text, body, end)
        lead = text[start:body].lstrip()
        if size(lead) > _LONGEST_LEAD or body == len(text):
            body, lead = start, ""
        spans = passage_spans(text[body:end], PASSAGE_SIZE - size(lead) // 2)
        for index, (first, last) in enumerate(spans):
            yield Passage(body - len(lead) if lead and index == 0 else body + first, body + last, heading)
        if spans or not lead:
            start = end


def titles_in(text: str) -> list[str]:
    """Its headings, as the passages below them carry them."""
    return [_title(heading["title"] or heading["underlined"]) for heading in _headings(text)]


def _sections(text: str) -> Iterator[tuple[int, int, str | None]]:
    """The start and end of the text below each heading, and the path of headings down to it."""
    titles: dict[int, str] = {}
    body = 0
    for heading in _headings(text):
        yield body, heading.start(), HEADING_SEPARATOR.join(titles.values()) or None
        level = len(heading["hashes"]) if heading["hashes"] else "=-".index(heading["rule"][0]) + 1
        titles = {above: title for above, title in titles.items() if above < level}
        titles[level] = _title(heading["title"] or heading["underlined"])
        body = heading.end()
    yield body, len(text), HEADING_SEPARATOR.join(titles.values()) or None


def _headings(text: str) -> list[re.Match[str]]:
    headings = list(outside_fences(_HEADING, text))
    subheadings = sum(heading["hashes"] != "#" for heading in headings)
    code_lines = sum(1 for _ in outside_fences(_CODE_LINE, text))
    return [] if code_lines >= _FEWEST_CODE_LINES * (subheadings + 1) else headings


def _title(line: str) -> str:
    line = _LINK.sub(r"\1", line).rstrip()
    unclosed = line.rstrip("#")
    return (unclosed if unclosed.endswith(" ") else line)[:_LONGEST_TITLE].rstrip()


MAX_BLOCK = 12_000  # characters, so that it fits a memory's metadata

_BLOCK = re.compile(
    r"\s*(?P<fence>---|\+\+\+)[ \t]*\n(?P<block>(?:.*\n)*?)(?:(?P=fence)|\.\.\.)[ \t]*(?:\n|\Z)"
)


def front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Its fields, and the rest of the text. A block that is not a table of fields stays in the text."""
    found = _BLOCK.match(text, endpos=MAX_BLOCK)
    if found is None:
        return {}, text
    try:
        fields = _yaml(found["block"]) if found["fence"] == "---" else _plain(tomllib.loads(found["block"]))
    except (yaml.YAMLError, ValueError, RecursionError):
        return {}, text
    return (fields, text[found.end() :]) if isinstance(fields, dict) else ({}, text)


def _yaml(block: str) -> Any:
    if not block.strip():
        return {}
    if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(block, yaml.BaseLoader)):
        return None  # a few aliases can stand for gigabytes
    return yaml.load(block, yaml.BaseLoader)  # every value as written: `no` and `1.10` stay what they are


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else str(value)
