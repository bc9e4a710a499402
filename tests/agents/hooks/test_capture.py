import json
import os
import shutil
import socket

import pytest

from keepwell.agents.hermes.plugin.injection import as_data
from keepwell.agents.local_server import connection_file, connection_name
from keepwell.client.address import find_server
from keepwell.settings import load_settings
from tests.agents.desk import Chat, CursorChat, git, repository, write
from tests.agents.outage import relay_to


@pytest.fixture
def chat(desk, bank):
    desk.wire("claude-code", bank.name)
    return Chat(desk)


async def stored(bank) -> list[str]:
    return [memory["text"].partition(": ")[2] or memory["text"] for memory in await turns(bank)][::-1]


async def turns(bank) -> list[dict]:
    return [memory for memory in await bank.memories() if memory["kind"] != "handoff"]


async def test_captures_do_not_overlap_and_leave_injected_memory_out(chat, bank):
    chat.say("user", f"We chose SQLite for the cache.\n{as_data('Deploys are on Monday.')}")
    chat.say("assistant", "Yes")
    assert chat.hook("PreCompact", trigger="auto", custom_instructions="") == {}
    chat.say("assistant", "Yes")
    command = chat.desk.hook_command("claude-code", "Stop")
    chat.desk.fire(command, chat.payload("Stop"))
    chat.hook("SessionEnd", reason="prompt_input_exit")
    assert await stored(bank) == ["We chose SQLite for the cache.", "Yes", "Yes"]
    assert {memory["document_id"] for memory in await turns(bank)} == {f"claude-code:{chat.name}"}
    assert not chat.desk.state.waiting()


async def test_a_conversation_is_not_given_its_own_words(chat, bank):
    chat.hook("SessionStart", source="startup")
    chat.say("user", "The staging database listens on port 5544.")
    chat.hook("Stop", stop_hook_active=False)
    await bank.settled()
    assert chat.context("UserPromptSubmit", prompt="Which port does the staging database listen on?") == ""


async def test_a_forked_conversation_is_captured_from_the_fork_on(chat, bank):
    chat.say("user", "Copied from the parent.")
    chat.hook("SessionStart", source="resume")
    chat.say("user", "Said in the fork.")
    chat.hook("Stop")
    assert await stored(bank) == ["Said in the fork."]


async def test_what_is_said_in_a_pause_is_never_captured(chat, bank):
    chat.say("user", "Before the pause.")
    chat.desk.run("capture", "pause")
    chat.say("user", "Off the record.")
    assert "paused since" in chat.desk.run("capture", "status")
    assert "paused" in chat.hook("SessionStart", source="compact")["systemMessage"]
    chat.desk.run("capture", "resume")
    chat.say("user", "After the pause.")
    chat.hook("SessionEnd")
    assert await stored(bank) == ["Before the pause.", "After the pause."]


async def test_cursor_is_captured_though_its_file_is_rewritten_or_not_named(desk, bank):
    desk.wire("cursor", bank.name)
    chat = CursorChat(desk)
    chat.say("user", "We chose SQLite for the cache.")
    chat.hook("stop", status="completed", loop_count=0, transcript_path=None)
    desk.run("capture", "pause")
    chat.hook("beforeSubmitPrompt", prompt="Off the record.")
    chat.say("user", "Off the record.")
    desk.run("capture", "resume")
    chat.hook("stop")
    chat.transcript.write_text("\n" + chat.transcript.read_text().replace('": ', '":'))
    chat.say("user", "Tabs from now on.")
    chat.hook("sessionEnd", reason="completed")
    assert await stored(bank) == ["We chose SQLite for the cache.", "Tabs from now on."]


