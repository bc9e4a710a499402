"""The first step of a write: masking, splitting, embedding and judging, with no lock held.

A connection is borrowed only for each look at the bank, and never while a model runs.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from keepwell.beliefs.assessment import Comparer, Connect, Finding, Reading, read_claims
from keepwell.beliefs.claims import Source
from keepwell.beliefs.judge import Judge
from keepwell.exceptions import Conflict, Unavailable
from keepwell.lookup import linked_banks
from keepwell.models.calibration import scale_of
from keepwell.operations.intake import (
    Draft,
    Item,
    Split,
    draft_items,
    mask_items,
    split_items,
    without_forgotten,
)
from keepwell.secrets.masking import Masker
from keepwell.services import Services
from keepwell.store import documents, requests
from keepwell.store.database import Session
from keepwell.store.ids import number_of
from keepwell.store.memories import get as get_memories
from keepwell.store.records import Bank, Document, Memory
from keepwell.vocabulary import Origin, Vector

# Up to this many memories are embedded, or judged, before the answer: about a second's work at most.
EMBED_AT_ONCE = 48
JUDGE_AT_ONCE = 12
JUDGED_CHARACTERS = 4000
# Of a longer conversation, this many characters of the user's last turns are searched for rules before the
# answer. Nobody waits for a capture.
SEARCHED_FOR_RULES: dict[Origin, int] = {"captured": 60_000, "retained": JUDGED_CHARACTERS}


@dataclass(frozen=True)
class Request:
    items: Sequence[Item]
    operation: str | None = None
    origin: Origin = "retained"
    reason: str | None = None  # the caller's own, for what the items replace


@dataclass(frozen=True)
class Judged:
    places: list[int]  # of the memories that were judged, among the request's
    readings: list[Reading]
    findings: list[list[Finding]]
    comparer: Comparer


@dataclass(frozen=True)
class Prepared:
    """A request that is ready to be written to the bank, as `bank` then was."""

    request: Request
    bank: Bank
    masker: Masker
    key: str  # by which a retry is known: the caller's operation id, or else the digest
    digest: str
    documents: Sequence[Document]  # those that the items name and the bank has
    retry_of: list[int] | None  # the memories that the same request has stored already
    pieces: Sequence[Split] = ()  # as they were given
    kept: Sequence[Split] = ()  # without what the bank has forgotten
    forgotten: int = 0  # pieces that lost words
    drafts: Sequence[Draft] = ()
    vectors: Sequence[Vector] | None = None  # None if that is left to the background
    judged: Judged | None = None  # likewise; of a long request, only the turns that state a rule
    failure: str | None = None  # why a model could not be used

    @property
    def memories(self) -> list[Memory]:
        return [memory for draft in self.drafts for memory, _ in draft.indexed]

    @property
    def document_names(self) -> set[str]:
        return {item.document_id for item, _ in self.pieces if item.document_id}

    @property
    def is_judged(self) -> bool:
        return self.judged is not None and len(self.judged.places) == len(self.memories)


async def prepare(services: Services, connect: Connect, bank: Bank, request: Request) -> Prepared:
    masker = Masker(bank, request.origin)
    items = await mask_items(masker, request.items)
    digest = digest_of(items)
    key = masker.name(request.operation, "operation_id") if request.operation else digest
    async with connect() as db:
        known = await documents.named(
            db, bank.id, list({item.document_id for item in items if item.document_id})
        )
        retry_of = await stored_before(db, bank, key, digest, known)
    prepared = Prepared(request, bank, masker, key, digest, known, retry_of)
    if retry_of is not None:
        return prepared

    pieces = await split_items(items)
    kept, forgotten = pieces, 0
    if request.origin != "retained":  # only a deliberate retain brings a forgotten sentence back
        async with connect() as db:
            kept, forgotten = await without_forgotten(db, bank, pieces)
    drafts = await draft_items(kept, request.origin, datetime.now(UTC))
    prepared = replace(prepared, pieces=pieces, kept=kept, forgotten=forgotten, drafts=drafts)
    try:
        prepared = replace(prepared, vectors=await _embed(services, prepared.memories))
        return replace(prepared, judged=await _judge(services, connect, prepared))
    except Unavailable as error:
        return replace(prepared, failure=str(error))


async def _embed(services: Services, memories: Sequence[Memory]) -> Sequence[Vector] | None:
    if len(memories) > EMBED_AT_ONCE:
        return None
    embed = services.embedder.embed if len(memories) <= JUDGE_AT_ONCE else services.embedder.embed_bulk
    return list(await embed([memory.with_heading for memory in memories]))


async def _judge(services: Services, connect: Connect, prepared: Prepared) -> Judged | None:
    memories, bank = prepared.memories, prepared.bank
    length = sum(len(memory.text) for memory in memories if Source(memory).founds_beliefs)
    judge, embed = Judge(services.entailment), services.embedder.embed
    if prepared.vectors is not None and len(memories) <= JUDGE_AT_ONCE and length <= JUDGED_CHARACTERS:
        places, vectors = list(range(len(memories))), list(prepared.vectors)
    else:
        places = await _stating_rules(judge, memories, SEARCHED_FOR_RULES.get(prepared.request.origin, 0))
        if not places:
            return None
        vectors = list(await embed([memories[place].with_heading for place in places]))
    replacing = {draft.item.document_id for draft in prepared.drafts if draft.item.update_mode == "replace"}
    async with connect() as db:
        searched = [bank, *await linked_banks(services, db, bank)]
        replaced = {
            document.name: await documents.part_ids(db, bank.id, document.id, document.version)
            for document in prepared.documents
            if document.name in replacing
        }
    sources = [
        Source(memory, draft.item.document_id, replaced.get(draft.item.document_id, ()))
        for draft in prepared.drafts
        for memory, _ in draft.indexed
    ]
    readings = [
        await read_claims(judge, embed, sources[place], vector)
        for place, vector in zip(places, vectors, strict=True)
    ]
    comparer = Comparer(judge, await scale_of(services.embedder))
    return Judged(places, readings, await comparer.compare(connect, searched, readings), comparer)


async def _stating_rules(judge: Judge, memories: Sequence[Memory], characters: int) -> list[int]:
    """The places of the user's turns that state a rule, which the very next brief must have."""
    places: list[int] = []
    for place, memory in reversed(list(enumerate(memories))):
        if memory.role != "user":
            continue
        characters -= len(memory.text)
        if characters < 0 or len(places) == JUDGE_AT_ONCE:
            break
        if any(claim.kind == "constraint" for claim in await judge.claims(Source(memory))):
            places.insert(0, place)
    return places


