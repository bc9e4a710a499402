"""Resolving the names in memories to one canonical entity each."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from keepwell.services import Services
from keepwell.store import banks, entities
from keepwell.store.banks import Writer
from keepwell.store.memories import get as get_memories
from keepwell.store.records import Entity, Memory
from keepwell.text.entities import Mention, candidate_keys, find_mentions, name_key
from keepwell.text.paths import paths_in

MEMORIES_PER_LOOKUP = 25
# First words of two-word names that are nobody's first name, and so no alias.
NOT_FIRST_NAMES = frozenset(
    "new old north south east west central united great grand big little good high open free first last next "
    "san santa los las saint st mount lake fort port cape city state national international world global "
    "project team black white red blue green golden dark light".split()
)


def short_key(key: str) -> str | None:
    """`alice` for `alice chen`."""
    words = key.split()
    is_name = len(words) == 2 and words[0].isalpha() and len(words[0]) > 1 and words[0] not in NOT_FIRST_NAMES
    return words[0] if is_name else None


class _Resolver:
    def __init__(
        self, writer: Writer, known: dict[str, list[Entity]], linked: Mapping[int, list[Entity]]
    ) -> None:
        """`linked` has the entities that each memory mentions already."""
        self._linked = {(entity.id, memory) for memory, found in linked.items() for entity in found}
        self._writer = writer
        self._owners = {key: [entity.id for entity in found] for key, found in known.items()}
        self._entities = {entity.id: entity for found in known.values() for entity in found}
        self._aliases: list[tuple[str, int]] = []
        self._mentions: dict[tuple[int, int], str] = {}

    def read(self, memory: Memory, mentions: list[Mention], keys: list[str]) -> None:
        for mention in mentions:
            self._mention(self._resolve(mention), memory, mention.name)
        named = {word for mention in mentions for word in (mention.key, *mention.key.split())}
        for key in keys:
            owners = self._owners.get(key, [])
            if key not in named and len(owners) == 1:
                self._mention(owners[0], memory, key)

    async def save(self) -> None:
        numbers = {entity for entity, _ in self._mentions} | {entity for _, entity in self._aliases}
        touched = [self._entities[entity] for entity in numbers]
        mentions = [(entity, memory, name) for (entity, memory), name in self._mentions.items()]
        await entities.save(self._writer.db, self._writer.bank.id, touched, self._aliases, mentions)

    def _resolve(self, mention: Mention) -> int | None:
        owners = self._owners.get(mention.key)
        if owners:
            return owners[0] if len(owners) == 1 else None  # "Alice", when there are two
        short = short_key(mention.key) if mention.kind == "name" else None
        sharers = self._owners.get(short or "", [])
        if len(sharers) == 1 and name_key(self._entities[sharers[0]].name) == short:
            entity = replace(self._entities[sharers[0]], name=mention.name)  # "Alice" was Alice Chen
        else:
            entity = Entity(self._writer.number(), mention.name, mention.kind, 0)
        self._entities[entity.id] = entity
        for key in filter(None, (mention.key, short)):
            if entity.id not in self._owners.setdefault(key, []):
                self._owners[key].append(entity.id)
                self._aliases.append((key, entity.id))
        return entity.id

    def _mention(self, entity: int | None, memory: Memory, name: str) -> None:
        is_known = (entity, memory.id) in self._mentions or (entity, memory.id) in self._linked
        if entity is not None and not is_known:
            self._mentions[entity, memory.id] = name
            known = self._entities[entity]
            self._entities[entity] = replace(known, mention_count=known.mention_count + 1)


def _mentions_in(memory: Memory) -> list[Mention]:
    speaker = memory.speaker if memory.speaker and memory.speaker.lower() != memory.role else None
    spoken_by = [Mention(speaker, name_key(speaker), "name")] if speaker else []
    changed = [Mention(path, name_key(path), "path") for path in paths_in(memory.metadata)]
    return [
        mention for mention in spoken_by + changed + find_mentions(memory.text) if 0 < len(mention.key) <= 200
    ]


Names = tuple[Memory, list[Mention], list[str]]  # a memory, the names in it, and what else may be an alias


async def _names_in(memories: Iterable[Memory]) -> list[Names]:
    read = []
    for memory in memories:
        read.append((memory, _mentions_in(memory), candidate_keys(memory.text)))
        await asyncio.sleep(0)
    return read


async def link_entities(writer: Writer, memories: Sequence[Memory]) -> None:
    """Record the entities that these new memories name, and known ones that they write in any case."""
    for start in range(0, len(memories), MEMORIES_PER_LOOKUP):
        await _link(writer, await _names_in(memories[start : start + MEMORIES_PER_LOOKUP]), {})


async def _link(writer: Writer, read: Sequence[Names], linked: Mapping[int, list[Entity]]) -> None:
    keys = {key for _, _, found in read for key in found}
    keys |= {key for _, found, _ in read for m in found for key in (m.key, short_key(m.key)) if key}
    resolver = _Resolver(writer, await entities.by_alias(writer.db, writer.bank.id, keys), linked)
    for entry in read:
        resolver.read(*entry)
    await resolver.save()


async def link_stored(services: Services, bank: int, ids: Sequence[int]) -> None:
    """The `link` job, which a large retain leaves: for its memories, and for those that it replaced."""
    for start in range(0, len(ids), MEMORIES_PER_LOOKUP):
        some = ids[start : start + MEMORIES_PER_LOOKUP]
        async with services.database.read() as db:
            found = await get_memories(db, bank, some)
        read = await _names_in(memory for memory in found if not memory.retired_at)
        async with banks.writing(services.database, bank) as writer:
            writer.changes_evidence = False
            found = await get_memories(writer.db, bank, some)
            await unlink_entities(writer, [memory for memory in found if memory.retired_at])
            # What has been rewritten in the meantime was linked then.
            words = {memory.id: (memory.text, memory.metadata) for memory in found if not memory.retired_at}
            read = [each for each in read if words.get(each[0].id) == (each[0].text, each[0].metadata)]
            await _link(writer, read, await entities.mentioned_in(writer.db, bank, some))


async def unlink_entities(writer: Writer, memories: Sequence[Memory]) -> None:
    """Drop these memories' mentions, and with them any name or alias that no other memory gave."""
    if not memories:
        return
    remaining, aliases = [], []
    for entity, names in await entities.unmention(
        writer.db, writer.bank.id, [memory.id for memory in memories]
    ):
        name = (
            entity.name
            if entity.name in names
            else max(names, key=lambda name: (len(name), name != name.lower()))
        )
        remaining.append(replace(entity, name=name))
        keys = {name_key(name) for name in names}
        if entity.kind == "name":
            keys |= set(filter(None, map(short_key, keys)))
        aliases += [(key, entity.id) for key in keys]
    await entities.save(writer.db, writer.bank.id, remaining, aliases, [])


async def add_mentions(writer: Writer, name: str, ids: Sequence[int]) -> None:
    """Link these memories to an entity that a caller or an LLM says they are about."""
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
