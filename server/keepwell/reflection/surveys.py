"""Finding what a search on a question's words would miss: a profile, a facet such as risks, and a second hop."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from keepwell.models.calibration import Scale
from keepwell.reflection.facets import Facet, Group
from keepwell.reflection.points import Point, PointReader
from keepwell.reflection.question import USER, Question
from keepwell.reflection.salience import GUIDE_WORTH, choose, worth
from keepwell.store import candidates, entities, vectors
from keepwell.store.records import Entity, Memory, Observation, Trait
from keepwell.text.entities import candidate_keys
from keepwell.text.terms import terms
from keepwell.vocabulary import Vector

CONNECTED = "Connected"
ELSEWHERE = "Elsewhere in the bank"

# These counts of memories bound the work, whatever the size of the bank.
OF_AN_ENTITY = 800
HUB = 25  # an entity with more mentions connects everything to everything
SEEDS = 3
LATEST = 300
NEAR_A_PROBE = 80
# A memory need not name a subject such as "outreach". These cosines are to the subject, and to the mean of
# the memories that are on it. Set as those in salience.py were.
ON_SUBJECT = 0.14
LIKE_THOSE_ON_IT = 0.22
UNBELIEVED_WORTH = 1.0  # about that of a plain fact
_SENTENCE = re.compile(r"[^.?!\n]+[.?!\n]?")

RECENCY_WORTH = 0.3  # beside the worths in salience.py


@dataclass(frozen=True)
class Subject:
    entities: list[Entity]
    is_whole: bool  # the question names these, or nothing, and asks nothing more


@dataclass(frozen=True)
class Embedded:
    """The vectors of the question and of other texts. There are none if the embedder is down."""

    vectors: Mapping[str, Vector]
    scale: Scale

    def likeness(self, text: str, vector: Vector | None) -> float:
        return self.scale.between(vector, self.vectors.get(text))


async def subject_of(reader: PointReader, question: Question) -> Subject:
    found = await entities.by_alias(reader.db, reader.bank.id, candidate_keys(question.subject))
    named = {entity.id: entity for owners in found.values() for entity in owners}
    rest = question.terms - set(terms(" ".join([USER, *found])))
    return Subject(list(named.values()), not rest and not question.facets and not question.period)


async def memories_of(reader: PointReader, named: Sequence[Entity], limit: int) -> list[int]:
    return [
        m
        for entity in named[:4]
        for m in await entities.memories_of(reader.db, reader.bank.id, entity.id, limit)
    ]


async def profile(
    reader: PointReader, question: Question, subject: Subject, embedded: Embedded, guide: str, wanted: int
) -> tuple[list[list[Point]], bool]:
    """The beliefs that best describe a subject, or the bank; and whether the subject is a speaker."""
    db, bank = reader.db, reader.bank.id
    ids = await memories_of(reader, subject.entities, OF_AN_ENTITY)
    found = await candidates.beliefs_on(
        db, bank, ids or await candidates.latest(db, bank, reader.only, OF_AN_ENTITY), reader.only
    )
    names = question.terms.union(*(terms(entity.name) for entity in subject.entities))
    speaks = any(names.intersection(terms(each.speaker or "")) for each in found)
    found = [each for each in found if not names or names.intersection(terms(each.belief.text))]
    seen = await reader.view.seen([each.belief for each in found])
    found = [replace(each, belief=seen[each.belief.id]) for each in found if each.belief.id in seen]
    found = sorted((each for each in found if each.belief.holds), key=lambda each: each.belief.last_said_at)
    worths = [
        worth(each.belief)
        + RECENCY_WORTH * place / len(found)
        + GUIDE_WORTH * embedded.likeness(guide, each.embedding)
        for place, each in enumerate(found)
    ]
    chosen = choose(np.array([each.embedding for each in found]), worths, wanted, embedded.scale)
    return [await _note_or_belief(reader, found[place].belief) for place, _ in chosen], speaks


async def _note_or_belief(reader: PointReader, belief: Observation) -> list[Point]:
    """A short note often says more than the belief that was drawn from it."""
    points = await reader.of_belief(belief)
    if not points or belief.proof_count > 1:
        return points
    note = points[0].memory
    if note.version or note.speaker:
        return points
    return await reader.of_memory(note, (await reader.resting_on([note]))[note.id])


async def second_hop(
    reader: PointReader, subject: Subject, found: Sequence[Point], embedded: Embedded, asked: str, wanted: int
) -> list[list[Point]]:
    """What else is known of the entities that the best points name, the rarest entity first."""
    db, bank = reader.db, reader.bank.id
    seeds = [point.memory.id for point in found if point.status != "superseded"][:SEEDS]
    mentioned = await entities.mentioned_in(db, bank, seeds)
    named = {entity.id: entity for seed in seeds for entity in mentioned.get(seed, [])}
    via = {
        memory: entity
        for entity in sorted(named.values(), key=lambda entity: -entity.mention_count)
        if 1 < entity.mention_count <= HUB and entity not in subject.entities
        for memory in await entities.memories_of(db, bank, entity.id, HUB)
    }
    reached = await candidates.passing(
        db, bank, sorted(via.keys() - {p.memory.id for p in found}), reader.only
    )
    known = await vectors.get(db, bank, [memory.id for memory in reached])
    resting = await reader.resting_on(reached)
    # A turn that founds no belief is small talk to anyone who did not ask for it.
    reached = [memory for memory in reached if resting[memory.id] or not memory.speaker]
    reached.sort(key=lambda m: (via[m.id].mention_count, -embedded.likeness(asked, known.get(m.id))))
    return [
        [replace(p, title=CONNECTED, via=via[m.id].name) for p in await reader.of_memory(m, resting[m.id])]
        for m in reached[:wanted]
    ]


class FacetSurvey:
    """Finds the memories that fit a facet of a question, such as its risks."""

    def __init__(self, reader: PointReader, question: Question, subject: Subject, embedded: Embedded):
        self._reader = reader
        self._question = question
        self._subject = subject
        self._embedded = embedded
        self._beliefs: dict[int, list[Observation]] = {}
        self._vectors: dict[int, Vector] = {}
        self._groups: dict[int, Group] = {}

    async def entries(self, facet: Facet, wanted: int) -> list[list[Point]]:
        reader = self._reader
        naming = await memories_of(reader, self._subject.entities, LATEST)
        pool = await self._pool(facet, naming)
        self._beliefs = await reader.resting_on(pool)
        groups = {memory.id: _group_of(memory, self._beliefs[memory.id], facet) for memory in pool}
        self._groups = {memory: group for memory, group in groups.items() if group}
        self._vectors = await vectors.get(reader.db, reader.bank.id, list(self._groups))
        fitting = [memory for memory in pool if memory.id in self._groups]
        if not self._subject.entities:
            return await self._best(self._on_topic(fitting), wanted)
        own = [memory for memory in fitting if memory.id in naming and self._is_about_subject(memory)]
        others = [m for m in fitting if facet.spreads and m.id not in naming and not m.speaker]
        return await self._best(own, wanted) + await self._best(others, wanted // 3, ELSEWHERE)

    async def _pool(self, facet: Facet, naming: list[int]) -> list[Memory]:
        db, bank, only = self._reader.db, self._reader.bank, self._reader.only
        ids = [*naming, *await candidates.latest(db, bank.id, only, LATEST)]
        if bank.memory_count > LATEST:
            for text in self._embedded.vectors.keys() & {self._question.subject, *facet.probes}:
                ids += await vectors.nearest(db, bank, self._embedded.vectors[text], NEAR_A_PROBE, only)
            for group in facet.groups:
                if group.kinds:
                    ids += await candidates.latest(
                        db, bank.id, replace(only, kinds=group.kinds), NEAR_A_PROBE
                    )
                if group.statuses:
                    ids += await candidates.behind(db, bank.id, group.statuses, NEAR_A_PROBE)
        found = await candidates.passing(db, bank.id, sorted(set(ids), reverse=True), only)
        return [memory for memory in found if _in_period(memory, self._question)]

    def _is_about_subject(self, memory: Memory) -> bool:
        """A turn that only addresses someone by name is not about them."""
        said = " ".join([memory.speaker or "", *(belief.text for belief in self._beliefs[memory.id])])
        addressed = any(f", {entity.name}" in memory.text for entity in self._subject.entities)
        return not (memory.speaker and addressed) or bool(self._question.terms.intersection(terms(said)))

    def _on_topic(self, fitting: list[Memory]) -> list[Memory]:
        question, known = self._question, self._vectors
        if question.words in ((), (USER,)):
            return fitting
        clear = {
            memory.id
            for memory in fitting
            if question.terms.intersection(
                terms(f"{memory.heading or ''} {memory.context or ''} {memory.text}")
            )
            or self._embedded.likeness(question.subject, known.get(memory.id)) >= ON_SUBJECT
        }
        like = [known[memory] for memory in clear if memory in known]
        mean = np.mean(like, axis=0) / np.linalg.norm(np.mean(like, axis=0)) if like else None
        scale = self._embedded.scale
        return [
            m for m in fitting if m.id in clear or scale.between(known.get(m.id), mean) >= LIKE_THOSE_ON_IT
        ]

    async def _best(self, among: list[Memory], wanted: int, title: str | None = None) -> list[list[Point]]:
        known, embedded = self._vectors, self._embedded
        blank = np.zeros_like(next(iter(known.values()), np.zeros(1, "f4")))
        worths = [
            GUIDE_WORTH * embedded.likeness(self._question.text, known.get(m.id))
            + max(map(worth, self._beliefs[m.id]), default=UNBELIEVED_WORTH)
            for m in among
        ]
        chosen = []
        embeddings = np.array([known.get(m.id, blank) for m in among])
        for place, alike in choose(embeddings, worths, wanted, embedded.scale):
            memory, group = among[place], self._groups[among[place].id]
            points = await self._reader.of_memory(memory, self._beliefs[memory.id], group.wording)
            chosen.append([replace(point, title=title or group.title, alike=alike) for point in points])
        return chosen


def _in_period(memory: Memory, question: Question) -> bool:
    period = question.period
    if period is None:
        return True
    start, end = memory.about_start, memory.about_end
    is_about_it = start is not None and end is not None and start < period.end and period.start < end
    return is_about_it or period.start <= memory.said_at < period.end


def _group_of(memory: Memory, beliefs: Sequence[Observation], facet: Facet) -> Group | None:
    """What a memory only asks does not count, and nor does a handoff, which tells of one moment."""
    if memory.kind == "handoff":
        return None
    kinds, text = {belief.kind for belief in beliefs}, memory.text.replace("’", "'")
    if memory.traits & Trait.ASKS:
        text = "".join(sentence for sentence in _SENTENCE.findall(text) if not sentence.endswith("?"))
    elif not memory.speaker:
        kinds.add(memory.kind)
    statuses = {belief.status for belief in beliefs}
    for group in facet.groups:
        worded = group.wording and group.wording.search(text)
        if worded or kinds.intersection(group.kinds) or statuses.intersection(group.statuses):
            return group
    return None
