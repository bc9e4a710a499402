"""Cut text into passages that the embedder can read whole, at the strongest boundary that allows it."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from keepwell.text.markdown import HEADING_SEPARATOR, fence_spans, find_headings, matches_outside
from keepwell.text.sentences import Span, sentence_spans, trim
from keepwell.text.terms import UNSPACED

# The embedder reads 256 word pieces: about 1,000 characters of technical English, or 250 of Chinese.
PASSAGE_SIZE = 1000
_UNSPACED_WEIGHT = 4
# Headings join the passage below them only while they leave it most of the room.
_LONGEST_LEAD = 400
LONGEST_LEAD_IN = 400

_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}、。，；：！？]")
_BLANK_LINE = re.compile(r"\n[ \t]*+(?=\n)")
_OUTER_ITEM = re.compile(r"^(?:[-*+•]|\d{1,3}[.)])[ \t]", re.MULTILINE)
_FILLED_LINE = re.compile(r"^[ \t]*+\S.*", re.MULTILINE)
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[-|: \t]++")
_ROW_OR_INNER_ITEM = re.compile(
    r"^(?:[ \t]*+(?:\||(?:[-*+•]|\d{1,3}[.)])[ \t])|[^|\n]*+(?<= )\| )", re.MULTILINE
)
# Without its fence, code would be read as prose. In a fenced CSV, the next line has the column names.
_FENCE_OPENING = re.compile(r"[ \t]*+[`~]++(?: ?[ct]sv\n.{1,300}|.*)\n", re.IGNORECASE)
_LINE_BREAK = re.compile(r"\n")
_SPACE = re.compile(r"\s+")
_PUNCTUATION = re.compile(r"(?<=[,;，、；])")


def size(text: str) -> int:
    """The text's length, counting each character that is a word piece by itself as several."""
    if text.isascii():
        return len(text)
    return len(text) + (_UNSPACED_WEIGHT - 1) * len(_UNSPACED_CHARACTER.findall(text))


@dataclass(frozen=True)
class PassageSpan:
    start: int
    end: int
    heading: str | None
    lead_in: str = ""  # the lines that introduce the table, list or fenced block in which it starts


