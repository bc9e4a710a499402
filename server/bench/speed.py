"""Speed, each figure beside its floor from the same run."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from statistics import median

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from bench import varied
from bench.report import Report, percentiles
from bench.target import Target
from keepwell.maintenance.runtime import open_database
from keepwell.models.defaults import EMBEDDING_MODEL, default_cache
from keepwell.models.embedder import LocalEmbedder
from keepwell.store import banks, vectors
from keepwell.store.filters import EVERYTHING
from tests.harness import MODERN

QUERIES = 200
CLIENTS = 8
WARM_UP = 15


class Tools:
    """A real MCP client of one bank."""

    def __init__(self, client: Client):
        self._client = client

    async def call(self, tool: str, **arguments) -> dict:
        result = await self._client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        return json.loads(result.content[0].text)

    async def no_op(self) -> None:
        """A tool call that the server turns away before doing anything."""
        assert (await self._client.call_tool("read", {})).is_error


@asynccontextmanager
async def tools(target: Target, bank: str):
    async with httpx2.AsyncClient(timeout=600, trust_env=False) as http:
        transport = streamable_http_client(f"{target.url}/mcp/{target.prefix}-{bank}/", http_client=http)
        async with Client(transport, mode=MODERN, validate_tool_results=False) as client:
            yield Tools(client)


async def milliseconds(work: Awaitable) -> float:
    start = time.perf_counter()
    await work
    return (time.perf_counter() - start) * 1000


async def interleaved(steps: dict[str, Callable[[int], Awaitable]], rounds: int) -> dict[str, list[float]]:
    """Time the steps in turn, so that a slow spell of the machine falls on all alike."""
    taken = {name: [] for name in steps}
    for number in range(WARM_UP + rounds):
        for name, step in steps.items():
            taken[name].append(await milliseconds(step(number)))
    return {name: times[WARM_UP:] for name, times in taken.items()}


async def exact_top(db, bank: int, vector, depth: int = 10) -> list[int]:
    sql = "SELECT memory FROM vectors WHERE bank = :bank ORDER BY embedding <#> :query LIMIT :depth"
    return await db.column(sql, bank=bank, query=vector, depth=depth)


async def latency(target: Target, report: Report, options) -> None:
    embedder = LocalEmbedder(EMBEDDING_MODEL, default_cache())
    queries = varied.Writer(0).queries(WARM_UP + QUERIES)
    embedded = await embedder.embed(queries)
    async with AsyncExitStack() as stack:
        database = await stack.enter_async_context(open_database(options.store))
        names = {size: await varied.fill(target, database, size) for size in options.sizes}
        db = await stack.enter_async_context(database.read())
        found = {size: await banks.find(db, f"{target.prefix}-{name}") for size, name in names.items()}
        steps = {"embed": lambda n: embedder.embed([queries[n]])}
        for size, name in names.items():
            client = await stack.enter_async_context(tools(target, name))
            steps["no-op"] = lambda _, client=client: client.no_op()
            steps[f"recall {size}"] = lambda n, client=client: client.call("recall", query=queries[n])
            steps[f"low {size}"] = lambda n, client=client: client.call(
                "recall", query=queries[-n], budget="low"
            )
            steps[f"scan {size}"] = lambda n, size=size: exact_top(db, found[size].id, embedded[n])
        taken = await interleaved(steps, QUERIES)
        p50 = {name: median(times) for name, times in taken.items()}
        table = {}
        for size, name in names.items():
            own, floor = (
                percentiles(taken[f"recall {size}"]),
                p50["no-op"] + p50["embed"] + p50[f"scan {size}"],
            )
            kept = [
                len(
                    {*(await vectors.nearest(db, found[size], vector, 50, EVERYTHING))[:10]}
                    & {*await exact_top(db, found[size].id, vector)}
                )
                for vector in embedded[:100]
            ]
            table[f"{size:,}"] = {
                **own,
                "low p50": p50[f"low {size}"],
                "floor": floor,
                "p50 / floor": own["p50 ms"] / floor,
                "p95 / p50": own["p95 ms"] / own["p50 ms"],
                "exact top 10 kept": sum(kept) / len(kept) / 10,
                **await _crowded(target, name, queries),
            }
    report.table("MCP recall", table, taken)
    report.table(
        "Parts of the floor",
        {name: {"p50 ms": ms} for name, ms in p50.items() if not name.startswith(("recall", "low"))},
    )


async def _crowded(target: Target, bank: str, queries: list[str]) -> dict[str, float]:
    async def ask(own: list[str]) -> list[float]:
        async with tools(target, bank) as client:
            return [await milliseconds(client.call("recall", query=query)) for query in own]

    start = time.perf_counter()
    taken = [
        ms for own in await asyncio.gather(*(ask(queries[n::CLIENTS]) for n in range(CLIENTS))) for ms in own
    ]
    rate = len(taken) / (time.perf_counter() - start)
    return {f"{CLIENTS} clients {name}": ms for name, ms in percentiles(taken).items()} | {"calls/s": rate}
