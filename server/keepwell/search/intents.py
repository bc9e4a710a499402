"""What a query asks for: something to search for, a list, or nothing at all. `training.intents` fits it."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Literal, get_args

import numpy as np

from keepwell.text.periods import find_period, without_period
from keepwell.text.terms import TOKEN, UNSPACED, looks_like_identifier, terms
from keepwell.vocabulary import Vector

ListName = Literal["handoff", "todo", "decision", "rule", "preference", "failure", "user", "agenda", "recent"]
# `routine` is an acknowledgement or an order with no subject of its own. `general` needs no memory to answer.
Intent = Literal[ListName, "search", "routine", "general"]
LISTS: tuple[ListName, ...] = get_args(ListName)
INTENTS: tuple[Intent, ...] = get_args(Intent)

WEIGHTS_FILE = "intents.json"
LONGEST = 160  # characters; a longer query has a subject of its own
# A wrong list hides an answer, whereas a search in place of a list still finds something.
LIST_FROM = 0.6
# By words alone. Of the examples left out of the fit, none that is less likely became a list by its vector.
MAYBE_LIST_FROM = 0.002
STAND_IN = "this file"
UNKNOWN = "_"
MOST_COUNTED = 4

_TOKEN = re.compile(TOKEN)
_WORD = re.compile(rf"[{UNSPACED}]+|[^\W{UNSPACED}]+")


@dataclass(frozen=True)
class Wording:
    """A query as the model reads it. What it asks of a file does not depend on the file's name."""

    text: str
    identifiers: tuple[str, ...]
    words: tuple[str, ...]  # stemmed, without those that give its period
    has_period: bool

    def features(self, vocabulary: Collection[str]) -> set[str]:
        """Words and pairs of words. Those outside the vocabulary are the query's subject, and are counted."""
        words = [word if word in vocabulary else UNKNOWN for word in self.words]
        pairs = map(" ".join, pairwise(["^", *words, "$"]))
        unknown = {f"unknown>{count}" for count in range(min(words.count(UNKNOWN), MOST_COUNTED))}
        return {"^", *words, *pairs, *unknown, f"period={self.has_period}"}


def wording_of(query: str, now: datetime) -> Wording:
    query = query[: 2 * LONGEST]
    identifiers = tuple(token for token in _TOKEN.findall(query) if looks_like_identifier(token))
    text = _TOKEN.sub(lambda token: STAND_IN if token[0] in identifiers else token[0], query)
    has_period = find_period(text, now) is not None
    written = _WORD.findall((without_period(text, now) if has_period else text).casefold())
    words = tuple(term for word in written for term in terms(word) or [word])
    return Wording(text, identifiers, words, has_period)


@dataclass(frozen=True)
class IntentModel:
    """A logistic model with a column for each of `INTENTS`."""

    vocabulary: frozenset[str]
    by_feature: dict[str, list[float]]
    by_dimension: Vector | None  # None in the model that reads words alone

    def chances(self, wording: Wording, vector: Vector | None) -> dict[Intent, float]:
        known = wording.features(self.vocabulary) & self.by_feature.keys()
        odds = np.sum([self.by_feature[feature] for feature in sorted(known)], axis=0)
        if self.by_dimension is not None and vector is not None:
            odds += vector @ self.by_dimension
        chances = np.exp(odds - odds.max())
        return dict(zip(INTENTS, (chances / chances.sum()).tolist(), strict=True))


@cache
def intent_model(embedder: str | None) -> IntentModel:
    """The model fitted to this embedder's vectors, or else the one that reads words alone."""
    fitted = json.loads(files("keepwell.search").joinpath(WEIGHTS_FILE).read_text("utf-8"))
    vocabulary = frozenset(fitted["vocabulary"])
    if embedder != fitted["embedder"]:
        return IntentModel(vocabulary, fitted["words_alone"], None)
    return IntentModel(vocabulary, fitted["words"], np.array(fitted["dimensions"], np.float32))


def list_asked(chances: dict[Intent, float], least: float = LIST_FROM) -> ListName | None:
    is_list = sum(chances[name] for name in LISTS) >= least
    return max(LISTS, key=lambda name: chances[name]) if is_list else None
