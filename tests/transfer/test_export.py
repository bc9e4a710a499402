import io
import json

import pytest

from keepwell.caller import LOCAL, Caller
from keepwell.exceptions import InvalidInput
from keepwell.maintenance.runtime import open_services
from keepwell.settings import Settings
from keepwell.store.tables import metadata
from keepwell.transfer import format as fmt
from keepwell.transfer.export import export
from tests.fixtures.sample_bank import FORGOTTEN, fill
from tests.maintenance.rig import spare_database
from tests.transfer.rig import FIXTURES, SAMPLE, TOKEN, after_header, exists, exported, load, records

# Columns that are not in a record under their own name.
IMPLIED = {"bank", "observation", "model", "digest", "number", "serial", "belief_bank"}
RECOMPUTED = {"embedding", "length", "traits", "last_request"}
RECORD_OF = {
    "documents": fmt.DocumentRecord,
    "memories": fmt.MemoryRecord,
    "links": fmt.LinkRecord,
    "observations": fmt.BeliefRecord,
    "evidence": fmt.Quote,
    "history": fmt.Event,
    "rivalries": fmt.RivalryRecord,
    "doubts": fmt.DoubtRecord,
    "mental_models": fmt.ModelRecord,
    "mental_model_versions": fmt.ModelVersion,
    "directives": fmt.DirectiveRecord,
    "digests": fmt.DigestRecord,
    "digest_items": fmt.DigestItem,
    "marks": fmt.BookmarkRecord,
}


def test_every_table_and_column_of_a_bank_is_exported_or_said_not_to_be():
    tables = [name for name, table in metadata.tables.items() if "bank" in table.c]
    assert sorted(tables) == sorted([*fmt.EXPORTED, *fmt.REBUILT, *fmt.LEFT_BEHIND])
    for table, record in RECORD_OF.items():
        assert set(metadata.tables[table].c.keys()) - IMPLIED - RECOMPUTED <= set(record.model_fields)


def test_the_docs_name_every_field_of_the_format():
    manual = (FIXTURES.parents[1] / "docs" / "export-format.md").read_text(encoding="utf-8")
    fields = {field for record in fmt.Record.__subclasses__() for field in record.model_fields}
    assert [name for name in (*fmt.RECORDS, *fields) if f"`{name}`" not in manual] == []


async def test_a_bank_comes_back_byte_for_byte_and_goes_on_working(bank, importer):
    await fill(bank)
    first, beliefs = await exported(bank), await bank.beliefs()
    assert {json.loads(line)["record"] for line in first.splitlines()} == set(fmt.RECORDS)
    answer = await bank.recall("which day do we release?")
    await bank.rest("DELETE")

    await load(importer, bank, first)
    assert "Tromsø" in (await bank.texts("Noor"))[0]
    await bank.settled()
    assert after_header(await exported(bank)) == after_header(first)
    assert await bank.beliefs() == beliefs
    assert [hit["id"] for hit in await bank.recall("which day do we release?")] == [
        hit["id"] for hit in answer
    ]

    again = await load(importer, bank, first)
    assert (again.memories, again.unchanged) == (0, len(records(first, "memory")))
    assert after_header(await exported(bank)) == after_header(first)

    await bank.load([FORGOTTEN], origin="imported")
    assert await bank.texts("alarm code") == []
    superseded = (await bank.retain("Deploys moved from Wednesday to Thursday."))["superseded"]
    assert [belief["text"] for belief in superseded] == ["Deploys moved to Wednesday."]


async def test_the_first_format_comes_whole_into_an_external_database(server, bank):
    async with (
        spare_database(server) as url,
        open_services(Settings(database_url=url), work=False) as services,
    ):
        await load(services, bank, SAMPLE.read_bytes())
        file = io.BytesIO()
        await export(services.database, LOCAL, bank.name, "jsonl", file)
    copy = [json.loads(line) for line in after_header(file.getvalue().replace(bank.name.encode(), b"sample"))]
    waiting = [record["text"] for record in copy if record.pop("to_judge_again", False)]
    assert copy == [json.loads(line) for line in after_header(SAMPLE.read_bytes())]
    assert waiting == [
        each["text"] for each in records(SAMPLE.read_bytes(), "memory") if "retired_at" not in each
    ]


