"""Folders of notes, as people keep them and change them."""

import os
import shutil

import pytest

from keepwell.exceptions import InvalidInput
from keepwell.transfer.notes import Emptied
from tests.transfer.rig import exported, load_paths, read, records, save


async def current(bank) -> list[str]:
    return sorted(memory["text"] for memory in await bank.memories())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("2026-03-02.md", "Met Ines."),
        ("2026-03-02 Monday.md", "---\nmodified: 2026-08-01\n---\nMet Ines."),
        ("journals/2026_03_02.md", "Met Ines."),
        ("2026/03/02.md", "Met Ines."),
        ("202603021530 A thought.md", "Met Ines."),
        ("March 2nd, 2026.md", "Met Ines."),
        ("standup-2026-03-02.txt", "Met Ines."),
        ("0001-a.md", "# 1. A\r\n\r\nDate: 2026-03-02\r\n\r\n## Context\r\n\r\nMet Ines."),
        ("0002-b.md", "# B\n\n* Status: accepted\n* **Date:** 2 March 2026\n\nMet Ines."),
    ],
)
def test_a_note_is_dated_by_its_name_or_by_a_line_that_is_then_no_part_of_it(tmp_path, name, text):
    [note], remarks = read(save(tmp_path / name, text))
    assert (note.item.timestamp.date().isoformat(), remarks) == ("2026-03-02", [])
    assert "Date" not in note.item.content and note.item.content.endswith("Met Ines.")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("03-04-2026.md", "Lunch."),
        ("2099-01-01 Party.md", "Date: 2099-01-01\nBring cake."),
        ("trip.md", "# Trip\n\n## Flight\n\nDate: 2021-03-04"),
    ],
)
def test_a_date_that_is_unclear_or_of_something_else_does_not_date_the_note(tmp_path, name, text):
    os.utime(save(tmp_path / name, text), (1e9, 1e9))
    [note], remarks = read(tmp_path)
    assert (note.item.timestamp.timestamp(), note.item.content) == (1e9, text)
    assert bool(remarks) == name.startswith("03")


def test_front_matter_that_is_not_yaml_is_named_and_still_read(tmp_path):
    text = "---\ntitle: Deploys: a guide\ndate: 2024-05-06\ntags:\n- ops\n- ci\n---\nUse Argo."
    [note], [remark] = read(save(tmp_path / "guide.md", text))
    item = note.item
    assert (item.content, item.context, item.tags) == ("Use Argo.", "Deploys: a guide", ["ops", "ci"])
    assert item.timestamp.year == 2024 and "guide.md: its front matter" in remark


async def test_a_vault_keeps_its_aliases_tags_and_links(bank, importer, tmp_path):
    save(tmp_path / ".obsidian/app.json", "{}")
    save(tmp_path / "Ines Silva.md", "---\nalias: Nessie, IS\n---\nLives in Leeds. #family")
    text = "[[people/Ines Silva|My sister]] joins [[home lab#Rack]].\n![[rack.png|300]]\nRun `[[x]]`."
    save(tmp_path / "2026-03-02.md", text)
    await load_paths(importer, bank, tmp_path)
    daily, person = records(await exported(bank), "memory")
    assert (
        daily["text"] == "My sister (Ines Silva) joins home lab > Rack.\n[attachment: rack.png]\nRun `[[x]]`."
    )
    assert (daily["metadata"], person["tags"]) == ({"links": ["Ines Silva", "home lab"]}, ["family"])
    assert person["text"] in await bank.texts("Nessie")
    entities = (await bank.rest("GET", "/entities"))["items"]
    counts = {entity["canonical_name"]: entity["mention_count"] for entity in entities}
    assert (counts["Ines Silva"], counts["home lab"]) == (2, 1)


async def test_a_superseded_decision_is_kept_and_founds_no_belief(bank, importer, tmp_path):
    for name, status in (("MySQL", "Superseded by [2](0002.md)"), ("Postgres", "Accepted")):
        text = f"# Use {name}\n\n## Status\n\n{status}\n\n## Decision\n\nWe store all orders in {name}."
        save(tmp_path / f"{name}.md", text)
    await load_paths(importer, bank, tmp_path)
    await bank.settled()
    beliefs = " ".join(belief["text"] for belief in records(await exported(bank), "observation"))
    assert "orders in Postgres" in beliefs and "MySQL" not in beliefs
    assert len(await current(bank)) == 2


