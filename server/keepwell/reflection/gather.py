"""Gathering the evidence on a question from memories, beliefs and mental models."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import chain, zip_longest

from keepwell.exceptions import Unavailable
from keepwell.models.calibration import Scale, scale_of
from keepwell.reflection import surveys
from keepwell.reflection.points import Point, PointReader
from keepwell.reflection.question import Question, read_question
from keepwell.reflection.surveys import Embedded
from keepwell.search import handoffs
from keepwell.search.find import Search, find
from keepwell.search.intents import list_asked
from keepwell.search.results import Found, Result
from keepwell.search.routing import Lookup, understand
from keepwell.secrets.masking import masked_answer
from keepwell.services import Services
from keepwell.store import candidates, mental_models, vectors
from keepwell.store.ids import public_id
from keepwell.store.mental_models import MentalModel
from keepwell.store.records import Bank
from keepwell.text.terms import terms
from keepwell.vocabulary import Budget

WANTED: dict[Budget, int] = {"low": 8, "mid": 14, "high": 24}  # points, besides what they superseded
RELATED = "Related"
# These cosines were set in the same way as those in salience.py.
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
class Findings:
    bank: Bank | None
    question: Question
    points: list[Point] = field(default_factory=list)  # the most important first
    models: list[MentalModel] = field(default_factory=list)  # that answer much the same question
    unanswered: list[str] = field(default_factory=list)  # facets with nothing on record
    note: str | None = None


async def gather(services: Services, name: str, inquiry: Inquiry) -> Findings:
    search, wanted = inquiry.search, WANTED[inquiry.search.budget]
    question = read_question(search.query, search.query_timestamp or datetime.now(UTC))
    found = await find(services, name, search, wanted, linked=inquiry.linked, every_passage=True)
    if found.bank is None or not found.searched:
        return Findings(found.bank, question, note=found.warning)
    stood = await _where_work_stood(services, found.bank, search)
    if stood:
        return Findings(found.bank, replace(question, words=()), stood, note=found.warning)
    models = await _eligible_models(services, found.bank, inquiry)
    guide = inquiry.context or found.bank.mission
    texts = [question.text, question.subject, guide, *(model.question for model in models)]
    embedded = await _embed(services, texts + [probe for facet in question.facets for probe in facet.probes])
    models = [model for model in models if _answers(model, question, embedded)][:2]
    models = [_masked_model(found.bank, model) for model in models]
    parts, answered = [], set[str]()
    async with services.database.read() as db:
        for bank in found.searched:
            beliefs = not search.types or "observation" in search.types
            gatherer = _BankGatherer(
                PointReader(db, bank, search.filter(), question.terms, beliefs), question, embedded, wanted
            )
            parts.append(await gatherer.entries(found, guide, models if bank == found.bank else []))
            answered |= gatherer.answered
    points = distinct(chain(*_interleaved(parts)))
    unanswered = [facet.name for facet in question.facets if facet.name not in answered]
    note = found.warning if points else replace(found, results=[], more=False).note
    return Findings(found.bank, question, points, models, unanswered, note)


async def _where_work_stood(services: Services, bank: Bank, search: Search) -> list[Point]:
    """The handoffs, if the question asks for them and for nothing else."""
    async with services.database.read() as db:
        current = [each.id for each in await handoffs.current(db, bank.id)]
        passing = await candidates.passing(db, bank.id, current, search.filter()) if current else []
    understood = await understand(services, Lookup(query=search.query)) if passing else None
    if not understood or understood.subject or list_asked(understood.chances) != "handoff":
        return []
    async with services.database.read() as db:
        reader = PointReader(db, bank, search.filter(), (), beliefs=False)
        return [point for memory in passing for point in await reader.of_memory(memory, [])]


def _masked_model(bank: Bank, model: MentalModel) -> MentalModel:
    name, question = masked_answer(bank, [model.name, model.question])
    return replace(model, name=name, question=question, text=masked_answer(bank, model.text))


class _BankGatherer:
    """One bank's part. An entry is a point with those that belong beside it."""

    def __init__(self, reader: PointReader, question: Question, embedded: Embedded, wanted: int) -> None:
        self._reader = reader
        self._question = question
        self._embedded = embedded
        self._wanted = wanted
        self.answered: set[str] = set()

    async def entries(self, found: Found, guide: str, models: list[MentalModel]) -> list[list[Point]]:
        reader, question, wanted = self._reader, self._question, self._wanted
        subject = await surveys.subject_of(reader, question)
        results = await self._without_faint_matches(
            [result for result in found.results if result.bank.id == reader.bank.id]
        )
        if subject.is_whole:
            entries = await self._profile(subject, results, guide)
        else:
            entries = await self._with_facets(subject, await self._searched(results))
        entries = _distinct_entries(entries)[:wanted]
        for model in models:
            entries += await self._evidence_of(model, wanted - len(entries))
        if question.words and not self.answered and len(entries) < wanted:
            points = list(chain(*entries))
            entries += await surveys.second_hop(
                reader, subject, points, self._embedded, question.text, wanted // 4
            )
        return entries

    async def _without_faint_matches(self, results: list[Result]) -> list[Result]:
        """Recall may list a faint match last. Here every line reads as part of the answer."""
        reader, question = self._reader, self._question
        known = await vectors.get(reader.db, reader.bank.id, [result.memory.id for result in results])
        near = [self._embedded.likeness(question.text, known.get(result.memory.id)) for result in results]
        return [
            result
            for place, result in enumerate(results)
            if place == 0
            or question.period
            or result.memory.version  # its neighbours may be what matched
            or near[place] >= min(CLOSE, NEARLY_BEST * max(near))
            or question.terms.intersection(terms(f"{result.memory.context or ''} {result.memory.text}"))
        ]

    async def _profile(
        self, subject: surveys.Subject, results: list[Result], guide: str
    ) -> list[list[Point]]:
        surveyed, speaks = await surveys.profile(
            self._reader, self._question, subject, self._embedded, guide, self._wanted
        )
        if not self._question.words:
            results = [] if surveyed else results
        elif speaks and len(surveyed) >= self._wanted // 2:
            results = [
                result for result in results if not result.memory.speaker
            ]  # their name is in every other turn
        return _interleaved([surveyed, await self._searched(results)])

    async def _searched(self, results: Sequence[Result]) -> list[list[Point]]:
        await self._reader.read_ahead([belief for result in results for belief in result.beliefs])
        return [
            await self._reader.of_belief(result.belief)
            if result.belief and result.as_belief
            else await self._reader.of_memory(result.memory, result.beliefs)
            for result in results
        ]

    async def _with_facets(self, subject: surveys.Subject, searched: list[list[Point]]) -> list[list[Point]]:
        question, parts = self._question, []
        for facet in question.facets:
            facet_survey = surveys.FacetSurvey(self._reader, question, subject, self._embedded)
            part = await facet_survey.entries(facet, self._wanted)
            if part:
                self.answered.add(facet.name)
                parts.append(part)
        if not question.facets or not (parts or question.words):
            return searched
        # The best matches of the question's own words stay, in case the facet was not what it meant.
        kept = searched[: self._wanted // 3 if parts else None] if question.words else []
        related = [[replace(point, title=RELATED) for point in entry] for entry in kept]
        return _distinct_entries(_interleaved(parts)[: self._wanted - len(related)] + related)

    async def _evidence_of(self, model: MentalModel, wanted: int) -> list[list[Point]]:
        """A mental model's evidence, as it stands now."""
        reader = self._reader
        found = (await candidates.passing(reader.db, reader.bank.id, model.memories or [], reader.only))[
            : max(wanted, 0)
        ]
        resting = await reader.resting_on(found)
        return [await reader.of_memory(memory, resting[memory.id]) for memory in found]


def _interleaved(parts: Sequence[list[list[Point]]]) -> list[list[Point]]:
    return [entry for entry in chain(*zip_longest(*parts)) if entry]


def _keys(point: Point) -> set[object]:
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
        keys = _keys(point)
        if seen.isdisjoint(keys):
            kept.append(point)
        seen |= keys
    return kept


async def _eligible_models(services: Services, bank: Bank, inquiry: Inquiry) -> list[MentalModel]:
    """Those that were written from nothing that the inquiry's filter would hide."""
    search, without = inquiry.search, inquiry.without_models
    is_strict = search.tag_groups or (search.tags and search.tags_match not in ("any", "all"))
    if without is None or search.types or is_strict:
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


def _answers(model: MentalModel, question: Question, embedded: Embedded) -> bool:
    """It asks for the same facets or is worded alike, and its subject is no other."""
    own = read_question(model.question, datetime.now(UTC))
    near = embedded.likeness(question.text, embedded.vectors.get(model.question)) >= SAME_QUESTION
    same_subject = own.terms == question.terms or bool(near and own.terms & question.terms)
    return same_subject and own.facets == question.facets


async def _embed(services: Services, texts: list[str]) -> Embedded:
    """Nothing if the embedder is down, which the search has already noted."""
    texts = list(dict.fromkeys(filter(None, texts)))
    try:
        found = await services.embedder.embed(texts)
        return Embedded(dict(zip(texts, found, strict=True)), await scale_of(services.embedder))
    except Unavailable:
        return Embedded({}, Scale())
