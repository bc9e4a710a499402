import json
import os
from itertools import pairwise

import pytest

from keepwell.arguments import MAX_REQUEST_BYTES
from keepwell.exceptions import InvalidInput, TooLarge
from keepwell.transfer import load as loading
from keepwell.transfer import notes
from tests.maintenance.rig import sql
from tests.transfer.rig import TOKEN, exists, exported, load, load_paths, records

MEM0 = {
    "count": 5,
    "next": "page=2",
    "results": [
        {
            "id": "a1",
            "memory": "Alex lives in Berlin",
            "user_id": "alex",
            "categories": ["personal_details"],
            "metadata": {"channel": "chat"},
            "created_at": "2024-07-20T01:30:36.275141-07:00",
            "updated_at": None,
        },
        {"id": "a2", "memory": "Is on a diet", "createdAt": "2024-01-01", "expirationDate": "2024-02-01"},
    ],
}
HINDSIGHT = {
    "items": [
        {
            "id": "h1",
            "text": "Bo runs billing.",
            "context": "",
            "date": "",
            "mentioned_at": "2025-01-05T10:00:00Z",
        },
        {"id": "h2", "text": "Bo is busy.", "fact_type": "observation", "source_memory_ids": ["h1"]},
        {"id": "h3", "text": "Bo runs search.", "fact_type": "world", "state": "invalidated"},
    ],
    "total": 3,
}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


async def stored(bank) -> dict[str, dict]:
    export = await exported(bank)
    names = {document["id"]: document["name"] for document in records(export, "document")}
    return {names[m["document"]]: m for m in records(export, "memory") if "retired_at" not in m}


async def test_listings_keep_times_tags_and_metadata_and_say_what_was_left_out(bank, importer, tmp_path):
    report = await load_paths(
        importer, bank, write(tmp_path / "m.json", MEM0), write(tmp_path / "h.json", HINDSIGHT)
    )
    found = await stored(bank)
    assert list(found) == ["mem0:a1", "hindsight:h1"]
    assert (
        found["mem0:a1"].items()
        >= {
            "said_at": "2024-07-20T08:30:36.275141Z",
            "tags": ["user:alex", "personal_details"],
            "metadata": {"channel": "chat"},
            "origin": "imported",
        }.items()
    )
    assert found["hindsight:h1"]["said_at"] == "2025-01-05T10:00:00Z"
    assert all(word in " ".join(report.notes) for word in ("2 of 5", "expired", "observations", "withdrawn"))


async def test_an_entry_that_changed_at_its_source_replaces_the_earlier_one(bank, importer, tmp_path):
    for text in ("Alex lives in Berlin", "Alex lives in Lisbon"):
        report = await load_paths(importer, bank, write(tmp_path / "m.jsonl", {"id": 1, "memory": text}))
    assert report.replaced == 1
    await bank.settled()
    assert [memory["text"] for memory in await bank.memories()] == ["Alex lives in Lisbon"]


async def test_a_folder_is_read_as_people_save_it(bank, importer, tmp_path):
    folder = tmp_path / "notes"
    front = (
        "---\r\ntitle: Café\r\ndate: 15 June 2025\r\ntags: [food, '#no']\r\n---\r\nMüller likes crêpes.\r\n"
    )
    write(folder / "marked.md", front.encode("utf-16"))
    write(folder / "deep" / "bare.TXT", "Søren moved to A\u030arhus.".encode("utf-16-le"))
    write(folder / "western.txt", "The café’s menu costs €5.".encode("cp1252"))
    write(folder / "unclear.md", b"---\ndate: 03/04/2025\n---\nLunch is at noon.")
    for name in ("empty.md", "photo.png", ".git/notes.md", "node_modules/x/README.md"):
        write(folder / name, b"" if name == "empty.md" else b"Not a note.")
    report = await load_paths(importer, bank, folder)
    found = await stored(bank)
    assert {name: memory["text"] for name, memory in found.items()} == {
        "notes/marked.md": "Müller likes crêpes.",
        "notes/deep/bare.TXT": "Søren moved to Århus.",
        "notes/western.txt": "The café’s menu costs €5.",
        "notes/unclear.md": "Lunch is at noon.",
    }
    marked = found["notes/marked.md"]
    assert (marked["said_at"], marked["tags"], marked["context"]) == (
        "2025-06-15T00:00:00Z",
        ["food", "no"],
        "Café",
    )
    assert all(word in " ".join(report.notes) for word in ("cp1252", "ambiguous", "empty", "1 file"))


async def test_importing_again_adds_nothing_whatever_has_happened_since(bank, other, importer, tmp_path):
    files = [
        write(tmp_path / f"{name}.md", f"{name} is a note.".encode()) for name in ("Kept", "Erased", "Edited")
    ]
    await load_paths(importer, bank, tmp_path)
    await bank.call("forget", id=f"{tmp_path.name}/Erased.md")
    await bank.retain("The user's own words.", document_id=f"{tmp_path.name}/Edited.md")
    await other.retain("Another bank.")
    await other.rest("POST", "/merge", json={"source": bank.name})
    os.utime(files[0], (0, 0))
    for target in (bank, other):
        assert (await load_paths(importer, target, tmp_path)).unchanged == 3
    assert (await load_paths(importer, bank, files[0])).unchanged == 1
    write(files[0], b"Kept is a longer note.")
    assert (await load_paths(importer, bank, tmp_path)).replaced == 1


