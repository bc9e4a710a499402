"""Banks that are too large to retain, copied straight into the tables as retain would have written them.

The texts are those of `varied`. The vectors are generated: a linear model, fitted to real embeddings, gives
a text's vector from its words, and what the model missed in some other text is added to that.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from operator import attrgetter

import numpy as np
from pgvector import HalfVector

from bench.varied import SPAN, START, Writer
from keepwell.models.embedder import Embedder
from keepwell.operations.indexing import analyse
from keepwell.store import bank_indexes, banks, postings
from keepwell.store.database import Database, Session
from keepwell.store.records import Bank, Memory, memory_id
from keepwell.text.entities import find_mentions
from keepwell.text.split import Piece

FITTED_ON = 8000
BATCH = 10_240  # a whole number of the postings' blocks
RARE_TAG, RARELY_TAGGED = "rare", 100
PROJECTS = [f"project:{number}" for number in range(20)]
KINDS = {"fact": 70, "event": 12, "decision": 8, "preference": 4, "failure": 3, "constraint": 2, "todo": 1}
NOTES, TURNS = 40, 20  # in turn, as in `varied`
REPLACED_EVERY = 10  # one conversation in so many has had its first half replaced by its second


class Imitation:
    """Makes vectors that follow their texts' words, and so cluster as real ones do."""

    def __init__(self, texts: list[str], real: np.ndarray):
        seen = Counter(word for text in texts for word in set(text.lower().split()))
        known = [word for word, times in seen.items() if times > 2]
        self._places = {word: place for place, word in enumerate(known)}
        bags = np.zeros((len(texts), len(known)), np.float32)
        for bag, text in zip(bags, texts, strict=True):
            words = self._words(text)
            np.add.at(bag, words, len(words) ** -0.5)
        ridge = 0.1 * np.eye(len(known), dtype=np.float32)
        self._meanings = np.linalg.solve(bags.T @ bags + ridge, bags.T @ real)
        self._missed = real - bags @ self._meanings
        self._chance = np.random.default_rng(0)

    @classmethod
    async def of(cls, embedder: Embedder) -> "Imitation":
        writer = Writer(3)
        texts = [writer.sentence() for _ in range(FITTED_ON)]
        return cls(texts, await embedder.embed(texts))

    def _words(self, text: str) -> list[int]:
        return [self._places[word] for word in text.lower().split() if word in self._places] or [0]

    def vectors(self, texts: Iterable[str]) -> np.ndarray:
        made = np.array([self._meanings[bag].sum(0) * len(bag) ** -0.5 for bag in map(self._words, texts)])
        made += self._missed[self._chance.integers(len(self._missed), size=len(made))]
        return made / np.linalg.norm(made, axis=1, keepdims=True)


