"""Whether calls slow down as a bank grows, and as banks multiply. Each is timed in turn with its baseline."""

import asyncio
import random
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from statistics import mean, median

import numpy as np
import psutil

from bench import generated, varied
from bench.report import Report, percentiles
from bench.speed import WARM_UP, Tools, interleaved, tools
from bench.target import Target, own_server
from keepwell.maintenance.runtime import open_database
from keepwell.models.defaults import EMBEDDING_MODEL, default_cache
from keepwell.models.embedder import LocalEmbedder
from keepwell.search.keyword import Keywords
from keepwell.search.query import read_query
from keepwell.store import banks, postings, vectors
from keepwell.store.filters import EVERYTHING, Filter
from keepwell.store.ids import public_id
from keepwell.store.tables import metadata
from keepwell.text.erasing import sentences_in

SIZES = (10_000, 1_000_000)
BANKS, IN_EACH = 10_000, 20
ROUNDS = 100
WARMING = 300  # other recalls come first, as on a server that has been in use for a while
IDLE_SECONDS = 10
QUERIES = varied.Writer(0).queries(WARM_UP + ROUNDS)

Steps = dict[str, Callable[[int], Awaitable]]


def _time(number: int):
    """Some moment in the span of a bank's memories."""
    return varied.START + varied.SPAN * (number * 0.618034 % 1)


def _everyday(client: Tools) -> Steps:
    notes = varied.Writer(random.getrandbits(32))  # new in every run, or they would be known as retries
    return {
        "recall": lambda n: client.call("recall", query=QUERIES[n]),
        "brief": lambda _: client.call("brief"),
        "retain": lambda _: client.call("retain", content=notes.sentence(), tags=generated.PROJECTS[:1]),
    }


def _get(target: Target, path: str) -> Callable[[int], Awaitable]:
    return lambda _: asyncio.to_thread(lambda: target.http.get(path).raise_for_status())


async def _compare(report: Report, title: str, sides: dict[str, Steps]) -> None:
    """The first side is the baseline."""
    table, raw = {}, {}
    for name in next(iter(sides.values())):
        raw[name] = await interleaved({side: steps[name] for side, steps in sides.items()}, ROUNDS)
        base, other = map(median, raw[name].values())
        figures = {
            f"{side} {rank}": ms for side, own in raw[name].items() for rank, ms in percentiles(own).items()
        }
        table[name] = figures | {"p50 ratio": other / base}
    report.table(title, table, raw)


async def scale(target: Target, report: Report, options) -> None:
    embedder = LocalEmbedder(EMBEDDING_MODEL, default_cache())
    async with AsyncExitStack() as stack:
        database = await stack.enter_async_context(open_database(options.store))
        filled = {}
        for size in SIZES:
            name = f"generated-{size}"
            filled[name] = await generated.fill(database, embedder, f"{target.prefix}-{name}", size)
        db = await stack.enter_async_context(database.read())
        sides = {}
        writer = varied.Writer(6)
        others = [writer.sentence() for _ in range(WARMING)]
        for size, (name, bank) in zip(SIZES, filled.items(), strict=True):
            await varied.embedded_without_judging(database, bank.name)
            client = await stack.enter_async_context(tools(target, name))
            for text in others:
                await client.call("recall", query=text)
            sides[f"{size:,}"] = _steps(target, client, bank, await _some_memories(db, bank))
        await _compare(report, "A large bank against a small one, with generated vectors", sides)
        embedded = await embedder.embed(QUERIES[:ROUNDS])
        kept = {name: await _kept(db, bank, embedded) for name, bank in filled.items()}
    report.table("Share of the exact top 10 that is kept", kept)


def _steps(target: Target, client: Tools, bank, doomed: list[str]) -> Steps:
    rare, common = [generated.RARE_TAG], generated.PROJECTS[:1]
    listing = f"/v1/default/banks/{bank.name}/memories/list?limit=20"
    return _everyday(client) | {
        "recall, a rare tag": lambda n: client.call("recall", query=QUERIES[n], tags=rare),
        "recall, a common tag": lambda n: client.call("recall", query=QUERIES[n], tags=common),
        "recall, as_of": lambda n: client.call("recall", query=QUERIES[n], as_of=_time(n).isoformat()),
        "list": lambda _: client.call("recall"),
        "list, a rare tag": lambda _: client.call("recall", tags=rare),
        "REST list": _get(target, listing),
        "REST list, a rare tag": _get(target, f"{listing}&tags={generated.RARE_TAG}"),
        "forget": lambda n: client.call("forget", id=doomed[n]),
    }


async def _some_memories(db, bank) -> list[str]:
    """Of any age, and of one sentence that no other memory has, so that each bank has as much to erase.

    As many are retained as are forgotten, so the bank keeps its size from run to run.
    """
    serials = random.sample(range(bank.next_serial), 20 * len(QUERIES))
    sql = "SELECT id, text FROM memories WHERE bank = :bank AND serial = ANY(:serials) ORDER BY random()"
    found = await db.rows(sql, bank=bank.id, serials=serials)
    return [public_id(bank, "mem", id_) for id_, text in found if len(sentences_in(text)) == 1]


