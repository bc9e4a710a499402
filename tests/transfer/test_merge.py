from dataclasses import replace

import pytest

from keepwell.caller import Caller
from keepwell.exceptions import Forbidden
from keepwell.transfer.load import merge
from tests.transfer.rig import SAMPLE, after_header, exported, load, load_paths, records


async def merged(target, source, **body):
    return await target.rest("POST", "/merge", json={"source": source.name, **body})


async def test_beliefs_meet_in_the_order_in_which_they_were_said(bank, other):
    for text, time in (
        ("Deploys moved to Wednesday.", "2025-02-01"),
        ("Noor lives in Tromso.", "2025-01-01"),
    ):
        await bank.retain(text, timestamp=time)
    await bank.retain("Alice works at Google.", timestamp="2025-01-01")
    for text, time in (("Deploys are on Monday.", "2025-01-01"), ("Alice left Google.", "2025-03-01")):
        await other.retain(text, timestamp=time)
    home = await other.note("Noor lives in Tromso.", timestamp="2025-03-01")
    await other.call("revise", id=home, action="pin", reason="It sets meeting times.")

    report = await merged(bank, other)
    assert (report["memories"], report["beliefs"], report["joined"]) == (3, 2, 1)
    assert await bank.statuses() == {
        "Deploys are on Monday.": "superseded",
        "Deploys moved to Wednesday.": "active",
        "Alice works at Google.": "superseded",
        "Alice left Google.": "active",
        "Noor lives in Tromso.": "active",
    }
    [noor] = [belief for belief in records(await exported(bank), "observation") if "Noor" in belief["text"]]
    assert (noor["proof_count"], noor["pinned"]) == (2, True)
    assert "It sets meeting times." in [event.get("remark") for event in noor["history"]]
    assert len(await other.memories()) == 3


async def test_a_merge_keeps_times_documents_and_revisions_and_a_second_adds_nothing(bank, other, importer):
    await load(importer, other, SAMPLE.read_bytes())
    await bank.retain("The website runs on Hugo.", document_id="stack")
    assert (await merged(bank, other, dry_run=True))["memories"] == len(
        records(SAMPLE.read_bytes(), "memory")
    )
    assert len(await bank.memories()) == 1

    report = await merged(bank, other)
    assert (report["mental_models"], report["directives"], report["digests"]) == (1, 1, 1)
    await bank.settled()
    assert (await other.statuses()).items() <= (await bank.statuses()).items()
    assert "Hugo" in (await bank.call("read", id="stack"))["text"]
    assert "PostgreSQL" in (await bank.call("read", id=f"stack ({other.name})"))["text"]
    once = await exported(bank)
    times = [
        {(m["text"], m["said_at"], m["stored_at"], m.get("about_start")) for m in records(export, "memory")}
        for export in (SAMPLE.read_bytes(), once)
    ]
    assert times[0] < times[1]
    [digest] = records(once, "digest")
    assert digest["id"] in [memory.get("metadata", {}).get("digest") for memory in records(once, "memory")]

    await merged(bank, other)
    assert after_header(await exported(bank)) == after_header(once)


async def test_a_correction_follows_its_belief_into_the_one_that_it_joins(bank, other):
    await bank.retain("The office is in Oslo.", timestamp="2025-01-01")
    await bank.retain("Noor leads the platform team.", timestamp="2025-01-01")
    wrong = await other.note("The office is in Oslo.", timestamp="2025-02-01")
    await other.retain("Noor leads the platform team.", replaces=[wrong])
    await merged(bank, other)
    office, noor = await bank.beliefs()
    assert (office["status"], office["superseded_by"]) == ("superseded", noor["id"])
    history = records(await exported(bank), "observation")[0]["history"]
    assert {event.get("other") for event in history} == {None, noor["id"]}


async def test_what_either_bank_forgot_stays_out(bank, other, importer, tables_holding, tmp_path):
    await bank.call("forget", id=await bank.note("Alice left Kestrel."))
    await other.retain("Alice works at Initech.", timestamp="2025-01-01")
    await other.retain("Alice left Kestrel.", replaces=[(await other.beliefs())[0]["id"]])
    await other.call("forget", id=await other.note("The Kestrel alarm code is 4711."))
    assert (await merged(bank, other))["forgotten"] == 1
    assert await bank.statuses() == {"Alice works at Initech.": "active"}
    (tmp_path / "alarm.md").write_text("The Kestrel alarm code is 4711.")
    assert (await load_paths(importer, bank, tmp_path)).forgotten == 1
    assert await tables_holding("kestrel") == []


async def test_a_copy_knows_which_turns_were_digested(bank, other, importer):
    await bank.call("forget", id=await bank.note("A gap in the order of arrival."))
    turns = ["user: We decided to use uv because pip was slow.", "user: Never deploy on a Friday."]
    for turn in turns:
        await bank.load(
            [{"content": turn, "document_id": "chat", "update_mode": "append"}], origin="captured"
        )
        if turn == turns[0]:
            await bank.rest("POST", "/digests")
    await load(importer, other, await exported(bank))
    await other.rest("POST", "/digests")
    await other.settled()
    digests = records(await exported(other), "digest")
    assert [(digest["considered"], len(digest["items"])) for digest in digests] == [(1, 1), (1, 1)]


async def test_a_merge_needs_two_banks_that_the_key_opens(bank, other, importer):
    assert (await bank.request("POST", "/merge", json={"source": bank.name.upper()})).status_code == 422
    assert (await bank.request("POST", "/merge", json={"source": other.name})).status_code == 404
    with pytest.raises(Forbidden):
        await merge(
            replace(importer, caller=Caller("key", "admin", frozenset([bank.name]))), other.name, bank.name
        )
