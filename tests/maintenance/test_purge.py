import pytest

ITEMS = [
    {
        "content": "Kestrel Ltd pays in euros.",
        "tags": ["client:kestrel", "billing"],
        "timestamp": "2025-01-10",
    },
    {"content": "Heron Ltd pays in dollars.", "tags": ["client:heron", "billing"], "timestamp": "2025-02-10"},
    {"content": "Lunch is served at noon.", "timestamp": "2025-03-10", "document_id": "notes/a_b.md"},
    {"content": "The office opens at eight.", "timestamp": "2025-04-10", "document_id": "notes/axb.md"},
]


async def purge(bank, **body):
    return await bank.rest("POST", "/purge", json=body)


async def test_a_dry_run_shows_what_meets_every_condition_and_erases_nothing(bank):
    await bank.load(ITEMS)
    for body, expected in [
        ({"tags": ["billing"]}, [0, 1]),
        ({"tags": ["billing", "client:heron"]}, [1]),
        ({"tags": ["client:kestrel", "client:heron"], "tags_match": "any"}, [0, 1]),
        ({"source": "notes/*"}, [2, 3]),
        ({"source": "notes/a_b.md"}, [2]),
        ({"since": "2025-02-10", "before": "10 April 2025"}, [1, 2]),
        ({"tags": ["billing"], "before": "2025-02-01"}, [0]),
        ({"origin": "captured"}, []),
    ]:
        answer = await purge(bank, dry_run=True, **body)
        assert [example["text"] for example in answer["examples"]] == [ITEMS[n]["content"] for n in expected]
    assert len(await bank.memories()) == 4


async def test_a_purge_erases_what_its_dry_run_counted_and_for_good(bank, tables_holding):
    await bank.load(ITEMS)
    for text in ("Kestrel uses Oracle.", "Kestrel uses MySQL."):
        await bank.retain(text, document_id="stack", tags=["client:kestrel"])
    rehearsed, done = [await purge(bank, tags=["client:kestrel"], dry_run=dry) for dry in (True, False)]
    assert (rehearsed["memories"], rehearsed["beliefs"]) == (done["memories"], done["beliefs"]) == (3, 3)
    await bank.load(ITEMS[:1], origin="imported")
    assert await tables_holding("kestrel") == []
    assert len(await bank.memories()) == 3


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"tags": [""], "origin": "retained"},
        {"source": " ", "before": "2030-01-01"},
        {"before": "03/04/2025"},
    ],
)
async def test_a_missing_blank_or_unclear_condition_is_refused(bank, body):
    assert (await bank.request("POST", "/purge", json=body)).status_code == 422


@pytest.mark.parametrize("condition", [{"tags": ["draft"]}, {"before": "2025-02-01"}])
@pytest.mark.parametrize("added", ["", " Lunch is served at noon."])
async def test_purging_an_old_version_leaves_the_current_one_whole(bank, condition, added):
    text = "The launch is planned for the third of May."
    await bank.retain(text, document_id="d", tags=["draft"], timestamp="2025-01-01")
    current = await bank.note(text + added, document_id="d", tags=["final"], timestamp="2025-03-01")
    rehearsed, done = [await purge(bank, dry_run=dry, **condition) for dry in (True, False)]
    for answer in (rehearsed, done):
        assert (answer["memories"], answer["beliefs"], answer["remains_in"]) == (1, 0, [current])
    assert (await bank.call("read", id="d"))["text"] == text + added
    assert (await bank.statuses())[text] == "active"
    await bank.load([{"content": f"{text} Bring cake.", "document_id": "d"}], origin="imported")
    assert (await bank.call("read", id="d"))["text"] == f"{text} Bring cake."
