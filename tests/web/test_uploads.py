import json

import pytest

BOILER = "---\ndate: 2024-05-01\ntags: [house]\n---\nThe boiler was serviced by the café's plumber.\n"


async def upload(bank, *files, details=()):
    return await bank.request(
        "POST",
        "/files/retain",
        files=[("files", file) for file in files],
        data={"request": json.dumps({"files_metadata": details})},
    )


async def test_an_upload_is_read_as_an_import_and_followed_as_an_operation(bank):
    details = [{"document_id": "boiler", "tags": ["mine"], "context": "manuals"}, {}]
    files = ("boiler.md", BOILER.encode("utf-16")), ("blob", b"The van is blue.", "text/plain")
    operations = (await upload(bank, *files, details=details)).json()["operation_ids"]
    await bank.settled()
    assert [(await bank.rest("GET", f"/operations/{each}"))["status"] for each in operations] == [
        "completed"
    ] * 2
    van, boiler = await bank.memories()
    assert van["document_id"].startswith("blob.txt#")
    assert boiler["text"] == "The boiler was serviced by the café's plumber."
    assert (boiler["origin"], boiler["date"][:10]) == ("imported", "2024-05-01")
    assert (boiler["document_id"], boiler["tags"], boiler["context"]) == (
        "boiler",
        ["mine", "house"],
        "manuals",
    )


async def test_a_file_replaces_no_other_of_its_name_and_is_stored_once(bank):
    for text in (b"The van is blue.", b"The shed is locked.", b"The van is blue."):
        assert (await upload(bank, ("../notes.txt", text))).is_success
    assert [memory["text"] for memory in await bank.memories()] == ["The shed is locked.", "The van is blue."]


@pytest.mark.parametrize("bad", [("photo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"), ("empty.txt", b" ")])
async def test_a_bad_file_is_named_and_nothing_is_imported(bank, bad):
    refused = await upload(bank, ("van.txt", b"The van is blue."), bad)
    assert refused.status_code == 422
    assert bad[0] in refused.json()["detail"]
    assert await bank.memories() == []


async def test_a_request_without_files_or_with_too_few_details_is_refused(bank):
    assert "`files`" in (await bank.request("POST", "/files/retain", json={})).json()["detail"]
    assert "`files_metadata`" in (await upload(bank, ("a.txt", b"A."), ("b.txt", b"B."), details=[{}])).text


async def test_a_deleted_document_stays_out_and_the_upload_says_so(bank):
    await upload(bank, ("boiler.md", BOILER), details=[{"document_id": "boiler"}])
    await bank.rest("DELETE", "/documents/boiler")
    assert "forgotten" in (await upload(bank, ("boiler.md", BOILER))).json()["detail"]
    assert await bank.memories() == []


async def test_a_cleared_bank_keeps_its_settings_and_can_be_filled_again(bank, tables_holding):
    await bank.rest("PUT", json={"mission": "Run the house."})
    await upload(bank, ("notes.md", BOILER))
    await bank.retain("The plumber is Omar Haddad.", kind="fact")
    await bank.settled()
    for query in ("type=", "type=observation"):
        assert (await bank.request("DELETE", f"/memories?{query}")).status_code == 422
    assert (await bank.rest("DELETE", "/memories?type=experience"))["deleted_count"] == 0
    assert (await bank.rest("DELETE", "/memories?dry_run=true"))["deleted_count"] == 2
    assert (await bank.rest("DELETE", "/memories"))["deleted_count"] == 2
    assert await tables_holding("plumber") == await tables_holding("Omar") == []
    assert (await bank.rest("GET"))["mission"] == "Run the house."
    await upload(bank, ("notes.md", BOILER))
    assert len(await bank.memories()) == 1
