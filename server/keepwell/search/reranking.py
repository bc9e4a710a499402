"""Blending in the cross-encoder. Its order alone is worse than the ranking's; the two together are better."""

import asyncio
from itertools import accumulate, chain, pairwise
from statistics import median

from keepwell.exceptions import Unavailable
from keepwell.models.reranker import Reranker
from keepwell.search.ranking import Ranking
from keepwell.store import memories
from keepwell.store.database import Session
from keepwell.store.records import neighbour

# These were chosen on LoCoMo's turns, where weights from 0.35 to 0.5 and counts from 20 to 36 do equally well.
WEIGHT = 0.4
COUNT = 20
LEAD_IN = 200  # characters of the turn before
SECONDS = 1.5
LOAD_SECONDS = 20  # its first use downloads it

# The texts that the reranker reads for each candidate, by the candidate's place.
Readings = dict[int, list[str]]


async def read_texts(db: Session, ranking: Ranking) -> Readings:
    """A reply may make sense only after what it answers, so a turn is read both ways and the better counts."""
    leading = ranking.order[:COUNT]
    places = dict(zip(ranking.ids[leading].tolist(), leading.tolist(), strict=True))
    found = await memories.get(db, ranking.bank.id, list(places))
    earlier = await memories.get(
        db, ranking.bank.id, [neighbour(memory.id, -1) for memory in found if memory.speaker]
    )
    before = {neighbour(memory.id, 1): memory.text[-LEAD_IN:] for memory in earlier}
    readings = {}
    for memory in found:
        text = memory.with_heading
        readings[places[memory.id]] = (
            [text, f"{before[memory.id]}\n{text}"] if memory.id in before else [text]
        )
    return readings


async def rerank(reranker: Reranker, ranking: Ranking, readings: Readings) -> Ranking:
    """Candidates that are not reached in time keep their odds."""
    if len(readings) < 2:
        return ranking
    try:
        await asyncio.wait_for(reranker.load(), LOAD_SECONDS)
    except TimeoutError:
        raise Unavailable("The reranker is still downloading.") from None
    scores = await reranker.score(ranking.query.text, list(chain(*readings.values())), SECONDS)
    bounds = pairwise(accumulate(map(len, readings.values()), initial=0))
    logits = [max(scores[start:end]) for start, end in bounds if end <= len(scores)]
    # The logits are centred, so that being reranked is in itself neither a gain nor a loss.
    middle = median(logits) if logits else 0
    shifts = {
        place: round(WEIGHT * (logit - middle), 3) for place, logit in zip(readings, logits, strict=False)
    }
    return ranking.shifted(shifts)
