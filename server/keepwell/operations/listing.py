"""Pages of a bank's records. A bank that does not exist has none."""

from collections.abc import Sequence
from typing import Literal, get_args

from keepwell.arguments import Arguments, Label, QueryText, Tags
from keepwell.exceptions import InvalidInput
from keepwell.lookup import require
from keepwell.operations.records import (
    ChangeRecord,
    MemoryRecord,
    ObservationRecord,
    history_records,
    memory_records,
    observation_records,
)
from keepwell.services import Services
from keepwell.store import banks, documents, memories, observations
from keepwell.store.filters import Filter
from keepwell.store.ids import not_found, number_of
from keepwell.vocabulary import Kind, ResultType, Status, TagsMatch


class MemoryListing(Arguments):
    type: ResultType | None = None
    kinds: list[Kind] = []
    q: QueryText = ""
    tags: Tags = []
    tags_match: TagsMatch = "any"
    document_id: Label | None = None


async def list_memories(
    services: Services, name: str, wanted: MemoryListing, limit: int, offset: int
) -> tuple[Sequence[MemoryRecord | ObservationRecord], int]:
    if wanted.type == "observation":
        if wanted.tags or wanted.document_id or wanted.kinds:
            raise InvalidInput("Beliefs cannot be listed by `tags`, `kinds` or `document_id`. Use recall.")
        return await list_observations(services, name, "current", wanted.q, limit, offset)
    only = Filter(wanted.type, tuple(wanted.kinds), tuple(wanted.tags), wanted.tags_match)
    async with services.database.read() as db:
        bank = await banks.find(db, name)
        if bank is None:
            return [], 0
        within = None
        if wanted.document_id:
            named = await documents.named(db, bank.id, [wanted.document_id])
            within = documents.span(named[0].id) if named else range(0)
        found, total = await memories.page(
            db, bank.id, only, containing=wanted.q, within=within, limit=limit, offset=offset
        )
        return await memory_records(db, bank, found), total


async def list_observations(
    services: Services,
    name: str,
    status: Status | Literal["current", "all"],
    containing: str,
    limit: int,
    offset: int,
) -> tuple[list[ObservationRecord], int]:
    statuses: Sequence[Status] = (
        get_args(Status) if status == "all" else ("active", "contested") if status == "current" else (status,)
    )
    async with services.database.read() as db:
        bank = await banks.find(db, name)
        if bank is None:
            return [], 0
        found, total = await observations.page(db, bank.id, statuses, limit, offset, containing)
        return await observation_records(db, bank, found), total


async def observation(
    services: Services, name: str, record: str
) -> tuple[ObservationRecord, list[ChangeRecord]]:
    async with services.database.read() as db:
        bank = await require(services, db, name)
        for belief in (await observations.get(db, bank.id, [number_of(bank, "obs", record) or 0])).values():
            return (await observation_records(db, bank, [belief]))[0], await history_records(
                db, bank, belief.id
            )
    raise not_found(bank, record)
