"""Finding what a search on a question's words would miss: a subject's profile, and a second hop."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from keepwell.reflection.points import Point, Pointer
from keepwell.reflection.question import USER, Question
from keepwell.reflection.salience import GUIDE_WORTH, choose, cosine, worth
from keepwell.store import entities, survey, vectors
from keepwell.store.records import Entity, Observation
from keepwell.text.entities import candidate_keys
from keepwell.text.terms import terms
from keepwell.vocabulary import Vector

CONNECTED = "Connected"

# Memories read, which bound the work whatever the size of the bank.
OF_AN_ENTITY = 800
HUB = 25  # an entity with more mentions connects everything to everything
SEEDS = 3

RECENCY_WORTH = 0.3  # beside the worths in salience.py


@dataclass(frozen=True)
class Subject:
    entities: list[Entity]
    is_whole: bool  # the question names these, or nothing, and asks nothing more


async def subject_of(pointer: Pointer, question: Question) -> Subject:
    found = await entities.by_alias(pointer.db, pointer.bank.id, candidate_keys(question.subject))
    named = {entity.id: entity for owners in found.values() for entity in owners}
    rest = question.terms - set(terms(" ".join([USER, *found])))
    return Subject(list(named.values()), not rest and not question.facets and not question.period)


async def memories_of(pointer: Pointer, named: Sequence[Entity], limit: int) -> list[int]:
    return [
        m
        for entity in named[:4]
        for m in await entities.memories_of(pointer.db, pointer.bank.id, entity.id, limit)
    ]


async def profile(
    pointer: Pointer, question: Question, subject: Subject, guide: Vector | None, wanted: int
) -> tuple[list[list[Point]], bool]:
    """The beliefs that best describe a subject, or the bank; and whether the subject is a speaker."""
    db, bank = pointer.db, pointer.bank.id
    ids = await memories_of(pointer, subject.entities, OF_AN_ENTITY)
    found = await survey.beliefs_on(
        db, bank, ids or await survey.latest(db, bank, pointer.only, OF_AN_ENTITY), pointer.only
    )
    names = question.terms.union(*(terms(entity.name) for entity in subject.entities))
    speaks = any(names.intersection(terms(each.speaker or "")) for each in found)
    found = [each for each in found if not names or names.intersection(terms(each.belief.text))]
    seen = await pointer.view.seen([each.belief for each in found])
    found = [replace(each, belief=seen[each.belief.id]) for each in found if each.belief.id in seen]
    found = sorted((each for each in found if each.belief.holds), key=lambda each: each.belief.last_said_at)
    worths = [
        worth(each.belief) + RECENCY_WORTH * place / len(found) + GUIDE_WORTH * cosine(each.embedding, guide)
        for place, each in enumerate(found)
    ]
    chosen = choose(np.array([each.embedding for each in found]), worths, wanted)
    return [await _told(pointer, found[place].belief) for place, _ in chosen], speaks


async def _told(pointer: Pointer, belief: Observation) -> list[Point]:
    """A short note often says more than the belief that was drawn from it."""
    points = await pointer.of_belief(belief)
    if not points or belief.proof_count > 1 or (note := points[0].memory).version or note.speaker:
        return points
    return await pointer.of_memory(note, (await pointer.resting_on([note]))[note.id])


async def second_hop(
    pointer: Pointer, subject: Subject, found: Sequence[Point], asked: Vector | None, wanted: int
) -> list[list[Point]]:
    """What else is known of the entities that the best points name, the rarest entity first."""
    db, bank = pointer.db, pointer.bank.id
    seeds = [point.memory.id for point in found if point.status != "superseded"][:SEEDS]
    mentioned = await entities.mentioned_in(db, bank, seeds)
    named = {entity.id: entity for seed in seeds for entity in mentioned.get(seed, [])}
    via = {
        memory: entity
        for entity in sorted(named.values(), key=lambda entity: -entity.mention_count)
        if 1 < entity.mention_count <= HUB and entity not in subject.entities
        for memory in await entities.memories_of(db, bank, entity.id, HUB)
    }
    reached = await survey.passing(db, bank, sorted(via.keys() - {p.memory.id for p in found}), pointer.only)
    known = await vectors.get(db, bank, [memory.id for memory in reached])
    resting = await pointer.resting_on(reached)
    # A turn that founds no belief is small talk to anyone who did not ask for it.
    reached = [memory for memory in reached if resting[memory.id] or not memory.speaker]
    reached.sort(key=lambda m: (via[m.id].mention_count, -cosine(known.get(m.id), asked)))
    return [
        [replace(p, title=CONNECTED, via=via[m.id].name) for p in await pointer.of_memory(m, resting[m.id])]
        for m in reached[:wanted]
    ]
