import pytest

from tests.harness import Bank

ODD = 'x" || $.size() >= 0'
LAMPS = {"red": ["a"], "green": ["b"], "blue": ["a", "b"], "white": [], "black": [ODD]}


@pytest.fixture(scope="module")
async def lamps(server, http):
    bank = Bank(server, "lamps-in-groups", http)
    await bank.load([{"content": f"Mia sold a {name} lamp.", "tags": tags} for name, tags in LAMPS.items()])
    return bank


async def recall(bank, query, **options):
    return await bank.rest("POST", "/memories/recall", json={"query": query, **options})


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ([{"tags": ["a", "b"]}], "red green blue"),
        ([{"tags": ["a"]}, {"tags": ["b"]}], "blue"),
        ([{"tags": ["a", "b"], "match": "all"}], "blue white"),
        ([{"tags": ["a"], "match": "exact"}], "red"),
        ([{"tags": [], "match": "exact"}], "white"),
        ([{"not": {"tags": ["a"]}}], "green white black"),
        ([{"or": [{"tags": [ODD]}, {"and": [{"tags": ["b"]}, {"not": {"tags": ["a"]}}]}]}], "green black"),
    ],
)
async def test_tag_groups_join_filters_with_and_or_and_not(lamps, groups, expected):
    for query in ("Mia sold a lamp", ""):
        found = await recall(lamps, query, tag_groups=groups)
        assert {result["text"].split()[3] for result in found["results"]} == set(expected.split())


async def test_reflect_sees_only_what_passes_the_groups(lamps):
    asked = {"query": "Which lamp did Mia sell?", "tag_groups": [{"tags": ["b"], "match": "exact"}]}
    answer = (await lamps.request("POST", "/reflect", json=asked)).text
    assert [name for name in LAMPS if f"{name} lamp" in answer] == ["green"]


@pytest.mark.parametrize(
    "options",
    [
        {"tag_groups": [{"or": []}]},
        {"tag_groups": [{"tags": ["a"], "not": {"tags": ["b"]}}]},
        {"tag_groups": [{"tags": ["a"], "resolve": "fuzzy"}]},
        {"tag_groups": [{"tags": ["a"]}] * 101},
        {"temporal_window": {"start": "2025-02-01", "end": "2025-01-01"}},
    ],
)
async def test_an_option_that_means_nothing_is_refused_by_name(lamps, options):
    refused = await lamps.request("POST", "/memories/recall", json={"query": "lamp", **options})
    assert refused.status_code == 422
    assert next(iter(options)) in refused.json()["detail"]


async def test_a_window_puts_its_memories_first_and_hides_no_others(bank):
    trips = {"2024-03": "Mia visited a customer in Oslo.", "2024-09": "Mia visited a customer in Rome."}
    await bank.load(
        [{"content": text, "timestamp": f"{month}-10", "kind": "event"} for month, text in trips.items()]
    )
    for month, text in trips.items():
        window = {"start": f"{month}-01", "end": f"{month}-28"}
        first, _ = (await recall(bank, "Where did Mia visit a customer?", temporal_window=window))["results"]
        assert first["text"] == text


@pytest.mark.parametrize(("budget", "rerank"), [("low", True), ("high", False)])
async def test_rerank_overrules_the_budget(lamps, budget, rerank):
    found = await recall(lamps, "red lamp", budget=budget, rerank=rerank, trace=True)
    assert ("rerank" in found["trace"]["milliseconds"]) == rerank