async def test_the_first_formats_beliefs_are_judged_again_and_keep_what_the_user_said(bank, importer):
    await load(importer, bank, SAMPLE.read_bytes())
    await bank.settled()
    after = await exported(bank)
    assert [memory.get("to_judge_again") for memory in records(after, "memory")] == [None] * len(
        records(SAMPLE.read_bytes(), "memory")
    )
    beliefs = {belief["text"]: belief for belief in records(after, "observation")}
    assert beliefs["Noor lives in Tromsø."]["pinned"]
    assert beliefs["Billing listens on port 8081."]["status"] == "retracted"
    assert beliefs["Never push to main."]["kind"] == "constraint"
    assert beliefs["Deploys moved to Wednesday."]["status"] == "active"


async def test_a_copy_beside_its_original_cites_its_own_ids(bank, other, importer):
    await load(importer, bank, SAMPLE.read_bytes())
    report = await load(importer, other, SAMPLE.read_bytes())
    assert "another bank uses" in report.notes[0]
    [original], [copy] = records(SAMPLE.read_bytes(), "bank"), records(await exported(other), "bank")
    assert f"_{original['tag']}".encode() not in await exported(other)
    assert f"_{copy['tag']}" in records(await exported(other), "mental_model")[0]["versions"][-1]["text"]


async def test_beliefs_that_were_still_to_come_are_formed_after_the_import(bank, other, importer):
    await bank.retain("Noor lives in Tromso.")
    lines = [json.loads(line) for line in (await exported(bank)).splitlines()]
    lines = [line | {"unjudged": True} if line["record"] == "memory" else line for line in lines]
    lines = [line for line in lines if line["record"] != "observation"]
    lines[-1]["records"] -= 1
    await load(importer, other, "\n".join(map(json.dumps, lines)).encode())
    await other.settled()
    assert await other.statuses() == {"Noor lives in Tromso.": "active"}


async def test_what_is_forgotten_is_in_no_export_and_no_earlier_export_brings_it_back(
    bank, importer, tables_holding
):
    await bank.retain("The vault key is in the Kestrel drawer. Lunch is served at noon.", document_id="d")
    note = await bank.note("The vault key is in the Kestrel drawer.", document_id="d")
    await bank.retain("Where is the vault key?", mental_model="vault")
    await bank.settled()
    earlier = await exported(bank)
    await bank.call("forget", id=note)
    await bank.call("forget", id=records(earlier, "mental_model")[0]["id"])
    for form in ("jsonl", "markdown"):
        assert b"Kestrel" not in await exported(bank, params={"format": form})
    report = await load(importer, bank, earlier)
    assert (report.memories, report.forgotten) == (0, 1)
    assert await tables_holding("kestrel") == []


async def test_a_later_export_brings_a_copy_up_to_date(bank, other, importer):
    await bank.retain("The cache runs on Redis.", document_id="stack")
    await bank.retain("Ada: Hello there.", document_id="chat")
    rule = await bank.note("Never push to main.")
    await load(importer, other, await exported(bank))
    await bank.retain("The queue runs on PostgreSQL.", document_id="stack")
    await bank.retain("Bo: Good morning.", document_id="chat", update_mode="append")
    await bank.call("revise", id=rule, action="retract")
    report = await load(importer, other, await exported(bank))
    await other.settled()
    assert (report.memories, report.documents, report.replaced) == (2, 0, 1)
    assert await other.statuses() == await bank.statuses()
    for name in ("stack", "chat"):
        assert (await other.call("read", id=name))["text"] == (await bank.call("read", id=name))["text"]


