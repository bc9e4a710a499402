"""Clients that write numbered parcels and keep a ledger, and the audit of a store against it."""

import asyncio
import itertools
import json
import re
import time
from collections import Counter

import httpx2

from keepwell.maintenance.runtime import open_database
from tests.harness import Bank
from tests.maintenance.rig import sql

PARCEL = re.compile(r"pk\d+x")
PATIENCE_SECONDS = 180
MCP_HEADERS = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-06-18"}
# How a tool says that it met an outage, as MCP has no status for that.
OUTAGE = re.compile(r"database is unavailable|connection is busy")


class Refused(Exception):
    """In a way that tells a client to try again."""


def checked(response):
    if response.status_code in (429, 503):
        assert response.json()["detail"] and response.headers["retry-after"]
        raise Refused(response.status_code)
    assert response.is_success, response.text
    return response.json()


async def call_tool(bank, tool, **arguments):
    """Without a client library, whose own work would be most of the soak's."""
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": tool, "arguments": arguments},
    }
    return checked(
        await bank.http.post(f"{bank.server.url}/mcp/{bank.name}/", json=call, headers=MCP_HEADERS)
    )


async def answer_of(bank, tool, **arguments):
    result = (await call_tool(bank, tool, **arguments))["result"]
    text = result["content"][0]["text"]
    if result.get("isError"):
        assert OUTAGE.search(text), text
        raise Refused("tool")
    return json.loads(text)


class Ledger:
    def __init__(self, servers, http):
        self.servers, self.http = servers, http
        self.numbers, self.turns = itertools.count(), itertools.count()
        self.acknowledged: list[str] = []
        self.writes = 0
        self.refusals = Counter()

    def parcels(self, many):
        return [f"pk{next(self.numbers)}x" for _ in range(many)]

    async def insist(self, name, request):
        """Repeat one request, on each server in turn, until it is answered."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            server = self.servers[next(self.turns) % len(self.servers)]
            try:
                return await request(Bank(server, name, self.http))
            except (Refused, httpx2.NetworkError, httpx2.RemoteProtocolError) as error:
                self.refusals[str(error) if isinstance(error, Refused) else "no answer"] += 1
                assert time.monotonic() < deadline
                await asyncio.sleep(0.1)

    async def note(self, name):
        """Retried as an agent would: the same call again, with no id."""
        [parcel] = self.parcels(1)
        await self.insist(
            name, lambda bank: answer_of(bank, "retain", content=f"Parcel {parcel} left the depot.")
        )
        return self._acknowledge([parcel])

    async def batch(self, name, many, **fields):
        parcels = self.parcels(many)
        # Most are questions, which found no belief: judging them all would be most of the soak's time.
        texts = [f"Courier: Parcel {parcels[0]} was signed for.", *(f"Where is {p}?" for p in parcels[1:])]
        items = [{"content": text, **fields} for text in texts]
        body = {"items": items, "operation_id": parcels[0]}

        async def post(bank):
            return checked(await bank.request("POST", "/memories", json=body))

        await self.insist(name, post)
        return self._acknowledge(parcels)

    def _acknowledge(self, parcels):
        self.acknowledged += parcels
        self.writes += 1
        return parcels[-1]

    async def expect(self, name, parcel):
        found = await self.insist(name, lambda bank: answer_of(bank, "recall", query=parcel))
        assert any(parcel in result["text"] for result in found["results"]), f"{parcel} was not recalled"

    async def audit(self, names):
        """Every acknowledged parcel is stored once, with a vector, and no job is left."""
        for name in names:
            bank = Bank(self.servers[0], name, self.http)
            # The clients write faster than beliefs are judged, so the backlog grows with the run.
            stats = await bank.settled(240 + self.writes)
            assert stats["failed_operations"] == 0
            findings = (await bank.rest("GET", "/doctor"))["findings"]
            assert [f for f in findings if f["state"] != "ok" and f["check"] != "conflicts"] == []
        async with open_database(self.servers[0].store) as database:
            texts = await sql(database, "SELECT text FROM memories")
            assert await sql(database, "SELECT count(*) FROM vectors") == [(len(texts),)]
            assert await sql(database, "SELECT kind FROM jobs") == []
        stored, acknowledged = (
            Counter(p for (text,) in texts for p in PARCEL.findall(text)),
            Counter(self.acknowledged),
        )
        assert not acknowledged - stored, "lost"
        assert not stored - acknowledged, "doubled"
        print(
            f"\n{self.writes} writes of {len(stored)} memories, none lost or doubled; retried: {dict(self.refusals)}"
        )