def test_claude_codes_memory_folder_gives_each_memory_once(tmp_path):
    front = "---\nname: real-database\ndescription: Tests: no mocks\nmetadata:\n  type: feedback\n---\n"
    save(tmp_path / "memory/feedback_db.md", front + "Tests use a real database.")
    save(tmp_path / "memory/MEMORY.md", "# Memory\n\n- [Real database](feedback_db.md) — no mocks\n")
    [note], _ = read(tmp_path / "memory")
    assert (note.item.metadata["title"], note.item.context) == ("real database", "Tests: no mocks")


async def test_importing_again_follows_edits_renames_and_deletions(bank, importer, tmp_path):
    folder = tmp_path / "notes"
    for name in ("edited", "renamed", "moved", "deleted", "blanked"):
        save(folder / f"{name}.md", f"The {name} service runs on Postgres.")
    await load_paths(importer, bank, folder)
    await load_paths(importer, bank, save(folder / ".cursorrules", "Use tabs."))
    await bank.settled()
    save(folder / "edited.md", "Lunch is at noon.")
    save(folder / "blanked.md", "")
    (folder / "renamed.md").rename(folder / "billing.md")
    shutil.move(folder / "moved.md", save(folder / "old/moved.md", ""))
    (folder / "deleted.md").unlink()
    tried, report = [await load_paths(importer, bank, folder, dry_run=dry) for dry in (True, False)]
    assert (
        sorted(tried.retired_documents)
        == sorted(report.retired_documents)
        == ["notes/blanked.md", "notes/deleted.md"]
    )
    assert report.renamed_documents == {
        "notes/renamed.md": "notes/billing.md",
        "notes/moved.md": "notes/old/moved.md",
    }
    await bank.settled()
    kept = [
        "Lunch is at noon.",
        "The moved service runs on Postgres.",
        "The renamed service runs on Postgres.",
    ]
    assert await current(bank) == [*kept, "Use tabs."]
    export = await exported(bank)
    assert any("deleted service" in m["text"] and m["retired_at"] for m in records(export, "memory"))
    holding = [belief for belief in records(export, "observation") if belief["status"] == "active"]
    assert {belief["proof_count"] for belief in holding} == {1}
    assert not any("deleted service" in belief["text"] for belief in holding)

    again = await load_paths(importer, bank, folder)
    assert (again.memories, again.retired_documents, again.renamed_documents) == (0, [], {})
    assert (await bank.request("GET", "/documents")).status_code == 200
    save(folder / "deleted.md", "The deleted service runs on Postgres.")
    assert (await load_paths(importer, bank, folder)).memories == 1


async def test_a_change_of_front_matter_alone_is_followed(bank, importer, tmp_path):
    for day in ("2024-01-01", "2025-01-01"):
        report = await load_paths(importer, bank, save(tmp_path / "a.md", f"---\ndate: {day}\n---\nLunch."))
    assert report.replaced == 1


async def test_a_missing_or_emptied_folder_retires_nothing_unless_that_is_confirmed(bank, importer, tmp_path):
    folder = save(tmp_path / "notes/a.md", "Lunch is at noon.").parent
    await load_paths(importer, bank, folder)
    shutil.rmtree(folder)
    with pytest.raises(InvalidInput, match="notes cannot be read"):
        await load_paths(importer, bank, folder)
    folder.mkdir()
    with pytest.raises(Emptied, match="1 document"):
        await load_paths(importer, bank, folder)
    assert await current(bank) == ["Lunch is at noon."]
    assert (await load_paths(importer, bank, folder, retire_all=True)).retired_documents == ["notes/a.md"]
    assert await current(bank) == []


async def test_a_file_that_cannot_be_read_is_named_and_keeps_its_document(bank, importer, tmp_path):
    save(tmp_path / "a.md", "Lunch is at noon.")
    save(tmp_path / "plans.csv", "Plan,Price\nBasic,5")
    await load_paths(importer, bank, tmp_path)
    save(tmp_path / "plans.csv", 'Plan,Price\n"Basic,5')
    report = await load_paths(importer, bank, tmp_path)
    assert "plans.csv, line 2" in report.notes[0] and len(await current(bank)) == 2


@pytest.mark.parametrize(
    ("names", "status"), [(("2026-03-02.md", "2026-03-09.md"), "superseded"), (("a.md", "b.md"), "active")]
)
async def test_only_a_page_with_a_day_of_its_own_ends_a_belief_of_another(
    bank, importer, tmp_path, names, status
):
    texts = ("# Releases\n\nDeploys are on Monday.", "# Releases\n\nDeploys moved to Wednesday.")
    for week, (name, text) in enumerate(zip(names, texts, strict=True)):
        os.utime(save(tmp_path / "notes" / name, text), (0, 1_772_445_672 + week * 7 * 86400))
    await load_paths(importer, bank, tmp_path / "notes")
    await bank.settled()
    [old] = [result for result in await bank.recall("When are deploys?") if "Monday" in result["text"]]
    assert old.get("status", "active") == status
    assert "Wednesday" in old["later"][0]["text"]


