"""Linking older memories to entities that became known after they were stored."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from keepwell.store import banks, entities, marks, memories, upkeep
from keepwell.store.banks import Writer
from keepwell.store.database import Database, Session
from keepwell.store.records import Bank, Entity
from keepwell.text.entities import candidate_keys, find_mentions

PAGE = 500  # memories
MARK = "maintenance:relink"  # entities numbered below it have been looked for

Link = tuple[Entity, int, str]  # an entity, a memory, and the key by which that names it


async def relink(database: Database, bank: Bank) -> int:
    """Counts the links made."""
    async with database.read() as db:
        aliases = await upkeep.new_aliases(db, bank.id, await marks.get(db, bank.id, MARK) or 0)
    made, after = 0, 0
    while aliases:
        async with database.read() as db:
            texts = await upkeep.texts_after(db, bank.id, after, PAGE)
        if not texts:
            break
        made += await _link(database, bank.id, await asyncio.to_thread(_written_in, texts, aliases))
        after = max(texts)
    async with database.read() as db:
        await marks.save(db, bank.id, {MARK: bank.next_number})
    return made


def _written_in(texts: Mapping[int, str], aliases: set[str]) -> dict[int, set[str]]:
    """The aliases in each text, except as part of a name that was recognized when it was stored."""
    found = {}
    for memory, text in texts.items():
        keys = aliases.intersection(candidate_keys(text))
        if keys:
            found[memory] = keys - {word for m in find_mentions(text) for word in (m.key, *m.key.split())}
    return found


async def _link(database: Database, bank: int, keys: Mapping[int, set[str]]) -> int:
    async with database.read() as db:
        if not await _missing(db, bank, keys):
            return 0
    async with banks.writing(database, bank) as writer:
        links = await _missing(writer.db, bank, keys)  # again, now that nothing can change
        await _save(writer, links)
    return len(links)


async def _missing(db: Session, bank: int, keys: Mapping[int, set[str]]) -> list[Link]:
    owners = await entities.by_alias(db, bank, set().union(*keys.values()))
    linked = await entities.mentioned_in(db, bank, list(keys))
    links: dict[tuple[int, int], Link] = {}
    for memory in await memories.get(db, bank, list(keys)):
        has = {entity.id for entity in linked.get(memory.id, [])}
        for key in sorted(keys[memory.id].intersection(candidate_keys(memory.text))):
            found = owners.get(key, [])
            if memory.retired_at is None and len(found) == 1 and found[0].id not in has:
                links[found[0].id, memory.id] = found[0], memory.id, key
    return list(links.values())


async def _save(writer: Writer, links: list[Link]) -> None:
    writer.changes_evidence = False
    gained = Counter(entity for entity, _, _ in links)
    recounted = [
        replace(entity, mention_count=entity.mention_count + more) for entity, more in gained.items()
    ]
    mentions = [(entity.id, memory, key) for entity, memory, key in links]
    await entities.save(writer.db, writer.bank.id, recounted, [], mentions)
