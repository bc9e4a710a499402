import json
import os
import subprocess

import pytest

from keepwell.agents.git_history import new_commits
from keepwell.agents.hermes.plugin.capture import Pauses
from keepwell.agents.hermes.plugin.private_files import write_json
from keepwell.agents.ingestion import Ingestion
from keepwell.agents.repository import bank_for
from keepwell.agents.transcripts import Transcript
from keepwell.client.http import Http
from keepwell.exceptions import InvalidInput
from tests.harness import KEEPWELL, environment

RULE = "Never run migrations against production without a backup."
DECISION = "We decided to use Postgres for the job queue instead of Redis."


def git(folder, *arguments):
    return subprocess.run(
        ["git", "-C", folder, *arguments], check=True, capture_output=True, text=True
    ).stdout


def commit(folder, message, *options):
    git(folder, "commit", "--allow-empty", "-m", message, *options)


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    folder = tmp_path / "billing"
    folder.mkdir()
    git(folder, "init")
    git(folder, "config", "user.name", "Ada Byron")
    git(folder, "config", "user.email", "ada@example.com")
    return folder


@pytest.fixture
def start(server, bank):
    with Http(server.url, None) as http:
        yield lambda **options: Ingestion(http, bank.name, **options)


@pytest.fixture
def keepwell(server, tmp_path, repository):
    """Runs a command in the repository, with an empty home."""

    def run(*arguments):
        env = environment(tmp_path, url=server.url)
        env = {k: v for k, v in env.items() if k not in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "HERMES_HOME")}
        done = subprocess.run(
            [*KEEPWELL, *arguments], env=env, cwd=repository, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def claude_line(text, folder="/project"):
    message = {"role": "user", "content": text}
    record = {"type": "user", "cwd": str(folder), "timestamp": "2025-06-02T10:00:00Z", "message": message}
    return json.dumps(record) + "\n"


def test_only_the_configured_users_commits_are_the_users(repository):
    assert new_commits(repository) == []
    commit(repository, "Add the ledger\n\nIt has two lines.\nThis is the second.")
    commit(repository, "Add the export", "--author", "Ada Byron <someone@example.org>")
    assert [(c.message, c.by_user) for c in new_commits(repository)] == [
        ("Add the ledger\n\nIt has two lines.\nThis is the second.", True),
        ("Add the export", False),
    ]


def test_a_folder_that_is_no_repository_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match="folder of a repository"):
        new_commits(tmp_path)


def test_the_repositorys_configuration_runs_nothing(repository, tmp_path):
    commit(repository, "Add the ledger")
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch '{tmp_path}/ran'\n")
    program.chmod(0o755)
    for name in ("core.pager", "core.fsmonitor", "gpg.program", "diff.external", "remote.origin.uploadpack"):
        git(repository, "config", name, str(program))
    settings = {
        "log.showSignature": "true",
        "remote.origin.promisor": "true",
        "remote.origin.url": str(tmp_path),
    }
    for name, value in (settings | {"protocol.file.allow": "always"}).items():
        git(repository, "config", name, value)
    assert len(new_commits(repository, seen=["ab12" * 10])) == 1
    assert not (tmp_path / "ran").exists()


async def test_history_is_read_once_and_survives_a_rewrite(repository, bank, start):
    def ingest():
        run = start()
        run.add_history(repository)
        return run.read, run.kept

    commit(repository, "Store amounts as integer cents\n\nFloats lost a cent on large invoices.")
    commit(repository, "fix typo")
    assert [ingest(), ingest()] == [(2, 1), (0, 0)]
    git(repository, "checkout", "--orphan", "rewritten")
    commit(
        repository,
        "Store amounts as integer cents\n\nFloats lost a cent on large invoices.",
        "--date=2025-01-01",
    )
    commit(repository, "Retry webhooks with exponential backoff")
    git(repository, "branch", "-D", *git(repository, "branch", "--no-contains", "HEAD").split())
    git(repository, "reflog", "expire", "--expire=now", "--all")
    git(repository, "gc", "--prune=now")
    assert ingest() == (2, 1)
    assert "Floats lost a cent" in (await bank.texts("why are amounts integers?"))[0]


def test_a_transcript_is_read_on_from_its_mark_and_again_if_rewritten(tmp_path, start):
    path = tmp_path / "session.jsonl"

    def ingest(text):
        path.write_text(text)
        run = start()
        run.add_transcript(Transcript("claude-code", path, "session"))
        return run.read, run.kept

    first, second = claude_line(RULE), claude_line(DECISION)
    assert ingest(first + "not json\n" + second[:40]) == (1, 1)
    assert ingest(first + "not json\n" + second[:40]) == (0, 0)
    assert ingest(first + "not json\n" + second) == (1, 1)
    assert ingest(claude_line("From now on, always write commit messages in English.") + second) == (1, 1)


def test_what_was_said_while_capture_was_paused_is_not_ingested(tmp_path, start):
    path = tmp_path / "session.jsonl"
    path.write_text(claude_line(RULE))
    run = start()
    run.pauses = Pauses(tmp_path)
    write_json(tmp_path / "hooks" / "pauses.json", {"pauses": [(0, None)]})
    run.add_transcript(Transcript("claude-code", path, "session"))
    assert (run.read, run.kept) == (0, 0)


def test_the_commands_ingest_show_and_undo_in_the_repositorys_bank(repository, keepwell):
    commit(repository, "Retry webhooks with exponential backoff")
    assert f"1 statement kept in bank '{bank_for(repository)}'" in keepwell("ingest", "git")
    digest = keepwell("digests", "list").split()[0]
    assert "Retry webhooks" in keepwell("digests", "show", digest)
    assert "undone" in keepwell("digests", "undo", digest)
    assert "Nothing new" in keepwell("ingest", "git", "--reread")


def test_other_projects_conversations_go_to_their_own_banks(repository, tmp_path, keepwell):
    sessions = tmp_path / ".claude/projects/any"
    sessions.mkdir(parents=True)
    (sessions / "here.jsonl").write_text(claude_line(RULE, repository))
    (sessions / "there.jsonl").write_text(claude_line(DECISION, tmp_path / "other"))
    assert "Left out 1 conversation" in keepwell("ingest", "transcripts")
    banks = json.loads(keepwell("ingest", "transcripts", "--all", "--json"))["banks"]
    assert {b["bank"]: b["kept"] for b in banks} == {bank_for(repository): 0, bank_for(tmp_path / "other"): 1}
