"""Cut text into passages that the embedder can read whole, at the strongest boundary that allows it."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from keepwell.text.sentences import Span, sentence_spans, trim
from keepwell.text.terms import UNSPACED

# The embedder reads 256 word pieces: about 1,000 characters of technical English, or 250 of Chinese.
PASSAGE_SIZE = 1000
_UNSPACED_WEIGHT = 4

_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}、。，；：！？]")
_FENCE_LINE = re.compile(r"^[ \t]*+(`{3,}+(?=[^`\n]*+$)|~{3,}+)(.*)", re.MULTILINE)
_BLANK_LINE = re.compile(r"\n[ \t]*+(?=\n)")
_OUTER_ITEM = re.compile(r"^(?:[-*+•]|\d{1,3}[.)])[ \t]", re.MULTILINE)
_LINE_BREAK = re.compile(r"\n")
_SPACE = re.compile(r"\s+")
_PUNCTUATION = re.compile(r"(?<=[,;，、；])")


def size(text: str) -> int:
    """The text's length, counting each character that is a word piece by itself as several."""
    if text.isascii():
        return len(text)
    return len(text) + (_UNSPACED_WEIGHT - 1) * len(_UNSPACED_CHARACTER.findall(text))


def passage_spans(text: str, limit: int = PASSAGE_SIZE) -> list[Span]:
    """Trimmed spans of at most `limit` in size that cover all but the space between them."""
    start, end = trim(text, 0, len(text))
    return _cut(text, (start, end), limit, _BOUNDARIES) if start < end else []


def fence_spans(text: str) -> Iterator[Span]:
    """The fenced code blocks. One that is never closed is not a block."""
    opening = None
    for line in _FENCE_LINE.finditer(text):
        if opening is None:
            opening = line
        elif line[1].startswith(opening[1]) and not line[2].strip():
            yield opening.start(), line.end()
            opening = None


def outside_fences(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    position = 0
    for start, end in fence_spans(text):
        yield from pattern.finditer(text, position, start)
        position = end
    yield from pattern.finditer(text, position)


def _blocks(text: str) -> list[int]:
    edges = [edge for fence in fence_spans(text) for edge in fence]
    return sorted(edges + [blank.start() for blank in outside_fences(_BLANK_LINE, text)])


def _sentences(text: str) -> list[int]:
    return [] if _FENCE_LINE.match(text) else [end for _, end in sentence_spans(text)]


def _at(pattern: re.Pattern[str]) -> Callable[[str], list[int]]:
    return lambda text: [found.start() for found in pattern.finditer(text)]


_Boundaries = tuple[Callable[[str], list[int]], ...]
_BOUNDARIES: _Boundaries = (
    *(_blocks, _at(_BLANK_LINE), _at(_OUTER_ITEM), _sentences),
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
        if packed and (filled := filled + size(text[packed[-1][1] : end])) <= limit:
            packed[-1] = (packed[-1][0], end)
        else:
            packed.append((start, end))
            filled = size(text[start:end])
    return packed
