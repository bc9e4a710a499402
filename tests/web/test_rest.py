import pytest


async def test_a_bank_is_created_filled_listed_and_counted(bank):
    assert (await bank.rest("PUT", json={"name": "Shop", "mission": "Run the shop", "background": None}))[
        "created"
    ]
    items = [
        {"content": "Orders ship from Leeds.", "tags": ["ops"], "document_id": "d"},
        {"content": "Thanks!"},
    ]
    answer = await bank.rest(
        "POST", "/memories", json={"items": items, "document_tags": ["shop"], "async": True}
    )
    assert (answer["success"], answer["items_count"], answer["async"]) == (True, 2, True)
    listed = await bank.rest("GET", "/memories/list", params={"q": "leeds"})
    assert (listed["total"], listed["items"][0]["tags"], listed["items"][0]["document_id"]) == (
        1,
        ["ops", "shop"],
        "d",
    )
    stats = await bank.rest("GET", "/stats")
    assert (stats["total_nodes"], stats["pending_operations"], stats["failed_operations"]) == (2, 0, 0)
    assert (await bank.rest("GET"))["mission"] == "Run the shop"


async def test_rest_recall_has_no_default_limit_and_counts_texts_alone(bank):
    await bank.load(f"Warehouse {n} stocks {n * 7} pallets of timber." for n in range(30))
    search = {"query": "timber pallets in the warehouse", "types": ["world"]}
    assert len((await bank.rest("POST", "/memories/recall", json=search))["results"]) == 30
    assert (
        4
        <= len((await bank.rest("POST", "/memories/recall", json=search | {"max_tokens": 100}))["results"])
        <= 10
    )


async def test_a_repeated_operation_id_is_a_retry_and_not_for_other_content(bank):
    request = {
        "items": [{"content": "Yes", "document_id": "chat", "update_mode": "append"}],
        "operation_id": "op-1",
    }
    first = await bank.rest("POST", "/memories", json=request)
    await bank.retain("No", document_id="chat", update_mode="append")
    again = await bank.rest("POST", "/memories", json=request)
    assert (again["status"], again["memory_ids"]) == ("duplicate", first["memory_ids"])
    other = await bank.request("POST", "/memories", json=request | {"items": [{"content": "Maybe"}]})
    assert other.status_code == 409


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        ("/memories", {"items": [{"content": "x"}] * 1001}, "1000 items"),
        ("/memories", {"items": [{"content": "fine"}, {"content": ""}]}, "items.1.content"),
        ("/memories", {"items": [{"content": "x", "strategy": "fast"}]}, "`strategy`"),
        ("/memories/recall", {"query": "x", "min_scores": {"semantic": 0.5}}, "`semantic`"),
        ("/memories/recall", ["x"], "JSON object"),
    ],
)
async def test_what_cannot_be_done_is_refused_by_name_and_stores_nothing(bank, path, body, expected):
    response = await bank.request("POST", path, json=body)
    assert response.status_code == 422
    assert expected in response.json()["detail"]
    assert await bank.memories() == []


async def test_a_body_that_is_not_json_is_refused(bank):
    assert "not JSON" in (await bank.request("POST", "/memories", content=b"\xff{")).json()["detail"]


async def test_the_trace_gives_each_lanes_scores_and_timings(bank):
    note = await bank.note("Alice: I tuned the cache yesterday.")
    search = {"query": "what did Alice tune yesterday?", "trace": True}
    trace = (await bank.rest("POST", "/memories/recall", json=search))["trace"]
    assert trace["candidates"][0]["id"] == note
    for lane in ("semantic", "keyword", "graph", "temporal"):
        assert trace["milliseconds"][lane] >= 0
        assert trace["candidates"][0]["lanes"][lane] > 0
