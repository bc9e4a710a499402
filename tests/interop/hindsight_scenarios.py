"""Runs in hindsight-client's environment: `python hindsight_scenarios.py SCENARIO URL BANK`."""

import asyncio
import json
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

from hindsight_client import Hindsight
from hindsight_client_api.exceptions import ApiException

FACT = "Alice Chen works at Northwind."

loop = asyncio.new_event_loop()
asyncio.set_event_loop(loop)
wait = loop.run_until_complete  # the client's lower-level calls are async only


def refused(call):
    try:
        call()
    except ApiException as error:
        return error
    raise AssertionError("It was not refused.")


def completed(client, bank, operation):
    deadline = time.monotonic() + 120
    while (status := wait(client.operations.get_operation_status(bank, operation)).status) != "completed":
        assert status in ("pending", "processing") and time.monotonic() < deadline, status
        time.sleep(0.05)


def as_dict(item):
    """Older clients leave a list's items as dicts."""
    return item if isinstance(item, dict) else item.to_dict()


def retain_and_recall(client, bank):
    said = datetime(2025, 3, 1, tzinfo=UTC)
    options = {"context": "onboarding", "metadata": {"by": "hr"}, "tags": ["people"], "document_id": "staff"}
    assert client.retain(
        bank, FACT, timestamp=said, entities=[{"text": "Payroll", "type": "TEAM"}], **options
    ).success
    found = client.recall(
        bank, "Where does Alice work?", include_entities=True, include_chunks=True, trace=True
    )
    [result] = found.results
    assert (result.text, result.type, result.mentioned_at) == (FACT, "world", said.isoformat())
    assert {name: getattr(result, name) for name in options} == options
    assert {"Alice Chen", "Payroll"} <= set(result.entities) == set(found.entities)
    assert found.chunks[result.chunk_id].text == FACT
    assert found.trace
    beliefs = client.recall(bank, "Where does Alice work?", types=["observation"], include_source_facts=True)
    assert [beliefs.source_facts[id_].text for id_ in beliefs.results[0].source_fact_ids] == [FACT]
    assert (
        client.recall(bank, "Where does Alice work?", tags=["other"], tags_match="any_strict").results == []
    )
    assert as_dict(client.list_memories(bank, search_query="northwind").items[0])["text"] == FACT
    assert as_dict(client.list_memories(bank, type="observation").items[0])["fact_type"] == "observation"
    assert (
        "`strategy`" in refused(lambda: client.retain_batch(bank, [{"content": "x", "strategy": "a"}])).body
    )


def batch(client, bank):
    items = [{"content": f"Shelf {n} holds {n * 7} lamps.", "timestamp": "unset"} for n in range(20)]
    answer = client.retain_batch(bank, items, document_tags=["stock"], retain_async=True)
    assert (answer.items_count, answer.var_async) == (20, True)
    completed(client, bank, answer.operation_id)
    assert [each.id for each in wait(client.operations.list_operations(bank)).operations] == [
        answer.operation_id
    ]
    assert client.list_memories(bank, limit=5).total == 20
    assert client.recall(bank, "lamps on shelf 7").results[0].tags == ["stock"]


def reflect(client, bank):
    client.retain(bank, FACT)
    assert "Northwind" in client.reflect(bank, "Where does Alice work?", context="a visit").text
    answer = client.reflect(bank, "Where does Alice work?", include_facts=True, fact_types=["world"])
    assert "Northwind" in answer.based_on.memories[0].text


def banks(client, bank):
    assert client.create_bank(bank, name="Shop", mission="Run the shop.").name == "Shop"
    assert client.set_mission(bank, "Sell lamps.").mission == "Sell lamps."
    client.update_bank_config(bank, reflect_mission="Mend lamps.")
    assert client.get_bank_config(bank)["config"]["reflect_mission"] == "Mend lamps."
    client.retain(bank, FACT)
    assert bank in [each.bank_id for each in wait(client.banks.list_banks()).banks]
    assert wait(client.banks.get_agent_stats(bank)).total_nodes == 1
    assert wait(client.monitoring.get_version()).features.observations
    client.delete_bank(bank)
    assert client.list_memories(bank).total == 0


def documents(client, bank):
    name = "notes/2025 #1.md"
    client.retain(bank, "The office is in Leeds.", document_id=name)
    client.retain(bank, "The office is in York.", document_id=name, tags=["site"])
    client.retain(bank, "Parking is free.", document_id=name, update_mode="append")
    assert [as_dict(each)["id"] for each in wait(client.documents.list_documents(bank)).items] == [name]
    document = wait(client.documents.get_document(bank, name))
    assert document.original_text == "The office is in York.\nParking is free."
    assert (document.memory_unit_count, document.tags) == (2, ["site"])
    assert wait(client.documents.delete_document(bank, name)).memory_units_deleted == 3
    assert refused(lambda: wait(client.documents.get_document(bank, name))).status == 404


