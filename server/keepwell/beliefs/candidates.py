"""The earlier claims that a new one may bear on: the nearest by vector and by rare terms, however old.

They are found through their memories, so the bank's one vector index and one keyword index serve here too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from keepwell.beliefs.claims import Claim, Source, as_judged
from keepwell.beliefs.nearness import rarity
from keepwell.store import observations, postings, vectors
from keepwell.store.database import Session
from keepwell.store.filters import EVERYTHING
from keepwell.store.records import Bank, Memory, QuotedBelief
from keepwell.text.terms import terms
from keepwell.vocabulary import Kind, Vector

# Many of the nearest memories may make no claim, so more are looked at than are taken.
LOOKED_AT = 200
TAKEN_BY_VECTOR, TAKEN_BY_TERMS, TAKEN_FROM_REPLACED = 16, 12, 3


@dataclass(frozen=True, eq=False)
class Statement:
    """A claim of a new memory, with its vector."""

    claim: Claim
    vector: Vector


@dataclass(frozen=True, eq=False)
class Candidate:
    """A stored belief with one of its quotes, or a statement that is to be stored just before the new one."""

    bank: int
    belief: int | Statement
    text: str
    kind: Kind
    holds: bool
    said_at: datetime
    vector: Vector
    memory_vector: Vector
    memory: Memory
    start: int
    stop: int

    @classmethod
    def stored(cls, bank: int, found: QuotedBelief) -> "Candidate":
        belief = found.belief
        return cls(
            bank=bank,
            belief=belief.id,
            text=belief.text,
            kind=belief.kind,
            holds=belief.holds,
            said_at=belief.last_said_at,
            vector=found.vector,
            memory_vector=found.vector if found.memory_vector is None else found.memory_vector,
            memory=found.memory,
            start=found.start,
            stop=found.stop,
        )

    @classmethod
    def new(cls, bank: int, source: Source, statement: Statement, memory_vector: Vector) -> "Candidate":
        memory, claim = source.memory, statement.claim
        return cls(
            bank=bank,
            belief=statement,
            text=claim.text,
            kind=claim.kind,
            holds=True,
            said_at=memory.said_at,
            vector=statement.vector,
            memory_vector=memory_vector,
            memory=memory,
            start=claim.start,
            stop=claim.stop,
        )


@dataclass(frozen=True)
class Nominees:
    candidates: list[Candidate]
    rarities: Mapping[str, float]  # of the terms that were looked up


async def nominate(
    db: Session, bank: Bank, source: Source | None, texts: Sequence[str], vector: Vector
) -> Nominees:
    """The bank's beliefs that may be near these claims. `source` is their memory, if it is of this bank."""
    entries = await postings.read(
        db, bank.id, list({term for text in texts for term in terms(as_judged(text))})
    )
    rarities = {term: rarity(found.holders, bank.memory_count) for term, found in entries.items()}
    by_vector = await vectors.nearest(db, bank, vector, LOOKED_AT, EVERYTHING)
    by_terms = _sharing_terms(entries, rarities)
    believed = await observations.believed_among(db, bank.id, [*by_vector, *by_terms])
    believed.discard(source.memory.id if source else 0)
    chosen = [memory for memory in by_vector if memory in believed][:TAKEN_BY_VECTOR]
    chosen += [memory for memory in by_terms if memory in believed][:TAKEN_BY_TERMS]
    if source and source.replaced:
        chosen += await vectors.nearest_among(db, bank.id, vector, TAKEN_FROM_REPLACED, source.replaced)
    found = await observations.quoted_by(db, bank.id, set(chosen), texts)
    others = (each for each in found if not source or each.memory.id != source.memory.id)
    # A belief with several quotes is met through the latest, or through the version that is being replaced.
    replaced = set(source.replaced if source else ())
    ordered = sorted(others, key=lambda each: (each.memory.id in replaced, each.memory.said_at))
    latest = {each.belief.id: each for each in ordered}
    return Nominees([Candidate.stored(bank.id, each) for each in latest.values()], rarities)


def _sharing_terms(entries: Mapping[str, postings.Posting], rarities: Mapping[str, float]) -> list[int]:
    if not entries:
        return []
    holders = np.concatenate([found.ids for found in entries.values()])
    worths = np.repeat(
        [rarities[term] ** 2 for term in entries], [len(found.ids) for found in entries.values()]
    )
    ids, places = np.unique(holders, return_inverse=True)
    order = np.lexsort((-ids, -np.bincount(places, worths)))
    return list(ids[order[:LOOKED_AT]].tolist())
