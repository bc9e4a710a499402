import json

NOTES = [
    {"content": "Alice Chen sold a lamp.", "tags": ["user:a", "shop"], "timestamp": "2024-01-01"},
    {"content": "Alice Chen met Omar Haddad.", "tags": ["User:b", "shop"], "timestamp": "2024-02-01"},
]


async def listed(bank, path, *fields, **query):
    items = (await bank.rest("GET", path, params=query))["items"]
    return [tuple(item[field] for field in fields) for item in items]


async def test_entities_are_counted_in_the_memories_that_pass_the_tags(bank):
    assert await listed(bank, "/entities") == []
    await bank.load(NOTES)
    fields = ("canonical_name", "mention_count")
    assert await listed(bank, "/entities", *fields) == [("Alice Chen", 2), ("Omar Haddad", 1)]
    not_b = json.dumps([{"not": {"tags": ["User:b"]}}])
    assert await listed(bank, "/entities", *fields, tag_groups=not_b) == [("Alice Chen", 1)]
    [(alice,), (omar,)] = await listed(bank, "/entities", "id")
    shown = await bank.rest("GET", f"/entities/{alice}")
    assert (shown["first_seen"][:7], shown["last_seen"][:7]) == ("2024-01", "2024-02")
    assert (await bank.request("GET", f"/entities/{omar}", params={"tags": "user:a"})).status_code == 404


async def test_tags_are_counted_and_matched_with_a_star_in_any_case(bank):
    await bank.load(NOTES)
    assert await listed(bank, "/tags", "tag", "count", limit=1) == [("shop", 2)]
    assert sorted(await listed(bank, "/tags", "tag", q="USER:*")) == [("User:b",), ("user:a",)]
    assert await listed(bank, "/tags", q="sh_p") == []
    await bank.retain("What was sold?", mental_model="Sales", tags=["report"])
    assert await listed(bank, "/tags", "tag", source="mental_models") == [("report",)]
