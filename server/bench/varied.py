"""Any number of varied memories, for measuring speed.

The words come from a chain over the benchmark's own notes, so they are as unevenly common as real ones.
Thousands of invented names and identifiers go into them, a few everywhere and most of them rare.
"""

import asyncio
import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import accumulate, pairwise

from bench.corpora import DATA, jsonl
from bench.target import Target, WritesFailed
from keepwell.store import banks

SYLLABLES = "ba ce di fo gu ha ki lo mu na pe ri so tu va ze lin mar tor wen".split()
START = datetime(2024, 1, 1, tzinfo=UTC)
SPAN = timedelta(days=700)


class Writer:
    def __init__(self, seed: int):
        self.chance = random.Random(seed)
        notes = jsonl(DATA / "notes.jsonl")
        self.questions = [row["question"] for row in notes]
        texts = [row["note"] for row in notes] + [row["question"] for row in jsonl(DATA / "off-topic.jsonl")]
        self.following = defaultdict(list)
        for text in texts:
            for word, following in pairwise(["", *text.split(), ""]):
                self.following[word].append(following)
        names = random.Random(0)
        self.names = ["".join(names.choices(SYLLABLES, k=3)).title() for _ in range(4000)]
        self.popularity = list(accumulate(1 / rank for rank in range(1, len(self.names) + 1)))

    def name(self) -> str:
        return self.chance.choices(self.names, cum_weights=self.popularity)[0]

    def sentence(self) -> str:
        words, length = [], self.chance.randint(8, 26)
        while len(words) < length:
            word = self.chance.choice(self.following[words[-1] if words else ""])
            words.append(word or self.chance.choice(self.following[""]))
        extra = self.chance.choice(
            [self.name(), self.name(), f"{self.name().upper()[:3]}-{self.chance.randint(1, 9999)}"]
        )
        words.insert(self.chance.randrange(len(words)), extra)
        return " ".join(words).rstrip(".,?;:") + "."

    def items(self, count: int) -> list[dict]:
        """Two thirds are notes, and a third turns of conversations."""
        items = []
        while len(items) < count:
            said = {"timestamp": (START + SPAN * len(items) / count).isoformat()}
            items += [{"content": self.sentence(), **said} for _ in range(40)]
            speakers, document = (self.name(), self.name()), f"chat-{self.chance.getrandbits(48)}"
            turn = {"document_id": document, "update_mode": "append", **said}
            items += [{"content": f"{speakers[n % 2]}: {self.sentence()}", **turn} for n in range(20)]
        return items[:count]

    def queries(self, count: int) -> list[str]:
        """Reworded questions; a third name someone, and a tenth a month."""
        queries = []
        for n in range(count):
            question = self.questions[n % len(self.questions)]
            about = f"{self.name()}: " if n % 3 == 0 else ""
            queries.append(about + question + (" in March 2025" if n % 10 == 5 else ""))
        return queries


async def embedded(database, name: str) -> None:
    """Wait until every memory of the bank has its vector."""
    sql = """SELECT count(*) FILTER (WHERE NOT failed), count(*) FILTER (WHERE failed) FROM jobs
             WHERE kind = 'embed' AND bank = (SELECT id FROM banks WHERE name = :name)"""
    while True:
        async with database.read() as db:
            [(waiting, failed)] = await db.rows(sql, name=name)
        if failed:
            raise WritesFailed(f"{failed} embedding jobs failed")
        if not waiting:
            return
        await asyncio.sleep(0.1 + min(waiting / 100, 5))


async def embedded_without_judging(database, name: str):
    async with database.read() as db:
        bank = await banks.find(db, name)
        await db.run("DELETE FROM jobs WHERE bank = :bank AND kind = 'judge'", bank=bank.id)
    await embedded(database, name)
    return bank


async def fill(target: Target, database, size: int) -> str:
    """A bank of this size, retained over HTTP unless an earlier run did, with a belief on every memory."""
    name = f"varied-{size}"
    if target.count(name) < size:
        target.http.delete(f"/v1/default/banks/{target.prefix}-{name}")
        await asyncio.to_thread(target.retain, name, Writer(size).items(size))
    bank = await embedded_without_judging(database, f"{target.prefix}-{name}")
    await asyncio.to_thread(target.wait, name)  # for its indexes, whose building would deadlock with a VACUUM
    await _found_beliefs(database, bank.id)
    return name


async def _found_beliefs(database, bank: int) -> None:
    """Judging 100,000 memories takes over an hour, so each is made a belief directly, as if it had no rival."""
    async with database.read() as db:
        rows = await db.rows(
            """SELECT id, text FROM memories m WHERE bank = :bank
               AND NOT EXISTS (SELECT FROM evidence WHERE bank = :bank AND memory = m.id OFFSET 0)""",
            bank=bank,
        )
    for start in range(0, len(rows), 2000):
        async with banks.writing(database, bank) as writer:
            new = [(writer.number(), memory, text) for memory, text in rows[start : start + 2000]]
            await writer.db.run(
                """WITH new AS (
                       SELECT n.id, m.id memory, m.text, m.kind, m.said_at, m.stored_at,
                              (SELECT embedding FROM vectors WHERE bank = :bank AND memory = m.id) embedding
                       FROM unnest(CAST(:ids AS bigint[]), CAST(:memories AS bigint[])) n(id, memory),
                            LATERAL (SELECT * FROM memories WHERE bank = :bank AND id = n.memory OFFSET 0) m
                   ), founded AS (
                       INSERT INTO observations (bank, id, text, kind, status, proof_count, contested_by, held_from,
                                                 last_said_at, changed_at, inferred, pinned, embedding)
                       SELECT :bank, id, text, kind, 'active', 1, '{}', said_at, said_at, stored_at, false, false,
                              embedding FROM new
                   )
                   INSERT INTO evidence SELECT :bank, id, memory, 0, length(text), text, 0, false, false FROM new""",
                bank=bank,
                ids=[number for number, _, _ in new],
                memories=[memory for _, memory, _ in new],
            )
    if rows:
        async with database.read() as db:
            await db.run("VACUUM ANALYZE")
