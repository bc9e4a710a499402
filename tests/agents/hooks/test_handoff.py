"""A conversation picks up where the last left off, through the real hook processes."""

import json

import pytest

from keepwell.text.tokens import estimate_tokens
from tests.agents.desk import Chat, CursorChat, git

OPTIONS = """You are right, the index is fine. The export builds the whole table in memory. Two options:

1. Load the rows into a DataFrame in chunks of 10,000.
2. Stream the rows with a server-side cursor straight into the CSV writer.

Which do you prefer?"""


@pytest.fixture
def chat(desk, bank):
    desk.wire("claude-code", bank.name)
    return Chat(desk)


def use_tool(chat, name, **arguments):
    chat.say("assistant", [{"type": "tool_use", "id": "call-1", "name": name, "input": arguments}])


async def test_the_next_conversation_starts_with_the_choice_and_the_rule(chat, desk, bank):
    await bank.rest("PUT", json={"template": "coding"})
    git(desk.project, "checkout", "-qb", "fast-export")
    chat.say("user", "The nightly export takes 40 minutes. Find out why and fix it.")
    chat.say(
        "assistant", "The root cause is a missing index on orders.created_at, so the query fails to scale."
    )
    chat.say("user", "No, that index exists. Don't touch the API for now.")
    chat.say("assistant", OPTIONS)
    chat.say("user", "Go with 2, and from now on never use pandas here.")
    use_tool(chat, "Edit", file_path=str(desk.project / "jobs" / "export.py"), new_string="a secret body")
    use_tool(chat, "Write", file_path=str(desk.home / "plan.md"), content="A plan.")
    use_tool(chat, "Edit", file_path=str(desk.project / "api.py"))
    chat.say(
        "user", [{"type": "tool_result", "tool_use_id": "call-1", "is_error": True, "content": "Refused."}]
    )
    chat.say("assistant", "Done.")
    desk.fire(desk.hook_command("claude-code", "SessionEnd"), chat.payload("SessionEnd"))

    following = Chat(desk, "following")
    given = following.context("SessionStart", source="clear") + following.context(
        "UserPromptSubmit", prompt="ok"
    )

    assert "branch fast-export" in given and "Changed: jobs/export.py\n" in given
    assert "2. Stream the rows with a server-side cursor" in given
    assert "never use pandas" in given.partition("Constraints:")[2]
    await bank.settled()
    later = Chat(desk, "later").context("SessionStart", source="startup")
    assert estimate_tokens(later) <= 800
    assert "missing index" not in later and "DataFrame" not in later and "secret body" not in later
    assert "touch the API" not in later.partition("Constraints:")[2]


async def test_an_instruction_for_now_is_in_the_handoff_and_is_no_rule(chat, bank):
    chat.say("user", "Speed up the nightly export. Don't touch the API for now.")
    chat.say("assistant", "The export now streams its rows, and takes a minute.")
    chat.hook("Stop")
    brief = await bank.call("brief")
    assert "touch the API" in json.dumps(brief.pop("handoff"))
    assert "touch the API" not in json.dumps(brief)


async def test_after_compaction_a_conversation_gets_its_own_handoff_first(chat, desk):
    other = Chat(desk, "other")
    other.say("user", "Fix the login redirect.")
    chat.say("user", "Port the exporter to Rust.")
    other.say("user", "Keep the query string as well.")
    chat.say("assistant", "The reader is ported, and the writer comes next.")
    chat.hook("PreCompact", trigger="auto")
    other.hook("Stop")
    given = chat.context("SessionStart", source="compact")
    assert given.index("Port the exporter") < given.index("Fix the login redirect")


async def test_each_branch_starts_with_its_own_handoff(chat, desk):
    for branch, task in (("export", "Port the exporter to Rust."), ("login", "Fix the login redirect.")):
        git(desk.project, "checkout", "-qb", branch)
        own = Chat(desk, branch)
        own.say("user", task)
        own.say("assistant", "The first half is finished, and its tests pass.")
        own.hook("Stop")
    git(desk.project, "checkout", "-q", "export")
    given = chat.context("SessionStart", source="startup")
    assert given.index("Port the exporter") < given.index("Fix the login redirect")


async def test_the_agents_own_handoff_is_not_replaced_by_capture(desk, bank):
    desk.wire("cursor", bank.name)
    chat = CursorChat(desk)
    chat.hook("beforeSubmitPrompt", prompt="Port the exporter to Rust.")
    branch = git(desk.project, "branch", "--show-current").strip()
    await bank.retain("Next: port the writer.", kind="handoff", branch=branch)
    chat.say("user", "Port the exporter to Rust.")
    chat.say("assistant", "I have ported the reader, and saved a handoff for the rest.")
    chat.hook("stop")
    assert [each["text"] for each in (await bank.call("brief"))["handoff"]] == ["Next: port the writer."]


async def test_a_damaged_transcript_loses_none_of_its_good_turns(chat, bank):
    said = [f"This is turn {name}." for name in ("one", "two", "three", "four", "five", "six")]
    lines = [json.dumps(chat.line("user", text)).encode() for text in said]
    broken = json.dumps(chat.line("assistant", "This was cut off by a crash.")).encode()[:-9]
    odd = [
        b"[1]",
        b"\xff\xfe",
        b'{"type": [], "message": {"content": [{"type": {}}, null]}}',
        b'{"a":' * 5000,
    ]
    pieces = [lines[0], *odd, broken + lines[1], b"\0" * 99 + lines[2], lines[3] + lines[4], broken]
    chat.transcript.write_bytes(b"\n".join(pieces))
    chat.hook("Stop")
    with chat.transcript.open("ab") as file:
        file.write(lines[5] + b"\n")
    chat.hook("SessionEnd")
    stored = [memory["text"] for memory in await bank.memories() if memory["kind"] != "handoff"]
    assert [text.partition(": ")[2] for text in stored[::-1]] == said
