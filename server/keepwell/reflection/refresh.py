"""The `refresh` job: rewrite the mental models whose evidence has changed."""

import hashlib
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from keepwell.llm.tasks import BankLlm
from keepwell.models.language_model import LlmFailed
from keepwell.reflection import directives
from keepwell.reflection.gather import RELATED, Findings, Inquiry, gather
from keepwell.reflection.outline import Draft, outline
from keepwell.reflection.points import Point, sources_of, still_stored
from keepwell.reflection.surveys import CONNECTED
from keepwell.reflection.thinking import think
from keepwell.search.find import Search
from keepwell.services import Services
from keepwell.store import banks, mental_models
from keepwell.store.directives import Directive
from keepwell.store.mental_models import MentalModel, Mode
from keepwell.store.records import Bank
from keepwell.text.tokens import estimate_tokens, shorten

# A model that has had this many versions within the window is kept current without the LLM.
LLM_REWRITES = 4
LLM_WINDOW = timedelta(hours=1)


@dataclass(frozen=True)
class _Written:
    text: str
    mode: Mode
    shown: list[Point]


async def refresh_models(services: Services, number: int, forced: Sequence[int]) -> None:
    async with services.database.read() as db:
        bank, models = await banks.get(db, number), await mental_models.every(db, number)
    if bank is None:
        return
    for model in models:
        await _refresh(services, bank, model, model.id in forced)
    async with services.database.read() as db:
        await mental_models.drop_failed_refreshes(db, number)


async def _refresh(services: Services, bank: Bank, model: MentalModel, forced: bool) -> None:
    started = datetime.now(UTC)
    # It is stored in this bank, for all who may read this bank, so it takes nothing from a linked one.
    inquiry = Inquiry(Search(query=model.question, tags=model.tags, tags_match="all"), linked=False)
    findings = await gather(services, bank.name, inquiry)
    async with services.database.read() as db:
        applied = await directives.applying(db, bank, model.tags) if services.llm else []
        fingerprint = _fingerprint(model, findings, bank.mission if services.llm else "", applied)
        if fingerprint == model.fingerprint and not forced:
            return await mental_models.mark_checked(db, bank.id, model.id, started)
        versions = await mental_models.versions(db, bank.id, model.id)
    recent = sum(v.mode == "llm" and started - v.created_at < LLM_WINDOW for v in versions)
    llm = BankLlm(services, bank, applied) if services.llm and (forced or recent < LLM_REWRITES) else None
    written = await _write(services, llm, inquiry, findings, model.max_tokens)
    return await _store(services, bank, model, written, fingerprint, started)


def _fingerprint(model: MentalModel, findings: Findings, mission: str, applied: list[Directive]) -> str:
    """Leaves out the points' order, which shifts with every write to the bank."""
    points = sorted(
        (p.id, p.text, p.status, p.belief.proof_count if p.belief else 0) for p in findings.points
    )
    guidance = mission, [directive.content for directive in applied]
    return hashlib.sha256(repr((model.question, model.max_tokens, guidance, points)).encode()).hexdigest()


async def _write(
    services: Services, llm: BankLlm | None, inquiry: Inquiry, findings: Findings, max_tokens: int
) -> _Written:
    if llm and findings.points:
        with suppress(LlmFailed):  # the version's mode says so, and the bank's stats say why
            deadline = time.monotonic() + services.settings.llm_timeout
            thought = await think(services, llm, inquiry, findings, max_tokens, deadline)
            return _Written(_fitted(thought.draft, len(thought.statements), max_tokens), "llm", thought.shown)
    shown = _answering(findings)
    answer = replace(findings, points=_with_corrections(shown))
    text = _fitted(lambda length: outline(answer, length, frame=False), len(answer.points), max_tokens)
    return _Written(text, "extractive", shown)


def _answering(findings: Findings) -> list[Point]:
    """A model is read as knowledge, so it leaves out what is only near its question, or was only talk."""
    facets = findings.question.facets
    if facets and len(findings.unanswered) == len(facets):
        return []
    aside = (RELATED, CONNECTED) if facets else (CONNECTED,)
    kept = {point.id: point for point in findings.points if point.title not in aside and not _is_talk(point)}
    corrections = {later for point in kept.values() for later in point.later}
    return [point for point in findings.points if point.id in kept or point.id in corrections]


def _with_corrections(points: list[Point]) -> list[Point]:
    """What may outdate a point goes on that point's line, since it is no answer to the question itself."""
    texts = {point.id: point.text for point in points}
    corrections = {later for point in points for later in point.later}
    return [
        replace(
            point, text=" Later: ".join([point.text, *(texts[id_] for id_ in point.later if id_ in texts)])
        )
        for point in points
        if point.later or point.id not in corrections
    ]


def _is_talk(point: Point) -> bool:
    memory = point.memory
    is_captured_turn = memory.origin == "captured" and memory.is_turn
    return memory.kind == "handoff" or (is_captured_turn and not (point.belief and memory.role == "user"))


def _fitted(write: Callable[[int], Draft], length: int, max_tokens: int) -> str:
    while length > 1 and estimate_tokens(write(length).text) > max_tokens:
        length -= 1
    return shorten(write(length).text, max_tokens)


async def _store(
    services: Services, bank: Bank, model: MentalModel, written: _Written, fingerprint: str, started: datetime
) -> None:
    """Whatever overtook this version, a write or a forget, has queued a refresh of its own."""
    async with banks.writing(services.database, bank.id) as writer:
        writer.changes_evidence = False
        db, current = writer.db, await mental_models.get(writer.db, bank.id, model.id)
        overtaken = current is None or (current.checked_at or started) > started
        if not overtaken and await still_stored(db, bank.id, written.shown):
            sources = sorted(sources_of(written.shown), reverse=True)
            await mental_models.add_version(
                db, bank.id, model.id, written.text, written.mode, sources, fingerprint
            )
            await mental_models.mark_checked(db, bank.id, model.id, started)
