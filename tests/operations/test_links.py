import pytest

from tests.harness import ToolError


async def test_a_preference_saved_through_one_project_reaches_another(bank):
    other, personal = bank.beside(f"o{bank.name[::-1]}"), f"me{bank.name[:8]}"
    for project in (bank, other):
        assert (await project.rest("PUT", f"/links/{personal}"))["links"] == [personal]
    note = await bank.note("I prefer tabs over spaces.", bank=personal)
    await bank.retain("This repository indents YAML with spaces.")
    await other.retain("The Makefile needs tabs.")
    results = await other.recall("tabs or spaces?")
    assert {(r["text"], r["bank"]) for r in results} == {
        ("I prefer tabs over spaces.", personal),
        ("The Makefile needs tabs.", other.name),
    }
    assert personal in await other.text("reflect", query="tabs or spaces?")
    assert (await other.call("read", id=note))["text"] == "I prefer tabs over spaces."
    await other.call("revise", id=note, action="pin")
    assert "I prefer tabs" in await bank.text("brief")
    await other.rest("DELETE", f"/links/{personal}")
    assert await other.texts("tabs or spaces?") == ["The Makefile needs tabs."]


async def test_retain_reaches_only_a_linked_bank(bank):
    with pytest.raises(ToolError, match="not linked to 'elsewhere'"):
        await bank.retain("A note.", bank="elsewhere")