RETRY_WINDOW = timedelta(days=1)


def digest_of(items: Sequence[Item]) -> str:
    return hashlib.sha256("\n".join(item.model_dump_json() for item in items).encode()).hexdigest()[:32]


async def stored_before(
    db: Session, bank: Bank, key: str, digest: str, named: Sequence[Document]
) -> list[int] | None:
    """The memories that this same request stored, if it is a retry. `key` is its operation id, or its digest."""
    earlier = await requests.find(db, bank.id, key)
    if earlier is None:
        return None
    if earlier.digest != digest:
        raise Conflict(f"operation_id {key!r} was used for other content. Give each request its own.")
    if key == digest and (
        datetime.now(UTC) - earlier.stored_at > RETRY_WINDOW
        or any(document.last_request != digest for document in named)
        or await requests.beliefs_changed_since(db, bank.id, earlier)
        or any(memory.retired_at for memory in await get_memories(db, bank.id, earlier.memories[:1]))
    ):
        return None
    return earlier.memories


def recalled_ids(bank: Bank, content: str) -> list[str]:
    """The ids in the content, if it is nothing but an answer of this bank's recall."""
    if f"_{bank.tag}" not in content or not content.lstrip().startswith(("{", "[")):
        return []
    try:
        parsed = json.loads(content)
        results = parsed.get("results", [parsed]) if isinstance(parsed, dict) else parsed
        ids = [result["id"] for result in results if "why" in result]
        own = all(number_of(bank, "mem", id_) or number_of(bank, "obs", id_) for id_ in ids)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return []
    return ids if own and len(ids) == len(results) else []
