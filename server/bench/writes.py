"""The speed of writing and of `brief`, each beside its floor from the same run."""

import asyncio
import json
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from itertools import count
from statistics import median

from bench import corpora, varied
from bench.corpora import jsonl
from bench.report import Report, percentiles
from bench.speed import WARM_UP, interleaved, milliseconds, tools
from bench.target import Target
from bench.timelines import TIMELINES
from keepwell.beliefs.judge import Judge
from keepwell.beliefs.nearness import MOST_PAIRS
from keepwell.maintenance.runtime import open_database
from keepwell.models.defaults import EMBEDDING_MODEL, ENTAILMENT_MODEL, default_cache
from keepwell.models.embedder import LocalEmbedder
from keepwell.models.entailment import Entailment
from keepwell.store import banks
from keepwell.text.sentences import sentence_spans
from keepwell.text.split import split

ROUNDS = 100
BULK = 3000
LARGE = 4_000_000  # bytes
SMALL_RETAINS = 30


async def retain(target: Target, report: Report, options) -> None:
    """Notes of three sentences. The floor has the judge read each against 12 of the bank's memories."""
    embedder = LocalEmbedder(EMBEDDING_MODEL, default_cache())
    judge = Judge(Entailment(ENTAILMENT_MODEL, default_cache()))
    notes = [line for path in sorted((TIMELINES / "validation").glob("*.jsonl")) for line in jsonl(path)]
    texts = [note["text"] for note in notes if len(sentence_spans(note.get("text", ""))) == 3][:ROUNDS]
    stored = [item["content"] for item in varied.Writer(2).items(MOST_PAIRS * len(texts))]

    def judge_pairs(number: int):
        return asyncio.gather(*(judge.compare(texts[number], old) for old in stored[number :: len(texts)]))

    async with AsyncExitStack() as stack:
        database = await stack.enter_async_context(open_database(options.store))

        async def commit(number: int) -> None:
            async with database.write() as db:
                await db.run("INSERT INTO audit (actor, action) VALUES ('bench', 'commit')")

        names = {size: await varied.fill(target, database, size) for size in options.sizes}
        steps = {"embed": lambda n: embedder.embed([texts[n]]), "commit": commit, "judge": judge_pairs}
        document = {"document_id": f"bench-{uuid.uuid4()}", "update_mode": "append"}
        for size, name in names.items():
            client = await stack.enter_async_context(tools(target, name))
            stack.push_async_callback(client.call, "forget", id=document["document_id"])
            steps["no-op"] = lambda _, client=client: client.no_op()
            steps[f"retain {size}"] = lambda n, client=client: client.call(
                "retain", content=texts[n], **document
            )
        taken = await interleaved(steps, len(texts) - WARM_UP)
    p50 = {name: median(times) for name, times in taken.items()}
    table = {}
    for size in names:
        floor = p50["no-op"] + p50["embed"] + p50["commit"] + p50["judge"]
        own = percentiles(taken[f"retain {size}"])
        table[f"{size:,}"] = own | {
            "judge p50": p50["judge"],
            "floor": floor,
            "p50 / floor": own["p50 ms"] / floor,
        }
    report.table("MCP retain of three sentences", table, taken)


async def brief(target: Target, report: Report, options) -> None:
    size = min(options.sizes, key=lambda size: abs(size - 10_000))
    async with open_database(options.store) as database:
        name = await varied.fill(target, database, size)

        async def query(_: int) -> None:
            async with database.read() as db:
                await banks.find(db, f"{target.prefix}-{name}")

        async with tools(target, name) as client:
            steps = {
                "no-op": lambda _: client.no_op(),
                "one query": query,
                "brief": lambda _: client.call("brief"),
            }
            taken = await interleaved(steps, ROUNDS)
    p50 = {step: median(times) for step, times in taken.items()}
    report.table(
        "MCP brief, p50 ms",
        {f"{size:,}": p50 | {"brief / floor": p50["brief"] / (p50["no-op"] + p50["one query"])}},
        taken,
    )


def _bare_seconds(embedder: LocalEmbedder, texts: list[str]) -> float:
    """With the number of threads that suits the machine best."""
    taken = []
    for threads in (1, 2, 4):
        start = time.perf_counter()
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(embedder._vector, texts))
        taken.append(time.perf_counter() - start)
    return min(taken)


