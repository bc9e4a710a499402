"""The rules by which beliefs change.

A belief's status is a function of its evidence, its rivals' evidence and when each was said. Nothing
depends on the order of arrival, so the same rules answer for a past time, for a caller's tags, and after
an erasure.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta

from keepwell.beliefs.claims import is_users_word
from keepwell.beliefs.judge import Verdict
from keepwell.store.records import Evidence, Observation, Rivalry, document_of

ONE_REQUEST = timedelta(seconds=1)  # the items of a request are dated microseconds apart
OVERRULED = "overruled by the caller"
ENDS = "a later statement ends it"
LLM_JUDGED = "the LLM judged that"
REASONS = {
    "tie": "said at the same time as a conflicting statement",
    "hedged": "a conflicting statement is hearsay or in doubt",
    "untrusted": "a conflicting statement is not the user's word",
    "withdrawn": "retracted by the caller",
    "unsupported": "only a replaced version of its document supported it",
    "no claim": "its words make no claim of their own",
    "expired": "its end date has passed",
    "done": "marked as done by the caller",
    "holds": "nothing later contradicts it",
}


@dataclass(frozen=True)
class Derived:
    observation: Observation  # with the status, wording, proofs and period that its evidence gives it
    reason: str
    worded_by: int | None = None  # the memory whose wording it has


def source_of(evidence: Evidence) -> str | date:
    return evidence.document_id or evidence.said_at.astimezone(UTC).date()


@dataclass
class _Belief:
    observation: Observation
    evidence: list[Evidence]  # that counts, in the order said
    affirmed_at: datetime | None
    retracted_at: datetime | None
    now: datetime
    is_withdrawn: bool = False
    contested: dict[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        asserted = [item for item in self.evidence if not item.hedged]
        firm = [item for item in asserted if is_users_word(item.origin, item.role, item.is_turn)]
        self.is_firm = bool(firm or self.affirmed_at)
        # Hearsay and other people's echoes do not keep a belief fresh.
        self.best = firm or asserted or self.evidence

    @property
    def last_said_at(self) -> datetime:
        return max(self.best[-1].said_at, self.affirmed_at or self.best[-1].said_at)

    def outlives(self, moment: datetime) -> bool:
        return self.is_firm and self.last_said_at > moment

    @property
    def is_expired(self) -> bool:
        end = self.observation.ends_at
        return end is not None and self.last_said_at < end <= self.now

    @property
    def is_retracted(self) -> bool:
        return not self.evidence or (self.retracted_at is not None and not self.outlives(self.retracted_at))


@dataclass(frozen=True, order=True)
class _Challenge:
    """What one rival does to a belief."""

    at: datetime
    memory: int
    rival: int
    ends_it: bool
    reason: str


def statuses(
    observations: Mapping[int, Observation],
    evidence: Mapping[int, Sequence[Evidence]],
    rivalries: Sequence[Rivalry],
    as_of: datetime | None = None,
) -> dict[int, Derived]:
    """Every belief's status now, or at `as_of`. Beliefs of which nothing had been said are left out."""
    beliefs = {}
    for number, observation in observations.items():
        said = [item for item in evidence[number] if not item.echo and _by(item.said_at, as_of)]
        if said:
            beliefs[number] = _belief(observation, said, as_of)
    live = {number for number, belief in beliefs.items() if not belief.is_retracted}
    # What a belief had ended holds again once that belief has passed its end date. A to-do that was
    # done does not bring back the one that it had replaced.
    acting = {n for n in live if not beliefs[n].is_expired or beliefs[n].observation.kind == "todo"}
    pairs = {(r.earlier, r.later): r for r in rivalries if r.earlier in live and r.later in acting}
    challenges: defaultdict[int, list[_Challenge]] = defaultdict(list)
    endings: dict[int, _Challenge] = {}
    for (earlier, later), rivalry in pairs.items():
        challenge = _challenge(beliefs[earlier], beliefs[later], rivalry, pairs.get((later, earlier)), as_of)
        if challenge:
            challenges[earlier].append(challenge)
        if challenge and challenge.ends_it:
            endings[earlier] = min(challenge, endings.get(earlier, challenge))
    _break_circles(endings)
    for number, found in challenges.items():
        for challenge in found:
            if number in acting and number not in endings and challenge.rival not in endings:
                beliefs[number].contested[challenge.rival] = beliefs[challenge.rival].contested[number] = (
                    challenge.reason
                )
    # What only a document's earlier version said is superseded, not merely retracted, if something ends it.
    for rivalry in rivalries:
        replaced = beliefs.get(rivalry.earlier)
        if (
            replaced
            and not replaced.evidence
            and rivalry.later in live
            and rivalry.verdict == Verdict.CHANGES
        ):
            successor = beliefs[rivalry.later].evidence[0]
            endings[rivalry.earlier] = _Challenge(
                successor.said_at, successor.memory, rivalry.later, True, rivalry.reason
            )
    return {
        number: _derived(belief, endings.get(number), _held_from(number, beliefs, pairs))
        for number, belief in beliefs.items()
    }


