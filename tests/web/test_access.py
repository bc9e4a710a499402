import json

import httpx2
import pytest

from keepwell.maintenance.runtime import open_database
from keepwell.operations import keys
from keepwell.settings import Settings
from keepwell.web.rest import all_endpoints
from tests.harness import Bank, Server, ToolError


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("locked"), require_key="true") as server:
        yield server


@pytest.fixture(scope="module")
async def holder(locked):
    """`await holder("write", "a")` is a client of bank `a` with a new key for it."""
    clients = []
    async with open_database(locked.store) as database:

        async def make(access, *banks):
            _, secret = await keys.create(database, "test", access, banks or None)
            clients.append(httpx2.AsyncClient(headers={"Authorization": f"Bearer {secret}"}, timeout=60))
            return Bank(locked, banks[0] if banks else "any", clients[-1])

        yield make
        for client in clients:
            await client.aclose()


def test_a_key_is_needed_off_loopback():
    assert [
        Settings(host=host).needs_key for host in ("127.0.0.1", "::1", "localhost", "0.0.0.0", "memory")
    ] == [False] * 3 + [True] * 2


async def test_every_route_but_health_needs_a_key(locked, http):
    assert (await http.get(f"{locked.url}/health")).status_code == 200
    routes = [("POST", "/mcp/a/"), ("GET", "/metrics"), *((e.method, e.path) for e in all_endpoints())]
    for method, path in routes:
        response = await http.request(method, locked.url + path.replace("{", "").replace("}", ""))
        assert (path, response.status_code) == (path, 401)
    assert "keepwell keys create" in response.json()["detail"]


async def test_a_key_is_refused_on_every_route_of_another_bank_whether_or_not_it_exists(holder):
    await (await holder("write", "team-b")).retain("The merger closes in May.")
    key = await holder("admin", "team-a")
    for endpoint in (e for e in all_endpoints() if "{bank}" in e.path):
        rest = endpoint.path.partition("{bank}")[2].replace("{", "").replace("}", "")
        answers = [await key.beside(name).request(endpoint.method, rest) for name in ("team-b", "team-c")]
        assert [answer.status_code for answer in answers] == [403, 403]
        assert answers[0].text.replace("team-b", "team-c") == answers[1].text
    assert (await key.http.post(f"{key.server.url}/mcp/team-b/", json={})).status_code == 403
    by_header = await key.http.post(f"{key.server.url}/mcp", json={}, headers={"X-Bank-Id": "team-b"})
    assert by_header.status_code == 403


async def test_a_key_learns_nothing_of_other_banks(holder):
    owner = (await holder("admin")).beside("sales-west")
    secret = await owner.note("The merger closes in May.")
    await owner.beside("sales-east").rest("PUT", "/links/sales-west")
    key = await holder("admin", "sales-east")
    seen = [
        await key.text("recall", query="merger"),
        await key.text("retain", content="Quota is 40 units."),
        await key.text("reflect", query="merger"),
        await key.text("brief"),
        json.dumps([await key.rest("GET", path) for path in ("", "/links", "/stats", "/doctor", "/audit")]),
        *[(await key.http.get(key.server.url + path)).text for path in ("/v1/default/banks", "/metrics")],
    ]
    assert not [text for text in seen if "sales-west" in text or "May" in text]
    with pytest.raises(ToolError, match="not found"):
        await key.call("read", id=secret)
    assert (await key.request("PUT", "/links/sales-west")).status_code == 403
    assert (await key.request("POST", "/rename", json={"bank_id": "sales-west"})).status_code == 403


async def test_access_levels(holder):
    reader, writer, admin = [await holder(access, "levels") for access in ("read", "write", "admin")]
    note = await writer.note("The lift is out of order.")
    assert await reader.texts("lift")
    for tool, arguments in (
        ("retain", {"content": "x"}),
        ("forget", {"id": note}),
        ("revise", {"id": note, "action": "pin"}),
    ):
        with pytest.raises(ToolError, match="write access"):
            await reader.call(tool, **arguments)
    assert (await writer.request("PUT", json={"policy": {"defense": "off"}})).status_code == 403
    assert (await writer.request("DELETE")).status_code == 403
    await writer.call("forget", id=note)
    log = (await admin.rest("GET", "/audit"))["items"]
    assert [(entry["action"], entry["subject"]) for entry in log] == [
        ("forget", note),
        ("retain", "1 memory"),
    ]
    assert log[0]["actor"].startswith("key_")
    assert (await admin.request("DELETE")).status_code == 200


async def test_keys_are_made_listed_and_revoked_by_command(locked, http):
    made = json.loads(locked.run("keys", "create", "ci", "--bank", "Builds", "--json").stdout)

    async def status():
        headers = {"Authorization": f"Bearer {made['key']}"}
        return (await http.get(f"{locked.url}/v1/default/banks/builds/stats", headers=headers)).status_code

    assert await status() == 200
    assert locked.run("keys", "revoke", "ci").returncode == 0
    assert await status() == 401
    listed = locked.run("keys", "list").stdout
    assert f"{made['id']}  write  revoked" in listed
    assert made["key"] not in listed
    assert "revoke key" in locked.run("audit").stdout


async def test_making_a_key_locks_no_local_client_out(bank, database):
    await keys.create(database, "first", "read", ["other"])
    assert (await bank.retain("Still open."))["status"] == "stored"
    assert (
        await bank.request("GET", headers={"Authorization": "Bearer for-another-server"})
    ).status_code == 200
