"""The leading candidates, read in full, and the signals that take their words, claims and vectors to measure."""

from dataclasses import dataclass

import numpy as np

from keepwell.beliefs.view import View
from keepwell.search import related_words
from keepwell.search.keyword import Scores
from keepwell.search.lanes import Candidates
from keepwell.search.query import Query
from keepwell.search.signals import Signals
from keepwell.store import memories, vectors
from keepwell.store.database import Session
from keepwell.store.records import Bank, Memory, Observation
from keepwell.vocabulary import Vector

RULE_KINDS = ("constraint", "preference")
UNALIKE = 0.2  # the cosine up to which two memories have nothing to do with each other
# A memory's mean cosine to the others is taken as if there were this many more, so a few count for little.
MEAN_DAMPING = 4

# The beliefs that rest on a memory, each with its cosine to the query, nearest first.
Claims = list[tuple[Observation, float]]


@dataclass(frozen=True)
class Shortlist:
    """Each of these is keyed by a memory's id."""

    memories: dict[int, Memory]
    claims: dict[int, Claims]
    vectors: dict[int, Vector]

    def rule_cosine(self, number: int) -> float | None:
        """The cosine of the nearest rule or preference that the user gave in this memory, and that still holds."""
        memory = self.memories[number]
        if memory.is_turn and memory.role != "user":
            return None
        for belief, cosine in self.claims.get(number, []):
            if belief.kind in RULE_KINDS and belief.holds:
                return cosine
        return None


async def read_claims(view: View, found: Candidates, ids: list[int]) -> dict[int, Claims]:
    resting = await view.resting_on(ids, found.embedding) if ids else {}
    return {
        memory: [(belief, found.scale(cosine)) for belief, cosine in claims]
        for memory, claims in resting.items()
    }


async def read_shortlist(db: Session, bank: Bank, view: View, found: Candidates, ids: list[int]) -> Shortlist:
    if not ids:
        return Shortlist({}, {}, {})
    return Shortlist(
        {memory.id: memory for memory in await memories.get(db, bank.id, ids)},
        await read_claims(view, found, ids),
        {} if found.embedding is None else await vectors.get(db, bank.id, ids),
    )


def measure_shortlist(
    query: Query, found: Candidates, signals: Signals, shortlist: Shortlist, odds: Scores
) -> dict[str, Scores]:
    """More signals for every candidate. `odds` are those that the signals so far give."""
    listed = list(shortlist.memories.values())
    places = signals.ids.searchsorted([memory.id for memory in listed])
    cosine, alone = signals.values["cosine"][places], signals.values["alone"][places]
    claim = np.zeros(len(listed))
    for at, memory in enumerate(listed):
        if shortlist.vectors and memory.id in shortlist.claims:
            claim[at] = shortlist.claims[memory.id][0][1] - cosine[at]
    rule = np.array([shortlist.rule_cosine(memory.id) is not None for memory in listed], float)
    related = _related(query, found, signals.matched[:, places], listed)
    measured = {
        "claim": claim,
        "claim_alone": claim * alone,
        "related": related,
        "related_alone": related * alone,
        "rule": rule,
        "rule_for_request": rule * query.is_request,
        **_by_vectors(query, found, shortlist, odds[places], alone),
    }
    spread = {name: np.zeros(len(signals.ids)) for name in measured}
    if listed:
        # Being unread is no merit, so such a candidate is taken to be as common as the others.
        spread["common"] += measured["common"].mean() * signals.values["alone"]
    for name, values in measured.items():
        spread[name][places] = values
    return spread


def _related(query: Query, found: Candidates, matched: Scores, listed: list[Memory]) -> Scores:
    """How far a memory makes up for the query's words that it lacks with words of a like meaning."""
    keywords = found.keywords
    if not keywords.is_searched:
        return np.zeros(len(listed))
    unknown = [term for term in query.terms if term not in keywords.terms]
    lacks = np.vstack([matched == 0, np.ones((len(unknown), len(listed)), bool)])
    idfs = np.concatenate([keywords.idfs, np.full(len(unknown), keywords.unknown_idf)])
    closeness = related_words.closeness([*keywords.terms, *unknown], [each.with_heading for each in listed])
    related: Scores = idfs @ (closeness * lacks) / keywords.ideal
    return related


def _by_vectors(
    query: Query, found: Candidates, shortlist: Shortlist, odds: Scores, alone: Scores
) -> dict[str, Scores]:
    """Signals from comparing the memories with each other.

    A `common` note is like many of the others, and so is near many queries that it does not answer. A note that
    is like an earlier match `follows` it, and often tells what became of it in other words.
    """
    listed = list(shortlist.memories.values())
    if found.embedding is None or not shortlist.vectors:
        return {name: np.zeros(len(listed)) for name in ("common", "follows")}
    blank = np.zeros_like(found.embedding)
    stacked = np.array([shortlist.vectors.get(memory.id, blank) for memory in listed])
    has_vector = stacked.any(axis=1)
    alike = found.scale(np.einsum("ad,bd->ab", stacked, stacked).astype(float)) * np.outer(
        has_vector, has_vector
    )
    np.fill_diagonal(alike, 0)
    common = alike.sum(axis=1) / (len(listed) + MEAN_DAMPING)

    said = np.array([memory.said_at.timestamp() for memory in listed])
    is_note = np.array([memory.role == "user" for memory in listed]) | (alone > 0)
    is_later = (said[:, None] > said) & np.outer(is_note, is_note) & (not query.about_the_past)
    strength = np.exp((odds - odds.max()) / 2)
    links = (alike - UNALIKE).clip(0) * strength
    return {
        "common": common * alone,
        "follows": (links * is_later).max(axis=1),
    }
