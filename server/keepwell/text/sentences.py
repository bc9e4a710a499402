"""Find where sentences start and end."""

import re
from collections.abc import Iterator

from keepwell.text.lexicon import AUXILIARIES, CONJUNCTIONS, DETERMINERS, PREPOSITIONS, PRONOUNS, word_set

Span = tuple[int, int]

# What stands where words were erased.
GAP = "[forgotten]"

_NEVER_FINAL = word_set("mr mrs ms mx dr prof st mt rev capt sgt lt vs cf viz e.g i.e a.k.a approx incl esp")
_SOMETIMES_FINAL = word_set("""
    etc inc ltd co corp jr sr dept est ave blvd rd al ph.d no nos fig vol ch sec p pp ver ext min max avg
    jan feb mar apr jun jul aug sep sept oct nov dec mon tue tues wed thu thur thurs fri
""")
_OPENERS = DETERMINERS | PRONOUNS | word_set("but then however so if")
_DANGLING = PREPOSITIONS | CONJUNCTIONS | DETERMINERS | AUXILIARIES

# Editors wrap at 60 columns or more, and a long word can end a line well short of that.
_SHORTEST_WRAPPED_LINE = 45

_LINE = re.compile(r"[^\n]+")
_MARKER = re.compile(r"\s*+(?>(?:>\s*+)*)(?P<bullet>(?:[-*+•‣◦–]|\d{1,3}[.)]|#{1,6})\s++(?:\[[ xX]\]\s++)?)?")
_STANDS_ALONE = re.compile(r"\s*+(?:#{1,6}\s|\||```|~~~|[-=*_]{3,}+\s*+$)")
_LABELLED = re.compile(r"[\w-]{1,30}+(?: [A-Z]\w{0,30}+)?:\s")
_STOP = re.compile(r"""[.!?…]++["'”’)\]*_]*+(?P<gap>\s*+)|(?P<wide>[。！？।؟]++[」』”’）]*+)""")
_WORD_BEFORE = re.compile(r"(?<![\w./'’-])[\w.]+\Z")
_WORD_AFTER = re.compile(r"""["'“‘(\[*_]{0,3}(\w{0,20})""")
_INITIALS = re.compile(r"(?:[^\W\d]\.)+[^\W\d]|[^\W\da-z]")


def sentence_spans(text: str) -> list[Span]:
    """The start and end of each sentence, without surrounding space, a list item's bullet or a gap."""
    runs = (part for run in _runs(text) for part in _between_gaps(text, *run))
    spans = (trim(text, *span) for run in runs for span in _sentences(text, *run))
    return [(start, end) for start, end in spans if start < end]


def trim(text: str, start: int, end: int) -> Span:
    """The span without its leading and trailing space; empty if it is blank."""
    rest = text[start:end].lstrip()
    start = end - len(rest)
    return start, start + len(rest.rstrip())


def _runs(text: str) -> list[Span]:
    """The lines, with those of a hard-wrapped paragraph joined."""
    runs: list[Span] = []
    previous = ""
    for line in _LINE.finditer(text):
        marker = _MARKER.match(line[0])
        assert marker
        adjacent = bool(runs) and runs[-1][1] + 1 == line.start()
        if adjacent and not marker["bullet"] and _wraps(previous, line[0][marker.end() :]):
            runs[-1] = (runs[-1][0], line.end())
        else:
            runs.append((line.start() + marker.end(), line.end()))
        previous = line[0].rstrip()
    return runs


def _between_gaps(text: str, start: int, end: int) -> Iterator[Span]:
    for part in text[start:end].split(GAP):
        yield start, start + len(part)
        start += len(part) + len(GAP)


def _wraps(line: str, following: str) -> bool:
    if not line or not following or line.endswith(":"):
        return False
    if _STANDS_ALONE.match(line) or _STANDS_ALONE.match(following) or _LABELLED.match(following):
        return False
    if line.endswith(",") or line.rpartition(" ")[2] in _DANGLING:
        return True
    return len(line) >= _SHORTEST_WRAPPED_LINE and (line.endswith(".") or not following[0].isupper())


def _sentences(text: str, start: int, end: int) -> Iterator[Span]:
    for stop in _STOP.finditer(text, start, end):
        if stop["wide"] or (stop["gap"] and _ends_sentence(text, stop)):
            yield start, stop.end()
            start = stop.end()
    yield start, end


def _ends_sentence(text: str, stop: re.Match[str]) -> bool:
    after = _WORD_AFTER.match(text, stop.end())
    following = after[1] if after else ""
    marks = stop[0].rstrip()
    if marks != ".":
        return marks[-1] in "!?" or not following[:1].islower()
    before = _WORD_BEFORE.search(text, max(0, stop.start() - 12), stop.start())
    word = before[0] if before else ""
    if word.lower() in _NEVER_FINAL:
        return word == "ms"
    if word.lower() in _SOMETIMES_FINAL or word.lower() in ("a.m", "p.m"):
        return following[:1].isupper()
    if _INITIALS.fullmatch(word):
        return word == "I" or (following.istitle() and following.lower() in _OPENERS)
    return True
