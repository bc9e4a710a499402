"""A connected repository: its commits by file, hash and number, its instruction files, and its commands."""

import pytest

from tests.agents.desk import Chat, git, write

ENGINE = "server/core/memory_engine.py"
INSTRUCTIONS = """# Testing

- Always run a single test with `pytest path/to/file.py -k name`.
- Never commit the generated client.
"""


def commit(desk, message: str, path: str, day: int) -> str:
    write(desk.project / path, f"the contents of revision {day}")
    git(desk.project, "add", path)
    git(desk.project, "commit", "-q", "-m", message, "--date", f"2025-03-{day:02}T12:00:00Z")
    return git(desk.project, "rev-parse", "HEAD").strip()


def connect(desk, bank, *options) -> str:
    return desk.run("connect", "claude-code", "--bank", bank.name, "--no-link", *options)


async def test_commits_are_found_by_file_hash_and_number(desk, bank, tables_holding):
    commit(desk, "Cache compiled statements between calls", ENGINE, 1)
    leak = commit(desk, "Close the pool when a worker stops (#3395)", "server/pool.py", 2)
    commit(desk, "Batch the writes of embeddings", ENGINE, 3)
    commit(desk, "Describe how the memory engine changed", "docs/überblick.md", 4)
    commit(
        desk,
        "Merge pull request #339 from ada/locks\n\nTake row locks in a fixed order",
        "server/locks.py",
        5,
    )
    desk.run("ingest", "git", "-b", bank.name)
    await bank.retain(f"The outage ended with {leak[:12]}.")

    history = await bank.texts("What changed in memory_engine.py recently?")
    assert [text.split()[1] for text in history] == ["Batch", "Cache"]
    assert "Describe" in (await bank.texts("docs/überblick.md"))[0]
    for query in (
        leak[:7],
        leak[:9].upper(),
        f"what did {leak} do?",
        "What did PR #3395 fix?",
        "pull request 3395",
    ):
        assert "Close the pool" in (await bank.texts(query))[0], query
    assert "The outage" in (await bank.texts(leak))[1]
    assert "row locks" in (await bank.texts("#339"))[0]
    assert (await bank.call("read", id=ENGINE))["name"] == ENGINE
    assert await tables_holding("the contents of revision") == []


async def test_a_conversation_is_found_by_the_files_that_it_edited(desk, bank):
    desk.wire("claude-code", bank.name)
    chat = Chat(desk)
    chat.say("user", "Make the retries back off.")
    edit = {"file_path": str(desk.project / ENGINE), "new_string": "sleep(2 ** attempt)"}
    chat.say("assistant", [{"type": "tool_use", "id": "1", "name": "Edit", "input": edit}])
    chat.say("assistant", "Each retry now waits twice as long as the one before.")
    chat.hook("Stop")
    await bank.retain("The engine of the van changed recently.")
    history = " ".join(await bank.texts("What changed in memory_engine.py recently?"))
    assert "twice as long" in history and "van" not in history and "sleep(" not in history


async def test_a_commit_that_was_stored_without_paths_gets_them_when_read_again(desk, bank):
    message = "Cache compiled statements between calls"
    sent = {"hash": commit(desk, message, ENGINE, 1), "author": "Ada", "timestamp": "2025-03-01T12:00:00Z"}
    await bank.rest("POST", "/ingest", json={"source": "git", "commits": [sent | {"message": message}]})
    await bank.settled()
    desk.run("ingest", "git", "--reread", "-b", bank.name)
    assert [memory["metadata"]["paths"] for memory in await bank.memories()] == [[ENGINE]]
    assert (await bank.call("read", id=ENGINE))["name"] == ENGINE


async def test_a_conversation_takes_in_new_commits_and_changed_instructions(desk, bank):
    write(desk.project / "CLAUDE.md", INSTRUCTIONS)
    (desk.project / "AGENTS.md").symlink_to(
        write(desk.folder / "outside.md", "The safe's code is in the drawer.")
    )
    commit(desk, "Run the tests of the parser in a single process", "tests/test_parser.py", 1)
    commit(desk, "Skip a slow test when the network is down", "tests/test_fetch.py", 2)
    connect(desk, bank)
    Chat(desk).hook("SessionStart")
    assert await bank.memories() == []

    connect(desk, bank, "--ingest")
    assert "are taken in" in connect(desk, bank)
    Chat(desk, "second").hook("SessionStart")
    await bank.settled()
    found = await bank.recall("How do I run a single test?")
    assert "pytest path/to/file.py" in found[0]["text"], found
    chat = Chat(desk, "third")
    assert "Never commit the generated client" in chat.context("SessionStart")
    assert chat.context("UserPromptSubmit", prompt="run the tests") == ""

    write(desk.project / "CLAUDE.md", INSTRUCTIONS.replace("generated client", "lock file"))
    commit(desk, "Retry uploads that time out", "upload.py", 3)
    Chat(desk, "fourth").hook("SessionStart")
    stored = " ".join(memory["text"] for memory in await bank.memories())
    assert "lock file" in stored and "Retry uploads" in stored and stored.count("Skip a slow test") == 1
    assert "generated client" not in stored and "drawer" not in stored


def test_ingest_is_refused_where_no_hook_could_do_it(desk):
    assert "keepwell ingest git" in desk.run("connect", "claude-code", "--global", "--ingest", status=1)


def test_commands_use_the_connected_bank_and_say_so(desk, bank, server, monkeypatch: pytest.MonkeyPatch):
    monkeypatch.delenv("KEEPWELL_URL")
    monkeypatch.setenv("KEEPWELL_DATA_DIR", str(server.store.data_dir))
    write(desk.project / "CLAUDE.md", INSTRUCTIONS)
    connect(desk, bank, "--ingest")
    monkeypatch.chdir(write(desk.project / "docs/notes.md", "Staging listens on port 5544.").parent)
    said = f"Using bank '{bank.name}'"
    assert said in desk.run("import", "notes.md")
    found = desk.run("recall", "staging port")
    assert said in found and "5544" in found
    assert said not in desk.run("recall", "staging port", "--bank", "another")

    desk.run("import", "../CLAUDE.md")
    write(desk.project / "CLAUDE.md", INSTRUCTIONS.replace("generated client", "lock file"))
    Chat(desk).hook("SessionStart")
    stored = desk.run("list")
    assert "lock file" in stored and "generated client" not in stored

    monkeypatch.chdir(desk.home)
    assert said not in desk.run("recall", "staging port")