def _by(moment: datetime | None, as_of: datetime | None) -> datetime | None:
    """The moment, if it had come by then."""
    return moment if moment is not None and (as_of is None or moment <= as_of) else None


def _belief(observation: Observation, said: list[Evidence], as_of: datetime | None) -> _Belief:
    now = as_of or datetime.now(UTC)
    counted = [item for item in _dated(said) if not _by(item.retired_at, as_of) and not item.withdrawn_at]
    if not counted:
        retired_at = max(filter(None, (item.withdrawn_at or item.retired_at for item in said)))
        is_withdrawn = any(item.withdrawn_at for item in said)
        text = max(said, key=lambda item: item.detail).wording
        return _Belief(
            replace(observation, text=text, held_until=retired_at), [], None, None, now, is_withdrawn
        )
    return _Belief(
        observation, counted, _by(observation.affirmed_at, as_of), _by(observation.retracted_at, as_of), now
    )


def _dated(said: list[Evidence]) -> list[Evidence]:
    """What a new version of a document leaves unchanged was not said again, and keeps its first date."""
    before: dict[int, Evidence] = {}  # by document, as it was dated in the last version that had it
    dated = []
    for item in said:
        last = before.get(document_of(item.memory))
        follows = last and last.retired_at and abs(last.retired_at - item.said_at) < ONE_REQUEST
        said_at = last.said_at if last and follows else item.said_at
        if item.retired_at:
            before[document_of(item.memory)] = replace(item, said_at=said_at)
        dated.append(item if said_at == item.said_at else replace(item, said_at=said_at))
    return sorted(dated, key=lambda item: (item.said_at, item.memory, item.start))


def _overruled(belief: _Belief, rivalry: Rivalry | None, as_of: datetime | None) -> datetime | None:
    at = _by(rivalry.overruled_at, as_of) if rivalry else None
    return at if at and not belief.outlives(at) else None


def _challenge(
    belief: _Belief, rival: _Belief, rivalry: Rivalry, reverse: Rivalry | None, as_of: datetime | None
) -> _Challenge | None:
    at = _overruled(belief, rivalry, as_of)
    if at:
        return _Challenge(at, rival.best[-1].memory, rivalry.later, True, OVERRULED)
    if rivalry.verdict is None or _overruled(rival, reverse, as_of):
        return None
    # Of two statements made at once, one that tells of a change is the later.
    breaks_ties = rivalry.verdict == Verdict.CHANGES and not (reverse and reverse.verdict == Verdict.CHANGES)
    challenges = []
    for item in rival.evidence:
        order = _order(item, belief)
        if order < 0:
            continue
        hindrance = _why_only_contested(item, belief, tied=order == 0 and not breaks_ties)
        ends_it = hindrance is None and rivalry.verdict != Verdict.DISPUTES
        challenges.append(
            _Challenge(
                item.said_at,
                item.memory,
                rivalry.later,
                ends_it,
                REASONS[hindrance] if hindrance else rivalry.reason,
            )
        )
    return min(challenges, key=lambda challenge: (not challenge.ends_it, challenge), default=None)


