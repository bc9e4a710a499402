"""Writing down what the judge found: each claim joins a belief or founds one, and meets its rivals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from keepwell.beliefs.assessment import Finding, Reading
from keepwell.beliefs.candidates import Candidate, Statement
from keepwell.beliefs.changes import Cause, history_entry, update_statuses
from keepwell.beliefs.claims import Source, as_judged, speaker_of
from keepwell.beliefs.judge import Verdict
from keepwell.beliefs.status import ENDS, Derived
from keepwell.services import Services
from keepwell.store import doubts, jobs, memories, observations
from keepwell.store.banks import Writer
from keepwell.store.records import Doubt, Observation, Rivalry, Support, Trait
from keepwell.text.terms import terms
from keepwell.vocabulary import Kind

# A memory takes the kind of its weightiest claim.
KINDS_BY_WEIGHT: tuple[Kind, ...] = (
    "constraint",
    "decision",
    "todo",
    "failure",
    "preference",
    "fact",
    "event",
    "take",
)


@dataclass(frozen=True)
class Outcome:
    supported: tuple[int, ...] = ()  # the beliefs that the claims founded or joined
    moved: tuple[Observation, ...] = ()  # beliefs whose status changed, in the order of the changes
    doubts: tuple[Doubt, ...] = ()

    def __add__(self, other: "Outcome") -> "Outcome":
        return Outcome(self.supported + other.supported, self.moved + other.moved, self.doubts + other.doubts)


@dataclass(frozen=True)
class _Place:
    """Where a statement was stored."""

    belief: int
    memory: int


class Recorder:
    """Records the findings of memories that were compared together, in the order that they were given."""

    def __init__(self, services: Services, writer: Writer) -> None:
        self._services = services
        self._writer = writer
        self._db, self._bank = writer.db, writer.bank.id
        self._places: dict[Statement, _Place] = {}

    async def record_all(self, readings: Sequence[Reading], findings: Sequence[Sequence[Finding]]) -> Outcome:
        outcome = Outcome()
        for reading, own in zip(readings, findings, strict=True):
            outcome += await self.record(reading, own)
        return outcome

    async def record(
        self,
        reading: Reading,
        findings: Sequence[Finding],
        standing_for: Mapping[Statement, int] | None = None,
        cause: Cause | None = None,
    ) -> Outcome:
        """`standing_for` gives the beliefs of those statements that are evidence already."""
        source, memory = reading.source, reading.source.memory
        cause = cause or Cause(memory.said_at, memory.id)
        findings = [each for each in findings if self._is_stored(each, reading)]
        affected = set()
        for statement in reading.statements:
            number = (standing_for or {}).get(statement) or await self._join(source, statement, findings)
            may_change = number is not None or statement.claim.ends_at is not None
            number = number or await found_belief(self._writer, source, statement)
            self._places[statement] = _Place(number, memory.id)
            if may_change:
                affected.add(number)
        await self._echo(
            source, [each for each in findings if each.relation == "same" and not each.statement]
        )
        await self._set_kind(reading)

        supported = tuple(self._places[statement].belief for statement in reading.statements)
        rivalries, raised = await self._link(findings, supported, memory.id)
        affected |= {rivalry.later for rivalry in rivalries}
        moved = await update_statuses(self._services, self._writer, affected, cause)
        return Outcome(supported, tuple(moved), tuple(raised))

    async def link(self, statement: Statement, belief: int, memory: int, findings: Sequence[Finding]) -> None:
        """Store only the rivalries and doubts of a belief that came ready made. The caller updates its status."""
        self._places[statement] = _Place(belief, memory)
        await self._link(findings, [belief], memory)

    async def _link(
        self, findings: Sequence[Finding], supported: Sequence[int], memory: int
    ) -> tuple[list[Rivalry], list[Doubt]]:
        findings = await self._still_open(findings, supported, memory)
        rivalries = self._rivalries(findings)
        raised = [self._doubt(each, memory) for each in findings if each.relation in ("doubts", "is_doubted")]
        await observations.save_rivalries(self._db, self._bank, rivalries)
        await doubts.save(self._db, self._bank, raised)
        await self._ask_llm(raised)
        return rivalries, raised

    def _is_stored(self, finding: Finding, reading: Reading) -> bool:
        """A statement is not, if its memory was passed over."""
        other = finding.other.belief
        return isinstance(other, int) or other in self._places or other in reading.statements

    def _place(self, other: Candidate) -> _Place:
        return (
            _Place(other.belief, other.memory.id)
            if isinstance(other.belief, int)
            else self._places[other.belief]
        )

    def _belief(self, finding: Finding) -> int:
        assert finding.statement
        return self._places[finding.statement].belief

    async def _join(self, source: Source, statement: Statement, findings: Sequence[Finding]) -> int | None:
        """Add the statement to the belief that says the same, if there is one."""
        same = [each for each in findings if each.statement is statement and each.relation == "same"]
        if not same:
            return None
        number = self._place(max(same, key=lambda each: each.chance).other).belief
        belief = (await observations.get(self._db, self._bank, [number]))[number]
        memory, claim = source.memory, statement.claim
        words = claim.text.removeprefix(f"{speaker_of(memory)}: ")  # Who repeats it is no detail of it.
        adds_detail = set(terms(words)) > set(terms(as_judged(belief.text)))
        detail = await observations.detail_of(self._db, self._bank, number) + adds_detail
        echo = memory.origin == "inferred"
        support = Support(
            number, memory.id, claim.start, claim.stop, claim.text, detail, claim.hedged, echo, None
        )
        await observations.add_evidence(self._db, self._bank, support)
        kind = kind_of(source, statement)
        is_filed = bool(memory.traits & Trait.KIND_GIVEN) and source.founds_rules
        ends_at = None if belief.kind == "todo" else claim.ends_at
        joined = replace(
            belief,
            kind=kind if kind == "constraint" or is_filed else belief.kind,
            ends_at=max(filter(None, (belief.ends_at, ends_at)), default=None),
        )
        if joined != belief and not echo:
            await observations.update(self._db, self._bank, [joined])
        return number

    async def _echo(self, source: Source, findings: Sequence[Finding]) -> None:
        """An echo proves nothing. It shares its belief's place in recall, and is outdated along with it."""
        memory = source.memory
        for each in findings:
            belief, words = self._place(each.other).belief, memory.text[each.start : each.stop]
            echo = Support(belief, memory.id, each.start, each.stop, words, 0, False, True, None)
            await observations.add_evidence(self._db, self._bank, echo)

    async def _set_kind(self, reading: Reading) -> None:
        memory = reading.source.memory
        kinds = {statement.claim.kind for statement in reading.statements}
        kind = min(kinds, key=KINDS_BY_WEIGHT.index, default=memory.kind)
        if kind != memory.kind and not memory.traits & Trait.KIND_GIVEN:
            await memories.set_kind(self._db, self._bank, memory.id, kind)

    async def _still_open(
        self, findings: Sequence[Finding], supported: Sequence[int], memory: int
    ) -> list[Finding]:
        """Leaves out what the memory itself says again, and the pairs that a caller has separated."""
        kept = []
        for each in findings:
            if each.relation == "same":
                continue
            other, own = self._place(each.other), each.statement and self._belief(each)
            is_here = each.other.bank == self._bank
            if is_here and (other.belief == own or (other.belief in supported and other.memory != memory)):
                continue
            separated = await doubts.separations(self._db, self._bank, each.other.bank, [other.belief])
            reverse = (
                await doubts.separations(self._db, self._bank, self._bank, [own]) if own and is_here else ()
            )
            if (other.belief, own) not in separated and (own, other.belief) not in reverse:
                kept.append(each)
        return kept

    def _rivalries(self, findings: Sequence[Finding]) -> list[Rivalry]:
        """If the earlier of two rivals is said again it ends the later, unless that only tells of an event."""
        judged, reverse = {}, {}
        for each in findings:
            if each.statement and each.relation in ("ends", "is_ended"):
                pair = (self._place(each.other).belief, self._belief(each))
                earlier, later = pair if each.relation == "ends" else pair[::-1]
                judged[earlier, later] = Verdict.CHANGES
                if (each.statement.claim.kind if each.relation == "ends" else each.other.kind) != "event":
                    reverse[later, earlier] = Verdict.REPLACES
        return [Rivalry(*pair, verdict.value, ENDS) for pair, verdict in (reverse | judged).items()]

    def _doubt(self, finding: Finding, memory: int) -> Doubt:
        other, place, chance = finding.other, self._place(finding.other), finding.chance
        if finding.relation == "is_doubted":
            belief = self._belief(finding)
            return Doubt(
                place.memory, self._bank, belief, place.belief, other.start, other.stop, chance, False
            )
        successor = self._belief(finding) if finding.statement else None
        bank = other.bank if isinstance(other.belief, int) else self._bank
        return Doubt(memory, bank, place.belief, successor, finding.start, finding.stop, chance, False)

    async def _ask_llm(self, raised: Sequence[Doubt]) -> None:
        pairs = [
            [each.successor, each.belief]
            for each in raised
            if each.successor and each.belief_bank == self._bank
        ]
        if self._services.llm and pairs:
            await jobs.add(self._db, self._bank, "review", pairs)


