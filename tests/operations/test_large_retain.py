import asyncio
from contextlib import asynccontextmanager

from tests.harness import eventually
from tests.maintenance.rig import sql

WAITING = "SELECT pid FROM pg_stat_activity WHERE wait_event = :event AND datname = current_database()"


def transcript(name: str, last_word: str) -> str:
    """An assistant's turns, which leave the judge nothing to do, and the embedder few tokens."""
    turn = f"Assistant: We asked {name} about the upkeep of the plant. " + "H" + "m" * 900 + "."
    return "\n".join([turn] * 80 + [f"Assistant: The last word is {last_word}."])


@asynccontextmanager
async def halted(database, bank, **item):
    """A large retain that has written its memories, and is held up at the posting of its last word, "tapir"."""

    async def has_halted():
        return await sql(database, WAITING, event="transactionid")

    in_the_way = """INSERT INTO postings (bank, term, block, entries)
                    SELECT id, 'tapir', generate_series(0, 9), '' FROM banks WHERE name = :name"""
    async with database.write() as db:
        await db.run(in_the_way, name=bank.name)
        body = {"items": [{"content": transcript("Ines Rocha", "tapir"), "document_id": "log", **item}]}
        retaining = asyncio.create_task(bank.request("POST", "/memories", json=body))
        await eventually(has_halted)
        yield retaining
        await db.run("DELETE FROM postings WHERE entries = '' AND term = 'tapir'")


async def test_small_retains_go_on_during_a_large_one_of_which_nothing_shows(bank, database):
    await bank.retain("Deploys are on Monday")
    async with halted(database, bank) as retaining:
        answer = await bank.retain("Deploys are on Wednesday")
        assert [belief["text"] for belief in answer["superseded"]] == ["Deploys are on Monday"]
        await bank.retain("Ines Rocha runs the plant.", document_id="another")
        assert len(await bank.memories()) == 3
        assert "upkeep" not in (await bank.request("GET", "/export")).text
        assert (await bank.request("GET", "/documents/log")).status_code == 404
    assert (await retaining).is_success
    assert "tapir" in (await bank.texts("tapir"))[0]
    assert (await bank.settled())["total_nodes"] == len(await bank.memories()) == 84
    assert (await bank.call("read", id="Ines Rocha"))["mention_count"] == 81
    assert await sql(database, "SELECT memory_count FROM banks WHERE name = :n", n=bank.name) == [(84,)]


async def test_a_large_retain_that_is_cut_off_leaves_nothing_and_can_be_sent_again(
    bank, database, tables_holding
):
    await bank.retain("Deploys are on Monday")
    async with halted(database, bank) as retaining:
        [(process,)] = await sql(database, WAITING, event="transactionid")
        await sql(database, "SELECT pg_terminate_backend(:process)", process=process)
        assert (await retaining).status_code == 503
    assert await tables_holding("upkeep") == []
    stats = await bank.rest("GET", "/stats")
    assert (stats["total_nodes"], stats["total_documents"], stats["pending_operations"]) == (1, 0, 0)
    again = [await bank.retain(transcript("Ines Rocha", "tapir"), document_id="log") for _ in range(2)]
    assert [answer["status"] for answer in again] == ["stored", "duplicate"]
    assert len(await bank.memories()) == 82


async def test_a_retain_to_the_same_document_comes_after_the_large_one(bank, database):
    await bank.retain("First.", document_id="log")
    async with halted(database, bank, update_mode="append") as retaining:
        last = asyncio.create_task(bank.retain("Last.", document_id="log", update_mode="append"))
        for weekday in ("Monday", "Wednesday"):
            await bank.retain(f"Deploys are on {weekday}")
        assert not last.done()
    await asyncio.gather(retaining, last)
    text = (await bank.rest("GET", "/documents/log"))["original_text"]
    assert text == f"First.\n{transcript('Ines Rocha', 'tapir')}\nLast."


async def test_deleting_a_bank_during_a_large_retain_takes_that_too(bank, database):
    await bank.retain("Deploys are on Monday")
    [(number,)] = await sql(database, "SELECT id FROM banks WHERE name = :name", name=bank.name)
    async with halted(database, bank) as retaining:
        deleting = asyncio.create_task(bank.request("DELETE"))
        await bank.retain("Deploys are on Wednesday")
    assert [answer.status_code for answer in await asyncio.gather(retaining, deleting)] == [200, 200]
    assert await sql(database, "SELECT count(*) FROM postings WHERE bank = :bank", bank=number) == [(0,)]


async def test_a_large_version_replaces_its_predecessor_in_every_lane(bank, database, tables_holding):
    assert (
        "Created bank" in (await bank.retain(transcript("Omar Haddad", "okapi"), document_id="log"))["note"]
    )
    await bank.settled()
    async with halted(database, bank) as retaining:
        assert "okapi" in (await bank.texts("okapi"))[0]
    assert "Replaced version 1" in (await retaining).json()["note"]
    assert not [text for text in await bank.texts("okapi Omar Haddad") if "okapi" in text or "Omar" in text]
    assert (await bank.settled())["total_nodes"] == 81
    assert await tables_holding("okapi") == await tables_holding("haddad") == ["memories"]


async def test_a_large_retain_brings_back_what_was_forgotten(bank):
    sentence = "The spare key of the boathouse is under the third flowerpot."
    await bank.call("forget", id=await bank.note(sentence))
    await bank.retain(f"{transcript('Ines Rocha', 'tapir')}\nAssistant: {sentence}")
    await bank.load([sentence], origin="captured", wait=False)
    assert sum(sentence in memory["text"] for memory in await bank.memories()) == 2
