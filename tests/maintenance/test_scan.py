import base64
import json
import random

import pytest
from sqlalchemy import Text
from sqlalchemy.dialects.postgresql import JSONB

from keepwell.maintenance.scan import FIELDS
from keepwell.operations.rewriting import REWRITTEN
from keepwell.store.tables import metadata

TOKEN = "ghp_" + "k3Jd8sLq0Zx7Vb2Nm5Tr9Wy4Pc6Hf1Ga8EuQ"
REBUILT = {"postings", "entities", "aliases", "mentions"}
HASHES = {"marks"}
# Words of Keepwell's own, hashes and counts.
NO_USERS_WORDS = set(
    """kind type origin status event verdict mode fingerprint digest last_request state check_name steps
    cancelled_jobs""".split()
)


@pytest.fixture
async def bank(bank):
    await bank.rest("PUT", json={"policy": {"defense": "warn"}})
    return bank


async def scan(bank, **body):
    return await bank.rest("POST", "/scan", json=body)


def test_the_scan_reads_every_column_that_can_hold_a_users_words():
    read = {(f.table, column) for f in FIELDS for column in (*f.texts, *f.names, *f.tags, *f.json)}
    read |= {("memories", column) for column in REWRITTEN} | {("evidence", "wording")}
    textual = {
        (name, column.name)
        for name, table in metadata.tables.items()
        for column in table.c
        if "bank" in table.c and name not in REBUILT | HASHES and column.name not in NO_USERS_WORDS
        if isinstance(getattr(column.type, "item_type", column.type), Text | JSONB)
    }
    assert textual - read == {("digests", "source"), ("digest_items", "role")}


async def test_a_scan_leaves_the_secret_in_no_table(bank, tables_holding):
    await bank.rest("PUT", json={"name": f"Ops {TOKEN}", "mission": f"Deploy with {TOKEN}."})
    fields = {"context": TOKEN, "tags": [TOKEN], "metadata": {TOKEN: [TOKEN]}}
    note = await bank.note(f"The deploy token is {TOKEN}.", **fields)
    await bank.call("revise", id=note, action="pin", reason=f"Needed: {TOKEN}")
    page = f"# Using {TOKEN}\n\n" + "\n\n".join(f"Step {n} takes a while. " * 30 for n in range(3))
    for content in (page, json.dumps([{"role": "user", "content": f'My "key" is {TOKEN}'}])):
        await bank.retain(content, document_id=f"notes {TOKEN}")
    await bank.rest("POST", "/memories", json={"items": [{"content": "Hello"}], "operation_id": TOKEN})
    await bank.rest(
        "POST", "/directives", json={"name": TOKEN, "content": f"Never say {TOKEN}", "tags": [TOKEN]}
    )
    await bank.retain(f"What is the deploy token {TOKEN} for?", mental_model=f"about {TOKEN}")
    await bank.settled()
    holding = await tables_holding(TOKEN[4:])
    assert len(holding) >= 10

    rehearsed = await scan(bank, dry_run=True)
    assert await tables_holding(TOKEN[4:]) == holding
    assert TOKEN[4:] not in json.dumps(rehearsed)
    assert await scan(bank) == rehearsed | {"dry_run": False}
    assert await tables_holding(TOKEN[4:]) == []
    assert TOKEN not in json.dumps(await bank.rest("GET"))
    assert list(rehearsed["kinds"]) == ["github_token"]
    assert (await bank.settled())["failed_operations"] == 0
    assert (await scan(bank))["records"] == 0


async def test_beliefs_keep_their_ids_pins_history_and_quotes(bank):
    await bank.retain("Noor lives in Oslo.", timestamp="2025-01-01")
    note = await bank.note(f"The deploy token is {TOKEN}. Noor lives in Tromso.")
    await bank.call("revise", id=note, action="pin")
    before = await bank.beliefs()
    history = await bank.rest("GET", f"/observations/{before[1]['id']}/history")
    await scan(bank)
    await bank.settled()

    def masked(value):
        return json.loads(json.dumps(value).replace(TOKEN, "[REDACTED:github_token]"))

    assert await bank.beliefs() == masked(before) != before
    assert await bank.rest("GET", f"/observations/{before[1]['id']}/history") == masked(history)
    by_meaning = await bank.rest(
        "POST", "/memories/recall", json={"query": "deploy token", "lanes": ["semantic"]}
    )
    assert "[REDACTED:github_token]" in by_meaning["results"][0]["text"]


async def test_a_key_that_was_split_over_passages_is_masked_in_all(bank, tables_holding):
    lines = base64.encodebytes(random.Random(1).randbytes(2400)).decode().splitlines()
    fence = "-----{} RSA PRIVATE " + "KEY-----"
    key = "\n".join([fence.format("BEGIN"), *lines, fence.format("END")])
    stored = await bank.retain(f"The server key follows.\n\n{key}\n\nLunch is at noon.", document_id="key")
    assert len(stored["memory_ids"]) > 2
    await scan(bank)
    for line in lines[::5] + lines[-1:]:
        assert await tables_holding(line[:12]) == []
    assert "Lunch is at noon." in (await bank.call("read", id="key"))["text"]


async def test_a_new_pattern_reaches_digests_and_what_was_drawn_from_a_turn(bank, tables_holding):
    turn = "user: We decided to use badge QX991234 for the lab because the old one broke."
    await bank.load([{"content": turn, "document_id": "chat"}], origin="captured")
    assert (await bank.rest("POST", "/digests"))["kept"] == 1
    await bank.rest("PUT", json={"policy": {"defense_patterns": {"badge": r"QX\d{6}"}}})
    await bank.settled()
    assert "digest_items" in await tables_holding("qx991234")
    await scan(bank)
    assert await tables_holding("991234") == []
    assert (await bank.rest("GET", "/digests"))["items"][0]["kept"] == 1


async def test_hashes_and_ordinary_text_are_left_alone(bank):
    await bank.retain("Commit 3f2a9c1d8e7b6a5f4c3d2e1f0a9b8c7d6e5f4a3b fixed the password form.")
    assert (await scan(bank)).items() >= {"memories_read": 1, "records": 0, "note": None}.items()