def document_passages(text: str) -> Iterator[PassageSpan]:
    """Passages that never span two sections. A heading starts the first passage below it."""
    start = 0
    for body, end, heading in _sections(text):
        body, _ = trim(text, body, end)
        lead = text[start:body].lstrip()
        if size(lead) > _LONGEST_LEAD or body == len(text):
            body, lead = start, ""
        section = text[body:end]
        lead_ins = {} if size(section) <= PASSAGE_SIZE // 2 else _lead_ins(section)
        longest = max(map(size, set(lead_ins.values())), default=0)
        spans = passage_spans(section, PASSAGE_SIZE - max(size(lead) // 2, longest))
        for index, (first, last) in enumerate(spans):
            line_start = section.rfind("\n", 0, first) + 1
            lead_in = lead_ins.get(line_start, "") if index else ""
            if lead_in and section[line_start:first].isspace():
                lead_in += section[line_start:first]  # an inner item stays indented
            opening = body - len(lead) if lead and index == 0 else body + first
            yield PassageSpan(opening, body + last, heading, lead_in)
        if spans or not lead:
            start = end


def _lead_ins(text: str) -> dict[int, str]:
    """For the start of each line of a table, list or fenced block, the lines above without which it says less."""
    fences = iter(fence_spans(text))
    fence = next(fences, None)
    found: dict[int, str] = {}
    above: list[tuple[int, str]] = []  # the open lead-in and items, each with its indentation
    previous, columns = "", ""
    for line in _FILLED_LINE.finditer(text):
        while fence and fence[1] < line.start():
            fence = next(fences, None)
        if fence and fence[0] <= line.start():
            opening = _FENCE_OPENING.match(text, fence[0])
            if opening and opening.end() <= line.start():
                found[line.start()] = _joined([opening[0].strip()])
            continue
        words = line[0].strip()
        indent = len(line[0]) - len(line[0].lstrip())
        if "|" in previous and _TABLE_RULE.fullmatch(words):
            columns = " ".join(previous.split()) + "\n" + re.sub("-{4,}", "---", words)
        elif columns and "|" in words:
            found[line.start()] = _joined([*(lead_in for _, lead_in in above), columns])
        elif _OUTER_ITEM.match(words):
            above = [(depth, lead_in) for depth, lead_in in above if depth < indent]
            found[line.start()] = _joined([lead_in for _, lead_in in above])
            above.append((indent, line[0].rstrip()))
            columns = ""
        elif indent and above:
            found[line.start()] = _joined([lead_in for _, lead_in in above[:-1]])
        elif "|" not in words:
            above, columns = [(-1, words)] if _introduces(words) else [], ""
        previous = words
    return found


def _introduces(line: str) -> bool:
    is_title = len(line.split()) <= 5 and not line.endswith((".", "!", "?", "。"))
    return is_title or line.rstrip("*_").endswith((":", "："))


def _joined(lines: list[str]) -> str:
    """The outermost lines give way if there is too little room for all."""
    while sum(size(line) + 1 for line in lines) > LONGEST_LEAD_IN:
        lines = lines[1:]
    return "".join(f"{line}\n" for line in lines)


def _sections(text: str) -> Iterator[tuple[int, int, str | None]]:
    """The start and end of the text below each heading, and the path of headings down to it."""
    titles: dict[int, str] = {}
    body = 0
    for heading in find_headings(text):
        yield body, heading.start, HEADING_SEPARATOR.join(titles.values()) or None
        titles = {above: title for above, title in titles.items() if above < heading.level}
        titles[heading.level] = heading.title
        body = heading.end
    yield body, len(text), HEADING_SEPARATOR.join(titles.values()) or None


def passage_spans(text: str, limit: int = PASSAGE_SIZE) -> list[Span]:
    """Trimmed spans of at most `limit` in size that cover all but the space between them."""
    start, end = trim(text, 0, len(text))
    return _cut(text, (start, end), limit, _BOUNDARIES) if start < end else []


def _blocks(text: str) -> list[int]:
    fences = fence_spans(text)
    edges = [edge for fence in fences for edge in fence]
    return sorted(edges + [blank.start() for blank in matches_outside(_BLANK_LINE, text, fences)])


def _sentences(text: str) -> list[int]:
    is_code = text.startswith(("```", "~~~"))
    return [] if is_code else [end for _, end in sentence_spans(text)]


def _at(pattern: re.Pattern[str]) -> Callable[[str], list[int]]:
    return lambda text: [found.start() for found in pattern.finditer(text)]


_Boundaries = tuple[Callable[[str], list[int]], ...]
_BOUNDARIES: _Boundaries = (
    *(_blocks, _at(_BLANK_LINE), _at(_OUTER_ITEM), _at(_ROW_OR_INNER_ITEM), _sentences),
    *(_at(_LINE_BREAK), _at(_SPACE), _at(_PUNCTUATION)),
)


def _cut(text: str, span: Span, limit: int, boundaries: _Boundaries) -> list[Span]:
    start, end = span
    if _fits(text, start, end, limit):
        return [span]
    if not boundaries:
        step = limit // _UNSPACED_WEIGHT if _UNSPACED_CHARACTER.search(text, start, end) else limit
        return list(pairwise([*range(start, end, step), end]))
    cuts = [start, *(start + offset for offset in boundaries[0](text[start:end])), end]
    parts = (trim(text, *part) for part in pairwise(cuts))
    fitting = (cut for part in parts if part[0] < part[1] for cut in _cut(text, part, limit, boundaries[1:]))
    return _pack(text, fitting, limit)


def _fits(text: str, start: int, end: int, limit: int) -> bool:
    return end - start <= limit and size(text[start:end]) <= limit


def _pack(text: str, spans: Iterable[Span], limit: int) -> list[Span]:
    packed: list[Span] = []
    filled = 0
    for start, end in spans:
        if packed:
            filled += size(text[packed[-1][1] : end])
        if packed and filled <= limit:
            packed[-1] = (packed[-1][0], end)
        else:
            packed.append((start, end))
            filled = size(text[start:end])
    return packed
