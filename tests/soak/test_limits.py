import asyncio
import time
from functools import reduce

import httpx2
import pytest

from keepwell.operations.retain import MAX_BACKLOG
from keepwell.settings import Settings
from keepwell.store import banks
from tests.harness import Bank, eventually
from tests.maintenance.rig import sql

QUICK_SECONDS = 1
MAX_CALLS = Settings().max_calls


def one_item(**fields):
    return {"items": [{"content": "Hello.", **fields}]}


PAST_LIMITS = {
    "request": ("/memories", one_item(content="x" * 2**22), "4 MiB"),
    "items": ("/memories", {"items": [{"content": "Hello."}] * 1001}, "1000"),
    "query": ("/memories/recall", {"query": "x" * (2**15 + 1)}, "32 KB"),
    "tags": ("/memories", one_item(tags=[f"t{number}" for number in range(65)]), "64"),
    "metadata size": ("/memories", one_item(metadata={"a": "x" * 2**14}), "16 KB"),
    "metadata depth": (
        "/memories",
        one_item(metadata=reduce(lambda inner, _: {"a": inner}, range(9), 1)),
        "8 levels",
    ),
    "bank id": ("x" * 100 + "/memories", one_item(), "128"),
}


async def refused_quickly(limit, bank, path, body):
    started = time.monotonic()
    response = await bank.request("POST", path, json=body)
    seconds = time.monotonic() - started
    print(f"\n{limit}: {response.status_code} in {seconds * 1000:.0f} ms", end=" ")
    assert response.is_client_error and seconds < QUICK_SECONDS
    return response


@pytest.mark.parametrize("limit", PAST_LIMITS)
async def test_a_request_past_a_limit_is_refused_quickly_with_its_value(bank, limit):
    path, body, value = PAST_LIMITS[limit]
    assert value in (await refused_quickly(limit, bank, path, body)).json()["detail"]


async def test_a_batch_is_refused_while_its_bank_has_a_long_backlog(bank, database):
    await bank.retain("Hello.")
    backlog = """INSERT INTO jobs (bank, kind, records, due_at)
                 SELECT id, 'judge', '{}', now() + interval '1 day' FROM banks, generate_series(0, :jobs)
                 WHERE name = :name"""
    await sql(database, backlog, jobs=MAX_BACKLOG, name=bank.name)
    body = {"items": [{"content": f"Parcel {number} left."} for number in range(50)]}
    assert (await refused_quickly("backlog", bank, "/memories", body)).status_code == 429


async def test_a_flood_is_served_up_to_the_limit_and_the_rest_refused_at_once(server, bank, database):
    async def extra_are_answered():
        return sum(call.done() for call in calls) == extra

    extra = 72
    async with httpx2.AsyncClient(
        timeout=120, trust_env=False, limits=httpx2.Limits(max_connections=None)
    ) as wide:
        flooded = Bank(server, bank.name, wide)
        async with banks.writing(database, bank.name, create=True):  # holds up every write
            bodies = (one_item(content=f"Thanks {number}!") for number in range(MAX_CALLS + extra))
            calls = [asyncio.create_task(flooded.request("POST", "/memories", json=body)) for body in bodies]
            await eventually(extra_are_answered)
            assert (await refused_quickly("calls", bank, "/memories", one_item())).status_code == 429
        statuses = [response.status_code for response in await asyncio.gather(*calls)]
    assert statuses.count(200) == len(await bank.memories()) == MAX_CALLS
