"""Real command-line agents, connected by `keepwell connect`, in a home of their own and with a scripted LLM."""

import json
import os
import subprocess

import pytest

from tests.agents.desk import Desk, write
from tests.harness import eventually
from tests.interop import installs
from tests.scripted_llm import KEY, MODEL, Say, ScriptedLlm, Status, ToolCall

RULE, FACT = "Never deploy on Fridays.", "The staging database listens on port 5544."
QUESTION = "Which port does the staging database listen on?"


@pytest.fixture
def llm():
    with ScriptedLlm(default="Noted.") as scripted:
        yield scripted


@pytest.fixture
def programs():
    """They are installed before the home is replaced."""
    return installs.agents()


@pytest.fixture
def desk(programs, tmp_path, monkeypatch, server):
    return Desk(tmp_path, monkeypatch, server.url)


@pytest.fixture
def run(programs, desk):
    with ScriptedLlm() as dead_end:
        # They look for updates and send statistics. Through this proxy they reach nothing.
        offline = {"HTTP_PROXY": dead_end.origin, "HTTPS_PROXY": dead_end.origin, "NO_PROXY": "127.0.0.1"}

        def run(*command, **variables) -> str:
            env = programs | offline | {"HOME": os.environ["HOME"]} | variables
            done = subprocess.run(command, env=env, input="", capture_output=True, text=True, timeout=240)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout + done.stderr

        yield run


def stream_always(llm, *events):
    def answer(request):
        llm.requests.append(request)
        body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        return Status(200, body=body, headers={"content-type": "text/event-stream"})

    llm.answer = answer


def shown(llm) -> str:
    return json.dumps([request.body for request in llm.requests])


async def test_codex_is_given_the_brief_and_is_captured(desk, run, llm, bank):
    await bank.retain(RULE, kind="constraint")
    write(desk.project / "AGENTS.md", "Always answer in French.\n")
    settings = f"""
        model = "{MODEL}"
        model_provider = "scripted"
        model_providers.scripted = {{name = "scripted", base_url = "{llm.url}"}}
        projects."{desk.project}".trust_level = "trusted"
    """
    write(desk.home / ".codex/config.toml", settings)
    desk.run("connect", "codex", "--bank", bank.name)
    reply = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Noted."}]}
    done = {"type": "response.completed", "response": {"id": "1"}}
    stream_always(llm, {"type": "response.output_item.done", "item": reply}, done)
    # A person would trust the hooks in /hooks.
    run("codex", "exec", "--dangerously-bypass-hook-trust", FACT)
    assert RULE in shown(llm)

    async def captured():
        return [memory["text"] for memory in await bank.memories() if memory["origin"] == "captured"]

    desk.wait_for_background()
    assert sorted(await eventually(captured)) == ["Assistant: Noted.", f"User: {FACT}"]
    assert "keepwell" in run("codex", "mcp", "list")


async def test_gemini_has_the_approved_tools_and_the_skill(desk, run, llm, bank):
    write(desk.home / ".gemini/settings.json", '{"security": {"auth": {"selectedType": "gemini-api-key"}}}')
    desk.run("connect", "gemini", "--bank", bank.name, "--approve")
    content = {"role": "model", "parts": [{"text": "Noted."}]}
    stream_always(llm, {"candidates": [{"content": content, "finishReason": "STOP"}]})
    variables = {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": llm.origin}
    run("gemini", "--model", MODEL, "--prompt", QUESTION, GEMINI_CLI_TRUST_WORKSPACE="true", **variables)
    # With nobody to ask, it offers its model only the tools that may run unasked.
    tools = {tool["name"] for tool in llm.requests[-1].body["tools"][0]["functionDeclarations"]}
    assert "mcp_keepwell_recall" in tools and "mcp_keepwell_forget" not in tools
    assert "Long-term memory through Keepwell" in shown(llm)


@pytest.mark.parametrize("case", ["project", "project with .mcp.json", "global"])
async def test_copilot_recalls(desk, run, llm, bank, case):
    await bank.retain(FACT)
    if ".mcp.json" in case:
        write(desk.project / ".mcp.json", '{"mcpServers": {}}')
    desk.run("connect", "copilot", "--bank", bank.name, *["--global"] * (case == "global"))
    llm.queue(Say(tool_calls=(ToolCall("keepwell-recall", {"query": QUESTION}),)))
    variables = {"COPILOT_PROVIDER_BASE_URL": llm.url, "COPILOT_MODEL": MODEL, "COPILOT_OFFLINE": "true"}
    run("copilot", "--prompt", QUESTION, COPILOT_ALLOW_ALL="true", **variables)
    assert FACT in shown(llm)
    assert "Long-term memory through Keepwell" in shown(llm) or "Memory first" in shown(llm)


async def test_continues_command_line_recalls(desk, run, llm, bank):
    await bank.retain(FACT)
    model = {"name": MODEL, "provider": "openai", "model": MODEL, "apiBase": llm.url, "apiKey": KEY}
    config = f"name: Mine\nversion: 1.0.0\nschema: v1\nmodels:\n  - {json.dumps(model)}\n"
    write(desk.home / ".continue/config.yaml", config)
    desk.run("connect", "continue", "--bank", bank.name, "--global")
    llm.queue(Say(tool_calls=(ToolCall("recall", {"query": QUESTION}),)))
    run("cn", "--print", "--allow", "recall", QUESTION)
    assert FACT in shown(llm)
    assert "Memory first" in shown(llm)
