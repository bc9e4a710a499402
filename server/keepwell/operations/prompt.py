"""The memories that are added to a prompt unasked. The hooks, Hermes and the wrappers all choose by this."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from keepwell.answers import Answer
from keepwell.arguments import Label, QueryText
from keepwell.exceptions import Unavailable
from keepwell.operations.recall import with_sources
from keepwell.search.query import read_query
from keepwell.search.results import CERTAIN, Found, Result
from keepwell.search.routing import Lookup, Understood, look_up, understand
from keepwell.search.usefulness import CANDIDATES, measure, usefulness_for
from keepwell.services import Services
from keepwell.store import vectors
from keepwell.text.marks import MOST_MARKS, marks_of
from keepwell.text.tokens import estimate_tokens, shorten
from keepwell.vocabulary import Vector

PER_PROMPT = 5
ROUTINE_FROM = 0.7  # the chance from which a prompt is taken for "continue" or "run the tests"
SPARE_RESULTS = 15  # a conversation's own turns often match best, and are then left out
MEMORY_TOKENS = 150
SHOWN = ("id", "text", "date", "status", "todo", "branch", "outdated", "later", "bank")

_ONLY_A_QUESTION = re.compile(r"[^.!\n]*\?")

Note = dict[str, Any]


class PromptRequest(Lookup):
    query: QueryText = Field(description="The user's prompt.")
    limit: int = Field(PER_PROMPT, ge=1, description="Most results.")
    max_tokens: int = Field(600, ge=1, description="Bound on their texts.")
    min_score: float = Field(0, description="The lowest `score` in recall that a result may have.")
    document_in_view: Label | None = Field(
        None, description="This conversation's document, which is left out."
    )
    given: list[Label] = Field([], max_length=MOST_MARKS, description="`given` from the earlier answers.")


class ForPrompt(Answer):
    results: list[Note]
    given: list[str]  # marks of the sentences in these results


async def for_prompt(services: Services, name: str, request: PromptRequest) -> ForPrompt:
    understood = await understand(services, request)
    if understood and is_routine(understood):
        return ForPrompt(results=[], given=[])
    found = await candidates(services, name, request, understood)
    if found.is_list:
        return _packed(found.results, request)
    named = [result for result in found.results if result.odds >= CERTAIN]
    ranked = replace(found, results=found.results[len(named) :])
    return _packed(named + await _useful(services, request, understood, ranked), request)


def is_routine(understood: Understood) -> bool:
    """A word that the model does not know may be a subject, so such a prompt is searched all the same."""
    return understood.chances["routine"] >= ROUTINE_FROM and not understood.subject


async def _useful(
    services: Services, request: PromptRequest, understood: Understood | None, found: Found
) -> list[Result]:
    if not found.results:
        return []
    fitted = usefulness_for(services.settings.embedding_model)
    embeddings = await embeddings_of(services, request.query, understood, found.results) if fitted else None
    model = fitted if embeddings else usefulness_for(None)
    assert model
    memory_count = sum(bank.memory_count for bank in found.searched)
    chances = understood.chances if understood else None
    features = measure(request.query, chances, found.results, memory_count, embeddings)
    return [found.results[place] for place in model.chosen(features)]


async def candidates(
    services: Services, name: str, request: PromptRequest, understood: Understood | None
) -> Found:
    """The best results that the conversation did not itself say, and that tell something."""
    found = await look_up(services, name, request, understood, CANDIDATES + SPARE_RESULTS)
    results = found.scoring(request.min_score).results
    if request.document_in_view:
        results = await with_sources(services, results, with_entities=False, evidence_within=None)
        results = [result for result in results if result.document_id != request.document_in_view]
    telling = [result for result in results if not _ONLY_A_QUESTION.fullmatch(result.text)]
    return replace(found, results=telling[:CANDIDATES])


async def embeddings_of(
    services: Services, prompt: str, understood: Understood | None, results: Sequence[Result]
) -> tuple[Vector, Vector] | None:
    """The prompt's vector and the results'. None if one of them is not to be had yet."""
    stored: dict[tuple[int, int], Vector] = {}
    async with services.database.read() as db:
        for bank in {result.bank.id for result in results}:
            own = await vectors.get(db, bank, [each.memory.id for each in results if each.bank.id == bank])
            stored |= {(bank, memory): vector for memory, vector in own.items()}
    if any((result.bank.id, result.memory.id) not in stored for result in results):
        return None
    rows = np.array([stored[result.bank.id, result.memory.id] for result in results])
    if understood and prompt in understood.embedded:
        return understood.embedded[prompt], rows
    try:
        return (await services.embedder.embed([prompt]))[0], rows
    except Unavailable:
        return None


def _packed(results: Sequence[Result], request: PromptRequest) -> ForPrompt:
    """As many as fit, less those whose every sentence the conversation has been given."""
    notes: list[Note] = []
    given, room = set(request.given), request.max_tokens
    about_the_past = read_query(request.query, request.now).about_the_past
    for result in results:
        for note, texts in _ways_to_give(result, request.max_tokens, about_the_past):
            marks = {mark for text in texts for mark in marks_of(text)}
            if marks <= given:
                break
            tokens = _tokens(note)
            if tokens <= room and len(notes) < request.limit:
                notes.append(note)
                given |= marks
                room -= tokens
                break
    return ForPrompt(results=notes, given=sorted(given.difference(request.given)))


def _ways_to_give(result: Result, max_tokens: int, about_the_past: bool) -> list[tuple[Note, list[str]]]:
    """A note comes with all that was said later, or else the newest of those comes alone.

    Each way has the whole texts that it stands for. Only the note is cut, never what corrects it.
    """
    note = {name: value for name, value in result.compact().items() if name in SHOWN}
    later = note.get("later", [])
    is_handoff = result.memory.kind == "handoff"  # its last lines say what comes next
    note["text"] = shorten(result.text, max_tokens if is_handoff else MEMORY_TOKENS)
    ways = []
    if result.status not in ("superseded", "retracted") or (about_the_past and later):
        ways.append((note, [result.text, *(each["text"] for each in later)]))
    return ways + [(newest, [newest["text"]]) for newest in later[:1]]


def _tokens(note: Note) -> int:
    texts = [note["text"], *note.get("outdated", []), *(each["text"] for each in note.get("later", []))]
    return sum(map(estimate_tokens, texts))
