"""Blending in the cross-encoder. It sees no dates or neighbours, so it is best together with the ranking."""

import asyncio
from statistics import median

from keepwell.exceptions import Unavailable
from keepwell.models.reranker import Reranker
from keepwell.search.ranking import Ranking
from keepwell.store import memories
from keepwell.store.database import Session
from keepwell.store.records import Memory, neighbour, position_of

# These were chosen on LoCoMo's turns, where weights from 0.3 to 0.6 and counts from 30 to 40 do equally well.
WEIGHT = 0.4
COUNT = 30
LEAD_IN = 140  # characters of the turn before
SECONDS = 1.5
LOAD_SECONDS = 20  # its first use downloads it

# The text that the reranker reads for each candidate, by the candidate's place.
Readings = dict[int, str]


def reading_of(memory: Memory, before: Memory | None) -> str:
    """A reply may make sense only with what it answers, which follows it so as not to be taken for it."""
    if before and memory.speaker:
        return f"{memory.with_heading}\n(In reply to: {before.text[-LEAD_IN:]})"
    return memory.with_heading


async def read_texts(db: Session, ranking: Ranking) -> Readings:
    leading = ranking.order[:COUNT]
    places = dict(zip(ranking.ids[leading].tolist(), leading.tolist(), strict=True))
    wanted = [*places, *(neighbour(number, -1) for number in places if position_of(number))]
    found = {memory.id: memory for memory in await memories.get(db, ranking.bank.id, wanted)}
    return {
        place: reading_of(found[number], found.get(neighbour(number, -1)))
        for number, place in places.items()
        if number in found
    }


async def rerank(reranker: Reranker, ranking: Ranking, readings: Readings) -> Ranking:
    """Candidates that are not reached in time keep their odds."""
    if len(readings) < 2:
        return ranking
    try:
        await asyncio.wait_for(reranker.load(), LOAD_SECONDS)
    except TimeoutError:
        raise Unavailable("The reranker is still downloading.") from None
    logits = await reranker.score(ranking.query.text, list(readings.values()), SECONDS)
    # The logits are centred, so that being reranked is in itself neither a gain nor a loss.
    middle = median(logits) if logits else 0
    shifts = {
        place: round(WEIGHT * (logit - middle), 3) for place, logit in zip(readings, logits, strict=False)
    }
    return ranking.shifted(shifts)
