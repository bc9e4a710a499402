"""Recall: what the bank knows, best first, within a token budget."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field

from keepwell.answers import Answer, compact_json, sentences
from keepwell.operations.records import document_names
from keepwell.search.results import MORE, MORE_LISTED, Position, Result
from keepwell.search.routing import Lookup, look_up, understand
from keepwell.services import Services
from keepwell.store import entities, memories, observations
from keepwell.store.database import Session
from keepwell.store.filters import Filter
from keepwell.store.records import Bank, Memory
from keepwell.text.tokens import estimate_tokens, shorten

MAX_RESULTS = 200
CUT = "Cut to fit: read the id, or raise max_tokens."
NO_ROOM = "Raise max_tokens."
SHORTEST_CUT = 8  # tokens of text that are still worth showing


class RecallRequest(Lookup):
    limit: int = Field(10, ge=1, description="Most results.")
    max_tokens: int = Field(2048, ge=1, description="Bound on the whole answer.")


class Recalled(Answer):
    results: list[dict[str, Any]]  # each as `Result.compact` gives it
    next_cursor: str | None = None
    note: str | None = None


async def recall(services: Services, name: str, request: RecallRequest) -> Recalled:
    understood = await understand(services, request, only_lists=True)
    found = await look_up(services, name, request, understood, min(request.limit, MAX_RESULTS))
    shown = [result.compact() for result in found.results]
    whole = Recalled(results=shown, next_cursor=found.next_cursor, note=found.note)
    if whole.tokens() <= request.max_tokens:
        return whole
    if not found.results:
        room = request.max_tokens - Recalled(results=[], note="-").tokens()
        return Recalled(results=[], note=shorten(found.note or "", room))
    longest_note = sentences(found.warning, max(MORE, MORE_LISTED, CUT, key=estimate_tokens))
    cursors = [Position.of(result).cursor for result in found.results] if found.is_list else []
    longest_cursor = max(cursors, key=estimate_tokens, default=None)
    room = request.max_tokens - Recalled(results=[], next_cursor=longest_cursor, note=longest_note).tokens()
    fitting = found.within(room, Result.tokens)
    if fitting.results:
        return Recalled(
            results=shown[: len(fitting.results)], next_cursor=fitting.next_cursor, note=fitting.note
        )
    cut = _cut(shown[0], room)
    if cut:
        first = replace(found, results=found.results[:1], more=found.more or len(shown) > 1)
        return Recalled(results=[cut], next_cursor=first.next_cursor, note=sentences(found.warning, CUT))
    return Recalled(results=[], note=NO_ROOM)


def _cut(shown: dict[str, Any], room: int) -> dict[str, Any] | None:
    """The result with as much of its text as fits, if that is enough to be worth showing."""

    def tokens_with(text: str) -> int:
        return estimate_tokens(compact_json(shown | {"text": text})) + 1

    tokens = room - tokens_with("-")
    while tokens >= SHORTEST_CUT:
        text = shorten(shown["text"], tokens)
        excess = tokens_with(text) - room  # escaping in JSON may take more
        if excess <= 0:
            return shown | {"text": text}
        tokens -= excess
    return None


async def with_sources(
    services: Services, results: Sequence[Result], *, with_entities: bool, evidence_within: Filter | None
) -> list[Result]:
    """The results with their documents' ids. Entities, and a belief's evidence, are read only if asked for."""
    sourced = list(results)
    if not (with_entities or evidence_within or any(result.memory.document for result in results)):
        return sourced
    async with services.database.read() as db:
        for bank in {result.bank.id: result.bank for result in results}.values():
            own = {place: result for place, result in enumerate(results) if result.bank.id == bank.id}
            found = [result.memory for result in own.values()]
            named = await entities.mentioned_in(db, bank.id, [m.id for m in found]) if with_entities else {}
            evidence = await _evidence(db, bank, own, evidence_within) if evidence_within else {}
            names = await document_names(db, bank, found + [m for each in evidence.values() for m in each])
            for place, result in own.items():
                sourced[place] = replace(
                    result,
                    document_id=names.get(result.memory.document),
                    entities=tuple(named.get(result.memory.id, [])),
                    evidence=tuple(
                        Result(bank, memory, result.odds, result.why, document_id=names.get(memory.document))
                        for memory in evidence.get(place, [])
                    ),
                )
    return sourced


async def _evidence(
    db: Session, bank: Bank, results: dict[int, Result], only: Filter
) -> dict[int, list[Memory]]:
    """For each place that shows a belief, the memories that support it and pass the filter."""
    beliefs = {place: each.belief.id for place, each in results.items() if each.belief and each.as_belief}
    evidence = await observations.evidence_for(db, bank.id, set(beliefs.values()), only)
    wanted = {item.memory for items in evidence.values() for item in items if not item.echo}
    found = {
        memory.id: memory
        for memory in await memories.get(db, bank.id, list(wanted))
        if (memory.said_at <= only.as_of if only.as_of else not memory.retired_at)
    }
    return {
        place: [found[m] for m in dict.fromkeys(item.memory for item in evidence[belief]) if m in found]
        for place, belief in beliefs.items()
    }