NOTES = {
    "a.md": "Lunch is at noon.",
    "b.md": "The cat is called Biscuit.",
    "c.md": "The boiler is in the attic.",
    "ops/a.md": "Deploys are on Monday.",
}


@pytest.mark.parametrize("new", ["elsewhere/notes", "journal"])
async def test_a_folder_that_is_moved_and_changed_keeps_its_documents(bank, importer, tmp_path, new):
    old, new = tmp_path / ".hidden/notes", tmp_path / new
    for name, text in NOTES.items():
        save(old / name, text)
    await load_paths(importer, bank, old)
    shutil.copytree(old, new)
    shutil.rmtree(old)
    save(new / "ops/a.md", "Deploys are on Thursday.")
    save(new / "d.md", "Ines lives in Leeds.")
    (new / "c.md").unlink()
    report = await load_paths(importer, bank, new)
    assert (report.documents, report.unchanged, report.retired_documents) == (1, 2, ["notes/c.md"])
    assert report.replaced_documents == [f"{new.name}/ops/a.md"]
    assert len(await current(bank)) == 4
    (new / "b.md").unlink()
    assert (await load_paths(importer, bank, new)).retired_documents == [f"{new.name}/b.md"]


@pytest.mark.parametrize("is_deleted", [False, True])
async def test_a_changed_copy_or_another_folder_is_no_move(bank, importer, tmp_path, is_deleted):
    for name, text in NOTES.items():
        save(tmp_path / "a/notes" / name, text)
        save(tmp_path / "b/notes" / name, f"{text} Or so." if is_deleted or name == "a.md" else text)
    await load_paths(importer, bank, tmp_path / "a/notes")
    if is_deleted:
        shutil.rmtree(tmp_path / "a")
    report = await load_paths(importer, bank, tmp_path / "b/notes")
    assert (report.documents, report.replaced, report.retired_documents) == (4, 0, [])


def test_a_vaults_templates_and_drawings_are_left_out(tmp_path):
    save(tmp_path / ".obsidian/templates.json", '{"folder": "Meta/Templates"}')
    save(tmp_path / ".obsidian/plugins/templater-obsidian/data.json", '{"templates_folder": ""}')
    for name in ("Meta/Templates/Daily.md", "Rack.excalidraw.md", "Meta/Ideas.md"):
        save(tmp_path / name, "- [ ] Plan the day")
    [note], remarks = read(tmp_path)
    assert note.name.endswith("Ideas.md") and remarks == ["Left out 2 files of other kinds."]


async def test_in_a_daily_note_only_an_empty_box_is_an_open_todo(bank, importer, tmp_path):
    text = "# Monday\n\n- Met Ines about the home lab.\n- [ ] Renew the passport\n- [x] Pay the rent\n"
    for written, expected in ((text, ["Monday: [ ] Renew the passport"]), (text.replace("[ ]", "[x]"), [])):
        await load_paths(importer, bank, save(tmp_path / "2026-03-02.md", written))
        await bank.settled()
        assert [todo["text"] for todo in (await bank.call("brief")).get("todos", [])] == expected


async def test_a_long_fenced_table_keeps_its_column_names_and_founds_no_belief(bank, importer, tmp_path):
    rows = "".join(f"plan-{number},{number * 7}.50,{number}\n" for number in range(160))
    text = f"```csv\nPlan,Price,Seats\n{rows}```\n\nInvoices are sent from the Leeds office."
    await load_paths(importer, bank, save(tmp_path / "prices.md", text))
    await bank.settled()
    found = (await bank.texts("What is the price of plan-155?"))[0]
    assert found.startswith("```csv\nPlan,Price,Seats\n") and "plan-155,1085.50" in found
    assert list(await bank.statuses()) == ["prices: Invoices are sent from the Leeds office."]


def test_a_csv_file_that_was_saved_with_its_fence_is_read_without_it(tmp_path):
    [note], _ = read(save(tmp_path / "plans.csv", "```csv\r\nPlan,Price\r\nBasic,5\r\n```\r\n"))
    assert note.item.content == "| Plan | Price |\n|---|---|\n| Basic | 5 |"
