"""How proof and age move a belief in the ranking. Neither ever hides one."""

import math
from datetime import datetime

from keepwell.store.records import Observation
from keepwell.vocabulary import Kind

# Days after which a belief that nobody has repeated is as likely stale as not. They are set by judgement.
HALF_LIVES: dict[Kind, int] = {"event": 180, "take": 180, "failure": 365, "fact": 730, "preference": 730}
PASSING_HALF_LIFE = 21

# These are in log-odds: enough to order results that match about equally, too little to outweigh a better match.
PROOF_WORTH = 0.2  # for each doubling of the sources, up to MAX_PROOFS
MAX_PROOFS = 8
PIN_WORTH = 0.5
FADED_COST = 0.15
PASSING_COST = 0.8


def faded(belief: Observation, now: datetime) -> float:
    """From 0 when just said towards 1. Decisions, constraints and pinned beliefs stay at 0."""
    if belief.pinned or belief.kind not in HALF_LIVES:
        return 0
    half_life = PASSING_HALF_LIFE if belief.passing else HALF_LIVES[belief.kind]
    return float(1 - 0.5 ** (max((now - belief.last_said_at).days, 0) / half_life))


def staleness_hint(belief: Observation, now: datetime) -> str | None:
    # An event stays true however old it is.
    if belief.kind == "event" or belief.status == "superseded" or faded(belief, now) < 0.5:
        return None
    return f"may be out of date: last said {(now - belief.last_said_at).days} days ago"


def promotion(belief: Observation) -> float:
    return PROOF_WORTH * math.log2(min(max(belief.proof_count, 1), MAX_PROOFS)) + PIN_WORTH * belief.pinned


def demotion(belief: Observation, now: datetime) -> float:
    return faded(belief, now) * (PASSING_COST if belief.passing else FADED_COST)
