"""Routes for reflect and the brief, and for the mental models and directives that they draw on."""

from dataclasses import asdict
from typing import Any, ClassVar, Literal

from keepwell.arguments import Arguments, Tags
from keepwell.operations.brief import FullBriefRequest, brief
from keepwell.operations.brief.entries import Brief
from keepwell.operations.extraction import Queued, enrich
from keepwell.operations.reflect import FullRequest, Reflected, reflect_fully
from keepwell.reflection import directives, mental_models
from keepwell.reflection.directives import DirectiveChange, NewDirective
from keepwell.reflection.mental_models import ModelChange, NewModel, id_of
from keepwell.reflection.points import Point
from keepwell.secrets.masking import masked_answer
from keepwell.store.ids import public_id
from keepwell.text.clean import clean
from keepwell.vocabulary import TagsMatch
from keepwell.web.requests import Paging, page
from keepwell.web.rest import shapes
from keepwell.web.rest.routing import BANK, Call, Endpoints

endpoints = Endpoints()

MODELS = BANK + "/mental-models"
MODEL = MODELS + "/{id:path}"  # an id or a name; a name may hold a slash, so longer routes come first
DIRECTIVES = BANK + "/directives"
DIRECTIVE = DIRECTIVES + "/{id}"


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
    facts, bank = list(map(_fact, reflected.draft.cited)), reflected.findings.bank
    if bank is None:
        return {"memories": facts, "mental_models": [], "directives": []}
    return {
        "memories": facts,
        "mental_models": [
            {"id": id_of(bank, model), "text": model.text, "context": model.question}
            for model in reflected.findings.models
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


@endpoints.on("POST", BANK + "/reflect", ReflectBody, needs="read", gives=shapes.ReflectAnswer)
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


@endpoints.on("POST", BANK + "/enrich", gives=Queued)
async def enrich_bank(call: Call, _: Arguments) -> Any:
    """Queue for the LLM the memories that it has not read, the open conflicts and the mental models."""
    return (await enrich(call.services, call.bank)).compact()


@endpoints.on("GET", BANK + "/brief", FullBriefRequest, gives=Brief)
async def get_brief(call: Call, query: FullBriefRequest) -> Any:
    """What matters and what changed, as the `brief` tool answers."""
    return (await brief(call.services, call.bank, query)).compact()


class Trigger(Arguments):
    """Every model is refreshed when its evidence changes, from memories and beliefs alone."""

    harmless: ClassVar = {
        "refresh_after_consolidation": None,
        "mode": None,
        "exclude_mental_models": None,
        "exclude_mental_model_ids": None,
        "keep_trace": (False,),
        "tags_match": ("all",),
    }


class NewModelBody(NewModel):
    trigger: Trigger | None = None


class ModelChangeBody(ModelChange):
    trigger: Trigger | None = None


class Detail(Arguments):
    detail: Literal["metadata", "content", "full"] = "full"


class ModelQuery(Paging, Detail):
    harmless: ClassVar = {"exclude_knowledge_pages": None}

    tags: Tags = []
    tags_match: TagsMatch = "any_strict"


class RefreshBody(Arguments):
    harmless: ClassVar = {"mode": ("full",)}


def _named(call: Call) -> str:
    return clean(call.path["id"])


@endpoints.on("GET", MODELS, ModelQuery, gives=shapes.Page[shapes.MentalModel])
async def list_mental_models(call: Call, query: ModelQuery) -> Any:
    """List the mental models."""
    found = [
        mental_models.record(bank, model, query.detail)
        for bank, model in await mental_models.listed(call.services, call.bank, query.tags, query.tags_match)
    ]
    return page(found[query.offset : query.offset + query.limit], len(found), query)


@endpoints.on("POST", MODELS, NewModelBody, gives=shapes.ModelDefined)
async def define_mental_model(call: Call, body: NewModelBody) -> Any:
    """Add a mental model, or redefine the one with this id or name. Its answer is written in the background."""
    defined = await mental_models.define(call.services, call.bank, body)
    operation = defined.operation or await mental_models.refresh(call.services, call.bank, defined.id)
    return {
        "id": defined.id,
        "mental_model_id": defined.id,
        "operation_id": operation,
    } | defined.masker.notice


@endpoints.on("GET", MODEL + "/history", gives=shapes.Items[shapes.ModelVersion])
async def mental_model_history(call: Call, _: Arguments) -> Any:
    """List a model's versions, newest first."""
    return {"items": list(map(asdict, await mental_models.history(call.services, call.bank, _named(call))))}


@endpoints.on("POST", MODEL + "/refresh", RefreshBody, gives=shapes.RefreshQueued)
async def refresh_mental_model(call: Call, _: RefreshBody) -> Any:
    """Rewrite a model in the background, whether or not its evidence has changed."""
    operation = await mental_models.refresh(call.services, call.bank, _named(call))
    return {"operation_id": operation, "status": "queued"}


@endpoints.on("POST", MODEL + "/clear", gives=shapes.MentalModel)
async def clear_mental_model(call: Call, _: Arguments) -> Any:
    """Drop a model's versions, and keep its question."""
    await mental_models.clear(call.services, call.bank, _named(call))
    return mental_models.record(*await mental_models.get(call.services, call.bank, _named(call)))


@endpoints.on("GET", MODEL, Detail, gives=shapes.MentalModel)
async def get_mental_model(call: Call, query: Detail) -> Any:
    """Show a model's latest answer."""
    return mental_models.record(
        *await mental_models.get(call.services, call.bank, _named(call)), query.detail
    )


@endpoints.on("PATCH", MODEL, ModelChangeBody, gives=shapes.MentalModel)
async def change_mental_model(call: Call, body: ModelChangeBody) -> Any:
    """Change what is given of a model."""
    changed = await mental_models.change(call.services, call.bank, _named(call), body)
    return (
        mental_models.record(*await mental_models.get(call.services, call.bank, changed.id))
        | changed.masker.notice
    )


@endpoints.on("DELETE", MODEL, gives=shapes.Success)
async def delete_mental_model(call: Call, _: Arguments) -> Any:
    """Erase a model and its versions."""
    await mental_models.delete(call.services, call.bank, _named(call))
    return {"success": True}


class DirectiveQuery(Paging):
    tags: Tags = []
    tags_match: TagsMatch = "any"
    active_only: bool = True


@endpoints.on("GET", DIRECTIVES, DirectiveQuery, gives=shapes.Page[shapes.Directive])
async def list_directives(call: Call, query: DirectiveQuery) -> Any:
    """List the directives, the highest priority first."""
    found = [
        directives.record(bank, directive)
        for bank, directive in await directives.listed(call.services, call.bank, query.tags, query.tags_match)
        if directive.is_active or not query.active_only
    ]
    return page(found[query.offset : query.offset + query.limit], len(found), query)


@endpoints.on("POST", DIRECTIVES, NewDirective, gives=shapes.Directive)
async def add_directive(call: Call, body: NewDirective) -> Any:
    """Add a directive, or replace the one with the same name and tags."""
    bank, directive, masker = await directives.add(call.services, call.bank, body)
    return directives.record(bank, directive) | masker.notice


@endpoints.on("GET", DIRECTIVE, gives=shapes.Directive)
async def get_directive(call: Call, _: Arguments) -> Any:
    """Show a directive."""
    return directives.record(*await directives.get(call.services, call.bank, call.path["id"]))


@endpoints.on("PATCH", DIRECTIVE, DirectiveChange, gives=shapes.Directive)
async def change_directive(call: Call, body: DirectiveChange) -> Any:
    """Change what is given of a directive."""
    bank, directive, masker = await directives.change(call.services, call.bank, call.path["id"], body)
    return directives.record(bank, directive) | masker.notice


@endpoints.on("DELETE", DIRECTIVE, gives=shapes.Success)
async def delete_directive(call: Call, _: Arguments) -> Any:
    """Delete a directive."""
    await directives.delete(call.services, call.bank, call.path["id"])
    return {"success": True}
