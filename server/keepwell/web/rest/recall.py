"""Recall, with what a caller may ask to have included."""

import json
from typing import Any, ClassVar

from pydantic import Field, model_validator

from keepwell.arguments import Arguments
from keepwell.operations import recall
from keepwell.operations.records import MemoryRecord
from keepwell.operations.sources import Source, sources_of
from keepwell.search.find import ALL_LANES, Search, find, note_on
from keepwell.search.packing import pack
from keepwell.text.tokens import estimate_tokens
from keepwell.vocabulary import Lane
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
        return (
            {name: Allowance().model_dump() if v == {} else v for name, v in raw.items()}
            if isinstance(raw, dict)
            else raw
        )


class MinScores(Arguments):
    final: float = Field(0, description="The lowest `score` to return.")


class RecallBody(Search):
    harmless: ClassVar = {"prefer_observations": None}  # a belief and its evidence always share one place

    limit: int | None = Field(None, ge=1)
    max_tokens: int = Field(4096, ge=0, description="Counts the results' texts alone.")
    trace: bool = Field(False, description="Add each lane's scores and timings. Their form may change.")
    lanes: list[Lane] = Field([], description="Search with only these lanes.")
    include: Include = Include()
    min_scores: MinScores = MinScores()


@endpoints.on("POST", BANK + "/memories/recall", RecallBody, needs="read")
async def recall_memories(call: Call, body: RecallBody) -> Any:
    """Search a bank."""
    wanted = min(body.limit or body.max_tokens // SHORT_MEMORY_TOKENS + 1, recall.MAX_RESULTS)
    found = await find(call.services, call.bank, body, wanted, body.lanes or ALL_LANES, body.trace)
    results = [recall.result_of(hit, found) for hit in found.hits]
    good = [result for result in results if result.score >= body.min_scores.final]
    shown = pack(good, body.max_tokens, lambda result: estimate_tokens(result.text))
    sources = await sources_of(
        call.services,
        found.hits[: len(shown)],
        with_entities=body.include.entities is not None,
        evidence_within=body.filter() if body.include.source_facts else None,
    )
    more = len(shown) < len(good) or (found.more and len(good) == len(results))
    answer = {
        "results": [_result(*pair, body.include) for pair in zip(shown, sources, strict=True)],
        "note": note_on(found, body, more),
        "trace": found.trace,
        **_entities(sources, body.include.entities),
        **_chunks(sources, body.include.chunks),
        **_source_facts(sources, body.include.source_facts),
    }
    return {name: value for name, value in answer.items() if value is not None}


def _result(result: recall.Result, source: Source, include: Include) -> dict[str, Any]:
    shown = _provenance(source.memory) | result.compact() | {"scores": {"final": result.score}}
    if include.entities:
        shown["entities"] = list(source.entities)
    if include.chunks:
        shown["chunk_id"] = source.memory.id
    if source.evidence:
        shown["source_fact_ids"] = [memory.id for memory in source.evidence]
    return shown


def _provenance(memory: MemoryRecord) -> dict[str, Any]:
    return {
        "id": memory.id,
        "text": memory.text,
        "type": memory.type,
        "memory_id": memory.id,
        "kind": memory.kind,
        "context": memory.context,
        "mentioned_at": memory.date,
        "occurred_start": memory.occurred_start,
        "occurred_end": memory.occurred_end,
        "document_id": memory.document_id,
        "metadata": {key: v if isinstance(v, str) else json.dumps(v) for key, v in memory.metadata.items()},
        "tags": memory.tags,
    }


def _entities(sources: list[Source], allowance: Allowance | None) -> dict[str, Any]:
    if allowance is None:
        return {}
    ids = {name: id_ for source in sources for name, id_ in source.entities.items()}
    names = ids if allowance.max_tokens < 0 else pack(ids, allowance.max_tokens, estimate_tokens)
    return {"entities": {n: {"entity_id": ids[n], "canonical_name": n, "observations": []} for n in names}}


def _chunks(sources: list[Source], allowance: Allowance | None) -> dict[str, Any]:
    if allowance is None:
        return {}
    positions = {source.memory.id: source.position for source in sources}
    fitting = _fitting([source.memory for source in sources], allowance.max_tokens)
    return {"chunks": {m.id: {"id": m.id, "text": m.text, "chunk_index": positions[m.id]} for m in fitting}}


def _source_facts(sources: list[Source], allowance: EvidenceAllowance | None) -> dict[str, Any]:
    if allowance is None:
        return {}
    offered = [
        m for source in sources for m in _fitting(source.evidence, allowance.max_tokens_per_observation)
    ]
    facts = {memory.id: _provenance(memory) for memory in _fitting(offered, allowance.max_tokens)}
    cut = any(memory.id not in facts for source in sources for memory in source.evidence)
    return {"source_facts": facts, "source_facts_truncated": cut}


def _fitting(memories: list[MemoryRecord], tokens: int) -> list[MemoryRecord]:
    distinct = list({memory.id: memory for memory in memories}.values())
    return distinct if tokens < 0 else pack(distinct, tokens, lambda memory: estimate_tokens(memory.text))
