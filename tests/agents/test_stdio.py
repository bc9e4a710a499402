import asyncio
import json
import os
import subprocess

import psutil
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from keepwell.client.address import address_file, find_server
from keepwell.settings import load_settings
from tests.agents.desk import git, until
from tests.harness import KEEPWELL, MODERN
from tests.scripted_llm import HANG, ScriptedLlm, Status


def relay(bank, mode) -> Client:
    program = StdioServerParameters(
        command=KEEPWELL[0], args=[*KEEPWELL[1:], "mcp", "-b", bank], env=dict(os.environ)
    )
    return Client(stdio_client(program), mode=mode, validate_tool_results=False)


async def recalled(client, query) -> list[str]:
    result = await client.call_tool("recall", {"query": query})
    return [found["text"] for found in json.loads(result.content[0].text)["results"]]


def replies(*lines, bank="work") -> list[dict]:
    done = subprocess.run(
        [*KEEPWELL, "mcp", "-b", bank], input="\n".join(lines), capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stderr) == (0, "")
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("mode", [MODERN, "legacy", "auto"])
async def test_a_client_of_either_era_retains_and_recalls(desk, bank, mode):
    async with relay(bank.name, mode) as client:
        assert len((await client.list_tools()).tools) == 7
        await client.call_tool("retain", {"content": "Müller owns the 数据库 migration."})
        answers = await asyncio.gather(*(recalled(client, "who owns the migration") for _ in range(12)))
        assert answers == [["Müller owns the 数据库 migration."]] * 12
        assert (await client.call_tool("recall", {"query": "x", "budget": "huge"})).is_error


async def test_relays_start_one_server_and_outlive_its_death(lone_desk):
    settings, ready, killed = load_settings(), asyncio.Barrier(3), asyncio.Event()

    async def agent(mode):
        async with relay("work", mode) as client:
            await client.call_tool("retain", {"content": "Deploys are on Wednesday."})
            await ready.wait()
            await killed.wait()
            assert await recalled(client, "when are deploys") == ["Deploys are on Wednesday."]

    async def crash():
        await ready.wait()
        psutil.Process(json.loads(address_file(settings).read_text())["pid"]).kill()
        killed.set()

    async with asyncio.timeout(240):
        await asyncio.gather(agent(MODERN), agent("legacy"), crash())
    assert find_server(settings)


def test_bad_lines_are_answered_and_the_relay_goes_on(desk):
    ping = json.dumps({"jsonrpc": "2.0", "id": "p", "method": "ping"})
    answers = replies(
        "{cut off", "[]", "", '{"jsonrpc": "2.0", "id": 3, "method": "ping", "params": [1]}', ping
    )
    assert {answer["id"] for answer in answers if "error" in answer} == {None, 3}
    assert {"jsonrpc": "2.0", "id": "p", "result": {}} in answers


def test_a_cancelled_request_is_not_answered(desk):
    def line(**message):
        return json.dumps({"jsonrpc": "2.0"} | message) + "\n"

    def answer(request):
        server.requests.append(request)
        return HANG if request.body["id"] == 1 else Status(200, body={"jsonrpc": "2.0", "result": {}})

    with ScriptedLlm() as server:
        server.answer = answer
        desk.patch.setenv("KEEPWELL_URL", server.origin)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        with subprocess.Popen([*KEEPWELL, "mcp"], **pipes) as process:
            process.stdin.write(line(id=1, method="tools/call"))
            until(lambda: server.requests)
            for cancelled in (1, "2", None):
                process.stdin.write(line(method="notifications/cancelled", params={"requestId": cancelled}))
            process.stdin.write(line(id=2, method="ping"))
            assert json.loads(process.stdout.readline())["id"] == 2
            server.stopping.set()
            assert process.communicate(timeout=60)[0] == ""


def test_a_refusal_reaches_the_client_with_its_reason(desk):
    desk.patch.setenv("KEEPWELL_API_KEY", "kw_made_up")
    (answer,) = replies('{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}')
    assert "unknown or revoked" in answer["error"]["message"]


@pytest.mark.parametrize("connected", ["claude-code", "zed"])
async def test_the_global_entry_retains_into_the_projects_bank_in_its_worktree(desk, bank, connected):
    personal = bank.beside(f"{bank.name}-personal")
    desk.wire("claude-code", personal.name, everywhere=True)
    desk.wire(connected, bank.name)
    git(desk.project, "worktree", "add", "../beside")
    entry = json.loads((desk.home / ".claude.json").read_text())["mcpServers"]["keepwell"]
    for folder, note in ((desk.folder / "beside", "We chose SQLite."), (desk.home, "I am vegetarian.")):
        program = StdioServerParameters(command=entry["command"], args=entry["args"], cwd=folder)
        async with Client(stdio_client(program), mode=MODERN, validate_tool_results=False) as client:
            await client.call_tool("retain", {"content": note})
    assert [memory["text"] for memory in await bank.memories()] == ["We chose SQLite."]
    assert [memory["text"] for memory in await personal.memories()] == ["I am vegetarian."]
