"""Fits the weights with which a digest selects sentences: `python -m training.digests`."""

import asyncio
import json
from collections import Counter
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from bench.digest_month import Score, load, overlaps, score
from keepwell.digests.selection import (
    KINDS,
    WEIGHTS_FILE,
    ChatTurn,
    Selector,
    Sentence,
    features,
    sentences_of,
)
from keepwell.models.defaults import EMBEDDING_MODEL, default_cache
from keepwell.models.embedder import LocalEmbedder

TUNING = Path(__file__).with_name("data") / "digest-month.jsonl"
FOLDS = 6
RAREST_CUE = 3
# The prior's standard deviations, chosen by cross-validation. A role's own weight is the weight that both
# roles share, plus a difference.
CUE_SPREAD = 0.8
WORD_SPREAD = 0.4
EMBEDDING_SPREAD = 1.8
ROLE_SHARE = 0.5
# The prior's means, for wordings that say outright what a sentence is. The month has few such easy cases.
OUTRIGHT = {
    "decided": "decision",
    "always": "constraint",
    "must": "constraint",
    "taste": "preference",
    "cause": "failure",
    "fix": "failure",
    "remember": "fact",
}
OUTRIGHT_WEIGHT = 1.5


@dataclass(frozen=True)
class Examples:
    month: list[dict[str, Any]]
    sentences: list[Sentence]
    conversations: np.ndarray
    kinds: np.ndarray  # an index into KINDS, or -1 for a sentence to drop


def examples(month: list[dict[str, Any]]) -> Examples:
    rows = [
        (sentence, number, kind_of(sentence, conversation["turns"][sentence.turn]))
        for number, conversation in enumerate(month)
        for sentence in sentences_of(
            [ChatTurn(turn["role"], turn["content"]) for turn in conversation["turns"]]
        )
    ]
    sentences, conversations, kinds = zip(*rows, strict=True)
    return Examples(month, list(sentences), np.array(conversations), np.array(kinds))


def kind_of(sentence: Sentence, turn: dict[str, Any]) -> int:
    kinds = [label["kind"] for label in turn.get("keep", []) if overlaps(sentence.text, label["quote"])]
    return KINDS.index(kinds[0].replace("fix", "failure")) if kinds else -1


def regress(inputs: np.ndarray, classes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Multinomial logistic regression with a unit normal prior. `offsets` are added to the log-odds."""
    shape = (inputs.shape[1], offsets.shape[1])
    targets = np.eye(shape[1])[classes]

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(shape)
        log_chances = log_softmax(inputs @ weights + offsets, axis=1)
        loss = flat @ flat / 2 - (targets * log_chances).sum()
        gradient = weights + inputs.T @ (np.exp(log_chances) - targets)
        return loss, gradient.ravel()

    best = minimize(loss_and_gradient, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B")
    return np.asarray(best.x).reshape(shape)


def fit(data: Examples, embeddings: np.ndarray | None, rows: np.ndarray) -> Selector:
    seen = Counter(cue for sentence in data.sentences for cue in sentence.cues)
    cues = sorted(cue for cue, times in seen.items() if times >= RAREST_CUE)
    inputs, kinds = features(cues, data.sentences, embeddings)[rows], data.kinds[rows]
    width = inputs.shape[1] // 2
    spread = np.full(width, EMBEDDING_SPREAD)
    spread[: len(cues) + 1] = [
        WORD_SPREAD if c.startswith(("word_", "first_")) else CUE_SPREAD for c in ("", *cues)
    ]
    basis = np.kron([[1, ROLE_SHARE], [1, -ROLE_SHARE]], np.diag(spread))
    prior = np.vstack([prior_means(cues, width)] * 2)
    inputs, offsets, kept = inputs @ basis, inputs @ prior, kinds >= 0
    worth = regress(inputs, kept.astype(int), offsets[:, :1] * np.array([0, 1], np.float32)) @ [[-1], [1]]
    kind = regress(inputs[kept], kinds[kept], offsets[kept, 1:])
    return Selector(cues, prior + basis @ np.hstack([worth, kind]))


def prior_means(cues: list[str], width: int) -> np.ndarray:
    means = np.zeros((width, 1 + len(KINDS)), np.float32)
    for cue, kind in OUTRIGHT.items():
        means[1 + cues.index(cue), [0, 1 + KINDS.index(kind)]] = OUTRIGHT_WEIGHT
    return means


def cross_validated(data: Examples, embeddings: np.ndarray | None) -> Score:
    kept = np.zeros(len(data.sentences), bool)
    for fold in range(FOLDS):
        held_out = data.conversations * FOLDS // len(data.month) == fold
        chosen = fit(data, embeddings, ~held_out).choose(data.sentences, embeddings)
        kept |= held_out & np.array([kind is not None for kind in chosen])
    return score(
        (
            conversation,
            [data.sentences[row].text for row in np.flatnonzero(kept & (data.conversations == at))],
        )
        for at, conversation in enumerate(data.month)
    )


def main() -> None:
    data = examples(load(TUNING))
    embedder = LocalEmbedder(EMBEDDING_MODEL, default_cache())
    vectors = asyncio.run(embedder.embed([sentence.text for sentence in data.sentences]))
    lines = []
    for name, embeddings in ((EMBEDDING_MODEL, vectors), (None, None)):
        print(f"{name or 'cues alone'}, cross-validated: {cross_validated(data, embeddings)}")
        model = fit(data, embeddings, np.ones(len(data.sentences), bool))
        weights = model.weights.T.astype(float).round(2).tolist()
        lines.append(
            json.dumps({"embedder": name, "cues": model.cues, "weights": weights}, separators=(",", ":"))
        )
    Path(str(files("keepwell.digests") / WEIGHTS_FILE)).write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