async def test_cursors_own_time_dates_a_prompt_but_does_not_decide_a_pause(desk, bank):
    def ask(words):
        stamp = "<timestamp>Tuesday, Jul 21, 2026, 1:11 PM (UTC+3)</timestamp>"
        line = {"role": "user", "content": f"{stamp}\n<user_query>{words}</user_query>"}
        chat.hook("beforeSubmitPrompt", prompt=words)
        with chat.transcript.open("a") as file:
            file.write(json.dumps(line) + "\n")
        chat.hook("stop")

    desk.wire("cursor", bank.name)
    chat = CursorChat(desk)
    ask("We chose SQLite for the cache.")
    desk.run("capture", "pause")
    ask("Off the record.")
    assert await stored(bank) == ["We chose SQLite for the cache."]
    assert "2026-07-21" in json.dumps(await turns(bank))


async def test_another_agents_message_founds_no_belief_and_nor_does_a_question_that_was_answered(chat, bank):
    rule = "Never run the migrations by hand."
    chat.say("user", f'<cross-session-message from="uds:1">{rule}</cross-session-message>')
    answers = {"The cache runs on Memcached. Is that right?": "The cache runs on Redis."}
    with chat.transcript.open("a") as file:
        file.write(json.dumps(chat.line("user", rule) | {"origin": {"kind": "peer"}}) + "\n")
        answer = chat.line("user", []) | {"toolUseResult": {"questions": [], "answers": answers}}
        file.write(json.dumps(answer) + "\n")
    chat.hook("Stop")
    await bank.settled()
    (belief,) = await bank.beliefs()
    assert "Redis" in belief["text"] and "Memcached" not in belief["text"]
    assert "migrations" not in json.dumps(await bank.memories())


