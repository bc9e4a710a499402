"""Recall, with what a caller may ask to have included."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

from pydantic import Field, model_validator

from keepwell.arguments import Arguments
from keepwell.operations import prompt, recall
from keepwell.search.find import ALL_LANES
from keepwell.search.options import TagGroups, Window
from keepwell.search.results import Result
from keepwell.search.routing import Lookup, look_up, understand
from keepwell.secrets.masking import masked_answer
from keepwell.store.records import position_of
from keepwell.text.tokens import estimate_tokens, pack
from keepwell.vocabulary import Lane
from keepwell.web.rest import shapes
from keepwell.web.rest.routing import BANK, Call, Endpoints

endpoints = Endpoints()

SHORT_MEMORY_TOKENS = 20  # how many results a token budget could hold, when there is no limit


class Allowance(Arguments):
    max_tokens: int = Field(4096, ge=-1, description="-1 for no bound.")


class EvidenceAllowance(Allowance):
    max_tokens_per_observation: int = Field(-1, ge=-1)


class Include(Arguments):
    entities: Allowance | None = Field(None, description="The entities that each result names.")
    chunks: Allowance | None = Field(None, description="The whole memory behind each result.")
    source_facts: EvidenceAllowance | None = Field(None, description="The memories that support each belief.")

    @model_validator(mode="before")
    @classmethod
    def _empty_is_on(cls, raw: Any) -> Any:
        if not isinstance(raw, dict):
            return raw
        return {name: Allowance().model_dump() if value == {} else value for name, value in raw.items()}


class MinScores(Arguments):
    final: float = Field(0, description="The lowest `score` to return.")


class RecallBody(Lookup):
    harmless: ClassVar = {"prefer_observations": None}  # a belief and its evidence always share one place

    limit: int | None = Field(None, ge=1)
    max_tokens: int = Field(4096, ge=0, description="Counts the results' texts alone.")
    trace: bool = Field(False, description="Add each lane's scores and timings. Their form may change.")
    lanes: list[Lane] = Field([], description="Search with only these lanes.")
    tag_groups: TagGroups = []
    temporal_window: Window | None = None
    rerank: bool | None = Field(None, description="Default: only at the budget `high`.")
    include: Include = Include()
    min_scores: MinScores = MinScores()

    @property
    def room(self) -> int:
        return self.max_tokens


@endpoints.on("POST", BANK + "/memories/recall", RecallBody, needs="read", gives=shapes.RecallAnswer)
async def recall_memories(call: Call, body: RecallBody) -> Any:
    """Search a bank, or list its memories."""
    wanted = min(body.limit or body.max_tokens // SHORT_MEMORY_TOKENS + 1, recall.MAX_RESULTS)
    understood = await understand(call.services, body, only_lists=True)
    lanes = body.lanes or ALL_LANES
    found = await look_up(call.services, call.bank, body, understood, wanted, lanes, body.trace)
    found = found.scoring(body.min_scores.final).within(body.max_tokens, _text_tokens)
    include = body.include
    results = await recall.with_sources(
        call.services,
        found.results,
        with_entities=include.entities is not None,
        evidence_within=body.filter() if include.source_facts else None,
    )
    answer: dict[str, Any] = {"results": [_result(result, include) for result in results]}
    if found.next_cursor:
        answer["next_cursor"] = found.next_cursor
    if found.note:
        answer["note"] = found.note
    if found.trace:
        answer["trace"] = found.trace
    if include.entities:
        answer["entities"] = _entities(results, include.entities)
    if include.chunks:
        answer["chunks"] = _chunks(results, include.chunks)
    if include.source_facts:
        answer |= _source_facts(results, include.source_facts)
    return answer


@endpoints.on(
    "POST", BANK + "/memories/for-prompt", prompt.PromptRequest, needs="read", gives=shapes.PromptAnswer
)
async def memories_for_prompt(call: Call, request: prompt.PromptRequest) -> Any:
    """Choose the few memories that are worth adding to a prompt, each with its corrections."""
    return await prompt.for_prompt(call.services, call.bank, request)


def _text_tokens(result: Result) -> int:
    return result.text_tokens


def _result(result: Result, include: Include) -> dict[str, Any]:
    shown = result.compact() | _provenance(result) | {"scores": {"final": result.score}}
    if include.entities:
        shown["entities"] = list(result.entity_ids)
    if include.chunks:
        shown["chunk_id"] = result.memory_id
    if result.evidence:
        shown["source_fact_ids"] = [each.id for each in result.evidence]
    return shown


def _provenance(result: Result) -> dict[str, Any]:
    bank, memory = result.bank, result.memory
    context, document_id, tags, metadata = masked_answer(
        bank, list[Any]([memory.context, result.document_id, memory.tags, memory.metadata])
    )
    return {
        "id": result.id,
        "text": result.text,
        "type": result.type,
        "memory_id": result.memory_id,
        "kind": result.belief.kind if result.belief and result.as_belief else memory.kind,
        "context": context,
        "mentioned_at": memory.said_locally,
        "occurred_start": memory.about_start,
        "occurred_end": memory.about_end,
        "document_id": document_id,
        "metadata": {key: v if isinstance(v, str) else json.dumps(v) for key, v in metadata.items()},
        "tags": tags,
    }


def _entities(results: list[Result], allowance: Allowance) -> dict[str, Any]:
    ids = {name: id_ for result in results for name, id_ in result.entity_ids.items()}
    names = ids if allowance.max_tokens < 0 else pack(ids, allowance.max_tokens, estimate_tokens)
    return {name: {"entity_id": ids[name], "canonical_name": name, "observations": []} for name in names}


def _chunks(results: list[Result], allowance: Allowance) -> dict[str, Any]:
    whole_memories = [replace(result, as_belief=False) for result in results]
    return {
        each.id: {"id": each.id, "text": each.text, "chunk_index": position_of(each.memory.id)}
        for each in _fitting(whole_memories, allowance.max_tokens)
    }


def _source_facts(results: list[Result], allowance: EvidenceAllowance) -> dict[str, Any]:
    offered = [
        each for result in results for each in _fitting(result.evidence, allowance.max_tokens_per_observation)
    ]
    facts = {each.id: _provenance(each) for each in _fitting(offered, allowance.max_tokens)}
    is_cut = any(each.id not in facts for result in results for each in result.evidence)
    return {"source_facts": facts, "source_facts_truncated": is_cut}


def _fitting(results: Sequence[Result], tokens: int) -> list[Result]:
    distinct = list({result.id: result for result in results}.values())
    return distinct if tokens < 0 else pack(distinct, tokens, _text_tokens)
