"""Choosing a few of many statements: those that matter, on as many themes as possible."""

import math
import re
from collections.abc import Sequence

import numpy as np

from keepwell.models.calibration import Scale
from keepwell.store.records import Observation
from keepwell.text.terms import terms
from keepwell.vocabulary import Kind, Vector

# Cosines and worths, set by reading the answers on one LoCoMo conversation and three model-written banks.
KIND_WORTHS: dict[Kind, float] = {
    "constraint": 0.8,
    "decision": 0.6,
    "failure": 0.4,
    "preference": 0.3,
    "fact": 0.2,
}
PIN_WORTH = 2.0
PROOF_WORTH = 0.5  # for each doubling
DETAIL_WORTH = 0.3  # for each term, up to FULL_DETAIL: "Sam agrees" tells little
FULL_DETAIL = 6
DANGLING_COST = 0.8
GUIDE_WORTH = 1.5  # times the cosine to the question, its context or the bank's mission
SAME_THEME = 0.3  # once what all the statements share, such as their subject's name, is taken out
ALIKE = 0.72
THEME_WORTH = 0.45  # for each doubling of the statements on a theme
REPETITION_COST = 2.6
CENTRED_FROM = 12  # fewer statements have no meaningful mean

# Words that point at something outside the statement.
_DANGLING = re.compile(r"\b(?:it|there|these|those|that (?:day|one|time)|stuff)\b|\b(?:this|that)\W*$", re.I)


def worth(belief: Observation) -> float:
    return (
        KIND_WORTHS.get(belief.kind, 0)
        + PIN_WORTH * belief.pinned
        + PROOF_WORTH * math.log2(max(belief.proof_count, 0.5))
        + DETAIL_WORTH * min(len(set(terms(belief.text))), FULL_DETAIL)
        - DANGLING_COST * bool(_DANGLING.search(belief.text))
    )


def choose(embeddings: Vector, worths: Sequence[float], wanted: int, scale: Scale) -> list[tuple[int, int]]:
    """The places of the chosen, best first, each with how many of those left out say much the same."""
    if not worths:
        return []
    is_centred = len(worths) >= CENTRED_FROM
    themes = embeddings - embeddings.mean(axis=0) * is_centred
    themes /= np.maximum(np.linalg.norm(themes, axis=1, keepdims=True), 1e-6)
    # Centring also takes out what an embedder adds to every cosine.
    nearness = themes @ themes.T if is_centred else scale.likeness(themes @ themes.T)
    merit = np.array(worths) + THEME_WORTH * np.log2(np.maximum((nearness >= SAME_THEME).sum(axis=1), 1))
    repetition = np.zeros(len(worths))
    chosen = []
    for _ in range(min(wanted, len(worths))):
        best = int(np.argmax(merit - REPETITION_COST * repetition))
        chosen.append(best)
        merit[best] = -np.inf
        repetition = np.maximum(repetition, nearness[best])
    alike = scale.likeness(embeddings[chosen] @ embeddings[np.isfinite(merit)].T) >= ALIKE
    return list(zip(chosen, alike.sum(axis=1).tolist(), strict=True))
