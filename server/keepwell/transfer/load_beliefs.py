"""Storing an export's beliefs. In a bank that has its own, each joins one of those or meets them as a rival."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import datetime

from keepwell.beliefs.assessment import Comparer, Finding, Reading
from keepwell.beliefs.candidates import Statement
from keepwell.beliefs.changes import Cause, update_statuses
from keepwell.beliefs.claims import Claim, Source, as_judged
from keepwell.beliefs.judge import Judge
from keepwell.beliefs.recording import Recorder
from keepwell.models.calibration import scale_of
from keepwell.store import doubts, memories, observations, rows
from keepwell.store.database import row_of
from keepwell.store.records import Change, Doubt, Observation, Rivalry, Support
from keepwell.text.erasing import Finder
from keepwell.text.sentences import GAP
from keepwell.transfer import format as fmt
from keepwell.transfer.state import ImportState
from keepwell.vocabulary import Vector

SETTLED_AT_ONCE = 100


@dataclass(frozen=True)
class Incoming:
    record: fmt.BeliefRecord
    text: str
    evidence: list[Support]  # masked, and without what was left out; memories as the file numbers them
    wordings: dict[str, str]  # each as the file has it, and as it may be stored


class BeliefLoader:
    def __init__(self, state: ImportState) -> None:
        self._state = state
        self._writer = state.writer
        self._db, self._bank = state.writer.db, state.writer.bank.id
        self._first_serial = state.writer.next_serial
        self._here: dict[int, int] = {}  # by the file's number
        self._memories: dict[int, list[int]] = {}  # of beliefs that held a secret
        self._mapped: set[int] = set()  # no two of the file's beliefs become one
        self._moves: dict[int, int] = {}  # numbers that were given out for beliefs that then joined another
        self._changed: set[int] = set()
        self._to_update: set[int] = set()

    async def beliefs(self, records: Sequence[fmt.BeliefRecord]) -> None:
        new = []
        forgotten = await self._state.forgotten_in(text for record in records for text in _texts_of(record))
        for incoming in (self._incoming(_without(record, forgotten)) for record in records):
            fresh = [support for support in incoming.evidence if support.memory not in self._state.known]
            existing = await self._existing_belief(incoming)
            if existing:
                self._map_to(incoming, existing)
                if fresh or incoming.record.changed_at > existing.changed_at:
                    await self._join(replace(incoming, evidence=fresh), existing)
            elif not all(support.echo for support in fresh):
                new.append(replace(incoming, evidence=fresh))
        if new:
            embeddings = await self._state.services.embedder.embed_bulk(
                [as_judged(each.text) for each in new]
            )
            for incoming, embedding in zip(new, embeddings, strict=True):
                await self._add_or_join(incoming, embedding)

    async def rivalries(self, records: Sequence[fmt.RivalryRecord]) -> None:
        saved = []
        forgotten = await self._state.forgotten_in(record.reason for record in records)
        for record in records:
            earlier, later = self._here.get(record.earlier), self._here.get(record.later)
            changed = self._changed & {earlier, later}
            if earlier is None or later is None:
                self._to_update |= changed
            elif changed and earlier != later:
                memories = self._memories.get(record.earlier, []) + self._memories.get(record.later, [])
                reason = self._state.mask.text(forgotten.cut(record.reason), "reason", memories)
                saved.append(Rivalry(earlier, later, record.verdict, reason, record.overruled_at))
        await observations.save_rivalries(self._db, self._bank, saved)

    async def doubts(self, records: Sequence[fmt.DoubtRecord]) -> None:
        saved = []
        for record in records:
            memory, belief = self._state.memories.get(record.memory), self._here.get(record.belief)
            successor = self._here.get(record.successor or 0)
            if memory and belief and belief != successor and (successor or not record.successor):
                chance, dismissed = record.chance, record.dismissed
                saved.append(
                    Doubt(memory, self._bank, belief, successor, record.start, record.stop, chance, dismissed)
                )
        await doubts.save(self._db, self._bank, saved)

    async def finish(self) -> None:
        if self._moves:
            await rows.repoint(self._db, self._bank, self._moves, self._writer.now)
        waiting = sorted(self._to_update if self._state.exact else self._changed)
        for start in range(0, len(waiting), SETTLED_AT_ONCE):
            batch = waiting[start : start + SETTLED_AT_ONCE]
            await update_statuses(self._state.services, self._writer, batch, Cause(self._writer.now))
        await rows.clear_dangling(self._db, self._bank)

    def _incoming(self, record: fmt.BeliefRecord) -> Incoming:
        mask, evidence, wordings = self._state.mask, [], {}
        for quote in record.evidence:
            kept = mask.support(Support(0, **dict(quote)))
            if kept and quote.memory in self._state.left_out:
                made = self._state.cuts.get(quote.memory)
                kept = made.moved(kept) if made else None
            if kept and kept.wording != GAP:
                evidence.append(kept)
                wordings[quote.wording] = kept.wording
        edited = [quote.memory for quote in record.evidence if quote.memory in mask.edits]
        if edited:
            self._memories[record.id] = edited
        if record.text in wordings:
            text = wordings[record.text]
        elif evidence and (edited or len(evidence) < len(record.evidence)):
            text = max(evidence, key=lambda support: (not support.echo, support.detail)).wording
        else:
            text = mask.text(record.text, "text", edited)
        return Incoming(record, text, evidence, wordings)

    async def _existing_belief(self, incoming: Incoming) -> Observation | None:
        """The belief that the bank already draws from the same words of the same memory."""
        state = self._state
        known = {s.memory: state.memories[s.memory] for s in incoming.evidence if s.memory in state.known}
        if not known:
            return None
        said = {(known.get(quote.memory), quote.wording) for quote in incoming.record.evidence}
        said |= {(known.get(support.memory), support.wording) for support in incoming.evidence}
        found = await rows.grouped(self._db, "evidence", self._bank, "memory", known.values())
        same = [
            e["observation"] for each in found.values() for e in each if (e["memory"], e["wording"]) in said
        ]
        return next(iter((await observations.get(self._db, self._bank, same[:1])).values()), None)

    async def _add_or_join(self, incoming: Incoming, embedding: Vector) -> None:
        quote = [support for support in incoming.evidence if not support.echo][-1]
        memory = self._state.memories[quote.memory]
        statement = Statement(Claim(quote.start, quote.stop, incoming.text, incoming.record.kind), embedding)
        findings = [] if self._state.exact else await self._findings(incoming.record, memory, statement)
        same = [each.other.belief for each in findings if each.relation == "same"]
        free = [number for number in same if isinstance(number, int) and number not in self._mapped]
        matches = list((await observations.get(self._db, self._bank, free[:1])).values())
        if matches:
            self._map_to(incoming, matches[0])
            await self._join(incoming, matches[0])
            self._state.report.joined += 1
        else:
            await self._add_belief(incoming, embedding)
        if findings:
            recorder = Recorder(self._state.services, self._writer)
            await recorder.link(statement, self._here[incoming.record.id], memory, findings)

    async def _findings(self, record: fmt.BeliefRecord, number: int, statement: Statement) -> list[Finding]:
        """Against the bank's own beliefs only: those of the file have met each other."""
        [memory] = await memories.get(self._db, self._bank, [number])
        reading = Reading(
            Source(replace(memory, said_at=record.last_said_at, role=None)), statement.vector, [statement]
        )
        comparer = Comparer(
            Judge(self._state.services.entailment),
            await scale_of(self._state.services.embedder),
            stored_before=self._first_serial,
        )
        [findings] = await comparer.compare(lambda: nullcontext(self._db), [self._writer.bank], [reading])
        return findings

    def _map_to(self, incoming: Incoming, belief: Observation) -> None:
        number, numbers = incoming.record.id, self._state.numbers
        if number in numbers:
            self._moves[numbers[number]] = belief.id
        numbers[number] = self._here[number] = belief.id
        self._mapped.add(belief.id)

    async def _add_belief(self, incoming: Incoming, embedding: Vector) -> None:
        state, record = self._state, incoming.record
        number = self._here[record.id] = state.number(record.id)
        belief = replace(
            Observation(**record.model_dump(exclude={"evidence", "history"})),
            id=number,
            text=incoming.text,
            superseded_by=record.superseded_by and state.number(record.superseded_by),
            contested_by=sorted(map(state.number, record.contested_by)),
            changed_at=record.changed_at if state.exact else self._writer.now,
        )
        await observations.add(self._db, self._bank, belief, embedding)
        await self._store_evidence(incoming, number, 0, [])
        if len(incoming.evidence) < len(record.evidence):
            self._to_update.add(number)
        state.report.beliefs += 1

    async def _join(self, incoming: Incoming, belief: Observation) -> None:
        """What the user said of either belief holds for the one that they become."""
        record = incoming.record
        joined = replace(
            belief,
            kind="constraint" if record.kind == "constraint" else belief.kind,
            pinned=belief.pinned or record.pinned,
            affirmed_at=_later(belief.affirmed_at, record.affirmed_at),
            retracted_at=_later(belief.retracted_at, record.retracted_at),
            ends_at=_later(belief.ends_at, record.ends_at),
            changed_at=self._writer.now,
        )
        await observations.update(self._db, self._bank, [joined])
        detail = await observations.detail_of(self._db, self._bank, belief.id)
        shift = detail - max((quote.detail for quote in record.evidence if not quote.echo), default=0)
        history = await observations.history_of(self._db, self._bank, belief.id)
        await rows.remove(self._db, "history", self._bank, "observation", [belief.id])
        await self._store_evidence(incoming, belief.id, shift, history)

    async def _store_evidence(self, incoming: Incoming, number: int, shift: int, own: list[Change]) -> None:
        """Store the evidence, and the history merged by time with the belief's `own`."""
        here = self._state.memories
        evidence = [
            row_of(support, observation=number, memory=here[support.memory], detail=support.detail + shift)
            for support in incoming.evidence
        ]
        await rows.add(self._db, "evidence", self._bank, evidence)
        seen = {(change.event, change.stored_at) for change in own}
        events = [event for event in incoming.record.history if (event.event, event.stored_at) not in seen]
        history = own + [self._change(incoming, event) for event in events]
        if own:
            history.sort(key=lambda change: change.stored_at)
        renumbered = [replace(change, observation=number, number=self._writer.number()) for change in history]
        await observations.add_history(self._db, self._bank, renumbered)
        self._changed.add(number)

    def _change(self, incoming: Incoming, event: fmt.Event) -> Change:
        state, mask = self._state, self._state.mask
        memories = [event.memory, *self._memories.get(incoming.record.id, [])]
        if event.worded_by in state.left_out or event.worded_by in mask.edits:
            text = incoming.wordings.get(event.text or "")
        else:
            text = event.text and mask.text(event.text, "history", memories)
        remark = None if state.left_out & {event.memory, event.worded_by} else event.remark
        return replace(
            Change(0, 0, **dict(event)),
            reason=mask.text(event.reason, "history", memories),
            remark=remark and mask.text(remark, "history", memories),
            text=text,
            worded_by=state.memory(event.worded_by),
            memory=state.memory(event.memory),
            other=event.other and state.number(event.other),
        )


def _texts_of(record: fmt.BeliefRecord) -> set[str | None]:
    history = {text for event in record.history for text in (event.text, event.reason, event.remark)}
    return {record.text, *(quote.wording for quote in record.evidence), *history}


def _without(record: fmt.BeliefRecord, forgotten: Finder) -> fmt.BeliefRecord:
    """A forgotten sentence can be in a remark, or in a wording that carries its heading or its neighbour."""
    if not forgotten.found_in(*_texts_of(record), anywhere=True):
        return record
    evidence = [
        quote.model_copy(update={"wording": forgotten.cut(quote.wording)}) for quote in record.evidence
    ]
    history = [
        event.model_copy(
            update={
                "text": event.text and forgotten.cut(event.text),
                "reason": forgotten.cut(event.reason, anywhere=True),
                "remark": event.remark and forgotten.cut(event.remark, anywhere=True),
            }
        )
        for event in record.history
    ]
    return record.model_copy(
        update={"text": forgotten.cut(record.text), "evidence": evidence, "history": history}
    )


def _later(one: datetime | None, other: datetime | None) -> datetime | None:
    return max(filter(None, (one, other)), default=None)
