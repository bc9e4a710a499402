"""Pages of a bank's records. A bank that does not exist has none."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, get_args

from pydantic import Field

from keepwell.answers import Answer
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
from keepwell.search.options import TagGroups, all_of
from keepwell.services import Services
from keepwell.store import banks, documents, labels, memories, observations, overview
from keepwell.store.filters import Filter
from keepwell.store.ids import not_found, number_of, public_id
from keepwell.store.labels import EntityUse, TagUse
from keepwell.store.records import Bank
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
    only = Filter(
        type=wanted.type, kinds=tuple(wanted.kinds), tags=tuple(wanted.tags), tags_match=wanted.tags_match
    )
    async with services.database.read() as db:
        bank = await banks.find(db, name)
        if bank is None:
            return [], 0
        within = None
        if wanted.document_id:
            named = await documents.named(db, bank.id, [wanted.document_id])
            within = documents.span(named[0].id) if named else range(0)
        found, total = await memories.page(
            db, bank, only, containing=wanted.q, within=within, limit=limit, offset=offset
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
        known = None if containing else (await overview.counts(db, bank.id)).beliefs(*statuses)
        found, total = await observations.page(db, bank.id, statuses, limit, offset, containing, known)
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


class EntityListing(Arguments):
    tags: Tags = Field([], description="Count only the memories with these tags.")
    tags_match: TagsMatch = "any"
    tag_groups: TagGroups = []

    def filter(self) -> Filter:
        return Filter(tags=tuple(self.tags), tags_match=self.tags_match, tag_group=all_of(self.tag_groups))


class EntityRecord(Answer):
    id: str
    canonical_name: str
    mention_count: int
    first_seen: datetime
    last_seen: datetime


def _entity_record(bank: Bank, use: EntityUse) -> EntityRecord:
    return EntityRecord(
        id=public_id(bank, "ent", use.id),
        canonical_name=use.name,
        mention_count=use.mention_count,
        first_seen=use.first_said_at,
        last_seen=use.last_said_at,
    )


async def list_entities(
    services: Services, name: str, wanted: EntityListing, limit: int, offset: int
) -> tuple[list[EntityRecord], int]:
    async with services.database.read() as db:
        bank = await banks.find(db, name)
        if bank is None:
            return [], 0
        found, total = await labels.entity_page(db, bank.id, wanted.filter(), limit, offset)
    return [_entity_record(bank, use) for use in found], total


async def entity(services: Services, name: str, record: str, wanted: EntityListing) -> EntityRecord:
    async with services.database.read() as db:
        bank = await require(services, db, name)
        found = await labels.entity(db, bank.id, wanted.filter(), number_of(bank, "ent", record) or 0)
    if found is None:
        raise not_found(bank, record)
    return _entity_record(bank, found)


class TagListing(Arguments):
    q: Label = Field("*", description="A whole tag, in any case; * stands for anything.")
    source: Literal["memories", "mental_models"] = "memories"


async def list_tags(
    services: Services, name: str, wanted: TagListing, limit: int, offset: int
) -> tuple[list[TagUse], int]:
    async with services.database.read() as db:
        bank = await banks.find(db, name)
        if bank is None:
            return [], 0
        of_models = wanted.source == "mental_models"
        return await labels.tag_page(db, bank.id, wanted.q, of_models=of_models, limit=limit, offset=offset)
