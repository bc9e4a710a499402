import json
import socket
import subprocess
import sys

import pytest

from keepwell.agents.hermes.plugin.injection import without_injected
from tests.agents.desk import Chat, CodexChat, CursorChat, write

FACT, QUESTION = (
    "The staging database listens on port 5544.",
    "Which port does the staging database listen on?",
)


@pytest.fixture
def chat(desk, bank):
    desk.wire("claude-code", bank.name)
    return Chat(desk)


async def after_the_brief(chat, bank, *facts):
    assert chat.hook("SessionStart", source="startup") == {}
    await bank.load(facts)


async def test_the_brief_comes_at_the_start_and_after_compaction(chat, bank):
    await bank.retain("Never deploy on Fridays.", kind="constraint")
    reply = chat.hook("SessionStart", source="startup")["hookSpecificOutput"]
    assert reply["hookEventName"] == "SessionStart"
    assert "Constraints:\n- Never deploy on Fridays." in reply["additionalContext"]
    assert without_injected(reply["additionalContext"]) == ""
    assert chat.context("UserPromptSubmit", prompt="Can I deploy on Fridays?") == ""
    assert chat.context("SessionStart", source="resume") == ""
    assert "Fridays" in chat.context("SessionStart", source="compact")


async def test_a_relevant_memory_is_given_once_per_conversation(chat, bank):
    await after_the_brief(chat, bank, FACT, "Ada's cat is called Biscuit.")
    assert chat.context("UserPromptSubmit", prompt="Write a haiku about autumn") == ""
    context = chat.context("UserPromptSubmit", prompt=QUESTION)
    assert FACT in context and "Biscuit" not in context
    assert chat.context("UserPromptSubmit", prompt=QUESTION) == ""
    assert FACT in Chat(chat.desk, "another").context("UserPromptSubmit", prompt=QUESTION)


async def test_a_superseded_memory_is_not_given(chat, bank):
    await after_the_brief(chat, bank)
    await bank.retain("The staging database now listens on port 6000.", replaces=[await bank.note(FACT)])
    context = chat.context("UserPromptSubmit", prompt=QUESTION)
    assert "6000" in context and "5544" not in context


@pytest.mark.parametrize("prompt", ["", "/clear", "\ud800 \x00", "log line\n" * 50_000])
def test_any_prompt_is_taken(chat, prompt):
    assert chat.hook("UserPromptSubmit", prompt=prompt) == {}


async def test_cursor_is_answered_in_its_own_shape_and_briefed_again_after_compaction(desk, bank):
    await bank.retain("Never deploy on Fridays.", kind="constraint")
    desk.wire("cursor", bank.name)
    chat = CursorChat(desk)
    assert "Fridays" in chat.context("sessionStart", session_id=chat.name, is_background_agent=False)
    assert "Fridays" in chat.context("beforeSubmitPrompt", prompt="Hello")
    assert chat.hook("beforeSubmitPrompt", prompt="Write a haiku", attachments=[]) == {"continue": True}
    assert chat.hook("preCompact", trigger="auto") == {}
    assert "Fridays" in chat.context("beforeSubmitPrompt", prompt="Write a haiku")


async def test_codex_is_briefed_and_captured_but_not_its_subagents(desk, bank):
    await bank.retain("Never deploy on Fridays.", kind="constraint")
    desk.wire("codex", bank.name)
    chat = CodexChat(desk)
    assert "Fridays" in chat.context("SessionStart", source="startup")
    chat.say("user", FACT)
    chat.hook("PreCompact", agent_id="a1", trigger="auto")
    assert len(await bank.memories()) == 1
    assert chat.hook("Stop", last_assistant_message=None) == {}
    captured = [(m["document_id"], m["text"]) for m in await bank.memories() if m["text"].startswith("User")]
    assert captured == [(f"codex:{chat.name}", f"User: {FACT}")]


async def test_only_one_of_several_hooks_acts(chat, bank):
    await bank.retain(FACT)
    chat.desk.wire("claude-code", bank.name, everywhere=True)
    users = Chat(chat.desk, everywhere=True)
    assert users.hook("SessionStart") == chat.hook("SessionStart", cursor_version="3.20") == {}
    assert FACT in users.context("SessionStart", cwd=str(chat.desk.home))


@pytest.mark.parametrize("payload", [b"", b"{cut", b"[]", b'{"hook_event_name": "Unheard", "session_id": 1}'])
def test_a_payload_that_makes_no_sense_breaks_nothing(chat, payload):
    assert chat.desk.fire(chat.desk.hook_command("claude-code", "Stop"), payload).stdout == b""


def test_a_server_that_hangs_is_given_up_on_and_mentioned_once(desk):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        desk.patch.setenv("KEEPWELL_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        desk.wire("claude-code", "work")
        assert "did not answer" in Chat(desk).hook("UserPromptSubmit", prompt=QUESTION)["systemMessage"]
    assert Chat(desk).hook("UserPromptSubmit", prompt=QUESTION) == {}


async def test_nothing_in_the_working_directory_is_imported_or_read(chat, bank):
    for name in ("json.py", "sitecustomize.py", "keepwell/__init__.py", "filelock.py"):
        write(chat.desk.project / name, "raise SystemExit('imported')")
    write(chat.desk.project / ".env", "KEEPWELL_NO_SUCH_SETTING=1")
    chat.desk.patch.setenv("PYTHONPATH", ".")
    chat.desk.patch.setenv("KEEPWELL_NO_SUCH_SETTING", "1")
    chat.say("user", FACT)
    chat.hook("SessionEnd", reason="other")
    assert len(await bank.memories()) == 1


def test_a_hook_imports_nothing_slow():
    script = "import json, sys, keepwell.agents.hooks.respond; print(json.dumps(list(sys.modules)))"
    loaded = set(json.loads(subprocess.check_output([sys.executable, "-c", script])))
    assert not loaded & {
        "click",
        "pydantic",
        "httpx2",
        "numpy",
        "dataclasses",
        "http.client",
        "ssl",
        "subprocess",
        "logging",
    }
