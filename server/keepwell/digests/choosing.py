"""Chooses the sentences worth keeping, and their kinds, with a linear model over cues and embeddings.

`python -m bench.digest_fit` fits the weights.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from keepwell.digests.sentences import Sentence
from keepwell.vocabulary import Kind, Vector

KINDS: tuple[Kind, ...] = ("decision", "constraint", "preference", "failure", "fact")
WEIGHTS_FILE = "weights.json"
# Set so that precision and the share of decisions and constraints kept come out about equal in
# cross-validation. A missed decision or constraint costs more than a missed fact.
KEEP_FROM = 0.68
KEEP_BINDING_FROM = 0.42


@dataclass(frozen=True)
class Model:
    """`weights` has a row for each feature. Its columns are the log-odds of keeping, then those of each kind."""

    cues: Sequence[str]
    weights: Vector

    def choose(self, sentences: Sequence[Sentence], embeddings: Vector | None) -> list[Kind | None]:
        """Each sentence's kind, or None if it is not worth keeping."""
        scores = features(self.cues, sentences, embeddings) @ self.weights
        worth, kinds = 1 / (1 + np.exp(-scores[:, 0])), softmax(scores[:, 1:])
        binding = kinds[:, KINDS.index("decision")] + kinds[:, KINDS.index("constraint")]
        kept = worth >= KEEP_FROM + (KEEP_BINDING_FROM - KEEP_FROM) * binding
        return [KINDS[kind] if keep else None for keep, kind in zip(kept, kinds.argmax(axis=1), strict=True)]


def features(cues: Sequence[str], sentences: Sequence[Sentence], embeddings: Vector | None) -> Vector:
    """The same columns for the user's sentences and for the assistant's, who mean different things by a word."""
    shown = np.array([[True, *(cue in s.cues for cue in cues)] for s in sentences], np.float32)
    columns = shown if embeddings is None else np.hstack([shown, embeddings])
    by_user = np.array([[sentence.role == "user"] for sentence in sentences], np.float32)
    return np.hstack([columns * by_user, columns * (1 - by_user)])


def softmax(scores: Vector) -> Vector:
    odds: Vector = np.exp(scores - scores.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


@cache
def model_for(embedder: str | None) -> Model | None:
    """The model fitted to this embedder's vectors. `None` names the one that reads cues alone."""
    for fitted in json.loads(files("keepwell.digests").joinpath(WEIGHTS_FILE).read_text()):
        if fitted["embedder"] == embedder:
            return Model(fitted["cues"], np.array(fitted["weights"], np.float32).T)
    return None
