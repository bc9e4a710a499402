"""Doubts are stored by hand here, so that no test depends on what the judge decides."""

import pytest

from keepwell.store import banks, doubts
from keepwell.store.ids import number_of
from keepwell.store.records import Doubt
from tests.web.console.visitor import words

OLD = "Invoices are sent in euros."
NEW = "The kitchen has a new kettle."


@pytest.fixture
def doubt(bank, database):
    """Retains two notes, and gives the ids of the first one's belief and of the memory that doubts it."""

    async def store(old=OLD, new=NEW, chance=0.5, home=bank, **later):
        await home.note(old, kind="fact", timestamp="2025-03-03")
        belief = next(each["id"] for each in await home.beliefs() if each["text"] == old)
        await bank.load([{"content": new, "timestamp": "2025-06-02", **(later or {"kind": "fact"})}])
        memory = next(each["id"] for each in await bank.memories() if each["text"] == new)
        async with database.write() as db:
            own, other = await banks.find(db, bank.name), await banks.find(db, home.name)
            numbers = number_of(own, "mem", memory), other.id, number_of(other, "obs", belief)
            await doubts.save(db, own.id, [Doubt(*numbers, None, 0, len(new), chance, False)])
        return belief, memory

    return store


async def test_review_lists_the_likeliest_doubt_first(visitor, doubt):
    await doubt(chance=0.4)
    await doubt("Backups run nightly.", "Priya owns the search roadmap.", chance=0.8)
    page = await visitor.read("review")
    assert "Nothing to review" not in page
    assert page.index("Backups run nightly.") < page.index("*Priya owns") < page.index(OLD) < page.index(NEW)
    assert "It is outdated Both are true" in page


async def test_the_later_note_is_shown_wherever_the_belief_is(visitor, bank, doubt):
    belief, memory = await doubt()
    source = (await bank.call("read", id=belief))["evidence"][0]["memory_id"]
    later = [{"id": memory, "text": NEW, "date": "2025-06-02"}]
    assert (await bank.call("read", id=belief))["later"] == later
    assert (await bank.call("read", id=source))["later"] == later
    assert (await bank.rest("GET", f"/observations/{belief}"))["later"] == later
    assert f"May be outdated by {NEW} 2 Jun 2025 It is outdated" in await visitor.read(f"beliefs/{belief}")
    for path in (f"memories/{source}", "beliefs", "recall?q=invoices euros"):
        assert f"Later, 2 Jun 2025 {NEW}" in await visitor.read(path)


@pytest.mark.parametrize(
    ("action", "notice", "status"),
    [("supersede", "Marked as outdated.", "superseded"), ("separate", "Both are kept as true", "active")],
)
async def test_a_settled_doubt_leaves_the_review(visitor, bank, doubt, action, notice, status):
    belief, memory = await doubt()
    form = {"id": belief, "other": memory, "seen": "active", "back": f"/ui/banks/{bank.name}/review"}
    page = words(await visitor.post("revise", action=action, **form))
    assert page.startswith(notice)
    assert "Nothing to review" in page
    assert await bank.statuses() == {OLD: status, NEW: "active"}


@pytest.mark.parametrize(
    ("action", "notice"), [("supersede", "still holds there"), ("separate", "Both are kept")]
)
async def test_a_doubt_about_a_linked_bank_is_settled_without_changing_it(
    visitor, bank, doubt, action, notice
):
    other = bank.beside(f"{bank.name}-other")
    await bank.rest("PUT", f"/links/{other.name}")
    belief, memory = await doubt(home=other)
    assert f"{other.name} {OLD}" in await visitor.read("review")
    assert (await bank.call("read", id=belief))["later"][0]["id"] == memory
    assert "later" not in await other.call("read", id=belief)
    form = {"id": belief, "other": memory, "seen": "active", "back": f"/ui/banks/{bank.name}/review"}
    page = words(await visitor.post("revise", action=action, **form))
    assert notice in page
    assert "Nothing to review" in page
    assert await other.statuses() == {OLD: "active"}


async def test_both_sides_of_a_conflict_can_be_true(visitor, bank, conflict):
    assert "Both are true" in await visitor.read("review")
    await visitor.post("revise", id=conflict[0], other=conflict[1], action="separate", seen="contested")
    assert [belief["status"] for belief in await bank.beliefs()] == ["active", "active"]


async def test_a_belief_past_its_end_date_has_ended_with_no_successor(visitor, bank):
    await bank.note("The code freeze lasts until 14 March 2025.", kind="fact", timestamp="2025-03-03")
    [belief] = await bank.beliefs()
    assert (belief["status"], belief["superseded_by"]) == ("superseded", None)
    page = await visitor.read(f"beliefs/{belief['id']}")
    assert "Ended It held until" in page
    assert "Superseded by" not in page
    assert "2025. ended" in await visitor.read("recall", q="code freeze")
