import hashlib
from urllib.parse import quote

import pytest


def path_of(name):
    return f"/documents/{quote(name, safe='')}"


async def listed(bank, **query):
    return [item["id"] for item in (await bank.rest("GET", "/documents", params=query))["items"]]


@pytest.mark.parametrize("name", ["plain", "a/b c?#%.md", "笔记"])
async def test_a_document_shows_its_current_version(bank, name):
    await bank.retain("The office is in Leeds.", document_id=name, tags=["old"])
    await bank.retain("The office is in Köln.", document_id=name, tags=["site"])
    await bank.retain("Parking is free.", document_id=name, update_mode="append", metadata={"page": 2})
    document, text = await bank.rest("GET", path_of(name)), "The office is in Köln.\nParking is free."
    assert (document["original_text"], document["text_length"]) == (text, len(text))
    assert document["content_hash"] == hashlib.sha256(text.encode()).hexdigest()
    assert (document["id"], document["version"], document["memory_unit_count"]) == (name, 2, 2)
    assert (document["tags"], document["document_metadata"]) == (["site"], {"page": 2})


async def test_documents_are_listed_last_written_first_and_filtered(bank):
    assert await listed(bank) == []
    for name, tags in (("Plan", ["a"]), ("plan-b", ["a", "b"]), ("menu", [])):
        await bank.retain(f"This is the {name}.", document_id=name, tags=tags)
    assert await listed(bank) == ["menu", "plan-b", "Plan"]
    assert await listed(bank, q="PLAN", offset=1) == ["Plan"]
    assert await listed(bank, tags="b") == ["plan-b"]
    assert await listed(bank, tags="b", tags_match="any") == ["menu", "plan-b"]


async def test_a_document_without_a_name_goes_by_its_own_id(bank):
    text = "Ann: Is the lift working?\nBob: Not until Friday.\nAnn: Thanks."
    await bank.retain(text)
    [name] = await listed(bank)
    assert (await bank.rest("GET", path_of(name)))["original_text"] == text


async def test_deleting_a_document_erases_every_version(bank, tables_holding):
    await bank.retain("The vault is in Zanzibar.", document_id="vault")
    await bank.retain("The vault is in Tromsø.", document_id="vault")
    assert (await bank.rest("DELETE", path_of("vault")))["memory_units_deleted"] == 2
    assert await tables_holding("Zanzibar") == await listed(bank) == []


async def test_only_a_document_of_this_bank_is_found_or_deleted(bank):
    note, other = await bank.note("Alice tunes the cache."), bank.beside(f"{bank.name}-other")
    await other.retain("Elsewhere.", document_id="theirs")
    theirs = (await other.rest("GET", path_of("theirs")))["record_id"]
    for name in (note, "Alice", "theirs", theirs, "\x00"):
        assert [(await bank.request(method, path_of(name))).status_code for method in ("GET", "DELETE")] == [
            404,
            404,
        ]
    assert len(await bank.memories()) == len(await other.memories()) == 1


async def test_new_tags_replace_a_documents_tags_in_every_version(bank):
    await bank.retain("The office is in Leeds.", document_id="a/b", tags=["old"], timestamp="2024-01-01")
    await bank.retain("The office is in York.", document_id="a/b", tags=["old"])
    await bank.rest("PATCH", "/documents/a/b", json={"tags": ["new"]})
    for as_of, town in (("2024-06-01", "Leeds"), (None, "York")):
        assert await bank.texts("office", tags=["old"], as_of=as_of) == []
        assert await bank.texts("office", tags=["new"], as_of=as_of) == [f"The office is in {town}."]
    assert (await bank.request("PATCH", "/documents/a/b", json={})).status_code == 422
    await bank.rest("PATCH", "/documents/a/b", json={"tags": []})
    assert (await bank.rest("GET", "/documents/a/b"))["tags"] == []
    await bank.retain("The office is in York.", document_id="a/b", tags=["old"])
    assert (await bank.rest("GET", "/documents/a/b"))["tags"] == ["old"]


async def test_a_belief_follows_the_user_that_a_new_tag_names(bank):
    await bank.retain("I prefer tea.", document_id="drinks", tags=["user:ann"], kind="preference")
    await bank.rest("PATCH", "/documents/drinks", json={"tags": ["user:bea"]})
    await bank.settled()
    current = (await bank.rest("GET", "/observations"))["items"]
    assert [belief["text"] for belief in current] == ["Bea: I prefer tea."]
