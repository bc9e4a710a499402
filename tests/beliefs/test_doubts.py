"""The judge cannot read German, so a near note in it always raises a doubt and never retires anything."""

import pytest

from tests.harness import ToolError

BERLIN, HAMBURG, BREMEN = (
    f"Der Server steht jetzt im Rechenzentrum in {c}." for c in ("Berlin", "Hamburg", "Bremen")
)


@pytest.fixture
async def doubt(bank):
    """The old belief's id and the new memory's."""
    await bank.retain(BERLIN, timestamp="2025-01-01")
    answer = await bank.retain(HAMBURG, timestamp="2025-02-01", tags=["ops"])
    [old] = answer["may_outdate"]
    assert old["text"] == BERLIN
    return old["id"], answer["memory_ids"][0]


async def later_of(bank, text, **options):
    [result] = [result for result in await bank.recall(text, **options) if result["text"] == text]
    return result.get("later", [])


async def test_a_doubt_retires_nothing_and_is_shown_wherever_the_belief_is(bank, doubt):
    old, new = doubt
    later = [{"id": new, "text": HAMBURG, "date": "2025-02-01"}]
    assert await bank.statuses() == {BERLIN: "active", HAMBURG: "active"}
    assert await later_of(bank, BERLIN) == later
    by_rest = await bank.rest("POST", "/memories/recall", json={"query": BERLIN})
    assert [result["later"] for result in by_rest["results"] if result["text"] == BERLIN] == [later]
    await bank.call("revise", id=old, action="pin")
    assert (await bank.call("brief"))["pinned"][0]["later"] == later
    assert "may be outdated by" in (await bank.call("reflect", query="Server Rechenzentrum Berlin"))["text"]


async def test_later_keeps_to_the_callers_tags_and_time(bank, doubt):
    assert await later_of(bank, BERLIN, tags=["other"]) == []
    assert await later_of(bank, BERLIN, as_of="2025-01-15") == []


async def test_supersede_ends_the_belief_and_the_newer_leads(bank, doubt):
    answer = await bank.call("revise", id=doubt[0], action="supersede", reason="We moved.")
    assert (answer["text"], answer["status"]) == (BERLIN, "superseded")
    assert await bank.texts(BERLIN) == [HAMBURG, BERLIN]
    assert "We moved." in (await bank.call("read", id=doubt[0]))["history"][-1]["reason"]


async def test_separate_holds_for_good_and_undoes_a_supersession(bank, doubt):
    old, new = doubt
    await bank.call("revise", id=old, action="supersede", other=new)
    assert (await bank.call("revise", id=old, action="separate"))["status"] == "active"
    for text in (BERLIN, HAMBURG, BERLIN):
        assert "may_outdate" not in await bank.retain(text)
    assert [result.get("later") for result in await bank.recall("Server Rechenzentrum")] == [None, None]


async def test_a_chain_is_followed_to_the_newest(bank, doubt):
    await bank.retain(BREMEN, replaces=doubt[1])
    assert [later["text"] for later in await later_of(bank, BERLIN)] == [BREMEN]


async def test_other_is_asked_for_where_there_is_not_exactly_one(bank, doubt):
    await bank.retain(BREMEN)
    with pytest.raises(ToolError, match=r"Give one of them as `other`.*Hamburg"):
        await bank.call("revise", id=doubt[0], action="supersede")
    with pytest.raises(ToolError, match="Nothing is linked"):
        await bank.call("revise", id=await bank.note("Lunch is served at noon."), action="separate")
    with pytest.raises(ToolError, match="only with action=supersede"):
        await bank.call("revise", id=doubt[0], action="pin", other=doubt[1])


@pytest.mark.parametrize("how", ["forget", "retract", "confirm"])
async def test_a_doubt_goes_with_its_memory_or_once_the_belief_is_confirmed(bank, doubt, how):
    old, new = doubt
    if how == "forget":
        await bank.call("forget", id=new)
    else:
        await bank.call("revise", id=new if how == "retract" else old, action=how)
    assert await later_of(bank, BERLIN) == []


async def test_a_note_that_arrives_late_is_doubted_by_the_newer(bank):
    await bank.retain(HAMBURG, timestamp="2025-02-01")
    assert "may_outdate" not in await bank.retain(BERLIN, timestamp="2025-01-01")
    assert [later["text"] for later in await later_of(bank, BERLIN)] == [HAMBURG]
    assert await later_of(bank, HAMBURG) == []
