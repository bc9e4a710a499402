import json

import pytest
from mcp.shared.exceptions import MCPError

from tests.harness import MODERN, ToolError

ACCEPT = {"Accept": "application/json, text/event-stream"}


def call_of(tool, **arguments):
    return {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": tool, "arguments": arguments},
    }


@pytest.mark.parametrize("mode", ["legacy", "auto", MODERN])
async def test_clients_of_every_era_retain_and_recall(bank, mode):
    async with bank.client(mode) as client:
        await client.call_tool("retain", {"content": "The staging database is in Frankfurt."})
        result = await client.call_tool("recall", {"query": "where is the staging database?"})
    assert result.structured_content is None
    assert [block.type for block in result.content] == ["text"]
    assert "Frankfurt" in json.loads(result.content[0].text)["results"][0]["text"]


async def test_tools_are_few_small_annotated_and_flat(bank):
    async with bank.client("legacy") as client:
        listed = await client.list_tools()
        assert 200 < len(client.instructions) < 2000
    tools = {tool.name: tool for tool in listed.tools}
    assert set(tools) == {"retain", "recall", "reflect", "brief", "read", "revise", "forget"}
    always_loaded = {name for name, tool in tools.items() if tool.meta == {"anthropic/alwaysLoad": True}}
    assert always_loaded == {"recall", "retain"}
    assert len(listed.model_dump_json(exclude_none=True, by_alias=True)) < 9000
    assert {n for n, tool in tools.items() if tool.annotations.read_only_hint} == {
        "recall",
        "reflect",
        "brief",
        "read",
    }
    assert {n for n, tool in tools.items() if tool.annotations.destructive_hint} == {"forget"}
    for tool in tools.values():
        assert not any(word in json.dumps(tool.input_schema) for word in ("anyOf", "$ref", "null"))
        assert all(
            isinstance(p["type"], str) and p["description"] for p in tool.input_schema["properties"].values()
        )


async def test_arguments_are_coerced_by_declared_type(bank):
    await bank.retain('["restart", "the", "pooler"]', tags='["ops","db"]', metadata='{"n": 1}')
    [memory] = await bank.memories()
    assert (memory["text"], memory["tags"], memory["metadata"]) == (
        '["restart", "the", "pooler"]',
        ["ops", "db"],
        {"n": 1},
    )
    assert await bank.recall("pooler", limit="5", tags="ops", tags_match="any_strict")


@pytest.mark.parametrize("empty", ["", None, []])
async def test_an_empty_option_is_unset(bank, empty):
    options = ("context", "timestamp", "tags", "metadata", "document_id", "update_mode", "kind", "replaces")
    await bank.retain("The pooler restarts nightly.", **dict.fromkeys(options, empty))
    options = (
        "limit",
        "max_tokens",
        "budget",
        "types",
        "kinds",
        "tags",
        "tags_match",
        "query_timestamp",
        "as_of",
    )
    assert await bank.texts("pooler", **dict.fromkeys(options, empty)) == ["The pooler restarts nightly."]


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("recall", {"query": "x", "limt": 3}, "`limt`.*Did you mean `limit`"),
        ("recall", {"query": "x", "budget": "huge"}, "`budget`.*'low', 'mid' or 'high'"),
        ("recall", {"query": "x" * 40_000}, "`query`.*32 KB"),
        ("recall", {"query": "x", "limit": 0}, "`limit`"),
        ("retain", {"content": "  "}, "`content` is required"),
        ("retain", {"content": "x", "timestamp": "whenever"}, "`timestamp`.*2025"),
        ("retain", {"content": "x", "timestamp": "03/04/2025"}, "`timestamp`.*ambiguous"),
        ("retain", {"content": "x", "timestamp": "2999-01-01"}, "`timestamp`.*more than a day ahead"),
        ("retain", {"content": "x", "tags": [f"t{n}" for n in range(65)]}, "`tags`.*64"),
        ("retain", {"content": "x", "metadata": {"a": "x" * 17_000}}, "`metadata`.*16 KB"),
        ("retain", {"content": "x", "metadata": {"a": [[[[[[[[1]]]]]]]]}}, "`metadata`.*8 levels"),
        ("retain", {"content": "x", "timestamp": "0001-01-01T00:00:00Z"}, "`timestamp`.*year"),
        ("retain", {"text": "x"}, "Did you mean `content`"),
        ("retain", {"content": "\u200b"}, "`content` is required"),
    ],
)
async def test_a_bad_argument_is_named_with_what_it_takes(bank, tool, arguments, expected):
    with pytest.raises(ToolError, match=expected):
        await bank.call(tool, **arguments)
    assert (await bank.request("GET")).status_code == 404


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("2025-06-15", "2025-06-15T00:00:00Z"),
        ("2025-06-15 10:00", "2025-06-15T10:00:00Z"),
        ("2025-06-15T10:00:00Z", "2025-06-15T10:00:00Z"),
        ("2025-06-15T10:00:00+02:00", "2025-06-15T10:00:00+02:00"),
        ("15 June 2025", "2025-06-15T00:00:00Z"),
    ],
)
async def test_timestamps_are_read_as_people_write_them(bank, given, stored):
    assert (await bank.call("read", id=await bank.note("A note.", timestamp=given)))["date"] == stored


