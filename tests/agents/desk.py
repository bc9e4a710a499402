"""A user's machine, made up: a home, a repository, and ways to run Keepwell as an agent would."""

import json
import os
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

from keepwell.agents.connect import changes
from keepwell.agents.connect.catalog import AGENTS
from keepwell.agents.connect.plan import Choices, Plan
from keepwell.agents.hooks.connection import State
from keepwell.cli import main
from keepwell.settings import load_settings
from tests.harness import MODEL_CACHE

_REAL_PLACES = ("KEEPWELL_", "XDG_", "CLAUDE", "CODEX_", "HERMES_", "CURSOR_", "GIT_")
_REAL_PLACES += ("CLINE_", "CONTINUE_", "COPILOT_", "GEMINI_", "OPENHANDS_")


def git(folder, *arguments) -> str:
    command = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com", "-C", folder, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def repository(folder: Path, remote: str | None = None) -> Path:
    folder.mkdir(parents=True)
    git(folder, "init", "-q")
    git(folder, "commit", "-q", "--allow-empty", "-m", "Start")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


def write(path: Path, content: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode())
    return path


def until(check, seconds=60):
    deadline = time.monotonic() + seconds
    while not (outcome := check()):
        assert time.monotonic() < deadline, "it did not come true in time"
        time.sleep(0.02)
    return outcome


class Desk:
    def __init__(self, folder: Path, patch: pytest.MonkeyPatch, url: str | None = None):
        self.folder, self.patch = folder, patch
        self.home, self.data = folder / "Ada's home", folder / "data"
        self.home.mkdir()
        for name in [name for name in os.environ if name.startswith(_REAL_PLACES)]:
            patch.delenv(name)
        patch.setenv("HOME", str(self.home))
        settings = {"DATA_DIR": self.data, "MODEL_CACHE": MODEL_CACHE, "PORT": 0, "URL": url or ""}
        for name, value in settings.items():
            patch.setenv(f"KEEPWELL_{name}", str(value))
        self.project = repository(folder / "the project", f"git@example.com:acme/{folder.name}.git")
        self.state = State(self.data)
        patch.chdir(self.project)

    def run(self, *arguments, status=0) -> str:
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    def files(self) -> dict[Path, bytes | None]:
        """Every file and folder in the home and the project, but Keepwell's own."""
        own, made_for_it = self.home / ".config" / "keepwell", self.home / ".config"
        paths = [*self.home.rglob("*"), *self.project.rglob("*")]
        kept = [p for p in paths if not p.is_relative_to(own) and p != made_for_it and p.name != "index"]
        return {path: path.read_bytes() if path.is_file() else None for path in kept}

    def wire(self, agent: str, bank: str, everywhere=False):
        """Connect, without the calls to the server."""
        choices = Choices(load_settings(), None, None if everywhere else self.project, bank, link=False)
        changes.connect([Plan(AGENTS[agent], choices)], "http://127.0.0.1:0")

    def hook_command(self, agent: str, event: str, everywhere=False) -> str:
        if agent == "cursor":
            return json.loads((self.project / ".cursor/hooks.json").read_text())["hooks"][event][0]["command"]
        if agent == "codex":
            path = (self.home if everywhere else self.project) / ".codex/hooks.json"
        elif everywhere:
            path = self.home / ".claude/settings.json"
        else:
            path = self.project / ".claude/settings.local.json"
        return json.loads(path.read_text())["hooks"][event][0]["hooks"][0]["command"]

    def fire(self, command: str, payload: dict | bytes) -> subprocess.CompletedProcess:
        data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        done = subprocess.run(command, shell=True, input=data, capture_output=True, timeout=60)
        assert done.returncode == 0
        return done

    def wait_for_background(self):
        def is_ours(process):
            words = process.info["cmdline"] or []
            is_background = any(word.startswith("keepwell.agents.hooks.") for word in words)
            return is_background and any(str(self.home) in word for word in words)

        until(lambda: not any(map(is_ours, psutil.process_iter(["cmdline"]))), 120)


class Chat:
    """A conversation in Claude Code: its transcript, and its hooks as processes."""

    agent = "claude-code"

    def __init__(self, desk: Desk, name="5d1c8f0e-0000-4000-8000-000000000001", everywhere=False):
        self.desk, self.name, self.everywhere = desk, name, everywhere
        self.transcript = self.transcript_path()
        self.transcript.parent.mkdir(parents=True, exist_ok=True)

    def transcript_path(self) -> Path:
        return self.desk.home / ".claude/projects/-the-project" / f"{self.name}.jsonl"

    def line(self, role, text) -> dict:
        now = datetime.now(UTC).isoformat().replace("+00:00", "Z")
        return {"type": role, "timestamp": now, "message": {"role": role, "content": text}}

    def payload(self, event) -> dict:
        return {
            "session_id": self.name,
            "transcript_path": str(self.transcript),
            "cwd": str(self.desk.project),
            "permission_mode": "default",
            "hook_event_name": event,
        }

    def say(self, role, text):
        with self.transcript.open("a") as file:
            file.write(json.dumps(self.line(role, text)) + "\n")

    def hook(self, event, **fields) -> dict:
        command = self.desk.hook_command(self.agent, event, self.everywhere)
        done = self.desk.fire(command, self.payload(event) | fields)
        assert not done.stderr
        self.desk.wait_for_background()
        return json.loads(done.stdout or "{}")

    def context(self, event, **fields) -> str:
        return self.hook(event, **fields).get("hookSpecificOutput", {}).get("additionalContext", "")


class CodexChat(Chat):
    agent = "codex"

    def transcript_path(self) -> Path:
        return self.desk.home / f".codex/sessions/2026/03/01/rollout-2026-03-01T10-00-00-{self.name}.jsonl"

    def line(self, role, text) -> dict:
        block = {"type": "input_text" if role == "user" else "output_text", "text": text}
        message = {"type": "message", "role": role, "content": [block]}
        return {"timestamp": datetime.now(UTC).isoformat(), "type": "response_item", "payload": message}


class CursorChat(Chat):
    agent = "cursor"

    def transcript_path(self) -> Path:
        return (
            self.desk.home
            / ".cursor/projects/the-project/agent-transcripts"
            / self.name
            / f"{self.name}.jsonl"
        )

    def line(self, role, text) -> dict:
        text = f"<user_query>\n{text}\n</user_query>" if role == "user" else text
        return {"role": role, "message": {"content": [{"type": "text", "text": text}]}}

    def payload(self, event) -> dict:
        return {
            "conversation_id": self.name,
            "generation_id": "g1",
            "model": "default",
            "hook_event_name": event,
            "cursor_version": "3.20.17",
            "workspace_roots": [str(self.desk.project)],
            "user_email": None,
            "transcript_path": str(self.transcript),
        }

    def context(self, event, **fields) -> str:
        return self.hook(event, **fields).get("additional_context", "")
