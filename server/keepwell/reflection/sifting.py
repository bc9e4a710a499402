"""Sifting a bank for the memories that fit a facet of a question, such as its risks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from keepwell.reflection.facets import Facet, Group
from keepwell.reflection.points import Point, Pointer
from keepwell.reflection.question import USER, Question
from keepwell.reflection.salience import GUIDE_WORTH, choose, cosine, worth
from keepwell.reflection.surveys import Subject, memories_of
from keepwell.store import survey, vectors
from keepwell.store.records import Memory, Observation, Trait
from keepwell.text.terms import terms
from keepwell.vocabulary import Vector

ELSEWHERE = "Elsewhere in the bank"

# Memories read, which bound the work whatever the size of the bank.
LATEST = 300
NEAR_A_PROBE = 80
# A memory need not name a subject such as "outreach". These cosines are to the subject, and to the mean of
# the memories that are on it. Set as those in salience.py were.
ON_SUBJECT = 0.14
LIKE_THOSE_ON_IT = 0.22
UNBELIEVED_WORTH = 1.0  # about that of a plain fact
_SENTENCE = re.compile(r"[^.?!\n]+[.?!\n]?")


class Sieve:
    def __init__(
        self, pointer: Pointer, question: Question, subject: Subject, embedded: Mapping[str, Vector]
    ):
        self._pointer = pointer
        self._question = question
        self._subject = subject
        self._embedded = embedded
        self._beliefs: dict[int, list[Observation]] = {}
        self._vectors: dict[int, Vector] = {}
        self._groups: dict[int, Group] = {}

    async def sift(self, facet: Facet, wanted: int) -> list[list[Point]]:
        pointer = self._pointer
        naming = await memories_of(pointer, self._subject.entities, LATEST)
        pool = await self._pool(facet, naming)
        self._beliefs = await pointer.resting_on(pool)
        self._groups = {m.id: group for m in pool if (group := _group_of(m, self._beliefs[m.id], facet))}
        self._vectors = await vectors.get(pointer.db, pointer.bank.id, list(self._groups))
        fitting = [memory for memory in pool if memory.id in self._groups]
        if not self._subject.entities:
            return await self._best(self._on_topic(fitting), wanted)
        own = [memory for memory in fitting if memory.id in naming and self._is_about_subject(memory)]
        others = [m for m in fitting if facet.spreads and m.id not in naming and not m.speaker]
        return await self._best(own, wanted) + await self._best(others, wanted // 3, ELSEWHERE)

    async def _pool(self, facet: Facet, naming: list[int]) -> list[Memory]:
        db, bank, only = self._pointer.db, self._pointer.bank, self._pointer.only
        ids = [*naming, *await survey.latest(db, bank.id, only, LATEST)]
        if bank.memory_count > LATEST:
            for text in self._embedded.keys() & {self._question.subject, *facet.probes}:
                ids += await vectors.nearest(db, bank, self._embedded[text], NEAR_A_PROBE, only)
            for group in facet.groups:
                if group.kinds:
                    ids += await survey.latest(db, bank.id, replace(only, kinds=group.kinds), NEAR_A_PROBE)
                if group.statuses:
                    ids += await survey.behind(db, bank.id, group.statuses, NEAR_A_PROBE)
        found = await survey.passing(db, bank.id, sorted(set(ids), reverse=True), only)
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
            or cosine(known.get(memory.id), self._embedded.get(question.subject)) >= ON_SUBJECT
        }
        like = [known[memory] for memory in clear if memory in known]
        mean = np.mean(like, axis=0) / np.linalg.norm(np.mean(like, axis=0)) if like else None
        return [m for m in fitting if m.id in clear or cosine(known.get(m.id), mean) >= LIKE_THOSE_ON_IT]

    async def _best(self, among: list[Memory], wanted: int, title: str | None = None) -> list[list[Point]]:
        known, asked = self._vectors, self._embedded.get(self._question.text)
        blank = np.zeros_like(next(iter(known.values()), np.zeros(1, "f4")))
        worths = [
            GUIDE_WORTH * cosine(known.get(m.id), asked)
            + max(map(worth, self._beliefs[m.id]), default=UNBELIEVED_WORTH)
            for m in among
        ]
        chosen = []
        for place, alike in choose(np.array([known.get(m.id, blank) for m in among]), worths, wanted):
            memory, group = among[place], self._groups[among[place].id]
            points = await self._pointer.of_memory(memory, self._beliefs[memory.id], group.wording)
            chosen.append([replace(point, title=title or group.title, alike=alike) for point in points])
        return chosen


def _in_period(memory: Memory, question: Question) -> bool:
    if (period := question.period) is None:
        return True
    start, end = memory.about_start, memory.about_end
    is_about_it = start is not None and end is not None and start < period.end and period.start < end
    return is_about_it or period.start <= memory.said_at < period.end


def _group_of(memory: Memory, beliefs: Sequence[Observation], facet: Facet) -> Group | None:
    """What a memory only asks does not count."""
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
