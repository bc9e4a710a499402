import pytest

from keepwell.agents.hermes.plugin import outbox as limits
from keepwell.agents.hermes.plugin.capture import capture_requests
from keepwell.agents.hermes.plugin.outbox import Outbox
from keepwell.agents.hermes.plugin.rest import CallFailed, Server
from tests.agents.outage import no_settings, relay_to  # noqa: F401


def add(outbox, bank, text, **fields):
    for request in capture_requests("chat", [{"role": "user", "content": text}], text[:9], **fields):
        outbox.add(bank, request)


async def texts(bank):
    return [memory["text"] for memory in await bank.memories()][::-1]


async def test_a_capture_that_can_never_be_stored_is_reported_and_holds_up_no_other(bank, tmp_path):
    outbox, refusals = Outbox(tmp_path / "outbox"), []
    add(outbox, bank.name, "One.", tags=["x" * 999])
    add(outbox, bank.name, "Two.")
    outbox.deliver(Server(bank.server.url, None), refusals.append)
    assert [refusal.status for refusal in refusals] == [422]
    assert (await texts(bank), outbox.waiting()) == (["User: Two."], [])


async def test_a_wrong_key_loses_nothing(bank, tmp_path):
    outbox = Outbox(tmp_path / "outbox")
    add(outbox, bank.name, "One.")
    with pytest.raises(CallFailed, match="unknown or revoked"):
        outbox.deliver(Server(bank.server.url, "kw_made_up"), pytest.fail)
    outbox.deliver(Server(bank.server.url, None), pytest.fail)
    assert await texts(bank) == ["User: One."]


async def test_a_capture_that_meets_a_bug_is_dropped_only_once_the_server_takes_others(bank, tmp_path):
    outbox, refusals = Outbox(tmp_path / "outbox"), []
    add(outbox, bank.name, "Poison.")
    with relay_to(bank.server.url, "buggy") as relay:
        for _ in range(limits.FAULTS + 1):
            with pytest.raises(CallFailed):
                outbox.deliver(Server(relay.url, None), pytest.fail)
        add(outbox, bank.name, "Two.")
        outbox.deliver(Server(relay.url, None), refusals.append)
    assert (await texts(bank), len(refusals), outbox.waiting()) == (["User: Two."], 1, [])


def test_a_full_outbox_drops_its_oldest(tmp_path):
    outbox = Outbox(tmp_path / "outbox")
    for number in range(3):
        outbox.add("work", {"operation_id": number, "items": "x" * (limits.MAX_BYTES // 3)})
    newest = outbox.waiting()[1:]
    assert (outbox.trim(), outbox.waiting()) == (1, newest)


async def test_a_remote_server_is_reached_through_the_proxy_and_a_local_one_is_not(bank, monkeypatch):
    with relay_to(bank.server.url, "down") as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        request = {"body": {"query": "anything"}, "timeout": 60}
        local = Server(bank.server.url, None, use_proxy=True)
        assert local.call("POST", bank.name, "memories", "recall", **request)["results"] == []
        with pytest.raises(CallFailed, match="503"):
            Server("http://memory.invalid", None, use_proxy=True).call("POST", "work", "reflect", **request)
    assert [headers["host"] for headers in proxy.calls] == ["memory.invalid"]