async def _kept(db, bank, embedded) -> dict[str, float]:
    exact = """SELECT memory, said_at, retired_at FROM (
                   SELECT memory, embedding <#> :query distance FROM vectors WHERE bank = :bank
                   ORDER BY 2 LIMIT 3000
               ) v, LATERAL (SELECT * FROM memories WHERE bank = :bank AND id = memory OFFSET 0) m
               ORDER BY distance"""
    shares = {"vectors": [], "vectors, as_of": [], "keywords": []}
    now = varied.START + 100 * varied.SPAN
    for number, vector in enumerate(embedded, 1):
        ranked = await db.rows(exact, bank=bank.id, query=vector)
        for name, only in (("vectors", EVERYTHING), ("vectors, as_of", Filter(as_of=_time(number)))):
            at = only.as_of or now
            best = [
                memory for memory, said, retired in ranked if said <= at and (not retired or retired > at)
            ]
            shares[name].append(np.isin(best[:10], await vectors.nearest(db, bank, vector, 50, only)).mean())
        query = read_query(QUERIES[number], now)
        found = await postings.read(db, bank.id, query.terms)
        if found:
            keywords = Keywords(query, found, bank)
            holders = np.unique(np.concatenate([posting.ids for posting in found.values()]))
            tenth = np.sort(keywords.by_term(holders).sum(axis=0))[-10:]
            reaching = (keywords.by_term(keywords.nominate(50, None)).sum(axis=0) >= tenth[0]).sum()
            shares["keywords"].append(min(reaching / len(tenth), 1.0))
    return {name: float(mean(own)) for name, own in shares.items()}


async def many_banks(_: Target, report: Report, options) -> None:
    """The same small bank on two servers of their own, one of which holds thousands of copies of it."""
    sides, costs = {}, {}
    async with AsyncExitStack() as stack:
        for side, count in (("alone", 1), (f"among {BANKS:,}", BANKS)):
            home = options.home and options.home / f"banks-{count}"
            server = stack.enter_context(own_server(home))
            target = Target(server.url)
            await _multiply(target, server.store, count)
            costs[side] = _at_rest(server)
            target = Target(server.url)
            name = uuid.uuid4().hex
            await asyncio.to_thread(target.retain, name, varied.Writer(4).items(100))
            stack.callback(target.call, "DELETE", name, "")
            await asyncio.to_thread(target.wait, name)
            absent = await stack.enter_async_context(tools(target, "nobody"))
            sides[side] = _everyday(await stack.enter_async_context(tools(target, name))) | {
                "brief of a bank that is not there": lambda _, absent=absent: absent.call("brief"),
                "list the banks": _get(target, "/v1/default/banks?limit=1"),
                "/health": _get(target, "/health"),
                "the console's first page": _get(target, "/ui"),
                "/metrics": _get(target, "/metrics"),
            }
        await _compare(report, "A small bank among many, against alone", sides)
    report.table("The server with many banks", costs)


async def _multiply(target: Target, store, count: int) -> None:
    """Copy one retained bank until there are so many."""
    async with open_database(store) as database, database.apart() as db:
        if await db.value("SELECT count(*) FROM banks") >= count:
            return
        await asyncio.to_thread(target.retain, "model", varied.Writer(5).items(IN_EACH))
        await asyncio.to_thread(target.wait, "model")
        model = await banks.find(db, f"{target.prefix}-model")
        await db.run("SET session_replication_role = replica")  # which leaves foreign keys unchecked
        await db.run(
            """INSERT INTO banks (name, tag, secret, next_number, next_serial, memory_count, term_count, written_at)
               SELECT 'user-' || md5(n || ''), 'tag' || n, secret, next_number, next_serial, memory_count,
                      term_count, written_at
               FROM banks, generate_series(2, :count) n WHERE id = :model""",
            count=count,
            model=model.id,
        )
        for table in metadata.sorted_tables:
            if "bank" in table.c and table.name not in ("jobs", "doubts"):
                names = ", ".join(f'"{column.name}"' for column in table.c if column.name != "bank")
                await db.run(
                    f"""INSERT INTO {table.name} (bank, {names})
                        SELECT copy, {names} FROM {table.name}, (SELECT id copy FROM banks WHERE id <> :model) b
                        WHERE bank = :model""",
                    model=model.id,
                )
        await db.run("VACUUM ANALYZE")


def _at_rest(server) -> dict[str, float]:
    """Restarts it. Its processor time includes PostgreSQL's."""
    server.stop()
    start = time.perf_counter()
    server.start()
    starting = time.perf_counter() - start
    time.sleep(IDLE_SECONDS / 2)
    parent = psutil.Process(server.process.pid)
    processes = [parent, *parent.children(recursive=True)]
    before = sum(sum(process.cpu_times()[:2]) for process in processes)
    time.sleep(IDLE_SECONDS)
    used = sum(sum(process.cpu_times()[:2]) for process in processes) - before
    return {"start, s": starting, "idle, ms of processor a second": 1000 * used / IDLE_SECONDS}
