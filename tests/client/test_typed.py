from datetime import UTC, date, datetime

import pytest

import keepwell
from tests.agents.outage import no_settings, relay_to  # noqa: F401

QUESTION = "Where does Alice work?"


@pytest.fixture
def memory(bank):
    with keepwell.Client(bank.server.url, bank_id=bank.name) as client:
        yield client


def test_each_operation_gives_a_typed_answer(memory):
    said = datetime(2025, 3, 1, tzinfo=UTC)
    note = memory.retain(
        "Alice works at Northwind.", timestamp=said, tags=["hr"], metadata={"page": 2}
    ).memory_ids[0]
    [result] = memory.recall(QUESTION, tags=["hr"], types=["world"]).results
    assert (result.id, result.date, result.metadata) == (note, date(2025, 3, 1), {"page": "2"})
    assert "Northwind" in memory.reflect(QUESTION).based_on[0].text
    belief = memory.read(note)["beliefs"][0]["id"]
    assert memory.revise(belief, "pin").id == belief
    assert memory.brief(since=said)["pinned"][0]["id"] == belief
    assert memory.forget(note).memories == 1
    assert memory.recall(QUESTION).results == memory.reflect(QUESTION).based_on == []


def test_a_batch_can_be_retried_and_another_bank_reached(memory):
    items = ["Lunch is at noon.", {"content": "Tea is at four.", "document_id": "a/b c"}]
    assert [memory.retain_batch(items, operation_id="once").status for _ in range(2)] == [
        "stored",
        "duplicate",
    ]
    assert memory.read("a/b c")["text"] == "Tea is at four."
    assert memory.bank(f"{memory.bank_id}-other").recall("lunch").results == []


@pytest.mark.parametrize("name", ["..", ".", "../..", "mem_none"])
def test_an_id_that_looks_like_a_path_is_only_not_found(memory, name):
    memory.retain("Lunch is at noon.")
    with pytest.raises(keepwell.NotFound, match="was not found"):
        memory.forget(name)
    assert memory.recall("lunch").results


def test_failures_are_the_packages_own_errors(memory):
    with pytest.raises(keepwell.InvalidInput, match="`budget`"):
        memory.recall("anything", budget="huge")
    with pytest.raises(keepwell.InvalidInput, match="URL"):
        keepwell.Client("localhost:8888")
    with (
        relay_to(memory.url, "down") as relay,
        keepwell.Client(relay.url) as client,
        pytest.raises(keepwell.Unavailable),
    ):
        client.recall("anything")


def test_settings_give_the_defaults_and_their_key_goes_only_to_their_server(server, monkeypatch):
    with relay_to(server.url, "up") as configured, relay_to(server.url, "up") as other:
        for name, value in {"URL": configured.url, "API_KEY": "secret", "BANK": "chosen"}.items():
            monkeypatch.setenv(f"KEEPWELL_{name}", value)
        for url in (None, other.url):
            with keepwell.Client(url) as client:
                assert "chosen" in client.recall("anything").note
    assert [relay.calls[0]["authorization"] for relay in (configured, other)] == ["Bearer secret", None]
