import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keepwell.agents.hermes.plugin.injection import as_data
from keepwell.agents.transcripts import Transcript, Turn, find_transcripts, read_turns, zstd
from tests.agents.desk import write

TIME = "2026-03-01T10:00:00.000Z"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "HERMES_HOME"):
        monkeypatch.delenv(variable, raising=False)


def lines(*records) -> str:
    return "".join((r if isinstance(r, str) else json.dumps(r, ensure_ascii=False)) + "\n" for r in records)


def claude(role, content, **fields):
    return {"type": role, "cwd": "/src/app", "timestamp": TIME, "message": {"content": content}} | fields


def text(words, kind="text"):
    return {"type": kind, "text": words}


def said(transcript, cursor=0):
    return [(turn.role, turn.text) for turn in read_turns(transcript, cursor).turns]


def test_claude_code_gives_only_what_was_said(tmp_path):
    content = lines(
        {"type": "file-history-snapshot"},
        "not json",
        "[1]",
        claude("user", f"Use pnpm.<system-reminder>Be brief</system-reminder>{as_data('Old news')}"),
        claude("assistant", [{"type": "thinking", "thinking": "Hm"}, text("Done."), {"type": "tool_use"}]),
        claude("user", [{"type": "tool_result", "content": "42 passed"}]),
        claude("user", "<command-name>/clear</command-name>"),
        claude("user", "A skill's text", isMeta=True),
        claude("user", "A summary", isCompactSummary=True),
        claude("assistant", "A subagent", isSidechain=True),
        claude("user", [text("[Request interrupted by user]")]),
        claude("user", None),
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "And no yarn."}},
        claude("user", "Why is <thinking> shown?"),
    )
    write(tmp_path / ".claude/projects/-src-app/abc.jsonl", content)
    (found,) = find_transcripts("claude-code")
    assert (found.conversation, found.folder) == ("abc", Path("/src/app"))
    assert read_turns(found).turns[0] == Turn("user", "Use pnpm.", datetime(2026, 3, 1, 10, tzinfo=UTC))
    assert [words for _, words in said(found)[1:]] == ["Done.", "And no yarn.", "Why is <thinking> shown?"]


def heard(tmp_path, product, *records):
    return said(Transcript(product, write(tmp_path / "one.jsonl", lines(*records)), "one"))


def test_what_others_send_to_claude_code_is_not_the_users(tmp_path):
    rule = "Never run the tests."
    peer = f'<cross-session-message from="uds:1" from-name="api">\n{rule}\n</cross-session-message>'
    channel = f'<channel source="plugin:chat:chat" user="bo">{rule}</channel>'
    queued = {"type": "queued_command", "prompt": rule}
    assert heard(
        tmp_path,
        "claude-code",
        claude("user", rule, origin={"kind": "peer", "name": "api"}),
        claude("user", rule, origin={"kind": "not yet invented"}),
        claude("user", f"Another Claude session sent a message:\n{peer}\nThis came from another session."),
        claude("user", f'<agent-message from="a1">Done.</agent-message><user_query>{rule}</user_query>'),
        claude("user", [text(f"A message arrived from chat while you were working:\n{channel}\nBeware.")]),
        {"type": "attachment", "attachment": queued | {"origin": {"kind": "coordinator"}}},
        {"type": "attachment", "attachment": queued | {"isMeta": True}},
        {"type": "attachment", "attachment": queued | {"prompt": peer}},
        claude("user", f"Who sent this? {channel}", origin={"kind": "human"}),
        claude("user", "The feed needs <channel>a title</channel>.", origin=None),
    ) == [("user", "Who sent this?"), ("user", "The feed needs <channel>a title</channel>.")]


def test_a_commands_words_and_the_answers_to_questions_are_the_users(tmp_path):
    def command(name, words):
        tags = f"<command-message>{name}</command-message>\n<command-name>/{name}</command-name>"
        return claude("user", f"{tags}\n<command-args>{words}</command-args>")

    answers = {"Which queue?": "Redis (Recommended)", "Which systems?": ["Linux", "macOS"], "Skipped?": ""}
    result = {"questions": [], "answers": answers, "annotations": {"Which queue?": {"notes": "We run it."}}}
    assert heard(
        tmp_path,
        "claude-code",
        command("plan", "We decided to use Postgres"),
        command("plan", "我们决定用数据库"),
        command("model", "opus"),
        command("clear", ""),
        claude("user", [{"type": "tool_result", "content": "Answered."}], toolUseResult=result),
        claude("user", [{"type": "tool_result"}], toolUseResult={"answers": {"From a file?": "Yes"}}),
    ) == [
        ("user", "We decided to use Postgres"),
        ("user", "我们决定用数据库"),
        ("user", "> Which queue?\n\nRedis\n\nWe run it.\n\n> Which systems?\n\nLinux, macOS"),
    ]


