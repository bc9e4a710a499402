"""What a query asks for, read once for all the lanes."""

import re
from dataclasses import dataclass
from datetime import datetime

from keepwell.text.dates import Period
from keepwell.text.entities import candidate_keys
from keepwell.text.lexicon import AUXILIARIES, DETERMINERS, IRREGULAR_PASTS, word_set
from keepwell.text.periods import asks_when, find_period, without_period
from keepwell.text.sentences import sentence_spans
from keepwell.text.terms import is_identifier, joined_terms, terms

MAX_TERMS = 64
PASTE_LENGTH = 400  # a longer query is a paste, and is searched by the question in it
SPECIFIC_TERMS = 3  # a question with fewer ("why does this fail?") means nothing without its paste

# Words that ask for something without saying what it is about.
ASKING_TERMS = frozenset(
    terms(
        "remind remember recall tell know please happen anything something thing "
        "mention say said talk discuss likely kind type"
    )
)
# And those that, beside a period, ask for all of it.
PERIOD_TERMS = frozenset(
    terms("summary summarize summarise recap news new update event activity work go get everything")
)
ABOUT_THE_PAST = re.compile(
    r"\b(?:before|previous(?:ly)?|former(?:ly)?|used? to|original(?:ly)?|earlier|prior|in the past|at first"
    r"|back then|history of|old(?:er)?)\b",
    re.IGNORECASE,
)
PAST_FORM = re.compile(
    r"\b(?:did|was|were|had|used|previous\w*|former\w*|original\w*|history|the old)\b", re.I
)

FIRST_PERSON = re.compile(r"\b(?:i|me|my|mine|myself|we|us|our|ours|the user)\b", re.IGNORECASE)
# "What did you suggest?" asks for the assistant's words, and "Can you help me?" does not.
ASSISTANTS_PART = re.compile(
    r"\b(?:(?:did|have|had|were) you|you(?:['’]ve| have| had)? (?P<verb>\w+)|your|the assistant)\b",
    re.IGNORECASE,
)
QUESTION_OPENERS = AUXILIARIES | word_set("what which who whom whose when where why how")


@dataclass(frozen=True)
class Query:
    text: str
    terms: tuple[str, ...]
    joined: tuple[str, ...]  # identifiers that its words may spell
    keys: tuple[str, ...]  # that may name entities
    now: datetime
    period: Period | None
    asks_when: bool
    about_the_past: bool
    about_the_user: bool  # and not about what the assistant said or did
    is_request: bool  # a sentence that is no question, as opposed to a question or keywords

    @property
    def identifiers(self) -> list[str]:
        return [term for term in self.terms if is_identifier(term)]


def read_query(text: str, now: datetime) -> Query:
    text = _focus(text)
    period = find_period(text, now)
    words = without_period(text, now) if period else text
    found = list(dict.fromkeys(terms(words)))
    topical = [term for term in found if term not in ASKING_TERMS and not (period and term in PERIOD_TERMS)]
    chosen = topical if topical or period else found
    return Query(
        text=text,
        terms=tuple(sorted(chosen, key=lambda term: not is_identifier(term))[:MAX_TERMS]),
        joined=tuple(term for term in joined_terms(words) if term not in chosen),
        keys=tuple(candidate_keys(words)),
        now=now,
        period=period,
        asks_when=asks_when(text),
        # "What must pass before a merge?" is about now.
        about_the_past=bool(ABOUT_THE_PAST.search(text) and PAST_FORM.search(text)),
        about_the_user=bool(FIRST_PERSON.search(text)) and not _is_about_the_assistant(text),
        is_request=_is_request(text),
    )


def _is_about_the_assistant(text: str) -> bool:
    verbs = [match["verb"] for match in ASSISTANTS_PART.finditer(text.lower())]
    return any(verb is None or verb.endswith("ed") or verb in IRREGULAR_PASTS for verb in verbs)


def _is_request(text: str) -> bool:
    words = re.findall(r"\w+", text.lower())
    if not words or "?" in text or words[0] in QUESTION_OPENERS:
        return False
    return not DETERMINERS.isdisjoint(words) or text.endswith(".")


def _focus(text: str) -> str:
    if len(text) <= PASTE_LENGTH:
        return text
    sentences = (text[start:end] for start, end in sentence_spans(text))
    asked = " ".join([sentence for sentence in sentences if sentence.endswith(("?", "？"))][-2:])[
        -PASTE_LENGTH:
    ]
    return asked if len(terms(asked)) >= SPECIFIC_TERMS else f"{asked} {text}".strip()
