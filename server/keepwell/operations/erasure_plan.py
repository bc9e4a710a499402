"""Working out all that an erasure takes and leaves. Nothing is written here, so a plan can be shown first."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from keepwell.beliefs.view import REACH, neighbourhood
from keepwell.operations.edits import Cut, cut, texts_of
from keepwell.operations.forgotten import EVERYWHERE, places_of, sentence_trace
from keepwell.store import documents, erasures, memories, observations, rows
from keepwell.store.bank_indexes import WORDED
from keepwell.store.database import Session
from keepwell.store.ids import RecordType, public_id
from keepwell.store.records import Bank, Evidence, Memory, Observation, Support
from keepwell.store.rows import Row
from keepwell.text.erasing import Finder, Words, is_distinct, is_small_talk, says_nothing, sentences_in
from keepwell.text.markdown import titles_in
from keepwell.text.sentences import Span

FORGOTTEN_REASON = "because of a statement that has been forgotten"

# Keepwell's own copies of users' words, which lose whatever no memory says any longer.
COPIED_TEXTS = {
    "rivalries": WORDED["rivalries"],
    "mental_model_versions": ("text",),
    "jobs": ("error",),
    "findings": ("message", "fix"),
    "llm_usage": ("last_error",),
}
# What users wrote to name and steer things. It is reported, and never changed.
GIVEN_TEXTS: dict[str, tuple[RecordType, tuple[str, ...]]] = {
    "documents": ("doc", WORDED["documents"]),
    "directives": ("dir", ("name", "content")),
    "mental_models": ("mm", ("name", "question")),
}

QuoteKey = tuple[int, int, int]  # a belief, a memory, and where the quote starts


@dataclass(frozen=True)
class Target:
    """What the caller named. With `repeats`, other memories lose the same sentences; without, they stay whole."""

    whole: Sequence[Memory]
    quotes: Sequence[tuple[Memory, list[Span]]] = ()
    repeats: bool = False
    keeps_out: bool = True  # whether later imports and captures leave the erased words out


@dataclass
class Plan:
    gone: dict[int, Memory] = field(default_factory=dict)
    cuts: dict[int, Cut] = field(default_factory=dict)
    copies: list[int] = field(default_factory=list)  # memories that were not named, and repeat the words
    quotes: dict[QuoteKey, Support | None] = field(default_factory=dict)  # the evidence that changes or goes
    changed_beliefs: set[int] = field(default_factory=set)  # whose evidence changes
    gone_beliefs: set[int] = field(default_factory=set)
    rivals: set[int] = field(default_factory=set)
    restored: list[Observation] = field(default_factory=list)
    changed_rows: list[tuple[str, Row, Row]] = field(default_factory=list)  # a table, a row, its new values
    gone_items: list[Row] = field(default_factory=list)  # of held digests
    traces: set[str] = field(default_factory=set)  # whose hashes keep the words from coming back
    remains_in: list[str] = field(default_factory=list)  # the ids of records that keep some of the words

    @property
    def shortened(self) -> list[Memory]:
        """The memories that lose a part of their text, as they will be."""
        return [each.after for each in self.cuts.values() if each.edit.spans]


async def plan_erasure(db: Session, bank: Bank, target: Target) -> Plan:
    planner = _Planner(db, bank, target, await asyncio.to_thread(_named_sentences, target))
    await planner.plan_memories()
    if target.keeps_out:
        await planner.plan_traces()
    await planner.plan_beliefs()
    await planner.plan_history()
    await planner.plan_digests()
    await planner.plan_other_records()
    planner.plan.remains_in = list(dict.fromkeys(planner.plan.remains_in))
    return planner.plan


def _named_sentences(target: Target) -> dict[int, set[Words]]:
    named = {memory.id: sentences_in(_own_text(memory)) for memory in target.whole}
    for memory in target.whole:
        named[memory.id].update(*map(sentences_in, titles_in(memory.text)))
    for memory, spans in target.quotes:
        named[memory.id] = {
            sentence for start, stop in spans for sentence in sentences_in(memory.text[start:stop])
        }
    return named


def _own_text(memory: Memory) -> str:
    """Without the column names or the lead-in that it repeats from an earlier passage, where they stay."""
    source = (memory.source or "").strip()
    return source if source and not memory.speaker and memory.text.endswith(source) else memory.text


class _Planner:
    """Each step adds to the plan, and relies on the steps before it."""

    def __init__(self, db: Session, bank: Bank, target: Target, named: dict[int, set[Words]]) -> None:
        self.plan = Plan(gone={memory.id: memory for memory in target.whole})
        self._db, self._bank, self._target = db, bank, target
        self._named = named
        self._named_memories = [*target.whole, *(memory for memory, _ in target.quotes)]
        self._sentences: set[Words] = set().union(*named.values())
        self._finder = Finder(self._sentences)
        self._distinct = set(filter(is_distinct, self._sentences))
        # A sentence such as "Yes." may be all over a large bank, and is erased only close to home.
        self._sought = self._distinct if bank.indexed else self._sentences
        self._near: list[int] = []
        self._holders: list[
            tuple[Memory, set[Words]]
        ] = []  # memories that stay, with the sentences they keep
        self._vanished: set[Words] = set()  # distinct sentences that no memory keeps

    async def plan_memories(self) -> None:
        plan, db, bank = self.plan, self._db, self._bank.id
        found: dict[int, tuple[Memory, set[Words]]] = {}
        async for page in self._rows("memories", WORDED["memories"], self._sought):
            others = [Memory(**row) for row in page if row["id"] not in plan.gone]
            found |= await asyncio.to_thread(self._holding, others)
        if self._sought != self._sentences:
            found |= await self._holding_short_sentences()
        found |= {memory.id: (memory, self._sentences) for memory, _ in self._target.quotes}
        if self._target.repeats:
            await self._plan_repeats(found.values())
        # A digest's statement is a quote, and goes only with its own words. An LLM's may reword any of them.
        derived = await memories.derived_from(db, bank, [memory.id for memory in plan.shortened])
        plan.gone |= {memory.id: memory for memory in derived if memory.origin == "inferred"}
        plan.gone |= {memory.id: memory for memory in await memories.derived_from(db, bank, list(plan.gone))}
        plan.cuts = {number: each for number, each in plan.cuts.items() if number not in plan.gone}
        for number, (memory, sentences) in found.items():
            if number not in plan.gone:
                after = plan.cuts[number].after if number in plan.cuts else memory
                self._note_holder(after, sentences)
        self._vanished = self._distinct.difference(*(kept for _, kept in self._holders))

    async def _holding_short_sentences(self) -> dict[int, tuple[Memory, set[Words]]]:
        """All of the memories close to home, which may lose one, and some of the others, which are only reported."""
        db, bank = self._db, self._bank
        near = await memories.get(db, bank.id, [twin for _, twin in await self._twins()])
        for document in {memory.document for memory in self._named_memories if memory.document}:
            near += await documents.parts(db, bank.id, document)
        self._near = [memory.id for memory in near]
        for sentence in self._sentences - self._distinct:
            if not is_small_talk(sentence):
                near += await erasures.some_memories_with(db, bank, sentence)
        return await asyncio.to_thread(
            self._holding, [each for each in near if each.id not in self.plan.gone]
        )

    def _holding(self, candidates: list[Memory]) -> dict[int, tuple[Memory, set[Words]]]:
        found = ((memory, self._finder.found_in(*texts_of(memory), anywhere=True)) for memory in candidates)
        return {memory.id: (memory, sentences) for memory, sentences in found if sentences}

    async def _plan_repeats(self, found: Collection[tuple[Memory, set[Words]]]) -> None:
        quotes = {memory.id: spans for memory, spans in self._target.quotes}
        twins = await self._twins()
        for memory, present in found:
            in_text, elsewhere = self._to_take_from(memory, twins)
            made = cut(memory, in_text & present, elsewhere & present, quotes.get(memory.id, ()))
            if made.leaves_nothing:
                self.plan.gone[memory.id] = memory
            elif made.after != memory:
                self.plan.cuts[memory.id] = made
            if made.edit.spans and memory.id not in self._named:
                self.plan.copies.append(memory.id)

    async def _twins(self) -> set[tuple[int, int]]:
        """Pairs of a named memory and one that was taken from it, or that it was taken from."""
        pairs = set()
        for own, other in (("source", "target"), ("target", "source")):
            links = await rows.grouped(self._db, "links", self._bank.id, own, self._named)
            pairs |= {
                (link[own], link[other])
                for each in links.values()
                for link in each
                if link["kind"] == "derived"
            }
        return pairs

    def _to_take_from(self, memory: Memory, twins: set[tuple[int, int]]) -> tuple[set[Words], set[Words]]:
        """From its text, and from its other fields. A short sentence counts as a repeat only close to home."""
        in_text: set[Words] = set()
        elsewhere: set[Words] = set()
        for named in self._named_memories:
            sentences = self._named[named.id]
            same_document = _home(named) == _home(memory)
            earlier_version = same_document and memory.retired_at and memory.version != named.version
            if named.id == memory.id or earlier_version or (named.id, memory.id) in twins:
                in_text |= sentences
            elif not _is_anothers(memory, named):
                in_text |= sentences & self._distinct
            if same_document and memory.version == named.version:
                elsewhere |= {sentence for sentence in sentences if not is_small_talk(sentence)}
                elsewhere.update(
                    *map(sentences_in, titles_in(named.text) if named.id in self.plan.gone else ())
                )
        return in_text, in_text | elsewhere

    def _note_holder(self, memory: Memory, sentences: set[Words]) -> None:
        kept = Finder(sentences & self._distinct).found_in(*texts_of(memory), anywhere=True)
        kept |= Finder(sentences - self._distinct).found_in(memory.text)
        if kept:
            self._holders.append((memory, kept))
            self._remains("mem", memory.id)

    async def plan_traces(self) -> None:
        """A sentence is not kept out of a place where it stays, or importing that place again would lose it."""
        plan = self.plan
        erased = [*plan.gone.values(), *(each.edit.memory for each in plan.cuts.values())]
        staying = [(memory, kept) for memory, kept in self._holders if not memory.retired_at]
        numbers = {
            memory.document for memory in (*erased, *(memory for memory, _ in staying)) if memory.document
        }
        names = {
            found.id: found.name for found in await documents.get(self._db, self._bank.id, list(numbers))
        }

        def traces(memory: Memory, sentences: set[Words]) -> set[str]:
            places = places_of(memory.said_at, names.get(memory.document or 0), memory.speaker)
            everywhere = {sentence_trace(sentence, EVERYWHERE) for sentence in filter(is_distinct, sentences)}
            return everywhere | {
                sentence_trace(sentence, place) for sentence in sentences for place in places
            }

        def work_out() -> set[str]:
            wanted: set[str] = set()
            for memory in erased:
                wanted |= traces(memory, self._lost_by(memory))
            for memory, kept in staying:
                wanted -= traces(memory, Finder(kept).found_in(memory.text))
            return wanted

        plan.traces = await asyncio.to_thread(work_out)
        # An LLM's wording of erased words could otherwise come back with an earlier export.
        whole = await memories.derived_from(
            self._db, self._bank.id, [memory.id for memory in self._target.whole]
        )
        plan.traces |= {memory.text for memory in whole if memory.origin == "inferred"}

    def _lost_by(self, memory: Memory) -> set[Words]:
        """The named sentences that it loses, and any sentence of which it loses a named part."""
        lost = self._named.get(memory.id) or self._finder.found_in(memory.text)
        if memory.id not in self.plan.cuts:
            return lost
        broken = sentences_in(memory.text) - sentences_in(self.plan.cuts[memory.id].after.text)
        return lost | broken if memory.id in self._named else lost

    async def plan_beliefs(self) -> None:
        plan, db, bank = self.plan, self._db, self._bank.id
        resting = await rows.grouped(db, "evidence", bank, "memory", [*plan.gone, *plan.cuts])
        beliefs = {row["observation"] for each in resting.values() for row in each}
        async for page in self._rows("evidence", WORDED["evidence"], self._sought):
            beliefs |= self._worded_with_any(page)
        for page in (await rows.grouped(db, "evidence", bank, "memory", self._near)).values():
            beliefs |= self._worded_with_any(page)
        evidence = await observations.evidence_for(db, bank, beliefs)
        quoted = {item.memory for each in evidence.values() for item in each} - plan.gone.keys()
        homes = {memory.id: _home(memory) for memory in await memories.get(db, bank, list(quoted))}
        lost = self._lost_by_home()
        left: dict[int, list[Evidence]] = {number: [] for number in beliefs}
        for item in (item for each in evidence.values() for item in each):
            after = None if item.memory in plan.gone else self._quote_after(item, lost[homes[item.memory]])
            if after != item:
                plan.quotes[item.observation, item.memory, item.start] = after
                plan.changed_beliefs.add(item.observation)
            if after:
                left[item.observation].append(replace(item, start=after.start, wording=after.wording))
        plan.gone_beliefs = {
            number for number in plan.changed_beliefs if all(item.echo for item in left[number])
        }
        rivalries = await observations.rivalries_of(db, bank, plan.changed_beliefs)
        plan.rivals = {side for rivalry in rivalries for side in (rivalry.earlier, rivalry.later)}
        plan.restored = await self._restored(left)

    def _worded_with_any(self, evidence: list[Row]) -> set[int]:
        return {
            row["observation"] for row in evidence if self._finder.found_in(row["wording"], anywhere=True)
        }

    def _lost_by_home(self) -> defaultdict[int, set[Words]]:
        """The sentences that each document, or each note, no longer has."""
        lost: defaultdict[int, set[Words]] = defaultdict(set)
        for memory in (*self.plan.gone.values(), *(each.edit.memory for each in self.plan.cuts.values())):
            lost[_home(memory)] |= self._named.get(memory.id) or self._finder.found_in(memory.text)
        for memory, kept in self._holders:
            lost[_home(memory)] -= Finder(kept).found_in(memory.text, memory.heading)
        return lost

    def _quote_after(self, item: Evidence, lost: set[Words]) -> Support | None:
        """A wording can carry words from around its quote, such as a heading or the sentence before."""
        moved = self.plan.cuts[item.memory].moved(item) if item.memory in self.plan.cuts else item
        if moved is None:
            return None
        present = self._finder.found_in(item.wording, anywhere=True)
        finder = Finder((present & lost) | (present & self._vanished))
        scope, quote, rest = item.wording.rpartition(item.quote)
        if not quote:
            reworded = finder.found_in(item.wording, anywhere=True)
            return replace(moved, wording=item.quote) if reworded else moved
        return replace(
            moved, wording=finder.cut(scope, anywhere=True) + quote + finder.cut(rest, anywhere=True)
        )

    async def _restored(self, left: Mapping[int, list[Evidence]]) -> list[Observation]:
        staying = (self.plan.changed_beliefs | self.plan.rivals) - self.plan.gone_beliefs
        near = await neighbourhood(self._db, self._bank.id, staying, 2 * REACH)
        evidence = {number: left.get(number, found) for number, found in near.evidence.items()}
        return [
            derived.observation
            for number, derived in sorted(replace(near, evidence=evidence).statuses().items())
            if near.distances[number] <= REACH
            and derived.observation.status == "active"
            and near.observations[number].status != "active"
        ]

    async def plan_history(self) -> None:
        plan = self.plan
        related = (plan.changed_beliefs | plan.rivals) - plan.gone_beliefs
        found = await rows.grouped(self._db, "history", self._bank.id, "observation", related)
        entries = {(row["observation"], row["number"]): row for each in found.values() for row in each}
        async for page in self._rows("history", WORDED["history"], self._distinct):
            entries |= {(row["observation"], row["number"]): row for row in page}
        unsaid = {(belief, memory) for (belief, memory, _), after in plan.quotes.items() if after is None}
        wordings: defaultdict[tuple[int, int], set[str]] = defaultdict(set)
        for each in (await observations.evidence_for(self._db, self._bank.id, related)).values():
            for item in each:
                after = plan.quotes.get((item.observation, item.memory, item.start), item)
                if after is None or after.wording != item.wording:
                    wordings[item.observation, item.memory].add(item.wording)
        vanished = Finder(self._vanished)
        in_remarks = Finder(self._distinct if self._target.repeats else self._vanished)
        short = Finder(
            s for s in self._sentences - self._distinct if self._target.repeats and not is_small_talk(s)
        )
        for (belief, _), row in entries.items():
            if belief in plan.gone_beliefs:
                continue
            text, reason, remark = row["text"], row["reason"], row["remark"]
            if row["worded_by"] in plan.gone or (belief, row["worded_by"]) in wordings:
                text = None
            if row["memory"] in plan.gone or (belief, row["memory"]) in unsaid:
                remark = None
            if row["other"] in plan.gone_beliefs:
                reason, remark = FORGOTTEN_REASON, None if row["memory"] in plan.cuts else remark
            if remark and belief in related:
                remark = short.cut(remark, anywhere=True)
            values = {
                "text": text and vanished.cut(text, anywhere=True),
                "reason": vanished.cut(reason, anywhere=True),
                "remark": remark and in_remarks.cut(remark, anywhere=True),
            }
            self._change("history", row, values)
            if self._still_holds(values["remark"]):
                self._remains("obs", belief)

    async def plan_digests(self) -> None:
        plan = self.plan
        async for page in self._rows("digest_items", WORDED["digest_items"], self._sentences):
            for row in page:
                if row["memory"] in plan.gone or row["taken_from"] in plan.gone:
                    continue
                if row["memory"] in plan.cuts:
                    self._change("digest_items", row, {"text": plan.cuts[row["memory"]].after.text})
                elif row["memory"] is None:
                    self._plan_held_item(row)

    def _plan_held_item(self, row: Row) -> None:
        present = self._finder.found_in(row["text"])
        taken = present & (self._distinct if self._target.repeats else self._vanished)
        text = Finder(taken | (present & self._named.get(row["taken_from"], set()))).cut(row["text"])
        if text != row["text"] and says_nothing(text):
            self.plan.gone_items.append(row)
            return
        self._change("digest_items", row, {"text": text})
        if self._still_holds(text):
            self._remains("dig", row["digest"])

    async def plan_other_records(self) -> None:
        vanished = Finder(self._vanished)
        for table, columns in COPIED_TEXTS.items():
            async for page in self._rows(table, columns, self._distinct):
                for row in page:
                    values = {name: vanished.cut(row[name], anywhere=True) for name in columns if row[name]}
                    self._change(table, row, values)
        for table, (record_type, columns) in GIVEN_TEXTS.items():
            async for page in self._rows(table, columns, self._distinct):
                for row in page:
                    holds = self._still_holds(*(row[name] for name in columns))
                    if holds and not (record_type == "doc" and await self._is_emptied(row["id"])):
                        self._remains(record_type, row["id"])
        if self._still_holds(self._bank.title, self._bank.mission):
            self.plan.remains_in.append("mission")

    async def _is_emptied(self, document: int) -> bool:
        return all(
            part.id in self.plan.gone for part in await documents.parts(self._db, self._bank.id, document)
        )

    def _rows(self, table: str, columns: Sequence[str], sentences: set[Words]) -> AsyncIterator[list[Row]]:
        """At least the rows that hold one of the sentences."""
        return erasures.rows_with(self._db, table, self._bank, columns, sentences)

    def _change(self, table: str, row: Row, values: Row) -> None:
        if any(row[name] != value for name, value in values.items()):
            self.plan.changed_rows.append((table, row, values))

    def _still_holds(self, *texts: str | None) -> bool:
        return not self._distinct.isdisjoint(self._finder.found_in(*texts, anywhere=True))

    def _remains(self, record_type: RecordType, number: int) -> None:
        self.plan.remains_in.append(public_id(self._bank, record_type, number))


def _home(memory: Memory) -> int:
    """Its document, or itself if it stands alone."""
    return documents.span(memory.document).start if memory.document else memory.id


def _is_anothers(memory: Memory, named: Memory) -> bool:
    """The same words from another person, in another file or under another heading are another statement."""
    in_other_file = memory.origin == named.origin == "imported" and memory.document != named.document
    if in_other_file or (memory.heading and named.heading and memory.heading != named.heading):
        return True
    users = [{tag for tag in each.tags if tag.startswith("user:")} for each in (memory, named)]
    speakers = [
        each.speaker for each in (memory, named) if each.speaker and each.speaker.lower() != each.role
    ]
    return (all(users) and users[0].isdisjoint(users[1])) or len(set(speakers)) > 1
