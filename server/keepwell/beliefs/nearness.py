"""How near an earlier claim is to a passage, by vector and by rare terms. Only the nearest are judged."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from keepwell.models.calibration import Scale
from keepwell.text.terms import terms
from keepwell.vocabulary import Vector

TERMS_WORTH = 0.3  # beside a cosine; chosen for the share of changes found on the training timelines
MOST_PAIRS = 12  # judged for one passage
PAIRS_PER_CLAIM = 4
# A conversation has many turns, and few change anything. On the validation timelines, the nearest four
# beliefs have 99% of those that are retired.
PAIRS_PER_CLAIM_OF_A_TURN = 2
LEAST_NEARNESS = 0.25


def rarity(holders: int, memory_count: int) -> float:
    return math.log(1 + (max(memory_count, holders) + 1) / (holders + 1))


def nearness(
    later: Sequence[str],
    later_vectors: Vector,
    earlier: Sequence[str],
    earlier_vectors: Vector,
    rarities: Mapping[str, float],
    scale: Scale,
) -> NDArray[np.float32]:
    """A row for each earlier claim, and a column for each claim of the passage.

    Half of a value is the pair's own and half is the whole passage's, so a row's greatest is the earlier
    claim's nearness to the passage, and its place is the claim that most likely bears on it.
    """
    later_terms = [set(terms(text)) for text in later]
    later_terms.append(set().union(*later_terms))
    unknown = max(rarities.values(), default=1.0)
    shared = np.zeros((len(earlier), len(later_terms)), np.float32)
    for row, text in enumerate(earlier):
        own = set(terms(text))
        whole = sum(rarities.get(term, unknown) for term in own) or 1.0
        shared[row] = [
            sum(rarities.get(term, unknown) for term in own & each) / whole for each in later_terms
        ]
    cosines = earlier_vectors @ np.vstack([later_vectors, centre(later_vectors)]).T
    values = scale.likeness(cosines) + TERMS_WORTH * np.sqrt(shared)
    return np.asarray((values[:, :-1] + values[:, -1:]) / 2, np.float32)


def in_context(claim: Vector, memory: Vector) -> Vector:
    """An earlier claim's vector, drawn towards its memory's: a sentence often leaves its subject unsaid."""
    return centre(np.vstack([claim, memory]))


def centre(vectors: Vector) -> Vector:
    total = vectors.sum(axis=0)
    return np.asarray(total / np.linalg.norm(total), np.float32)


def pairs_for(claims: int, is_turn: bool = False) -> int:
    """How many earlier claims a passage of this many is judged against."""
    per_claim = PAIRS_PER_CLAIM_OF_A_TURN if is_turn else PAIRS_PER_CLAIM
    return min(per_claim * (claims + 1), MOST_PAIRS)
