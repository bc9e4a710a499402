"""A forgotten sentence stays out, by whichever way it comes back, and the rest comes in."""

import json

import pytest

from tests.fixtures.sample_bank import FORGOTTEN
from tests.transfer.rig import SAMPLE, exported, load, load_paths

SALARY = "Dana earns 91000 euros."


async def texts(bank):
    return sorted(memory["text"] for memory in await bank.memories())


async def test_a_file_that_has_grown_comes_in_without_the_sentence(bank, importer, tables_holding, tmp_path):
    file = tmp_path / "pay.md"
    file.write_text(f"{SALARY} Use pnpm.")
    await load_paths(importer, bank, file)
    await bank.call("forget", id=(await bank.memories())[0]["id"])
    file.write_text(f"{SALARY} Use pnpm. Dana sits by the window.")
    assert (await load_paths(importer, bank, file)).forgotten == 1
    await bank.settled()
    assert await texts(bank) == ["[forgotten] [forgotten] Dana sits by the window."]
    assert list(await bank.statuses()) == ["pay: Dana sits by the window."]
    assert await tables_holding("91000 euros") == []


async def test_a_merge_brings_the_rest_once_with_what_was_said_of_it(bank, other, tables_holding):
    await bank.call("forget", id=await bank.note(SALARY))
    await other.retain(f"{SALARY} The build server runs Debian.", context=SALARY)
    debian = (await other.beliefs())[-1]["id"]
    await other.call("revise", id=debian, action="retract", reason=f"unrelated to how {SALARY}")
    for added in (1, 0):
        assert (await bank.rest("POST", "/merge", json={"source": other.name}))["memories"] == added
    await bank.settled()
    assert await texts(bank) == ["[forgotten] The build server runs Debian."]
    [belief] = await bank.beliefs()
    assert (belief["status"], belief["evidence"][0]["quote"]) == (
        "retracted",
        "The build server runs Debian.",
    )
    assert await tables_holding("91000 euros") == []


@pytest.mark.parametrize(
    ("captured", "stored"),
    [
        (f"Thanks. {SALARY}", "Thanks. [forgotten]"),
        ("User: Thanks, dana earns\u00a091000 EUROS", "User: Thanks, [forgotten]"),
        (f'She wrote "{SALARY}" and left.', 'She wrote "[forgotten]" and left.'),
        (f"Facts\n- **{SALARY}**\n- Tea is free.", "Facts\n- **[forgotten]**\n- Tea is free."),
        (json.dumps([{"role": "user", "content": "Hi.", "tool_calls": [{"input": SALARY}]}]), "User: Hi."),
    ],
)
async def test_a_capture_loses_only_the_sentence(bank, tables_holding, captured, stored):
    await bank.call("forget", id=await bank.note(f"{SALARY} She told me over lunch."))
    await bank.load([captured], origin="captured")
    assert await texts(bank) == [stored]
    assert await tables_holding("91000 euros") == []


async def test_a_common_sentence_and_a_longer_statement_are_not_kept_out(bank):
    for text in ("User: Yes.", "User: Sounds good to me.", "Deploy the API on Fridays."):
        await bank.call("forget", id=await bank.note(text))
    later = ["Never deploy the API on Fridays.", "User: Sounds good to me.", "User: Yes."]
    await bank.load(later, origin="captured")
    assert await texts(bank) == later


async def test_a_deliberate_retain_brings_it_back_for_good(bank):
    await bank.call("forget", id=await bank.note(SALARY))
    await bank.retain(SALARY)
    await bank.load([f"Thanks. {SALARY}"], origin="captured")
    assert await texts(bank) == [SALARY, f"Thanks. {SALARY}"]


async def test_an_export_keeps_it_out_of_a_copy_without_showing_it(bank, other, importer):
    await bank.call("forget", id=await bank.note(f"{SALARY} She told me over lunch."))
    export = await exported(bank)
    assert b"Dana" not in export and b"euros" not in export
    await load(importer, other, export)
    await other.load([f"Thanks. {SALARY}"], origin="captured")
    assert await texts(other) == ["Thanks. [forgotten]"]


async def test_what_the_first_release_forgot_stays_out_of_a_longer_text(bank, importer, tables_holding):
    await load(importer, bank, SAMPLE.read_bytes())
    await bank.load([f"Thanks. {FORGOTTEN}"], origin="captured")
    assert "Thanks. [forgotten]" in await texts(bank)
    assert await tables_holding("alarm code") == []
