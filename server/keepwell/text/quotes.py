"""Find the sentences, list items and table rows of a text, each with the scope that it stands under."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.token import Token

from keepwell.text.sentences import sentence_spans, trim

# Longer than this, a sentence is a list or a paste, and nothing that could be compared.
LONGEST_QUOTE = 600
LONGEST_LEAD_IN = 160

_BLOCKS = MarkdownIt("commonmark").enable("table").disable(["inline", "text_join", "code", "html_block"])
_LINE_END = re.compile(r"\r\n|\r|\n")
_LISTS = ("bullet_list_open", "ordered_list_open")
# A line of code or data that stands outside a fence, or the caption of an attachment.
_NOT_PROSE = re.compile(r"""\$ |[{}\]<]|\[\s*(?:[\[{"\d]|$)|"[^"\n]+":|\[(?:photo|image|attachment|file):""")
_CHECKBOX = re.compile(r"\[[ xX]\]\s+\Z")
# A pronoun among its first words makes a sentence depend on the one before it.
_LEANS = re.compile(
    r"(?:(?:\S+\s+){0,2}(?:it|its|he|she|they|his|her|their|him|them)\b"
    r"|(?:this|that|these|those|both|neither)(?:['’]s|\s+(?:is|are|was|were|has|have|will|means))\b)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Quote:
    """`text[start:stop]` is the quote. `shown_from` is earlier if it leans on the sentence before it."""

    start: int
    stop: int
    scope: tuple[str, ...]
    shown_from: int
    listed: bool  # it is a list item or a table row


def find_quotes(text: str, headings: tuple[str, ...] = ()) -> list[Quote]:
    """`headings` are those above the text. Code and block quotations give no quotes."""
    found = _Outline(text, headings).quotes()
    return [quote for quote in found if _is_prose(text[quote.start : quote.stop])]


def _is_prose(words: str) -> bool:
    return len(words) <= LONGEST_QUOTE and any(map(str.isalpha, words)) and not _NOT_PROSE.match(words)


class _Outline:
    """Walks the Markdown blocks of one text, and keeps track of what stands above each."""

    def __init__(self, text: str, headings: tuple[str, ...]) -> None:
        self._text = text
        self._line_starts = [0, *(found.end() for found in _LINE_END.finditer(text)), len(text)]
        self._above = headings
        self._headings: dict[int, str] = {}
        self._lead_ins: list[str] = []  # one for each open list; empty where it has none
        self._lead_in = ""  # what would introduce a list that began here
        self._columns = ""

    def quotes(self) -> Iterator[Quote]:
        tokens = _BLOCKS.parse(self._text)
        depths = accumulate(token.nesting * token.type.startswith("blockquote") for token in tokens)
        for place, (token, depth) in enumerate(zip(tokens, depths, strict=True)):
            if depth:
                continue
            if token.type == "heading_open":
                self._enter_section(int(token.tag[1]), tokens[place + 1].content)
            elif token.type in _LISTS:
                self._lead_ins.append(self._lead_in)
            elif token.type.endswith("_list_close"):
                self._lead_ins.pop()
                self._lead_in = ""
            elif token.type == "paragraph_open":
                yield from self._paragraph(token)
            elif token.type == "tr_open":
                yield from self._row(token, is_header=tokens[place - 1].type == "thead_open")

    def _enter_section(self, level: int, title: str) -> None:
        self._headings = {above: words for above, words in self._headings.items() if above < level}
        self._headings[level] = _label(title)
        self._lead_in = ""

    def _scope(self, *more: str) -> tuple[str, ...]:
        parts = (*self._above, *self._headings.values(), *self._lead_ins, *more)
        return tuple(dict.fromkeys(part for part in parts if part))

    def _span(self, token: Token) -> tuple[int, int]:
        assert token.map
        return self._line_starts[token.map[0]], self._line_starts[token.map[1]]

    def _paragraph(self, token: Token) -> Iterator[Quote]:
        offset, end = self._span(token)
        label, words = "", ""
        previous: int | None = None
        for first, last in sentence_spans(self._text[offset:end]):
            start, stop = offset + first, offset + last
            words = self._text[start:stop]
            if words.rstrip("*_").endswith((":", "：")):
                label, previous = _label(words), None
                continue
            box = _CHECKBOX.search(self._text, offset, start)
            start = box.start() if box else start
            leans = previous is not None and _LEANS.match(words)
            shown_from = previous if leans and previous is not None else start
            yield Quote(start, stop, self._scope(label), shown_from, listed=bool(self._lead_ins))
            if not leans or previous is None or stop - previous > LONGEST_QUOTE // 2:
                previous = start
        # An item introduces the items below it, and so does a short line that is no sentence.
        is_title = len(words.split()) <= 5 and not words.endswith((".", "!", "?"))
        self._lead_in = label or (_label(words) if self._lead_ins or is_title else "")

    def _row(self, token: Token, is_header: bool) -> Iterator[Quote]:
        start, stop = trim(self._text, *self._span(token))
        row = self._text[start:stop]
        start, stop = trim(self._text, start + row.startswith("|"), stop - row.endswith("|"))
        if is_header:
            self._columns = _label(self._text[start:stop])
        else:
            yield Quote(start, stop, self._scope(self._lead_in, self._columns), start, listed=True)


def _label(words: str) -> str:
    return " ".join(words.split()).strip("*_:： ")[-LONGEST_LEAD_IN:]