async def test_notes_pass_the_banks_defense(bank, importer, tmp_path, tables_holding):
    write(tmp_path / "a.md", b"Lunch is at noon.")
    write(tmp_path / "b.md", f"---\nkey: {TOKEN}\n---\nUse {TOKEN} to deploy.".encode())
    await bank.rest("PUT", json={"policy": {"defense": "block"}})
    with pytest.raises(InvalidInput, match=r"b\.md: .*github_token"):
        await load_paths(importer, bank, tmp_path)
    assert await bank.memories() == []
    await bank.rest("PUT", json={"policy": {"defense": "redact"}})
    assert (await load_paths(importer, bank, tmp_path)).redacted == ["github_token"]
    assert await tables_holding(TOKEN[4:]) == []


async def test_a_late_fault_leaves_no_half_imported_bank(bank, importer, tmp_path):
    entries = [{"id": n + 1, "memory": f"Parcel {n} arrived."} for n in range(notes.BATCH + 1)]
    longer = write(tmp_path / "long.json", [*entries, {"id": "x", "memory": "x" * (MAX_REQUEST_BYTES + 1)}])
    with pytest.raises(TooLarge, match=rf"entry {notes.BATCH + 2} is over the limit"):
        await load_paths(importer, bank, longer)
    assert not await exists(bank)


async def test_4000_short_memories_and_the_longest_go_in_bounded_batches(bank, other, importer, tmp_path):
    longest = ("The shelf holds parcels. " * 30 + "\n\n") * 40  # the rest is blank, which is quick
    longest += "Quokka".rjust(MAX_REQUEST_BYTES - len(longest))
    entries = [{"id": n + 1, "memory": f"Parcel P{n} arrived."} for n in range(4000)]
    entries.insert(2100, {"id": "long", "memory": longest})
    steps, seen = [0], []

    def progress(done, total):
        steps.append(done)
        seen.append(total)

    try:
        report = await load_paths(importer, bank, write(tmp_path / "m.json", entries), progress=progress)
        sizes = [after - before for before, after in pairwise(steps)]
        assert (max(sizes), min(sizes), steps[-1], set(seen)) == (notes.BATCH, 1, 4001, {4001})
        assert report.documents == 4001
        assert (await bank.texts("P3999"))[0] == "Parcel P3999 arrived."
        assert "Quokka" in (await bank.texts("Quokka", max_tokens=8000))[0]
        export = await exported(bank)
    finally:
        await bank.request("DELETE")  # spares the other tests its backlog

    def interrupt(done, total):
        if done > 4001 + 2 * loading.BATCH:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        await load(importer, other, export, progress=interrupt)
    assert not await exists(other)


async def texts(bank) -> dict[str, str]:
    return {name: memory["text"] for name, memory in (await stored(bank)).items()}


@pytest.mark.parametrize("together", [False, True])
async def test_same_named_files_of_two_folders_never_replace_each_other(bank, importer, tmp_path, together):
    a, b = tmp_path / "a/docs", tmp_path / "b/docs"
    write(a / "README.md", b"The service runs on Postgres.")
    write(b / "README.md", b"The service runs on MySQL.")
    for paths in [(a, b)] if together else [(a,), (b,)]:
        assert (await load_paths(importer, bank, *paths)).replaced == 0
    write(a / "README.md", b"Nothing is as it was.")
    write(b / "new.md", b"Lunch is at noon.")
    assert (await load_paths(importer, bank, b, a)).replaced_documents == ["docs/README.md"]
    assert await texts(bank) == {
        "docs/README.md": "Nothing is as it was.",
        "b/docs/README.md": "The service runs on MySQL.",
        "b/docs/new.md": "Lunch is at noon.",
    }
    assert (await load_paths(importer, bank, b / "README.md")).unchanged == 1
    assert (await load_paths(importer, bank, tmp_path)).unchanged == 3


async def test_a_copy_adds_nothing_until_it_differs_and_a_retained_document_stays(bank, importer, tmp_path):
    for parent in "ab":
        write(tmp_path / parent / "docs/README.md", b"Lunch is at noon.")
        await load_paths(importer, bank, tmp_path / parent / "docs")
    assert list(await texts(bank)) == ["docs/README.md"]
    await bank.retain("My own words.", document_id="b/docs/README.md")
    await load_paths(importer, bank, write(tmp_path / "b/docs/README.md", b"Lunch is at one."))
    assert await texts(bank) == {
        "docs/README.md": "Lunch is at noon.",
        "b/docs/README.md": "My own words.",
        f"{tmp_path.name}/b/docs/README.md": "Lunch is at one.",
    }


async def test_a_folder_that_the_first_release_imported_is_told_from_its_namesakes(bank, importer, tmp_path):
    write(tmp_path / "old/docs/README.md", b"Deploys are on Friday, after the tests.")
    write(tmp_path / "a/docs/README.md", b"Deploys are on Monday, after the tests.")
    await load_paths(importer, bank, tmp_path / "a/docs")
    forget_places = (
        "DELETE FROM marks USING banks b WHERE b.id = bank AND b.name = :name AND marks.name ~ 'place'"
    )
    await sql(importer.database, forget_places, name=bank.name)
    write(tmp_path / "new/docs/README.md", b"The cat is called Biscuit.")
    write(tmp_path / "a/docs/README.md", b"Deploys are on Thursday, after the tests.")
    reports = [await load_paths(importer, bank, tmp_path / name / "docs") for name in ("old", "new", "a")]
    assert [report.replaced_documents for report in reports] == [[], [], ["docs/README.md"]]
    assert len(await texts(bank)) == 3