async def found_belief(writer: Writer, source: Source, statement: Statement) -> int:
    memory, claim = source.memory, statement.claim
    inferred = memory.origin == "inferred"
    kind = kind_of(source, statement)
    belief = Observation(
        id=writer.number(),
        text=claim.text,
        kind=kind,
        status="active",
        proof_count=0 if inferred else 1,
        superseded_by=None,
        contested_by=[],
        held_from=memory.said_at,
        held_until=None,
        last_said_at=memory.said_at,
        utc_offset=memory.utc_offset,
        changed_at=writer.now,
        inferred=inferred,
        pinned=False,
        affirmed_at=None,
        retracted_at=None,
        passing=claim.passing,
        ends_at=None if kind == "todo" else claim.ends_at,  # a deadline does not finish a to-do
    )
    reason = "inferred from other evidence" if inferred else "first stated"
    founding = history_entry(
        writer, Derived(belief, reason, memory.id), "founded", reason, Cause(memory.said_at, memory.id)
    )
    support = Support(belief.id, memory.id, claim.start, claim.stop, claim.text, 0, claim.hedged, False, None)
    await observations.add(writer.db, writer.bank.id, belief, statement.vector)
    await observations.add_evidence(writer.db, writer.bank.id, support)
    await observations.add_history(writer.db, writer.bank.id, [founding])
    return belief.id


def kind_of(source: Source, statement: Statement) -> Kind:
    memory = source.memory
    kind = memory.kind if memory.traits & Trait.KIND_GIVEN else statement.claim.kind
    return "take" if kind == "constraint" and not source.founds_rules else kind