def _memories(size: int) -> Iterator[Memory]:
    """Every memory has a project's tag, and the rare tag is on as many in a small bank as in a large."""
    writer = Writer(size)
    chance = writer.chance
    for serial in range(size):
        group, place = divmod(serial, NOTES + TURNS)
        said_at = START + SPAN * serial / size
        if place <= NOTES:
            tags = chance.choices(PROJECTS, [1 / rank for rank in range(1, len(PROJECTS) + 1)])
            speakers = (writer.name(), writer.name())
        text, turn, own = writer.sentence(), place - NOTES, {"id": memory_id(serial + 1)}
        if turn >= 0:
            text = f"{speakers[turn % 2]}: {text}"
            own = {"id": memory_id(serial - turn + 1, turn), "version": 1, "speaker": speakers[turn % 2]}
        if turn >= 0 and group % REPLACED_EVERY == 0:
            own |= {"retired_at": said_at + SPAN / 4} if turn < TURNS / 2 else {"version": 2}
        yield replace(
            Memory.draft(Piece(text, text), said_at),
            serial=serial,
            kind=chance.choices(list(KINDS), list(KINDS.values()))[0],
            tags=[*tags, RARE_TAG] if serial % (size // RARELY_TAGGED) == 0 else tags,
            **own,
        )


def _batches(size: int) -> Iterator[list[Memory]]:
    batch = []
    for memory in _memories(size):
        batch.append(memory)
        if len(batch) == BATCH or memory.serial == size - 1:
            yield batch
            batch = []


async def _copy(db: Session, table: str, columns: Iterable[str], rows: Iterable[tuple]) -> None:
    await db._driver.copy_records_to_table(table, columns=list(columns), records=rows)


async def fill(database: Database, embedder: Embedder, name: str, size: int) -> Bank:
    """A bank of this size, unless an earlier run finished it."""
    async with database.read() as db:
        bank = await banks.find(db, name)
    if bank and bank.next_serial >= size and (bank.indexed or size < bank_indexes.INDEX_FROM):
        return bank
    async with banks.writing(database, name, create=True) as writer:
        assert writer.created, f"The filling of {name} was interrupted. Delete the folder given as --home."
        number = writer.bank.id
    imitation = await Imitation.of(embedder)
    async with database.apart() as db:
        await db.run("SET session_replication_role = replica")  # which leaves foreign keys unchecked
        for batch in _batches(size):
            made = imitation.vectors(memory.text for memory in batch)
            rows = [
                (number, memory.id, memory.retired_at is not None, HalfVector(vector))
                for memory, vector in zip(batch, made, strict=True)
            ]
            await _copy(db, "vectors", ["bank", "memory", "retired", "embedding"], rows)
        await _write_memories(db, number, size)
        await postings.join_segments(db, number, size)
        for statement in _DERIVED:
            await db.run(statement, bank=number, size=size)
        if size >= bank_indexes.INDEX_FROM:
            await bank_indexes.build(db, await banks.get(db, number), embedder.dimensions)
        await db.run("VACUUM ANALYZE")
        return await banks.get(db, number)


async def _write_memories(db: Session, bank: int, size: int) -> None:
    names = [field.name for field in fields(Memory) if field.name != "metadata"]
    values = attrgetter(*names)
    named, counts = {}, Counter()
    for batch in _batches(size):
        indexed = [analyse(memory, memory.said_at) for memory in batch]
        rows = [(bank, "{}", *values(memory)) for memory, _ in indexed]
        await _copy(db, "memories", ["bank", "metadata", *names], rows)
        current = [(memory, terms) for memory, terms in indexed if memory.retired_at is None]
        await postings.add(db, bank, current)
        mentions = {}
        for memory, _ in current:
            for mention in find_mentions(memory.text):
                entity, *_ = named.setdefault(
                    mention.key, (2 * size + len(named), mention.name, mention.kind)
                )
                mentions[entity, memory.id] = (bank, entity, memory.id, mention.name)
        counts.update(entity for entity, _ in mentions)
        await _copy(db, "mentions", ["bank", "entity", "memory", "name"], mentions.values())
    entities = [(bank, *entity, counts[entity[0]]) for entity in named.values()]
    await _copy(db, "entities", ["bank", "id", "name", "kind", "mention_count"], entities)
    await _copy(db, "aliases", ["bank", "key", "entity"], [(bank, key, own[0]) for key, own in named.items()])


# Each memory founds a belief, as if it had no rival. Each note, and each conversation, was one request.
_OWN = "(SELECT *, serial + CAST(:size AS bigint) * 4 belief FROM memories WHERE bank = :bank) m"
_DERIVED = [
    f"""INSERT INTO documents (bank, id, name, version, next_position, last_request, created_at, updated_at)
        SELECT bank, id >> 24, 'chat-' || (id >> 24), max(version), count(*), '', min(said_at), max(said_at)
        FROM {_OWN} WHERE version IS NOT NULL GROUP BY bank, id >> 24""",
    f"""INSERT INTO requests (bank, key, digest, memories, stored_at)
        SELECT bank, md5(min(text) || min(id)), md5(min(text) || min(id)), array_agg(id), max(stored_at)
        FROM {_OWN} GROUP BY bank, id >> 24 ORDER BY id >> 24""",
    f"""INSERT INTO observations (bank, id, text, kind, status, proof_count, contested_by, held_from, held_until,
                                  last_said_at, changed_at, inferred, pinned, embedding)
        SELECT bank, belief, text, kind, CASE WHEN retired_at IS NULL THEN 'active' ELSE 'superseded' END, 1,
               '{{}}', said_at, retired_at, said_at, stored_at, false, false,
               (SELECT embedding FROM vectors WHERE bank = m.bank AND memory = m.id)
        FROM {_OWN}""",
    f"""INSERT INTO evidence (bank, observation, memory, start, stop, wording, detail, hedged, echo)
        SELECT bank, belief, id, 0, length(text), text, 0, false, false FROM {_OWN}""",
    f"""INSERT INTO history (bank, observation, number, event, status, proof_count, reason, text, worded_by,
                             memory, said_at, stored_at)
        SELECT bank, belief, belief + :size, 'founded', 'active', 1, 'first stated', text, id, id, said_at,
               stored_at
        FROM {_OWN}""",
    f"""UPDATE banks SET next_number = CAST(:size AS bigint) * 6, next_serial = :size, written_at = now(),
               (memory_count, term_count) = (SELECT count(*), sum(length) FROM {_OWN} WHERE retired_at IS NULL)
        WHERE id = :bank""",
]
