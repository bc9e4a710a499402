"""Mental models. `{id}` is a model's id or its name."""

from dataclasses import asdict
from typing import Any, ClassVar, Literal

from keepwell.arguments import Arguments, Tags
from keepwell.reflection import mental_models
from keepwell.reflection.mental_models import ModelChange, NewModel
from keepwell.reflection.tagged import passes
from keepwell.store.mental_models import MentalModel
from keepwell.store.records import Bank
from keepwell.text.clean import clean
from keepwell.vocabulary import TagsMatch
from keepwell.web.requests import Paging, page
from keepwell.web.rest.routing import BANK, Call, Endpoints

endpoints = Endpoints()

MODELS = BANK + "/mental-models"
MODEL = MODELS + "/{id:path}"  # a name may hold a slash, so the routes beneath it are declared first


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


def _shown(bank: Bank, model: MentalModel, detail: str = "full") -> dict[str, Any]:
    return {
        "id": mental_models.id_of(bank, model),
        "bank_id": bank.name,
        "name": model.name,
        "source_query": model.question,
        "content": None if detail == "metadata" else model.text,
        "tags": model.tags,
        "max_tokens": model.max_tokens,
        "trigger": {"refresh_after_consolidation": True},
        "version": model.version,
        "mode": model.mode,
        "is_stale": model.stale,
        "note": mental_models.staleness(model),
        "last_refreshed_at": model.written_at,
        "last_checked_at": model.checked_at,
        "created_at": model.created_at,
    }


@endpoints.on("GET", MODELS, ModelQuery)
async def list_mental_models(call: Call, query: ModelQuery) -> Any:
    """List the mental models."""
    found = [
        _shown(bank, model, query.detail)
        for bank, model in await mental_models.listed(call.services, call.bank)
        if passes(model.tags, query.tags, query.tags_match)
    ]
    return page(found[query.offset : query.offset + query.limit], len(found), query)


@endpoints.on("POST", MODELS, NewModelBody)
async def define_mental_model(call: Call, body: NewModelBody) -> Any:
    """Add a mental model, or redefine the one with this id or name. Its answer is written in the background."""
    defined = await mental_models.define(call.services, call.bank, body)
    operation = defined.operation or await mental_models.refresh(call.services, call.bank, defined.id)
    return {
        "id": defined.id,
        "mental_model_id": defined.id,
        "operation_id": operation,
    } | defined.masker.notice


@endpoints.on("GET", MODEL + "/history")
async def mental_model_history(call: Call, _: Arguments) -> Any:
    """List a model's versions, newest first."""
    return {"items": list(map(asdict, await mental_models.history(call.services, call.bank, _named(call))))}


@endpoints.on("POST", MODEL + "/refresh", RefreshBody)
async def refresh_mental_model(call: Call, _: RefreshBody) -> Any:
    """Rewrite a model in the background, whether or not its evidence has changed."""
    operation = await mental_models.refresh(call.services, call.bank, _named(call))
    return {"operation_id": operation, "status": "queued"}


@endpoints.on("POST", MODEL + "/clear")
async def clear_mental_model(call: Call, _: Arguments) -> Any:
    """Drop a model's versions, and keep its question."""
    await mental_models.clear(call.services, call.bank, _named(call))
    return _shown(*await mental_models.get(call.services, call.bank, _named(call)))


@endpoints.on("GET", MODEL, Detail)
async def get_mental_model(call: Call, query: Detail) -> Any:
    """Show a model's latest answer."""
    return _shown(*await mental_models.get(call.services, call.bank, _named(call)), query.detail)


@endpoints.on("PATCH", MODEL, ModelChangeBody)
async def change_mental_model(call: Call, body: ModelChangeBody) -> Any:
    """Change what is given of a model."""
    changed = await mental_models.change(call.services, call.bank, _named(call), body)
    return _shown(*await mental_models.get(call.services, call.bank, changed.id)) | changed.masker.notice


@endpoints.on("DELETE", MODEL)
async def delete_mental_model(call: Call, _: Arguments) -> Any:
    """Erase a model and its versions."""
    await mental_models.delete(call.services, call.bank, _named(call))
    return {"success": True}
