"""Reflect, and enriching a bank with the LLM."""

from typing import Any, ClassVar

from keepwell.arguments import Arguments
from keepwell.operations.extraction import enrich
from keepwell.operations.reflect import FullRequest, Reflected, reflect_fully
from keepwell.reflection.mental_models import id_of
from keepwell.reflection.points import Point
from keepwell.secrets.masking import masked_answer
from keepwell.store.ids import public_id
from keepwell.web.rest.routing import BANK, Call, Endpoints

endpoints = Endpoints()


class ReflectBody(FullRequest):
    # The evidence and the trace are always included.
    harmless: ClassVar = {"include": None, "reflect_search_observations_include_entities": (False,)}


def _fact(point: Point) -> dict[str, Any]:
    memory = point.memory
    return {
        "id": point.id,
        "text": point.text,
        "quote": point.quote,
        "type": point.type,
        "status": point.status,
        "context": masked_answer(point.bank, memory.context),
        "mentioned_at": point.said_at,
        "occurred_start": memory.about_start,
        "occurred_end": memory.about_end,
        "tags": masked_answer(point.bank, memory.tags),
    }


def _based_on(reflected: Reflected) -> dict[str, Any]:
    facts, bank = list(map(_fact, reflected.draft.cited)), reflected.dossier.bank
    if bank is None:
        return {"memories": facts, "mental_models": [], "directives": []}
    return {
        "memories": facts,
        "mental_models": [
            {"id": id_of(bank, model), "text": model.text, "context": model.question}
            for model in reflected.dossier.models
        ],
        "directives": [
            {
                "id": public_id(bank, "dir", directive.id),
                "name": masked_answer(bank, directive.name),
                "content": masked_answer(bank, directive.content),
            }
            for directive in reflected.directives
        ],
    }


@endpoints.on("POST", BANK + "/reflect", ReflectBody, needs="read")
async def reflect_on(call: Call, body: ReflectBody) -> Any:
    """Answer a question from memory, with citations."""
    reflected = await reflect_fully(call.services, call.bank, body)
    tokens = reflected.tokens
    searches = [
        {"tool": "recall", "input": {"query": search.query}, "duration_ms": search.milliseconds}
        for search in reflected.searches
    ]
    return reflected.answer.compact() | {
        "based_on": _based_on(reflected),
        "structured_output": reflected.structured,
        "structured_output_error": reflected.structure_error,
        "usage": tokens
        and {"input_tokens": tokens[0], "output_tokens": tokens[1], "total_tokens": sum(tokens)},
        "trace": {"tool_calls": searches},
    }


@endpoints.on("POST", BANK + "/enrich")
async def enrich_bank(call: Call, _: Arguments) -> Any:
    """Queue for the LLM the memories that it has not read, the open conflicts and the mental models."""
    return (await enrich(call.services, call.bank)).compact()