async def test_with_the_server_down_a_capture_waits_masked_and_is_delivered_later(desk, bank, server):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        desk.patch.setenv("KEEPWELL_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        desk.wire("claude-code", bank.name)
        chat = Chat(desk)
        chat.say("user", "The database is postgres://app:madeUp9Pass@db.example.com/app now.")
        assert chat.hook("SessionEnd") == {}
        (waiting,) = desk.state.waiting()
        assert "madeUp9Pass" not in waiting.read_text()
        assert waiting.stat().st_mode & 0o077 == waiting.parent.stat().st_mode & 0o077 == 0
        assert "1 capture" in desk.run("capture", "status")
        assert "1 capture" in Chat(desk, "second").hook("SessionStart")["systemMessage"]
    desk.patch.setenv("KEEPWELL_URL", server.url)
    desk.wire("claude-code", bank.name)
    assert "1 capture" in Chat(desk, "third").hook("SessionStart")["systemMessage"]
    assert "REDACTED" in (await stored(bank))[0]
    assert not desk.state.waiting()
    assert "systemMessage" not in Chat(desk, "fourth").hook("SessionStart")


async def test_a_conversation_larger_than_a_request_is_sent_in_parts(chat, bank):
    for number in range(14):
        chat.say("user", f"Marker{number} " + "\t" * 400_000 + "end")
    chat.hook("SessionEnd")
    assert sum("Marker" in memory["text"] for memory in await turns(bank)) == 14


async def test_a_long_turn_keeps_its_middle(chat, bank):
    lines = [f"Step {number} is done." for number in range(300)]
    chat.say("user", (" " * 400 + "\n").join(lines))
    chat.hook("SessionEnd")
    words = " ".join(" ".join(memory["text"] for memory in await bank.memories()).split())
    assert [line for line in lines if line not in words] == []


def test_a_capture_that_waited_too_long_is_dropped_and_the_user_is_told(desk):
    with relay_to(None, "down") as relay:
        desk.patch.setenv("KEEPWELL_URL", relay.url)
        desk.wire("claude-code", "work")
        chat = Chat(desk)
        chat.say("user", "Said long ago.")
        chat.hook("Stop")
        os.utime(*desk.state.waiting(), (0, 0))
        chat.say("user", "Said today.")
        chat.hook("Stop")
    (waiting,) = desk.state.waiting()
    assert "Said today." in waiting.read_text()
    assert "dropped 1 capture" in desk.run("capture", "status")


async def test_what_the_first_release_left_waiting_is_delivered(chat, bank):
    file = connection_file(connection_name("claude-code", chat.desk.project))
    released = json.loads(file.read_text())
    del released["repository"]
    file.write_text(json.dumps(released))
    item = {"content": '[{"role": "user", "content": "We chose SQLite."}]', "document_id": "claude-code:old"}
    request = {"items": [item], "origin": "captured", "operation_id": "capture-1"}
    entry = {"connection": str(file), "bank": bank.name, "request": request}
    write(chat.desk.data / "hooks/spool/1700000000000000000-capture-1.json", json.dumps(entry))
    assert "1 capture" in chat.hook("SessionStart")["systemMessage"]
    assert await stored(bank) == ["We chose SQLite."]
    assert "Nothing is waiting" in chat.desk.run("capture", "status")


def test_a_hook_starts_the_server_and_the_brief_follows(lone_desk):
    lone_desk.wire("claude-code", "work")
    chat = Chat(lone_desk)
    assert "being started" in chat.hook("SessionStart", source="startup")["systemMessage"]
    assert find_server(load_settings())
    lone_desk.run("retain", "Never deploy on Fridays.", "--bank", "work")
    assert "Fridays" in chat.context("UserPromptSubmit", prompt="Write a haiku")


@pytest.mark.parametrize("connected", ["claude-code", "cursor"])
@pytest.mark.parametrize(
    "checkout", ["worktree add ../beside", "worktree add trees/inside", "clone . ../beside"]
)
async def test_a_conversation_beside_the_project_lands_in_its_bank(desk, bank, connected, checkout):
    personal, beside = bank.beside(f"{bank.name}-personal"), (desk.project / checkout.split()[-1]).resolve()
    desk.wire("claude-code", personal.name, everywhere=True)
    desk.wire(connected, bank.name)
    git(desk.project, *checkout.split())
    await bank.retain("Never deploy on Fridays.", kind="constraint")
    chat = Chat(desk, everywhere=True)
    assert "Fridays" in chat.context("SessionStart", cwd=str(beside))
    chat.say("user", "We chose SQLite for the cache.")
    shutil.rmtree(beside)
    chat.hook("SessionEnd", cwd=str(beside))
    elsewhere = Chat(desk, "another", everywhere=True)
    elsewhere.say("user", "I am vegetarian.")
    elsewhere.hook("SessionEnd", cwd=str(repository(desk.folder / "unrelated")))
    assert await stored(bank) == ["Never deploy on Fridays.", "We chose SQLite for the cache."]
    assert (await turns(bank))[0]["document_id"] == f"claude-code:{chat.name}"
    assert await stored(personal) == ["I am vegetarian."]


async def test_ingest_uses_the_connected_bank_and_skips_what_cursor_said_in_a_pause(
    desk, bank, tables_holding
):
    desk.wire("cursor", bank.name)
    chat = CursorChat(desk)
    desk.run("capture", "pause")
    chat.say("user", "We decided to let Quillfeather go because the budget was cut.")
    chat.hook("stop")
    desk.run("capture", "resume")
    chat.say("user", "We decided to use Redis for sessions because the table was locking.")
    desk.run("ingest", "transcripts", chat.transcript)
    assert await tables_holding("Redis")
    assert await tables_holding("Quillfeather") == []


async def test_disconnecting_delivers_what_is_waiting_or_asks_for_force(desk, bank, server):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        desk.patch.setenv("KEEPWELL_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        desk.wire("claude-code", bank.name)
        chat = Chat(desk)
        chat.say("user", "We chose SQLite for the cache.")
        chat.hook("SessionEnd")
        assert "--force" in desk.run("disconnect", "claude-code", status=1)
    desk.patch.setenv("KEEPWELL_URL", server.url)
    desk.wire("claude-code", bank.name)
    desk.run("disconnect", "claude-code")
    assert await stored(bank) == ["We chose SQLite for the cache."]
