"""The signals by which candidates are ranked: one number each for every candidate."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keepwell.search.keyword import Ids, Scores
from keepwell.search.lanes import Candidates
from keepwell.search.query import Query
from keepwell.store.candidates import Step
from keepwell.store.records import Trait, document_of, neighbour, position_of
from keepwell.text.terms import is_identifier, terms

DAY = 86_400
# People tell of a thing some days after it happened.
TOLD_WITHIN = 7 * DAY
WEAK_COSINE = 0.35  # the best of a weak field is not made to look strong
TERMS_PER_IDENTIFIER = 5  # an identifier is its whole and its parts; in a longer query it matters less
TYPICAL_LENGTH = 12  # terms


@dataclass(frozen=True)
class Signals:
    ids: Ids
    values: dict[str, Scores]
    matched: Scores  # BM25, a row for each of the keyword lane's terms
    via: dict[int, Step]  # the step by which the graph reached a memory


def measure(query: Query, found: Candidates, temporal: bool) -> Signals:
    profiles, keywords = found.profiles, found.keywords
    ids = profiles["memory"]
    matched = keywords.by_term(ids)
    keyword = _relative(matched.sum(axis=0))
    coverage = keywords.idfs @ (matched > 0) / keywords.ideal
    cosine = np.nan_to_num(profiles["cosine"])
    around = {offset: _Neighbour(ids, offset) for offset in (-2, -1, 1)}
    opens = position_of(ids) == 0
    alone = (opens & ~around[1].exists).astype(float)
    together = 1 - alone
    turn = profiles["has_speaker"] * together
    graph, via = _graph(found, ids, matched, np.maximum(coverage, cosine))
    values = {
        "cosine": cosine,
        "keyword": keyword,
        "coverage": coverage,
        **_identifiers(query, keywords.terms, matched),
        # A note has no context to go by, so its own match counts for more.
        "alone": alone,
        "cosine_alone": cosine / max(float(cosine.max(initial=0)), WEAK_COSINE) * alone,
        "coverage_alone": coverage * alone,
        "cosine_around": np.maximum.reduce([cosine, *(near.of(cosine) for near in around.values())])
        * together,
        "window": _relative(keywords.of_window(ids)) * together,
        "document": _relative(keywords.of_document(ids)) * together,
        "document_best": _below_documents_best(ids, cosine + coverage / 2) * together,
        "cosine_earlier": around[-2].of(cosine) * turn,
        "first_to_say": keywords.idfs @ _first_in_document(ids, matched > 0) / keywords.ideal * turn,
        "assistant": profiles["by_assistant"] * float(query.about_the_user),
        "answers": around[-1].of(_has(profiles, Trait.ASKS) * (keyword + cosine)) * turn,
        **{name: values * turn for name, values in _substance(profiles, opens).items()},
        **graph,
        **_speaker(profiles),
        "subject": _subject(found, matched) * (1 - turn),
        **(_temporal(query, found) if temporal else {}),
    }
    return Signals(ids, values, matched, via)


def _below_documents_best(ids: Ids, strength: Scores) -> Scores:
    """How much better the best candidate of its document matches, which tells that the subject came up there."""
    _, document = np.unique(document_of(ids), return_inverse=True)
    best = np.full(len(ids), -np.inf)
    np.maximum.at(best, document, strength)
    below: Scores = best[document] - strength
    return below


def _first_in_document(ids: Ids, holds: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """For each term, the candidates that are the first in their documents to hold it. News comes before talk of it."""
    documents = document_of(ids)
    before = holds.cumsum(axis=1) - holds
    first: NDArray[np.bool_] = holds & (before == before[:, documents.searchsorted(documents)])
    return first


def _has(profiles: NDArray[Any], trait: Trait) -> Scores:
    has: Scores = (profiles["traits"] & trait.value > 0).astype(float)
    return has


def _substance(profiles: NDArray[Any], opens: NDArray[np.bool_]) -> dict[str, Scores]:
    """How likely a turn is to tell anything, whatever the query."""
    return {
        "length": np.log((np.minimum(profiles["length"], 4 * TYPICAL_LENGTH) + 1) / TYPICAL_LENGTH),
        "asks": _has(profiles, Trait.ASKS),
        "specific": _has(profiles, Trait.SPECIFIC) + _has(profiles, Trait.VERY_SPECIFIC),
        "tells_when": np.isfinite(profiles["about_start"]).astype(float),
        "opens": opens.astype(float),
    }


def _speaker(profiles: NDArray[Any]) -> dict[str, Scores]:
    """Of two people named, the question is usually about the first."""
    place = profiles["speaker_named"]
    named = place > 0
    return {
        "speaker": (place == (place[named].min() if named.any() else -1)).astype(float),
        "speaks_of_self": named * _has(profiles, Trait.FIRST_PERSON),
    }


def _subject(found: Candidates, matched: Scores) -> Scores:
    """Whether it has the first of the names that the vector knows nothing of, and BM25 thinks little of."""
    wanted = terms(found.ubiquitous[0]) if found.ubiquitous else []
    rows = [row for row, term in enumerate(found.keywords.terms) if term in wanted]
    return (matched[rows] > 0).any(axis=0).astype(float)


class _Neighbour:
    """The candidate at a fixed distance in the same document."""

    def __init__(self, ids: Ids, offset: int) -> None:
        self._places = np.minimum(ids.searchsorted(neighbour(ids, offset)), len(ids) - 1)
        self.exists = ids[self._places] == neighbour(ids, offset)

    def of(self, values: Scores) -> Scores:
        return np.where(self.exists, values[self._places], 0)


def _relative(scores: Scores) -> Scores:
    return scores / max(float(scores.max(initial=0)), 1e-9)


def _identifiers(query: Query, known: list[str], matched: Scores) -> dict[str, Scores]:
    rows = [row for row, term in enumerate(known) if is_identifier(term)]
    held = (matched[rows] > 0).sum(axis=0)
    return {
        "identifier": held / max(len(rows), len(query.identifiers), 1),
        "lacks_identifier": (held == 0)
        * min(TERMS_PER_IDENTIFIER * len(query.identifiers) / max(len(query.terms), 1), 1.0),
    }


def _graph(
    found: Candidates, ids: Ids, matched: Scores, strength: Scores
) -> tuple[dict[str, Scores], dict[int, Step]]:
    """A hop is worth its seed's strength, shared among the entity's mentions. It counts again as a
    `bridge` in so far as the memory reached has the query's words that the seed lacks. An entity that the
    query names counts as `alias` only where no keyword has already told of it."""
    entity, hop, bridge = np.zeros((3, len(ids)))
    via: dict[int, Step] = {}
    place = {memory: index for index, memory in enumerate(ids.tolist())}
    named = {entity.id for entity in found.named}
    idfs = found.keywords.idfs
    for step in found.steps:
        reached = [memory for memory in step.memories if memory in place and memory != step.seed]
        places = [place[memory] for memory in reached]
        share = 1 / math.log2(max(len(step.memories), 2))
        if step.seed is None:
            entity[places] = np.maximum(entity[places], share)
        elif reached and step.seed in place and step.entity not in named:
            seed = place[step.seed]
            worth = share * strength[seed]
            missing = idfs * (matched[:, seed] == 0)
            bridged = worth * (missing @ (matched[:, places] > 0)) / max(missing.sum(), 1e-9)
            via |= {memory: step for memory, at in zip(reached, places, strict=True) if worth > hop[at]}
            hop[places] = np.maximum(hop[places], worth)
            bridge[places] = np.maximum(bridge[places], bridged)
    return {"alias": entity * (matched.sum(axis=0) == 0), "hop": hop, "bridge": bridge}, via


def _temporal(query: Query, found: Candidates) -> dict[str, Scores]:
    profiles = found.profiles
    values = {"dated": _has(profiles, Trait.MENTIONS_TIME) * float(query.asks_when)}
    if query.period is None:
        return values
    start, end = query.period.start.timestamp(), query.period.end.timestamp()
    said, first, last = profiles["said"], profiles["about_start"], profiles["about_end"]
    # A memory about a whole year is weak evidence for one day of it.
    overlap = np.nan_to_num((np.minimum(last, end) - np.maximum(first, start)).clip(0) / (last - first))
    said_then = (said >= start) & (said < end)
    return values | {
        "in_period": np.where(np.isnan(first), said_then, np.sqrt(overlap)),
        "said_near": ((said >= start) & (said < end + TOLD_WITHIN)).astype(float),
    }