async def bulk(target: Target, report: Report, options) -> None:
    """A load alone, for its rate; then another, with a recall in a second bank every tenth of a second."""
    embedder, queries = LocalEmbedder(EMBEDDING_MODEL, default_cache()), varied.Writer(0).queries(ROUNDS)
    items = varied.Writer(1).items(BULK)
    sample = [item["content"] for item in items[::4]]
    bare = len(sample) / _bare_seconds(embedder, sample)
    async with open_database(options.store) as database:

        async def load() -> float:
            start, name = time.perf_counter(), f"bulk-{uuid.uuid4().hex}"
            await asyncio.to_thread(target.retain, name, items)
            await varied.embedded(database, f"{target.prefix}-{name}")
            rate = BULK / (time.perf_counter() - start)
            await asyncio.to_thread(target.call, "DELETE", name, "")
            return rate

        async def ask(client, number: int) -> float:
            await asyncio.sleep(0.1)
            return await milliseconds(client.call("recall", query=queries[number % ROUNDS]))

        rate = await load()
        async with tools(
            target,
            await varied.fill(target, database, min(options.sizes, key=lambda size: abs(size - 10_000))),
        ) as client:
            idle, during = [await ask(client, number) for number in range(ROUNDS)], []
            loading = asyncio.create_task(load())
            while not loading.done():
                during.append(await ask(client, len(during)))
            await loading
    slowdown = percentiles(during)["p95 ms"] / percentiles(idle)["p95 ms"]
    figures = {
        "memories/s": rate,
        "bare embedder": bare,
        "share": rate / bare,
        "recall p95 idle": percentiles(idle)["p95 ms"],
        "during": percentiles(during)["p95 ms"],
        "during / idle": slowdown,
    }
    report.table("Bulk retain, until searchable", {f"{BULK:,}": figures}, {"idle": idle, "during": during})


def _large_text(parts: Iterator[str]) -> str:
    taken, size = [], 0
    while size < LARGE:
        taken.append(next(parts))
        size += len(json.dumps(taken[-1])) - 2
    return "".join(taken)


async def large(target: Target, report: Report, options) -> None:
    """One-sentence retains to a bank: when it is idle, during a 4 MB retain, and during that one's backlog."""
    writer = varied.Writer(3)
    paragraphs = (" ".join(writer.sentence() for _ in range(5)) for _ in count())
    sections = (f"## {writer.name()}\n\n{next(paragraphs)}\n\n{next(paragraphs)}\n\n" for _ in count())
    turns = (f"{('Ana', 'Ben')[n % 2]}: {writer.sentence()}\n" for n in count())
    cases = {
        "a document": [_large_text(sections)],
        "its next version": [_large_text(sections), _large_text(sections)],
        "a conversation": [_large_text(turns)],
    }
    table, raw = {}, {}
    for case, versions in cases.items():
        name = f"large-{uuid.uuid4().hex}"
        async with tools(target, name) as client:

            async def small(client=client) -> float:
                await asyncio.sleep(0.05)
                return await milliseconds(client.call("retain", content=writer.sentence()))

            idle = [await small() for _ in range(WARM_UP + SMALL_RETAINS)][WARM_UP:]
            *earlier, last = ([{"content": text, "document_id": "large"}] for text in versions)
            for items in earlier:
                await asyncio.to_thread(target.retain, name, items)
            storing = asyncio.create_task(milliseconds(asyncio.to_thread(target.retain, name, last)))
            during = []
            while not storing.done():
                during.append(await small())
            after = [await small() for _ in range(SMALL_RETAINS)]
        raw[case] = {"idle": idle, "during": during, "after": after}
        table[case] = {
            "its seconds": await storing / 1000,
            "idle p50 ms": median(idle),
            "slowest during": max(during),
            "during / idle": max(during) / median(idle),
            "slowest after": max(after),
            "after / idle": max(after) / median(idle),
        }
        target.call("DELETE", name, "")
    report.table("One-sentence retains beside a retain of 4 MB", table, raw)


def settle(target: Target, report: Report, options) -> None:
    """Each BEAM chat, from its first retain until no work is pending, beside the embedder on its passages."""
    embedder, table = LocalEmbedder(EMBEDDING_MODEL, default_cache()), {}
    for corpus in corpora.beam(options.beam):
        passages = [piece.text for item in corpus.items for piece in split(item["content"])]
        bare = _bare_seconds(embedder, passages)
        start, name = time.perf_counter(), f"settle-{uuid.uuid4().hex}"
        target.retain(name, corpus.items)
        target.wait(name)
        taken = time.perf_counter() - start
        table[corpus.name] = {"memories": len(passages), "seconds": taken, "bare embedder": bare}
        target.call("DELETE", name, "")
    table["all"] = {column: sum(row[column] for row in table.values()) for column in table[corpus.name]}
    ratios = {name: row | {"ratio": row["seconds"] / row["bare embedder"]} for name, row in table.items()}
    report.table("A BEAM chat, until no work is pending", ratios)
