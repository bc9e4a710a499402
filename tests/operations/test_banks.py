import pytest

from tests.harness import ToolError


async def test_banks_share_nothing(bank):
    other = bank.beside(bank.name[::-1])
    secret = await bank.note("Project Heron launches in Oslo.", document_id="plan")
    await other.retain("The canteen closes at three.", document_id="plan")
    belief = (await bank.beliefs())[0]["id"]
    assert await other.recall("Project Heron launches in Oslo.") == []
    assert "Oslo" not in await other.text("reflect", query="Where does Project Heron launch?")
    for record in (secret, belief, "Heron"):
        for tool, more in (("read", {}), ("forget", {}), ("revise", {"action": "retract"})):
            with pytest.raises(ToolError, match="not found"):
                await other.call(tool, id=record, **more)
    assert await bank.texts("Heron") == ["Project Heron launches in Oslo."]


async def test_the_first_retain_creates_a_bank_and_names_similar_ones(bank):
    assert f"Created bank '{bank.name}'" in (await bank.retain("One."))["note"]
    assert "note" not in await bank.retain("Two.")
    misspelt = bank.beside(bank.name[:-1])
    answer = await misspelt.call("recall", query="anything")
    assert answer["results"] == []
    assert "does not exist" in answer["note"]
    assert f"'{bank.name}' (2 memories)" in answer["note"]
    assert bank.name in (await misspelt.retain("Three."))["note"]


async def test_letter_case_does_not_tell_banks_apart(bank):
    await bank.beside(f"Team:{bank.name}").retain("Standup is at nine.")
    assert await bank.beside(f"team:{bank.name.upper()}").texts("standup") == ["Standup is at nine."]


@pytest.mark.parametrize("name", ["-x", "a b", "ü", "x" * 129, "a'b"])
async def test_a_bad_bank_id_is_refused_with_the_rule(bank, name):
    assert "1 to 128 letters" in (await bank.beside(name).request("GET", "/stats")).json()["detail"]


async def test_a_renamed_bank_keeps_its_ids_and_a_deleted_one_leaves_nothing(bank, database):
    note = await bank.note("Invoices go out on the first.")
    renamed = bank.beside(f"new-{bank.name}")
    await bank.rest("POST", "/rename", json={"bank_id": renamed.name})
    assert (await renamed.call("read", id=note))["text"] == "Invoices go out on the first."
    await bank.retain("Another.")
    assert (await bank.request("POST", "/rename", json={"bank_id": renamed.name})).status_code == 409
    assert (await renamed.rest("DELETE"))["deleted_count"] == 1
    async with database.read() as db:
        assert not await db.value("SELECT count(*) FROM postings WHERE bank NOT IN (SELECT id FROM banks)")
