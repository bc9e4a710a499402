from prometheus_client.parser import text_string_to_metric_families

from keepwell.operations import keys


async def scrape(server, http, **headers):
    text = (await http.get(f"{server.url}/metrics", headers=headers)).text
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {(sample.name, *sorted(sample.labels.values())): sample.value for sample in samples}


async def test_calls_are_counted_by_operation_and_outcome(server, http, bank):
    before = await scrape(server, http)
    await bank.retain("Releases go out on Tuesdays.")
    await bank.rest("GET", "/stats")
    async with bank.client() as client:
        assert (await client.call_tool("recall", {"query": "releases", "limit": "many"})).is_error
    after = await scrape(server, http)
    for labels in (("200", "mcp_retain"), ("200", "bank_stats"), ("422", "mcp_recall")):
        key = ("keepwell_calls_total", *labels)
        assert after[key] - before.get(key, 0) == 1
    assert after["keepwell_memories", bank.name] == after["keepwell_database_up",] == 1


async def test_a_key_for_one_bank_is_shown_that_bank_alone(server, http, bank, database):
    for each in (bank, bank.beside(f"{bank.name}-other")):
        await each.retain("Releases go out on Tuesdays.")
    _, secret = await keys.create(database, f"metrics-{bank.name}", "read", [bank.name])
    shown = await scrape(server, http, Authorization=f"Bearer {secret}")
    assert {key for key in shown if bank.name not in key} == {("keepwell_database_up",)}
    assert shown["keepwell_memories", bank.name] == 1
