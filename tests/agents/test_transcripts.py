import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from keepwell.agents.hermes.plugin.injection import as_data
from keepwell.agents.transcripts import Transcript, Turn, find_transcripts, read_turns
from tests.agents.desk import write

TIME = "2026-03-01T10:00:00.000Z"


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
    (found,) = find_transcripts("claude-code", tmp_path)
    assert (found.conversation, found.folder) == ("abc", Path("/src/app"))
    assert read_turns(found).turns[0] == Turn("user", "Use pnpm.", datetime(2026, 3, 1, 10, tzinfo=UTC))
    assert [words for _, words in said(found)[1:]] == ["Done.", "And no yarn.", "Why is <thinking> shown?"]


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


def test_codex_gives_each_turn_once_without_its_context(tmp_path):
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
    (found,) = find_transcripts("codex", tmp_path, {"CODEX_HOME": str(tmp_path / "moved")})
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
    assert [said(found) for found in find_transcripts("cursor", tmp_path)] == [expected, expected]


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
    (found,) = find_transcripts("hermes", tmp_path)
    assert [words for _, words in said(found)] == ["I am vegan.", "Noted.", "Thanks.", "Noted."]
    assert said(found, read_turns(found).cursor) == []


def test_missing_and_damaged_files_give_nothing(tmp_path):
    write(tmp_path / ".hermes/state.db", "not a database")
    assert find_transcripts("hermes", tmp_path) == find_transcripts("codex", tmp_path) == []
    assert read_turns(Transcript("cursor", tmp_path / "gone.jsonl", "x"), 7).cursor == 7


def test_a_patch_by_codex_gives_its_paths(tmp_path):
    patch = "*** Begin Patch\n*** Update File: src/a b.py\n@@\n+x\n*** Add File: README.md\n+y\n*** End Patch"
    call = {"type": "custom_tool_call", "name": "apply_patch", "input": patch}
    path = write(tmp_path / "rollout.jsonl", lines({"type": "response_item", "payload": call}))
    edits = read_turns(Transcript("codex", path, "c")).work.edits
    assert [path for path, _ in edits] == ["src/a b.py", "README.md"]
