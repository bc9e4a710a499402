"""Gathering the evidence on a question from memories, beliefs and mental models."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import chain, zip_longest

from keepwell.exceptions import Unavailable
from keepwell.reflection import surveys
from keepwell.reflection.points import Point, Pointer
from keepwell.reflection.question import Question, read_question
from keepwell.reflection.salience import cosine
from keepwell.reflection.sifting import Sieve
from keepwell.search.find import Found, Search, find, note_on
from keepwell.search.hits import Hit
from keepwell.secrets.masking import masked_answer
from keepwell.services import Services
from keepwell.store import mental_models, survey, vectors
from keepwell.store.ids import public_id
from keepwell.store.mental_models import MentalModel
from keepwell.store.records import Bank
from keepwell.text.terms import terms
from keepwell.vocabulary import Budget, Vector

WANTED: dict[Budget, int] = {"low": 8, "mid": 14, "high": 24}  # points, besides what they superseded
RELATED = "Related"
# Cosines, set as those in salience.py were.
SAME_QUESTION = 0.7
CLOSE = 0.3
NEARLY_BEST = 0.8  # as a share of the best


@dataclass(frozen=True)
class Inquiry:
    search: Search
    context: str | None = None
    linked: bool = True
    # Ids, names or handles of the mental models to leave out; None leaves out all.
    without_models: Collection[str] | None = None


@dataclass(frozen=True)
class Dossier:
    bank: Bank | None
    question: Question
    points: list[Point] = field(default_factory=list)  # the most important first
    models: list[MentalModel] = field(default_factory=list)  # that answer much the same question
    unanswered: list[str] = field(default_factory=list)  # facets with nothing on record
    note: str | None = None


async def gather(services: Services, name: str, inquiry: Inquiry) -> Dossier:
    search, wanted = inquiry.search, WANTED[inquiry.search.budget]
    question = read_question(search.query, search.query_timestamp or datetime.now(UTC))
    found = await find(services, name, search, wanted, linked=inquiry.linked)
    if found.bank is None or not found.searched:
        return Dossier(found.bank, question, note=found.note)
    models = await _eligible_models(services, found.bank, inquiry)
    guide = inquiry.context or found.bank.mission
    texts = [question.text, question.subject, guide, *(model.question for model in models)]
    embedded = await _embed(services, texts + [probe for facet in question.facets for probe in facet.probes])
    models = [model for model in models if _answers(model, question, embedded)][:2]
    models = [_concealed_model(found.bank, model) for model in models]
    parts, answered = [], set[str]()
    async with services.database.read() as db:
        for bank in found.searched:
            beliefs = not search.types or "observation" in search.types
            run = _Run(
                Pointer(db, bank, search.filter(), question.terms, beliefs), question, embedded, wanted
            )
            parts.append(await run.entries(found, embedded.get(guide), models if bank == found.bank else []))
            answered |= run.answered
    points = distinct(chain(*_in_turn(parts)))
    unanswered = [facet.name for facet in question.facets if facet.name not in answered]
    note = found.note if points else note_on(replace(found, hits=[]), search, more=False)
    return Dossier(found.bank, question, points, models, unanswered, note)


def _concealed_model(bank: Bank, model: MentalModel) -> MentalModel:
    name, question = masked_answer(bank, [model.name, model.question])
    return replace(model, name=name, question=question, text=masked_answer(bank, model.text))


class _Run:
    """One bank's part. An entry is a point with those that belong beside it."""

    def __init__(
        self, pointer: Pointer, question: Question, embedded: dict[str, Vector], wanted: int
    ) -> None:
        self._pointer = pointer
        self._question = question
        self._embedded = embedded
        self._wanted = wanted
        self.answered: set[str] = set()

    async def entries(
        self, found: Found, guide: Vector | None, models: list[MentalModel]
    ) -> list[list[Point]]:
        pointer, question, wanted = self._pointer, self._question, self._wanted
        subject = await surveys.subject_of(pointer, question)
        hits = await self._to_the_point([hit for hit in found.hits if hit.bank.id == pointer.bank.id])
        if subject.is_whole:
            entries = await self._profile(subject, hits, guide)
        else:
            entries = await self._with_facets(subject, await self._searched(hits))
        entries = _distinct_entries(entries)[:wanted]
        for model in models:
            entries += await self._behind(model, wanted - len(entries))
        if question.words and not self.answered and len(entries) < wanted:
            asked = self._embedded.get(question.text)
            entries += await surveys.second_hop(pointer, subject, list(chain(*entries)), asked, wanted // 4)
        return entries

    async def _to_the_point(self, hits: list[Hit]) -> list[Hit]:
        """Recall may list a faint match last. Here every line reads as part of the answer."""
        pointer, question = self._pointer, self._question
        known = await vectors.get(pointer.db, pointer.bank.id, [hit.memory.id for hit in hits])
        near = [cosine(known.get(hit.memory.id), self._embedded.get(question.text)) for hit in hits]
        return [
            hit
            for place, hit in enumerate(hits)
            if place == 0
            or question.period
            or hit.memory.version  # its neighbours may be what matched
            or near[place] >= min(CLOSE, NEARLY_BEST * max(near))
            or question.terms.intersection(terms(f"{hit.memory.context or ''} {hit.memory.text}"))
        ]

    async def _profile(
        self, subject: surveys.Subject, hits: list[Hit], guide: Vector | None
    ) -> list[list[Point]]:
        surveyed, speaks = await surveys.profile(self._pointer, self._question, subject, guide, self._wanted)
        if not self._question.words:
            hits = [] if surveyed else hits
        elif speaks and len(surveyed) >= self._wanted // 2:
            hits = [hit for hit in hits if not hit.memory.speaker]  # their name is in every other turn
        return _in_turn([surveyed, await self._searched(hits)])

    async def _searched(self, hits: Sequence[Hit]) -> list[list[Point]]:
        return [
            await self._pointer.of_belief(hit.belief)
            if hit.belief and hit.as_belief
            else await self._pointer.of_memory(hit.memory, list(filter(None, (hit.belief, *hit.others))))
            for hit in hits
        ]

    async def _with_facets(self, subject: surveys.Subject, searched: list[list[Point]]) -> list[list[Point]]:
        question, parts = self._question, []
        for facet in question.facets:
            if part := await Sieve(self._pointer, question, subject, self._embedded).sift(
                facet, self._wanted
            ):
                self.answered.add(facet.name)
                parts.append(part)
        if not question.facets or not (parts or question.words):
            return searched
        # The best matches of the question's own words stay, in case the facet was not what it meant.
        kept = searched[: self._wanted // 3 if parts else None] if question.words else []
        related = [[replace(point, title=RELATED) for point in entry] for entry in kept]
        return _distinct_entries(_in_turn(parts)[: self._wanted - len(related)] + related)

    async def _behind(self, model: MentalModel, wanted: int) -> list[list[Point]]:
        """A mental model's evidence, as it stands now."""
        pointer = self._pointer
        found = (await survey.passing(pointer.db, pointer.bank.id, model.memories or [], pointer.only))[
            : max(wanted, 0)
        ]
        resting = await pointer.resting_on(found)
        return [await pointer.of_memory(memory, resting[memory.id]) for memory in found]


def _in_turn(parts: Sequence[list[list[Point]]]) -> list[list[Point]]:
    return [entry for entry in chain(*zip_longest(*parts)) if entry]


def _marks(point: Point) -> set[object]:
    """Two points that share one of these say the same."""
    return {point.id, (point.text, point.status)} | (
        {(point.bank.id, point.belief.id)} if point.belief else set()
    )


def _distinct_entries(entries: list[list[Point]]) -> list[list[Point]]:
    kept = {id(point) for point in distinct(chain(*entries))}
    return [entry for entry in entries if any(id(point) in kept for point in entry)]


def distinct(points: Iterable[Point]) -> list[Point]:
    seen: set[object] = set()
    kept = []
    for point in points:
        if not seen & (marks := _marks(point)):
            kept.append(point)
        seen |= marks
    return kept


async def _eligible_models(services: Services, bank: Bank, inquiry: Inquiry) -> list[MentalModel]:
    """Those that were written from nothing that the inquiry's filter would hide."""
    search, without = inquiry.search, inquiry.without_models
    if without is None or search.types or (search.tags and search.tags_match not in ("any", "all")):
        return []
    async with services.database.read() as db:
        models = await mental_models.every(db, bank.id)
    return [
        model
        for model in models
        if model.memories
        and not {public_id(bank, "mm", model.id), model.handle, model.name} & set(without)
        and (not search.tags or set(search.tags) == set(model.tags))
    ]


def _answers(model: MentalModel, question: Question, embedded: dict[str, Vector]) -> bool:
    """It asks for the same facets or is worded alike, and its subject is no other."""
    own = read_question(model.question, datetime.now(UTC))
    near = bool(embedded) and embedded[model.question] @ embedded[question.text] >= SAME_QUESTION
    same_subject = own.terms == question.terms or bool(near and own.terms & question.terms)
    return same_subject and own.facets == question.facets


async def _embed(services: Services, texts: list[str]) -> dict[str, Vector]:
    """Nothing if the embedder is down, which the search has already noted."""
    texts = list(dict.fromkeys(filter(None, texts)))
    try:
        return dict(zip(texts, await services.embedder.embed(texts), strict=True))
    except Unavailable:
        return {}
