"""The speed of writing and of `brief`, each beside its floor from the same run."""

import asyncio
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from statistics import median

from bench import varied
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

ROUNDS = 100
BULK = 3000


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


def _bare_rate(embedder: LocalEmbedder, texts: list[str], threads: int) -> float:
    start = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(embedder._vector, texts))
    return len(texts) / (time.perf_counter() - start)


async def bulk(target: Target, report: Report, options) -> None:
    """A load alone, for its rate; then another, with a recall in a second bank every tenth of a second."""
    embedder, queries = LocalEmbedder(EMBEDDING_MODEL, default_cache()), varied.Writer(0).queries(ROUNDS)
    items = varied.Writer(1).items(BULK)
    bare = max(
        _bare_rate(embedder, [item["content"] for item in items[::4]], threads) for threads in (1, 2, 4)
    )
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
