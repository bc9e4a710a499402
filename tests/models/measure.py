"""Prints the models' speed and memory on this machine: python tests/models/measure.py"""

import asyncio
import statistics
import time

import psutil

from keepwell.models.defaults import EMBEDDING_MODEL, ENTAILMENT_MODEL, RERANK_MODEL, default_cache
from keepwell.models.embedder import LocalEmbedder
from keepwell.models.entailment import Entailment
from keepwell.models.reranker import Reranker

QUERY = "When did we move the billing service to Frankfurt?"
CLAIM = "The billing service runs in Frankfurt."
NOTE = (
    "Marek: We moved the billing service to Frankfurt last Tuesday, because most customers are in Europe "
    "and the old region kept running out of capacity during the monthly invoice run."
)


async def milliseconds(call, times: int) -> str:
    durations = []
    for _ in range(times):
        start = time.perf_counter()
        await call()
        durations.append((time.perf_counter() - start) * 1000)
    return f"p50 {statistics.median(durations):.1f} ms, p95 {sorted(durations)[int(times * 0.95)]:.1f} ms"


def report(step: str, figure: str) -> None:
    print(f"{step:<28}{figure:<34}{psutil.Process().memory_info().rss >> 20} MB resident")


async def main() -> None:
    report("imports", "")
    start = time.perf_counter()
    embedder = LocalEmbedder(EMBEDDING_MODEL, default_cache())
    report("load the embedder", f"{time.perf_counter() - start:.2f} s")
    report("embed a query", await milliseconds(lambda: embedder.embed([QUERY]), 200))
    start = time.perf_counter()
    await embedder.embed_bulk([NOTE] * 500)
    report("embed in bulk", f"{500 / (time.perf_counter() - start):.0f} notes a second")
    bulk = asyncio.create_task(embedder.embed_bulk([NOTE] * 5000))
    report("embed a query during bulk", await milliseconds(lambda: embedder.embed([QUERY]), 200))
    bulk.cancel()

    reranker = Reranker(RERANK_MODEL, default_cache())
    entailment = Entailment(ENTAILMENT_MODEL, default_cache())
    for name, load in (("reranker", reranker.load), ("entailment model", entailment.is_adapted)):
        start = time.perf_counter()
        await load()
        report(f"load the {name}", f"{time.perf_counter() - start:.2f} s")
    report("rerank 20 notes", await milliseconds(lambda: reranker.score(QUERY, [NOTE] * 20, 60), 10))
    report("compare 2 pairs", await milliseconds(lambda: entailment.compare([(CLAIM, CLAIM)] * 2), 40))
    report("tell a note's kind", await milliseconds(lambda: entailment.kinds(NOTE, [(0, len(NOTE))]), 40))

    longest = [NOTE * 1000] * 8
    await asyncio.gather(
        *(embed(longest) for embed in (embedder.embed, embedder.embed_bulk)),
        reranker.score(QUERY, longest, 60),
        entailment.compare([(text, text) for text in longest]),
    )
    report("all, on the longest texts", "")


if __name__ == "__main__":
    asyncio.run(main())