async def test_metadata_keeps_its_types_and_rest_recall_gives_strings(bank):
    note = await bank.note("The build takes nine minutes.", metadata={"minutes": 9, "flaky": False})
    assert (await bank.call("read", id=note))["metadata"] == {"minutes": 9, "flaky": False}
    [result] = (await bank.rest("POST", "/memories/recall", json={"query": "build"}))["results"]
    assert result["metadata"] == {"minutes": "9", "flaky": "false"}


@pytest.mark.parametrize("slash", ["", "/"])
async def test_a_session_id_from_before_a_restart_is_ignored(bank, http, slash):
    headers = ACCEPT | {"Mcp-Session-Id": "from-another-life", "MCP-Protocol-Version": "2025-06-18"}
    url = f"{bank.server.url}/mcp/{bank.name}{slash}"
    response = await http.post(url, json=call_of("retain", content="Still here."), headers=headers)
    assert json.loads(response.json()["result"]["content"][0]["text"])["status"] == "stored"


async def test_nul_and_lone_surrogates_are_cleaned_in_every_field(bank, http):
    dirt = "\x00\ud83d"
    arguments = {
        "content": f"Use [SEP] as{dirt} the separator",
        "tags": [f"a{dirt}"],
        "metadata": {f"k{dirt}": dirt},
    }
    headers = ACCEPT | {"Content-Type": "application/json"}
    for call in (call_of("retain", **arguments), call_of("recall", query=f"[SEP] separator{dirt}")):
        response = await http.post(
            f"{bank.server.url}/mcp/{bank.name}/", content=json.dumps(call), headers=headers
        )
        assert not response.json()["result"].get("isError")
    assert "Use [SEP] as" in response.text
    [memory] = await bank.memories()
    assert (memory["tags"], memory["metadata"]) == (["a\ufffd"], {"k\ufffd": "\ufffd"})


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/mcp/work/", 405),
        ("/mcp", 405),
        ("/.well-known/oauth-authorization-server", 404),
        ("/register", 404),
    ],
)
async def test_what_is_not_served_gets_a_prompt_answer_in_json(server, http, path, status):
    response = await http.get(server.url + path, headers={"Accept": "text/event-stream"})
    assert response.status_code == status
    assert response.json()["detail"]


@pytest.mark.parametrize("mode", [MODERN, "legacy"])
async def test_an_unknown_tool_is_a_protocol_error_that_lists_the_tools(bank, mode):
    async with bank.client(mode) as client:
        with pytest.raises(MCPError, match=r"no tool 'remember'.*retain") as refused:
            await client.call_tool("remember", {})
    assert refused.value.error.code == -32602


async def call_by_header(bank, headers, tool, path="/mcp", **arguments):
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": tool, "arguments": arguments},
    }
    accept = {"Accept": "application/json, text/event-stream"}
    return await bank.http.post(bank.server.url + path, json=call, headers=accept | headers)


async def test_a_header_names_the_bank_unless_the_path_does(bank):
    header, other = {"X-Bank-Id": bank.name}, bank.beside(bank.name + "-other")
    await call_by_header(bank, header, "sync_retain", content="The van is blue.", bank_id=bank.name)
    await call_by_header(bank, header, "retain", f"/mcp/{other.name}/", content="The bike is red.")
    assert [memory["text"] for memory in await bank.memories()] == ["The van is blue."]
    assert [memory["text"] for memory in await other.memories()] == ["The bike is red."]
    assert "X-Bank-Id" in (await call_by_header(bank, {}, "brief")).json()["detail"]
    elsewhere = await call_by_header(bank, header, "recall", query="bike", bank_id=other.name)
    assert elsewhere.json()["result"]["isError"]
    async with bank.client() as client:
        assert "sync_retain" not in [tool.name for tool in (await client.list_tools()).tools]