def _order(item: Evidence, belief: _Belief) -> int:
    """1 if it was said after the belief last was, -1 if before, and 0 if nothing tells."""
    last = belief.best[-1]
    if item.said_at != belief.last_said_at:
        return 1 if item.said_at > belief.last_said_at else -1
    if document_of(item.memory) != document_of(last.memory):
        return 0
    return 1 if (item.memory, item.start) > (last.memory, last.start) else -1


def _why_only_contested(item: Evidence, belief: _Belief, tied: bool) -> str | None:
    if item.hedged and not belief.best[-1].hedged:  # one guess does replace another
        return "hedged"
    if belief.is_firm and not is_users_word(item.origin, item.role, item.is_turn):
        return "untrusted"
    return "tie" if tied else None


def _break_circles(endings: dict[int, _Challenge]) -> None:
    """Overrulings can chase each other round. The belief that the oldest of them ended is spared."""
    for start in list(endings):
        path = [start]
        while path[-1] in endings and endings[path[-1]].rival not in path:
            path.append(endings[path[-1]].rival)
        if path[-1] in endings:
            circle = path[path.index(endings[path[-1]].rival) :]
            del endings[min(circle, key=lambda number: endings[number])]


def _held_from(
    number: int, beliefs: Mapping[int, _Belief], pairs: Mapping[tuple[int, int], Rivalry]
) -> datetime:
    """The start of its latest spell: a value that came back holds from its return."""
    belief = beliefs[number]
    if not belief.evidence:
        return belief.observation.held_from
    last = belief.best[-1].said_at
    interruptions = [
        item.said_at
        for (earlier, later), rivalry in pairs.items()
        if earlier == number and rivalry.verdict != Verdict.DISPUTES
        for item in beliefs[later].best
        if item.said_at < last and not _why_only_contested(item, belief, tied=False)
    ]
    return min(
        item.said_at for item in belief.evidence if not interruptions or item.said_at > max(interruptions)
    )


def _derived(belief: _Belief, ending: _Challenge | None, held_from: datetime) -> Derived:
    observation = replace(belief.observation, superseded_by=None, contested_by=[], held_from=held_from)
    if not belief.evidence and ending:
        observation = replace(observation, status="superseded", superseded_by=ending.rival, proof_count=0)
        return Derived(observation, ending.reason)
    if not belief.evidence:
        reason = REASONS["no claim" if belief.is_withdrawn else "unsupported"]
        return Derived(replace(observation, status="retracted", proof_count=0), reason)
    wording = max(belief.evidence, key=lambda item: (not item.hedged, item.detail))
    proofs = {source_of(item) for item in belief.evidence if item.origin != "inferred"}
    observation = replace(
        observation,
        text=wording.wording,
        proof_count=len(proofs),
        inferred=not proofs,
        last_said_at=belief.last_said_at,
        utc_offset=belief.best[-1].utc_offset,
    )
    if belief.is_retracted:
        observation = replace(observation, status="retracted", held_until=belief.retracted_at)
        return Derived(observation, REASONS["withdrawn"], wording.memory)
    if ending:
        observation = replace(
            observation, status="superseded", superseded_by=ending.rival, held_until=ending.at
        )
        return Derived(observation, ending.reason, wording.memory)
    if belief.is_expired:
        observation = replace(observation, status="superseded", held_until=observation.ends_at)
        return Derived(
            observation, REASONS["done" if observation.kind == "todo" else "expired"], wording.memory
        )
    rivals = sorted(belief.contested)
    observation = replace(
        observation, status="contested" if rivals else "active", contested_by=rivals, held_until=None
    )
    return Derived(observation, belief.contested[rivals[0]] if rivals else REASONS["holds"], wording.memory)
