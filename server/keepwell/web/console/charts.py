"""The geometry of the charts. Positions are percentages, so a chart stretches while its labels keep their size."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from itertools import combinations, pairwise

from keepwell.store.records import Entity

MIN_DAYS = 30
MAX_DAYS = 3650
MAX_BARS = 90
MAX_STEPS = 60
MAX_NEIGHBOURS = 12  # more labels than this touch each other
MARGIN = 2.0  # keeps a mark at either end of a timeline whole


@dataclass(frozen=True)
class Periods:
    start: datetime
    step: timedelta
    count: int

    @classmethod
    def since(cls, first: datetime | None) -> "Periods":
        """Runs of whole days that reach from `first` to the end of today."""
        end = datetime.combine(datetime.now(UTC), time(), UTC) + timedelta(days=1)
        days = min(max((end - (first or end)).days + 1, MIN_DAYS), MAX_DAYS)
        step = timedelta(days=math.ceil(days / MAX_BARS))
        count = math.ceil(days / step.days)
        return cls(end - step * count, step, count)


@dataclass(frozen=True)
class Bar:
    start: datetime
    value: int
    x: float
    width: float
    height: float


def activity_bars(periods: Periods, values: Sequence[int]) -> list[Bar]:
    slot, most = 100 / len(values), max(*values, 1)
    return [
        Bar(
            periods.start + periods.step * n,
            value,
            slot * (n + 0.14),
            slot * 0.72,
            max(2, 100 * value / most),
        )
        for n, value in enumerate(values)
    ]


@dataclass(frozen=True)
class Step:
    at: datetime
    proofs: int
    x: float
    width: float
    height: float
    is_cut_short: bool  # a gap follows it


@dataclass(frozen=True)
class ProofChart:
    start: datetime
    end: datetime
    steps: list[Step]
    contradictions: list[tuple[datetime, float]]
    ended: float | None


def proof_chart(
    proofs: Sequence[datetime],
    contradictions: Sequence[datetime],
    held_until: datetime | None,
    interruptions: Sequence[datetime] = (),
) -> ProofChart | None:
    """A stair that rises with each proof, and runs until the belief ended or else until now.

    An interruption between two proofs leaves a gap from then until the second.
    """
    if not proofs:
        return None
    start, end = min([*proofs, *contradictions]), max([*proofs, *contradictions, datetime.now(UTC)])

    def place(moment: datetime) -> float:
        share = (moment - start) / max(end - start, timedelta(seconds=1))
        return MARGIN + (100 - 2 * MARGIN) * min(max(share, 0), 1)

    rises = list(enumerate(sorted(proofs), 1))
    rises = [*rises[: -1 : math.ceil(len(rises) / MAX_STEPS)], rises[-1]]
    last = max(held_until or end, rises[-1][1])
    breaks = [at for at in interruptions if rises[0][1] < at < rises[-1][1]]
    steps = []
    for (count, at), (_, following) in pairwise([*rises, (0, last)]):
        until = min((moment for moment in breaks if at < moment < following), default=following)
        height = 100 * count / max(len(proofs), 2)
        steps.append(Step(at, count, place(at), place(until) - place(at), height, until < following))
    marks = [(at, place(at)) for at in sorted({*contradictions, *breaks})[:MAX_STEPS]]
    return ProofChart(start, end, steps, marks, place(last) if held_until else None)


@dataclass(frozen=True)
class Share:
    lane: str
    value: float
    x: float
    width: float


def lane_shares(contributions: Mapping[str, float], scale: float) -> list[Share]:
    """One stacked bar, in which `scale` is the full width. A lane that counts against has no width."""
    shares, reached = [], 0.0
    for lane, value in contributions.items():
        if round(value, 1):
            shares.append(Share(lane, value, reached, 100 * max(value, 0) / scale))
            reached += shares[-1].width
    return shares


@dataclass(frozen=True)
class Node:
    entity: Entity
    shared: int  # memories that name both it and the centre
    weight: float  # from 0 to 1
    x: float  # on the unit circle
    y: float


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]
    edges: list[tuple[Node, Node]]  # between neighbours


def neighbourhood_graph(centre: Entity, mentioned: Sequence[Sequence[Entity]]) -> Graph:
    """A ring of the entities most often named with the centre. `mentioned` has each memory's entities."""
    counts = Counter(entity for found in mentioned for entity in found if entity.id != centre.id)
    shared = dict(counts.most_common(MAX_NEIGHBOURS))
    together = Counter(
        frozenset(pair) for found in mentioned for pair in combinations(shared.keys() & set(found), 2)
    )
    ring = list(shared)[:1]
    while len(ring) < len(shared):
        waiting = [entity for entity in shared if entity not in ring]
        ring.append(max(waiting, key=lambda entity: together[frozenset((ring[-1], entity))]))
    nodes = {}
    for place, entity in enumerate(ring):
        angle = math.tau * (place + 0.5) / len(ring)
        weight = shared[entity] / max(shared.values())
        nodes[entity] = Node(entity, shared[entity], weight, math.sin(angle), -math.cos(angle))
    strongest = together.most_common(2 * MAX_NEIGHBOURS)
    return Graph(list(nodes.values()), [(nodes[one], nodes[other]) for (one, other), _ in strongest])
