"""Retain, for items that come with entities which their text may not name."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from pydantic import Field

from keepwell.bank.arguments import MAX_TAGS, Arguments, Label
from keepwell.bank.defense import Screen
from keepwell.bank.intake import Item
from keepwell.bank.retain import Retained, retain_with
from keepwell.bank.services import Services
from keepwell.store import entities
from keepwell.store.banks import Writer
from keepwell.store.records import Entity
from keepwell.text.entities import name_key
from keepwell.vocabulary import Origin


class NamedEntity(Arguments):
    harmless: ClassVar = {"type": None}

    text: Label


class ItemWithEntities(Item):
    entities: list[NamedEntity] = Field([], max_length=MAX_TAGS, description="Who and what this is about.")


async def retain_with_entities(
    services: Services, name: str, items: Sequence[ItemWithEntities], operation: str | None, origin: Origin
) -> Retained:
    async with services.writing(name, "retain", create=True) as writer:
        retained = await retain_with(services, writer, items, operation=operation, origin=origin)
        screen = Screen(writer.bank, origin)
        for item, own in retained.by_item:
            for entity in item.entities if own and isinstance(item, ItemWithEntities) else ():
                await _mention(writer, screen.text(entity.text, "entities"), own)
        return retained.model_copy(
            update={"redacted": list(dict.fromkeys(retained.redacted + screen.redacted))}
        )


async def _mention(writer: Writer, name: str, ids: list[int]) -> None:
    db, bank, key = writer.db, writer.bank.id, name_key(name)
    owners = (await entities.by_alias(db, bank, [key])).get(key, [])
    if len(owners) > 1 or not key:
        return  # "Alice", when there are two
    entity = owners[0] if owners else Entity(writer.number(), name, "name", 0)
    known = await entities.mentioned_in(db, bank, ids)
    new = [memory for memory in ids if all(other.id != entity.id for other in known.get(memory, []))]
    counted = replace(entity, mention_count=entity.mention_count + len(new))
    await entities.save(
        db, bank, [counted], [(key, entity.id)], [(entity.id, memory, name) for memory in new]
    )
