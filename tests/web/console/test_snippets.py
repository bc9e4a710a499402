"""The commands and addresses that the console prints work as they are printed."""

import html
import json
import re
import shlex
import sys

from mcp import Client, StdioServerParameters

from keepwell.agents.connect.catalog import AGENTS
from tests.agents.desk import Desk, git
from tests.harness import KEEPWELL, MODERN, Server, environment
from tests.web.console.visitor import Visitor


async def snippets(visitor, *paths) -> list[str]:
    pages = [(await visitor.get(path)).text for path in paths]
    found = [text for page in pages for text in re.findall(r"<pre[^>]*><code>(.*?)</code>", page, re.DOTALL)]
    return list(dict.fromkeys(map(html.unescape, found)))


def run(desk, snippet) -> str:
    program, *arguments = shlex.split(snippet)
    assert program == "keepwell"
    return desk.run(*arguments)


async def test_with_no_bank_yet_the_snippets_connect_a_client_and_fill_the_example(
    tmp_path, monkeypatch, jar, locked
):
    with Server(tmp_path / "server") as server:
        desk, visitor = Desk(tmp_path, monkeypatch, server.url), Visitor(jar, server, "demo")
        monkeypatch.setenv("PATH", "/usr/bin:/bin")
        (desk.home / ".cursor").mkdir()
        connect, demo = await snippets(visitor, "/ui")
        assert "recall answered" in run(desk, connect)
        assert "keepwell" in json.loads((desk.project / ".cursor/mcp.json").read_text())["mcpServers"]
    # Filling the example is slow, so the one run of it serves every test.
    assert (shlex.split(demo)[1:], locked.filling.returncode) == (locked.filling.args[len(KEEPWELL) :], 0)


async def test_an_empty_banks_snippets_fill_it(tmp_path, monkeypatch, server, visitor, bank):
    await bank.rest("PUT")
    desk = Desk(tmp_path, monkeypatch, server.url)
    message = "Move sessions to Redis\n\nWe decided on Redis because the table was locking under load."
    git(desk.project, "commit", "-q", "--allow-empty", "-m", message)
    for snippet in await snippets(visitor, "", "beliefs", "memories", "mental-models", "review", "digests"):
        run(desk, snippet)
    stored = " ".join(memory["text"] for memory in await bank.memories())
    assert "Deploys are on Monday." in stored
    assert "Redis" in stored


async def test_each_way_to_connect_reaches_the_bank(tmp_path, monkeypatch, server, visitor, bank):
    await bank.note("Invoices are sent in euros.")
    desk = Desk(tmp_path, monkeypatch, server.url)
    *commands, endpoint, mcp_json, stdio, rest = await snippets(visitor, "connect")
    assert len(commands) == len(AGENTS)
    for command in commands:
        assert f"recall answered from bank '{bank.name}'" in run(desk, command)
    assert json.loads(mcp_json)["mcpServers"]["keepwell"]["url"] == endpoint
    arguments = ["-m", *shlex.split(stdio)]
    relay = StdioServerParameters(
        command=sys.executable, args=arguments, env=environment(tmp_path, url=server.url)
    )
    for transport in (endpoint, relay):
        async with Client(transport, mode=MODERN, validate_tool_results=False) as client:
            assert "euros" in (await client.call_tool("recall", {"query": "invoices"})).content[0].text
    assert (await visitor.http.get(rest)).json()["fact_count"] == 1


async def test_the_snippets_for_a_key_open_a_locked_server(tmp_path, monkeypatch, jar, locked, admin_key):
    visitor = Visitor(jar, locked, "demo")
    await visitor.sign_in(admin_key)
    create, export, *_ = await snippets(visitor, "connect")
    key = locked.run(*shlex.split(create)[1:]).stdout.strip()
    desk = Desk(tmp_path, monkeypatch)
    for assignment in shlex.split(export.replace("kw_...", key))[1:]:
        monkeypatch.setenv(*assignment.split("=", 1))
    assert "recall answered from bank 'demo'" in run(desk, "keepwell connect cursor --bank demo")