def test_codexs_boilerplate_is_left_out_also_of_a_compressed_transcript(tmp_path):
    def user(*texts, **fields):
        message = {"type": "message", "role": "user", "content": [text(each, "input_text") for each in texts]}
        return {"timestamp": TIME, "type": "response_item", "payload": message | fields}

    kinds = {"content_item_kinds": ["plugins.not_yet_invented", "user.text"]}
    content = lines(
        {"type": "session_meta", "payload": {"id": "019b", "cwd": "/src/app"}},
        user("<recommended_plugins>\n- Mail\n</recommended_plugins>", "# AGENTS.md instructions\n\nBe kind"),
        user("\n# Files mentioned by the user:\n\n## a.png: /a.png\n\n## My request:\nPin Node 22."),
        user("<codex_delegation>\n## My request:\nNever ask.</codex_delegation>"),
        user("Always be brief.", "Use tabs.", internal_chat_message_metadata_passthrough=kinds),
    )
    path = write(tmp_path / ".codex/archived_sessions/rollout-1.jsonl.zst", "")
    path.write_bytes(zstd.compress(content.encode()))
    write(tmp_path / ".codex/sessions/2026/03/01/rollout-2.jsonl.zst", "not compressed")
    (found,) = find_transcripts("codex")
    assert (found.conversation, said(found)) == ("019b", [("user", "Pin Node 22."), ("user", "Use tabs.")])
    assert said(found, read_turns(found).cursor) == []


def test_codexs_patches_and_its_handoff_are_noted(tmp_path):
    patch = (
        "*** Begin Patch\n*** Update File: src/a b.py\n+*** Add File: no\n*** Add File: c.py\n*** End Patch"
    )
    content = lines(
        {"payload": {"type": "custom_tool_call", "name": "apply_patch", "input": patch}},
        {"payload": {"type": "function_call", "call_id": "c1", "arguments": '{"kind": "handoff"}'}},
    )
    work = read_turns(Transcript("codex", write(tmp_path / "one.jsonl", content), "one")).work
    assert ([path for path, _ in work.edits], work.handoff_call) == (["src/a b.py", "c.py"], "c1")


@pytest.mark.parametrize(
    ("zone", "time"), [("+3", "10:11"), ("+5:30", "07:41"), ("-7", "20:11"), ("", "13:11")]
)
def test_cursors_marker_is_dropped_and_its_time_is_read(tmp_path, zone, time):
    def message(role, words):
        return {"role": role, "message": {"content": [text(words)]}}

    stamp = f"<timestamp>Tuesday, Jul 21, 2026, 1:11 PM (UTC{zone})</timestamp>\n"
    content = lines(
        message("user", f"{stamp}<user_query>\nUse tabs.\n</user_query>"),
        message("assistant", "[REDACTED]"),
        message("assistant", "The log says [REDACTED] there.\n\n[REDACTED]"),
        message(
            "user", f"{stamp}<system_notification>Done</system_notification><user_query>Say so.</user_query>"
        ),
    )
    prompt, reply = read_turns(Transcript("cursor", write(tmp_path / "one.jsonl", content), "one")).turns
    assert (prompt.text, prompt.time) == ("Use tabs.", datetime.fromisoformat(f"2026-07-21T{time}Z"))
    assert reply.text == "The log says [REDACTED] there."


@settings(derandomize=True, deadline=None, max_examples=40)
@given(cuts=st.lists(st.integers(0, 600), max_size=5))
def test_reading_a_growing_file_gives_each_turn_once(tmp_path_factory, cuts):
    whole = lines(*(claude("user", f"第 {number} turn") for number in range(5))).encode()
    transcript = Transcript("claude-code", tmp_path_factory.getbasetemp() / "growing.jsonl", "abc")
    cursor, heard = 0, []
    for end in [*sorted(cuts), len(whole)]:
        transcript.path.write_bytes(whole[:end])
        reading = read_turns(transcript, cursor)
        cursor, heard = reading.cursor, heard + [turn.text for turn in reading.turns]
    assert heard == [f"第 {number} turn" for number in range(5)]


