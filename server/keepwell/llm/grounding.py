"""Checking what an LLM wrote against what it was given."""

import re
from datetime import datetime

from keepwell.text.entities import find_mentions
from keepwell.text.periods import without_period
from keepwell.text.terms import terms

SHORTEST_QUOTE = 3  # characters; a shorter one is in any text
_NUMBER = re.compile(r"\d{2,}")  # a single digit may stand for a word
_SEPARATOR = re.compile(r"(?<=\d)[,. ](?=\d{3})")
_STRAIGHT = str.maketrans("‘’“”", "''\"\"")


def find_quote(quote: str, source: str) -> tuple[int, int] | None:
    """Where the quote is, allowing for case, spacing and the style of quotation marks."""
    words = quote.translate(_STRAIGHT).split()
    if len("".join(words)) < min(SHORTEST_QUOTE, len(source)) or not words:
        return None
    found = re.search(r"\s+".join(map(re.escape, words)), source.translate(_STRAIGHT), re.IGNORECASE)
    return found.span() if found else None


def invents_name(text: str, source: str, now: datetime) -> bool:
    known = set(terms(source))
    named = (terms(mention.name) for mention in find_mentions(without_period(text, now)))
    return any(name and known.isdisjoint(name) for name in named)


def invents_number(text: str, source: str, now: datetime) -> bool:
    """Dates are left aside: working them out is part of the task."""

    def numbers(words: str) -> set[str]:
        return {*_NUMBER.findall(_SEPARATOR.sub("", words))}

    return bool(numbers(without_period(text, now)) - numbers(source) - {*_NUMBER.findall(source)})


def overlap(text: str, source: str) -> float:
    """The share of the text's terms that the source has."""
    own = set(terms(text))
    return len(own.intersection(terms(source))) / max(len(own), 1)