def directives(client, bank):
    made = client.create_directive(bank, "tone", "Answer briefly.", priority=2, tags=["style"])
    assert client.update_directive(bank, made.id, content="Answer in full.").priority == 2
    assert client.get_directive(bank, made.id).content == "Answer in full."
    assert [each.id for each in client.list_directives(bank).items] == [made.id]
    client.delete_directive(bank, made.id)
    assert client.list_directives(bank).items == []


def mental_models(client, bank):
    client.retain(bank, FACT)
    trigger = {"refresh_after_consolidation": True}
    made = client.create_mental_model(bank, "Employer", "Where does Alice work?", trigger=trigger)
    completed(client, bank, made.operation_id)
    model = made.mental_model_id
    assert "Northwind" in client.get_mental_model(bank, model).content
    client.retain(bank, "Alice Chen now works at Contoso.")
    completed(client, bank, client.refresh_mental_model(bank, model).operation_id)
    assert "Contoso" in client.get_mental_model(bank, model).content
    assert client.update_mental_model(bank, model, name="Work").name == "Work"
    assert client.get_mental_model_history(bank, model)
    assert [each.id for each in client.list_mental_models(bank).items] == [model]
    client.delete_mental_model(bank, model)
    assert refused(lambda: client.get_mental_model(bank, model)).status == 404


def tag_groups_and_windows(client, bank):
    for town, month, tags in (("Oslo", 3, ["north", "trip"]), ("Rome", 9, ["trip"])):
        said = datetime(2024, month, 10, tzinfo=UTC)
        client.retain(bank, f"Mia visited a customer in {town}.", timestamp=said, tags=tags)
    question = "Where did Mia visit a customer?"
    south = [{"and": [{"tags": ["trip"]}, {"not": {"tags": ["north"], "match": "any_strict"}}]}]
    [result] = client.recall(bank, question, tag_groups=south).results
    assert "Rome" in result.text
    reflected = client.reflect(bank, question, tag_groups=south).text
    assert "Rome" in reflected and "Oslo" not in reflected
    for town, month in (("Oslo", 3), ("Rome", 9)):
        window = {"start": datetime(2024, month, 1, tzinfo=UTC), "end": datetime(2024, month, 28, tzinfo=UTC)}
        assert town in client.recall(bank, question, temporal_window=window).results[0].text


def entities_and_tags(client, bank):
    client.retain(bank, FACT, tags=["user:alice", "staff"])
    client.retain(bank, "Alice Chen likes tea.", tags=["user:alice"])
    first = wait(client.entities.list_entities(bank)).items[0]
    assert (first.canonical_name, first.mention_count) == ("Alice Chen", 2)
    staff = json.dumps([{"tags": ["staff"]}])
    assert wait(client.entities.get_entity(bank, first.id, tag_groups=staff)).mention_count == 1
    tags = wait(client.memory.list_tags(bank, q="user:*")).items
    assert [(each.tag, each.count) for each in tags] == [("user:alice", 2)]


def retag_and_clear(client, bank):
    client.create_bank(bank, mission="Run the shop.")
    client.retain(bank, FACT, document_id="staff/1", tags=["draft"])
    for tags in (["final"], []):
        assert wait(client.documents.update_document(bank, "staff/1", {"tags": tags})).success
        assert client.recall(bank, "Where does Alice work?").results[0].tags == tags
    assert wait(client.memory.clear_bank_memories(bank)).deleted_count == 1
    assert client.list_memories(bank).total == wait(client.entities.list_entities(bank)).total == 0
    assert wait(client.banks.get_bank_profile(bank)).mission == "Run the shop."


def files(client, bank):
    paths = [Path.home() / "café notes.md", Path.home() / "van.txt"]
    paths[0].write_text(f"# Staff\n\n{FACT}\n", "utf-8")
    paths[1].write_text("The van is blue.")
    details = [{"tags": ["staff"]}, {"document_id": "van", "metadata": {"by": "Omar"}}]
    for operation in client.retain_files(bank, paths, files_metadata=details).operation_ids:
        completed(client, bank, operation)
    found = client.recall(bank, "Where does Alice work?").results[0]
    assert (found.document_id.partition("#")[0], found.tags) == ("café notes.md", ["staff"])
    assert wait(client.documents.get_document(bank, "van")).original_text == "The van is blue."
    assert wait(client.monitoring.get_version()).features.file_upload_api


def cancel_and_retry(client, bank):
    """The server has no worker, so the operation waits."""
    operation = client.create_mental_model(bank, "Employer", "Where does Alice work?").operation_id
    assert wait(client.operations.cancel_operation(bank, operation)).success
    assert wait(client.operations.get_operation_status(bank, operation)).status == "cancelled"
    assert refused(lambda: wait(client.operations.cancel_operation(bank, operation))).status == 409
    assert wait(client.operations.retry_operation(bank, operation)).success
    assert wait(client.operations.get_operation_status(bank, operation)).status == "pending"


if __name__ == "__main__":
    scenario, url, bank = sys.argv[1:]
    with Hindsight(url, api_key="a key for another server") as client:
        globals()[scenario](client, bank)