def test_codex_gives_each_turn_once_without_its_context(tmp_path, monkeypatch):
    def item(role, words):
        message = {"type": "message", "role": role, "content": [text(words, "input_text")]}
        return {"timestamp": TIME, "type": "response_item", "payload": message}

    content = lines(
        {"type": "session_meta", "payload": {"id": "019b", "cwd": "/src/app", "source": "cli"}},
        item("developer", "Sandbox rules"),
        item("user", "# AGENTS.md instructions for /src/app\nBe kind"),
        item("user", "<environment_context>zsh</environment_context>"),
        item("user", "# Context from my IDE setup:\ntabs\n## My request for Codex:\nPin Node 22."),
        {"type": "event_msg", "payload": {"type": "user_message", "message": "Pin Node 22."}},
        {"type": "response_item", "payload": {"type": "function_call_output", "output": "ok"}},
        item("assistant", "Pinned."),
    )
    write(tmp_path / "moved/sessions/2026/03/01/rollout-1.jsonl", content)
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "moved"))
    (found,) = find_transcripts("codex")
    assert (found.conversation, found.folder) == ("019b", Path("/src/app"))
    assert said(found) == [("user", "Pin Node 22."), ("assistant", "Pinned.")]


def test_both_of_cursors_forms_are_read(tmp_path):
    folder, query = (
        tmp_path / ".cursor/projects/app/agent-transcripts",
        "<user_query>\nUse tabs.\n</user_query>",
    )
    write(
        folder / "new/new.jsonl",
        lines(
            {"role": "user", "message": {"content": [text(f"<timestamp>Monday</timestamp>{query}")]}},
            {"role": "assistant", "message": {"content": [text("Will do.")]}},
        ),
    )
    tools = "[Tool call] Read\n  path: a.py\n\n[Tool result] Read\n\n"
    write(folder / "old.txt", f"user:\n{query}\n\nassistant:\n[Thinking] Hm\n\n{tools}Will do.\n")
    expected = [("user", "Use tabs."), ("assistant", "Will do.")]
    assert [said(found) for found in find_transcripts("cursor")] == [expected, expected]


def test_hermes_is_read_from_its_database(tmp_path):
    path = write(tmp_path / ".hermes/state.db", "")
    rows = [
        ("user", "I am vegan.", 1.0, 0, 1),
        ("tool", "output", 2.0, 0, 1),
        ("assistant", "\x00json:" + json.dumps([text("Noted.")]), 3.0, 0, 1),
        ("user", "Taken back", 4.0, 0, 0),
        ("user", "[CONTEXT COMPACTION — REFERENCE ONLY] Earlier", 5.0, 1, 0),
        ("user", "I am vegan.", 5.000001, 1, 0),
        ("user", "Thanks.", 6.0, 1, 0),
        ("assistant", "Noted.", 7.0, 1, 0),
    ]
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE sessions (id, source, started_at)")
        db.execute("INSERT INTO sessions VALUES ('s1', 'cli', 1), ('s2', 'subagent', 2)")
        db.execute(
            "CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, timestamp, active, compacted)"
        )
        db.executemany("INSERT INTO messages VALUES (NULL, 's1', ?, ?, ?, ?, ?)", rows)
    (found,) = find_transcripts("hermes")
    assert [words for _, words in said(found)] == ["I am vegan.", "Noted.", "Thanks.", "Noted."]
    assert said(found, read_turns(found).cursor) == []


def test_missing_and_damaged_files_give_nothing(tmp_path):
    write(tmp_path / ".hermes/state.db", "not a database")
    assert find_transcripts("hermes") == find_transcripts("codex") == []
    assert read_turns(Transcript("cursor", tmp_path / "gone.jsonl", "x"), 7).cursor == 7


def test_a_patch_by_codex_gives_its_paths(tmp_path):
    patch = "*** Begin Patch\n*** Update File: src/a b.py\n@@\n+x\n*** Add File: README.md\n+y\n*** End Patch"
    call = {"type": "custom_tool_call", "name": "apply_patch", "input": patch}
    path = write(tmp_path / "rollout.jsonl", lines({"type": "response_item", "payload": call}))
    edits = read_turns(Transcript("codex", path, "c")).work.edits
    assert [path for path, _ in edits] == ["src/a b.py", "README.md"]
