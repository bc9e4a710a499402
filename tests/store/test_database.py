import asyncio
import random
from contextlib import suppress

import psutil
import pytest
from sqlalchemy.exc import DBAPIError

from keepwell.exceptions import NotFound, Unavailable
from keepwell.maintenance.runtime import open_database
from keepwell.settings import Settings
from keepwell.store import database as module
from keepwell.store.database import POOL_SIZE
from tests.maintenance.rig import spare_database, sql

ADD = "INSERT INTO missed_reads VALUES (:name)"
NAMES = "SELECT name FROM missed_reads ORDER BY 1"
BACKEND = "SELECT pg_backend_pid()"


@pytest.fixture(scope="module")
async def url(server):
    async with spare_database(server) as spare:
        yield spare


@pytest.fixture
async def pool(url):
    async with open_database(Settings(database_url=url)) as opened:
        await sql(opened, "DELETE FROM missed_reads")
        yield opened


async def use_every_connection(pool):
    together = asyncio.Barrier(POOL_SIZE)

    async def hold():
        async with pool.read() as db:
            await together.wait()
            return await db.value(BACKEND)

    async with asyncio.timeout(30):
        return await asyncio.gather(*(hold() for _ in range(POOL_SIZE)))


async def test_a_refusal_rolls_back_and_keeps_its_connection(pool):
    before = await sql(pool, BACKEND)
    with pytest.raises(NotFound):
        async with pool.write() as db:
            await db.run(ADD, name="half")
            raise NotFound("No.")
    assert (await sql(pool, NAMES), await sql(pool, BACKEND)) == ([], before)


async def test_a_transaction_that_swallowed_an_error_is_not_acknowledged(pool):
    with pytest.raises(RuntimeError, match="nothing was stored"):
        async with pool.write() as db:
            with suppress(DBAPIError):
                await db.run("SELECT 1 / 0")


async def test_cancelling_at_any_moment_leaves_no_half_write_and_loses_no_connection(pool):
    async def write(number):
        async with pool.write() as db:
            await db.run(ADD, name=f"{number} a")
            await db.run(ADD, name=f"{number} b")

    async def read(_):
        await sql(pool, "SELECT pg_sleep(0.002)")

    chance = random.Random(1)
    for number in range(120):
        with suppress(TimeoutError):
            async with asyncio.timeout(
                chance.choice((0, 0.0002, 0.001, 0.003, 0.01, 0.05)) * chance.random()
            ):
                await chance.choice((write, read))(number)
    backends = await use_every_connection(pool)
    open_ones = "SELECT pid FROM pg_stat_activity WHERE pid = ANY(:pids) AND state ~ 'in transaction'"
    assert await sql(pool, open_ones, pids=backends) == []
    assert (
        await sql(pool, "SELECT 1 FROM missed_reads GROUP BY split_part(name, ' ', 1) HAVING count(*) <> 2")
        == []
    )


async def test_connections_that_died_in_the_pool_are_replaced_unseen(pool, database):
    dead = await use_every_connection(pool)
    for backend in dead:
        await sql(database, "SELECT pg_terminate_backend(:pid, 5000)", pid=backend)
    assert set(await use_every_connection(pool)).isdisjoint(dead)


async def test_a_connection_that_has_gone_silent_is_replaced(pool, monkeypatch):
    monkeypatch.setattr(module, "PING_SECONDS", 0.2)
    backend = psutil.Process((await sql(pool, BACKEND))[0][0])
    backend.suspend()
    try:
        assert await sql(pool, BACKEND) != [(backend.pid,)]
    finally:
        backend.resume()


async def test_a_connection_lost_in_a_write_is_an_outage_and_the_next_call_works(pool):
    with pytest.raises(Unavailable, match="safe to repeat"):
        async with pool.write() as db:
            await db.run(ADD, name="half")
            await db.run("SELECT pg_terminate_backend(pg_backend_pid())")
    assert await sql(pool, NAMES) == []


async def test_an_outage_does_not_quote_the_errors_detail(pool):
    full = "DO $$ BEGIN RAISE 'no space' USING ERRCODE = 'disk_full', DETAIL = 'private words'; END $$"
    with pytest.raises(Unavailable, match=r"unavailable \(no space\)\. The call"):
        await sql(pool, full)


async def test_a_full_pool_refuses_instead_of_queueing_for_ever(url, monkeypatch):
    monkeypatch.setattr(module, "POOL_SIZE", 1)
    monkeypatch.setattr(module, "POOL_WAIT_SECONDS", 0.05)
    async with open_database(Settings(database_url=url)) as small, small.read():
        with pytest.raises(Unavailable, match="busy"):
            await sql(small, BACKEND)