async def test_an_export_passes_the_defense_of_the_bank_that_takes_it(bank, other, importer, tables_holding):
    await other.rest("PUT", json={"policy": {"defense": "warn"}})
    await other.retain(
        f"The deploy token is {TOKEN}. Noor lives in Tromso.", metadata={"t": TOKEN}, tags=[TOKEN]
    )
    await bank.rest("PUT", json={"policy": {"defense": "block"}})
    with pytest.raises(InvalidInput, match=r"line 3: .*github_token"):
        await load(importer, bank, await exported(other))
    assert await bank.memories() == []

    await bank.rest("PUT", json={"policy": {"defense": "redact"}})
    assert (await load(importer, bank, await exported(other))).redacted == ["github_token"]
    assert await tables_holding(TOKEN[4:]) == []
    assert "Noor lives in Tromso." in [belief["evidence"][0]["quote"] for belief in await bank.beliefs()]
    assert (await load(importer, bank, await exported(other))).memories == 0


async def test_a_dry_run_and_a_bad_last_line_leave_no_bank(bank, importer):
    assert (await load(importer, bank, SAMPLE.read_bytes(), dry_run=True)).beliefs > 5
    with pytest.raises(InvalidInput, match="cut off"):
        await load(importer, bank, SAMPLE.read_bytes()[:-9])
    assert not await exists(bank)


async def test_a_key_below_admin_gets_no_erasure_hashes_and_no_name_of_another_bank(bank, other, database):
    await bank.rest("PUT", f"/links/{other.name}")
    await bank.call("forget", id=await bank.note(FORGOTTEN))
    file = io.BytesIO()
    await export(database, Caller("reader", "read", frozenset([bank.name])), bank.name, "jsonl", file)
    assert b"erasure" not in file.getvalue()
    assert other.name.encode() not in file.getvalue()


async def test_markdown_shows_what_holds_apart_from_what_does_not(bank, importer):
    await load(importer, bank, SAMPLE.read_bytes())
    page = (await exported(bank, params={"format": "markdown"})).decode()
    sections = dict(part.split("\n", 1) for part in page.split("\n## ")[1:])
    assert "- Noor lives in Tromsø. (pinned, " in sections["Beliefs"]
    assert "Deploys are on Monday." in sections["Superseded beliefs"]
    assert "### stack" in sections["Documents"]
    assert "Redis" not in sections["Documents"]


async def test_a_day_is_shown_as_it_was_for_the_speaker_also_after_a_move(bank, other, importer):
    evening = "2026-05-11T19:30:00-07:00"
    await bank.retain("The dentist appointment is tomorrow.", timestamp=evening, kind="constraint")
    await load(importer, other, await exported(bank))
    for each in (bank, other):
        for types in (["world"], ["observation"]):
            [found] = (await each.call("recall", query="dentist appointment", types=types))["results"]
            assert found["date"] == "2026-05-11"
        assert evening in json.dumps(await each.call("read", id=found["id"]))
        assert "2026-05-12" not in json.dumps(await each.call("brief"))


async def test_a_beliefs_period_and_history_are_in_the_speakers_days(bank):
    times = [f"2026-{month}-11T19:30:00-07:00" for month in ("03", "04", "05")]
    for text, said_at in zip(
        ["Deploys are on Monday."] * 2 + ["Deploys moved to Wednesday."], times, strict=True
    ):
        await bank.retain(text, timestamp=said_at)
    old = await bank.call("read", id=(await bank.beliefs())[0]["id"])
    assert (old["held_from"], old["held_until"]) == (times[0], times[2])
    assert [change["said_at"] for change in old["history"]] == times
    outline = (await bank.call("reflect", query="Which day are deploys?"))["text"]
    for text in (outline, (await exported(bank, params={"format": "markdown"})).decode()):
        assert "2026-03-11 to 2026-05-11" in text
