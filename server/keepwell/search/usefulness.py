"""Which of a search's results are worth adding to a prompt that did not ask. `training.prompts` fits it.

One logistic model says whether the bank bears on the prompt at all. Another shares that chance among the
results, and favours a newer note on the subject of a good match, in case the judge has missed the change.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from keepwell.search.intents import Intent
from keepwell.search.results import Result
from keepwell.text.terms import terms
from keepwell.vocabulary import COMMIT, Vector

WEIGHTS_FILE = "usefulness.json"
CANDIDATES = 12
MOST_TERMS = 12  # a longer prompt is no more specific
SUREST = 0.99  # bounds the log-odds of an intent

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Features:
    of_prompt: dict[str, float]
    of_results: dict[str, Values]


def measure(
    prompt: str,
    chances: dict[Intent, float] | None,
    results: Sequence[Result],
    memory_count: int,
    vectors: tuple[Vector, Vector] | None,
) -> Features:
    """`vectors` are the prompt's and a row for each result. They are None for an embedder that was not fitted."""
    odds = np.array([result.odds for result in results])
    asked = set(terms(prompt))
    said = [set(terms(result.memory.with_heading)) for result in results]
    shared = np.array([len(asked & each) for each in said]) / min(max(len(asked), 1), MOST_TERMS)
    times = np.array([result.memory.said_at.timestamp() for result in results])
    is_newer = times[:, None] > times[None, :]
    strength = np.exp((odds - odds.max()) / 2)
    likenesses = {
        "words": np.array([[len(a & b) / math.sqrt(len(a) * len(b) or 1) for b in said] for a in said])
    }
    matches = {"odds": odds, "shared": shared.clip(max=1)}
    if vectors:
        likenesses["meaning"] = (vectors[1] @ vectors[1].T).clip(0)
        matches["cosine"] = (vectors[1] @ vectors[0]).astype(float)

    of_results = dict(matches)
    for name, likeness in likenesses.items():
        of_results[f"follows_in_{name}"] = (likeness * is_newer * strength).max(axis=1)
        of_results[f"followed_in_{name}"] = (likeness * is_newer.T * strength).max(axis=1)
    of_results["recency"] = (is_newer * strength).sum(axis=1) / strength.sum()

    best = int(odds.argmax())
    of_prompt = {f"best_{name}": float(values.max()) for name, values in matches.items()}
    of_prompt |= {
        "bias": 1.0,
        "terms": math.log1p(min(len(asked), MOST_TERMS)),
        "memories": math.log1p(memory_count),
        "commit": float(COMMIT in results[best].memory.metadata),
        "turn": float(results[best].memory.is_turn),
        "aside": _log_odds(chances["routine"] + chances["general"] if chances else 0.1),
    }
    return Features(of_prompt, of_results)


def _log_odds(chance: float) -> float:
    chance = min(max(chance, 1 - SUREST), SUREST)
    return math.log(chance / (1 - chance))


@dataclass(frozen=True)
class Usefulness:
    of_prompt: dict[str, float]
    of_results: dict[str, float]
    bears_from: float  # in log-odds
    least_share: float

    def bearing(self, features: Features) -> float:
        """The log-odds that the bank holds something that bears on the prompt."""
        return sum(weight * features.of_prompt[name] for name, weight in self.of_prompt.items())

    def shares(self, features: Features) -> Values:
        """The chance that each result is the note that holds now, if one of them is."""
        odds = np.sum(
            [weight * features.of_results[name] for name, weight in self.of_results.items()], axis=0
        )
        chances: Values = np.exp(odds - odds.max())
        chances /= chances.sum()
        return chances

    def chosen(self, features: Features) -> list[int]:
        """The places of the results that are worth giving, the likeliest first."""
        if self.bearing(features) < self.bears_from:
            return []
        shares = self.shares(features)
        return [
            int(place) for place in np.argsort(-shares, kind="stable") if shares[place] >= self.least_share
        ]


@cache
def _fitted() -> dict[str | None, Usefulness]:
    entries = json.loads(files("keepwell.search").joinpath(WEIGHTS_FILE).read_text("utf-8"))
    return {entry["embedder"]: Usefulness(**entry["model"]) for entry in entries}


def usefulness_for(embedder: str | None) -> Usefulness | None:
    """The model fitted to this embedder's vectors. `None` names the one that reads no vector."""
    return _fitted().get(embedder)
