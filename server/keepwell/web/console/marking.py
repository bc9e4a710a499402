"""Cutting text into runs that a template marks up. No HTML is made here, so stored text stays text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from keepwell.store.ids import ID

CONTEXT = 220  # characters on either side of a quote: a sentence or two
# Two lines are one line reworded if they share this much; below it, marking words is harder to read than both.
REWORDED = 0.75
_WORDS = re.compile(r"\s*\S+")
_BLANK_LINES = re.compile(r"(?:\r?\n){2,}")
_LINE_START = re.compile(r"(?P<heading>#{1,6} )|(?P<item>[-*] )|(?P<paragraph>)")
_CITATION = re.compile(rf"\[({ID.pattern})\]|\b({ID.pattern})")

Mark = Literal["plain", "quote", "added", "removed", "id", "code"]
Change = Literal["same", "added", "removed", "reworded"]


@dataclass(frozen=True)
class Run:
    text: str
    mark: Mark = "plain"


@dataclass(frozen=True)
class Line:
    """A line of an answer. Of Markdown, only headings and list items are read."""

    form: str  # heading, item or paragraph
    runs: list[Run]
    change: Change = "same"


def without_gaps(text: str) -> str:
    return _BLANK_LINES.sub("\n", text)


def highlighted(text: str, spans: Iterable[tuple[int, int]]) -> list[Run]:
    """Spans may overlap."""
    runs, reached = [], 0
    for start, stop in sorted(spans):
        if stop > reached:
            runs += [Run(text[reached:start]), Run(text[max(start, reached) : stop], "quote")]
            reached = stop
    return [run for run in [*runs, Run(text[reached:])] if run.text]


def excerpt(text: str, start: int, stop: int) -> list[Run]:
    """One quote, with what surrounds it."""
    before, after = without_gaps(text[:start]), without_gaps(text[stop:])
    if len(before) > CONTEXT:
        before = "…" + before[-CONTEXT:].split(" ", 1)[-1]
    if len(after) > CONTEXT:
        after = after[:CONTEXT].rsplit(" ", 1)[0] + "…"
    return [run for run in (Run(before), Run(text[start:stop], "quote"), Run(after)) if run.text]


def with_ids(text: str) -> list[Run]:
    runs, reached = [], 0
    for match in _CITATION.finditer(text):
        runs += [Run(text[reached : match.start()]), Run(match[0].strip("[]"), "id")]
        reached = match.end()
    return [run for run in [*runs, Run(text[reached:])] if run.text]


def with_code(message: str) -> list[Run]:
    """Keepwell's own messages put commands between backticks."""
    parts = re.split(r"`([^`]+)`", message)
    return [Run(part, "code" if place % 2 else "plain") for place, part in enumerate(parts) if part]


def outline(answer: str) -> list[Line]:
    return [_line(text, "same") for text in _lines_of(answer)]


def differences(before: str, after: str) -> list[Line]:
    old, new = _lines_of(before), _lines_of(after)
    lines: list[Line] = []
    for change, old_start, old_stop, start, stop in SequenceMatcher(None, old, new, False).get_opcodes():
        if change == "equal":
            lines += [_line(text, "same") for text in new[start:stop]]
        else:
            lines += _replaced(old[old_start:old_stop], new[start:stop])
    return lines


def _lines_of(answer: str) -> list[str]:
    return [line for line in answer.splitlines() if line.strip()]


def _split(line: str) -> tuple[str, str]:
    """Its form, and its words."""
    start = _LINE_START.match(line)
    assert start and start.lastgroup
    return start.lastgroup, line[start.end() :]


def _line(text: str, change: Change) -> Line:
    form, words = _split(text)
    return Line(form, with_ids(words), change)


def _replaced(old: list[str], new: list[str]) -> list[Line]:
    reworded = list(map(_reworded, old, new)) if len(old) == len(new) else []
    if reworded and all(reworded):
        return list(filter(None, reworded))
    return [_line(text, "removed") for text in old] + [_line(text, "added") for text in new]


def _reworded(before: str, after: str) -> Line | None:
    """None if the two have too little in common."""
    form, words = _split(after)
    old, new = _WORDS.findall(_split(before)[1]), _WORDS.findall(words)
    matcher, runs = SequenceMatcher(None, old, new), []
    for change, old_start, old_stop, start, stop in matcher.get_opcodes():
        gone, come = "".join(old[old_start:old_stop]), "".join(new[start:stop])
        runs += with_ids(come) if change == "equal" else [Run(gone, "removed"), Run(come, "added")]
    return Line(form, [run for run in runs if run.text], "reworded") if matcher.ratio() >= REWORDED else None
