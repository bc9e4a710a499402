"""`export-1-beliefs.jsonl` was written by the first release, whose judge reworded claims and retired true ones."""

import json
from pathlib import Path

from keepwell.beliefs.judging import rejudge_stored
from keepwell.maintenance.runtime import open_services
from keepwell.store import banks, memories
from keepwell.store.filters import EVERYTHING

EXPORT = Path(__file__).parents[1] / "fixtures" / "export-1-beliefs.jsonl"
RECORDS = [json.loads(line) for line in EXPORT.read_text(encoding="utf-8").splitlines()]
# Each belief as it was, and as it is once it has been judged again.
JUDGED_AGAIN = {
    "The user prefers small PRs.": (None, "active"),
    "The user now prefers bun over pnpm.": (None, "active"),
    "Don't hide warnings from the compiler.": (
        "Don't hide warnings from the compiler; fix the real problem.",
        "active",
    ),
    "Don't hide fix the real problem.": ("fix the real problem.", "retracted"),
    "The user told the user not to push to main.": ("The user told me not to push to main.", "active"),
    "Standup is at 9:30.": (None, "superseded"),
    "Standup moved to 10:00.": (None, "active"),
    "The app runs on Android.": (None, "active"),
    "The app runs on iOS.": (None, "active"),
    "Alice works at Google.": (None, "active"),
    "The user lives in Oslo.": ("I live in Oslo.", "active"),
    "Our approach to scaling is bigger machines.": (None, "superseded"),
    "Shard by tenant.": (None, "active"),
    "Mia plays the cello.": ("Mia plays the cello", "active"),
    "Tom owns the billing service.": (None, "retracted"),
    "The orders table has no index.": (None, "retracted"),
}


async def test_an_old_export_is_judged_again_and_keeps_its_ids_and_every_ruling(server, bank):
    assert server.run("import", "--bank", bank.name, EXPORT).returncode == 0
    await bank.settled()
    now = {belief["id"]: belief for belief in await bank.beliefs()}
    was = {record["id"]: record["text"] for record in RECORDS if record["record"] == "observation"}
    assert now.keys() == was.keys()
    assert {was[id_]: (b["text"], b["status"]) for id_, b in now.items()} == {
        old: (new or old, status) for old, (new, status) in JUDGED_AGAIN.items()
    }
    by_old_text = {was[id_]: belief for id_, belief in now.items()}
    assert by_old_text["The user lives in Oslo."]["pinned"]
    assert by_old_text["Alice works at Google."]["proof_count"] == 2
    last = (await bank.call("read", id=by_old_text["The user prefers small PRs."]["id"]))["history"][-1]
    assert (last["event"], last["reason"].endswith("judged again")) == ("restored", True)
    assert "The orders table has no index." in (await bank.texts("orders table index"))[0]

    # A job that was cut short runs again from its start.
    async with open_services(server.store, work=False) as services:
        async with services.database.read() as db:
            number = (await banks.find(db, bank.name)).id
            ids = await memories.matching(db, number, EVERYTHING, 100)
        await rejudge_stored(services, number, sorted(ids))
    assert {belief["id"]: belief for belief in await bank.beliefs()} == now
