"""What a question to reflect asks: of what subject, and for which facets."""

import re
from dataclasses import dataclass
from datetime import datetime

from keepwell.reflection.facets import ASKING_WORDS, FACETS, Facet
from keepwell.search.query import read_query
from keepwell.text.dates import Period
from keepwell.text.periods import without_period
from keepwell.text.terms import terms

_ASKING_TERMS = frozenset(terms(ASKING_WORDS))
_WORD = re.compile(r"\w+(?:[-./]\w+)*")
_ONESELF = re.compile(r"\b(?:about (?:me|myself)|who am i|my)\b", re.IGNORECASE)
USER = "user"  # as beliefs call whoever says "I"


@dataclass(frozen=True)
class Question:
    text: str
    facets: tuple[Facet, ...]
    words: tuple[str, ...]  # of its subject, as written
    period: Period | None

    @property
    def subject(self) -> str:
        return " ".join(self.words)

    @property
    def terms(self) -> frozenset[str]:
        return frozenset(terms(self.subject))


def read_question(text: str, now: datetime) -> Question:
    query = read_query(text, now)
    rest = (without_period(query.text, now) if query.period else query.text).replace("’", "'")
    facets = []
    for facet in FACETS:
        rest, cued = facet.cue.subn(" ", rest)
        facets += [facet] if cued else []
    words = [word for word in _WORD.findall(rest) if set(terms(word)) - _ASKING_TERMS]
    if not words and not facets and _ONESELF.search(text):
        words = [USER]
    return Question(query.text, tuple(facets), tuple(dict.fromkeys(words)), query.period)
