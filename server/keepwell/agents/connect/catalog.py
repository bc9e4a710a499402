"""The agents, and what each needs in which file."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keepwell.agents.connect import guidance, places
from keepwell.agents.connect.formats import TEXT
from keepwell.agents.connect.formats.values import ABSENT, Keys, value_at
from keepwell.agents.connect.ledger import Draft, Edit
from keepwell.agents.hooks.events import MOMENTS
from keepwell.agents.repository import main_folder_of

NAME = "keepwell"
READ_ONLY = ("recall", "reflect", "brief", "read")
START_SECONDS = 60  # The relay may have to start the server, and some agents wait only 5 s.
HOOK_SECONDS = 10


@dataclass(frozen=True)
class Wiring:
    folder: Path | None  # This is the project, or None for the user's own configuration.
    personal: str | None  # This is the linked bank.
    relay: list[str]
    hook: str
    key: str | None
    approve: bool

    @property
    def program(self) -> dict[str, Any]:
        return {"command": self.relay[0], "args": self.relay[1:]}

    @property
    def approved(self) -> tuple[str, ...]:
        return READ_ONLY if self.approve else ()

    def place(self, in_project: str, otherwise: Path) -> Path:
        return self.folder / in_project if self.folder else otherwise

    def rule(self, path: Path, front_matter: str = "") -> Edit:
        return Edit(path, TEXT, guidance.guidance(front_matter, self.personal), "default")

    def skill(self, in_project: str, otherwise: Path) -> Edit:
        return self.rule(self.place(in_project, otherwise) / "skills" / NAME / "SKILL.md", guidance.SKILL)


def _claude_code(wiring: Wiring) -> Iterator[Edit]:
    server, folder = {"type": "stdio"} | wiring.program, wiring.folder
    # Some versions file a worktree under its own path, and others under the main one's.
    projects = dict.fromkeys(filter(None, (folder, folder and main_folder_of(folder))))
    scopes: list[Keys] = [("projects", project.as_posix()) for project in projects]
    for scope in scopes or [()]:
        yield Edit(places.claude_state(), (*scope, "mcpServers", NAME), server)
    settings = wiring.place(".claude/settings.local.json", places.claude() / "settings.json")
    hook = {"type": "command", "command": wiring.hook, "timeout": HOOK_SECONDS}
    for event in MOMENTS["claude-code"]:
        yield Edit(settings, ("hooks", event), {"hooks": [hook]}, "add")
    for tool in wiring.approved:
        yield Edit(settings, ("permissions", "allow"), f"mcp__{NAME}__{tool}", "add")
    yield wiring.skill(".claude", places.claude())


def _cursor(wiring: Wiring) -> Iterator[Edit]:
    folder = wiring.place(".cursor", places.cursor())
    yield Edit(folder / "mcp.json", ("mcpServers", NAME), {"type": "stdio"} | wiring.program)
    yield Edit(folder / "hooks.json", ("version",), 1, "default")
    for event in MOMENTS["cursor"]:
        yield Edit(
            folder / "hooks.json", ("hooks", event), {"command": wiring.hook, "timeout": HOOK_SECONDS}, "add"
        )
    permissions = folder / ("cli.json" if wiring.folder else "cli-config.json")
    if wiring.approve and (wiring.folder or permissions.exists()):
        yield Edit(permissions, ("permissions", "deny"), [], "default")
        for tool in READ_ONLY:
            yield Edit(permissions, ("permissions", "allow"), f"Mcp({NAME}:{tool})", "add")
    if wiring.folder:
        yield wiring.rule(folder / "rules" / f"{NAME}.mdc", guidance.CURSOR_RULE)
    else:
        yield wiring.skill(".cursor", folder)


def _hermes(wiring: Wiring) -> Iterator[Edit]:
    config = places.hermes() / "config.yaml"
    yield Edit(config, ("mcp_servers", NAME), wiring.program)
    if value_at(Draft.open(config).data, ("memory", "provider")) in (ABSENT, None, "", NAME):
        yield Edit(config, ("memory", "provider"), NAME)
    else:  # There can be only one provider, and the user has chosen theirs.
        yield Edit(config, ("plugins", "enabled"), NAME, "add")
    if wiring.key:
        yield Edit(places.hermes() / ".env", ("KEEPWELL_API_KEY",), wiring.key, secret=True)
    yield wiring.skill(".hermes", places.hermes())


def _codex(wiring: Wiring) -> Iterator[Edit]:
    server = wiring.program | {"startup_timeout_sec": START_SECONDS}
    if wiring.approve:
        server["tools"] = {tool: {"approval_mode": "approve"} for tool in READ_ONLY}
    yield Edit(wiring.place(".codex", places.codex()) / "config.toml", ("mcp_servers", NAME), server)
    yield wiring.skill(".agents", Path.home() / ".agents")


def _vscode(wiring: Wiring) -> Iterator[Edit]:
    servers = wiring.place(".vscode", places.vscode()) / "mcp.json"
    yield Edit(servers, ("servers", NAME), {"type": "stdio"} | wiring.program)
    if wiring.folder:
        path = wiring.folder / ".github" / "instructions" / f"{NAME}.instructions.md"
        yield wiring.rule(path, guidance.COPILOT_INSTRUCTIONS)
    else:
        yield wiring.skill(".github", Path.home() / ".copilot")


def _opencode(wiring: Wiring) -> Iterator[Edit]:
    commented = wiring.place(".", places.opencode()) / "opencode.jsonc"
    server = {"type": "local", "command": wiring.relay, "enabled": True, "timeout": START_SECONDS * 1000}
    yield Edit(commented if commented.exists() else commented.with_suffix(".json"), ("mcp", NAME), server)
    yield wiring.skill(".opencode", places.opencode())


def _cline(wiring: Wiring) -> Iterator[Edit]:
    server = {"type": "stdio"} | wiring.program | {"autoApprove": list(wiring.approved)}
    for folder in [places.cline() / "data", *places.cline_in_editors()]:
        yield Edit(folder / "settings" / "cline_mcp_settings.json", ("mcpServers", NAME), server)
    yield wiring.rule(places.cline() / "rules" / f"{NAME}.md")


def _zed(wiring: Wiring) -> Iterator[Edit]:
    settings = wiring.place(".zed", places.zed()) / "settings.json"
    yield Edit(settings, ("context_servers", NAME), wiring.program)
    for tool in wiring.approved:
        keys = ("agent", "tool_permissions", "tools", f"mcp:{NAME}:{tool}")
        yield Edit(places.zed() / "settings.json", keys, {"default": "allow"})
    yield wiring.skill(".agents", Path.home() / ".agents")


@dataclass(frozen=True)
class Agent:
    name: str
    title: str
    edits: Callable[[Wiring], Iterator[Edit]]
    home: Callable[[], Path]
    programs: tuple[str, ...]
    advice: str
    has_projects: bool = True
    asks_first: bool = True  # It asks the user before it runs a tool that only reads.
    # It starts an MCP server for each session, in that session's folder. An editor may share one among windows.
    starts_in_project: bool = False

    def is_installed(self) -> bool:
        in_editor = self.name == "cline" and places.cline_in_editors()
        return bool(self.home().is_dir() or in_editor or any(map(shutil.which, self.programs)))


AGENTS = {
    agent.name: agent
    for agent in (
        Agent(
            "claude-code",
            "Claude Code",
            _claude_code,
            places.claude,
            ("claude",),
            "Start a new session.",
            starts_in_project=True,
        ),
        Agent(
            "cursor",
            "Cursor",
            _cursor,
            places.cursor,
            ("cursor", "cursor-agent"),
            "Turn keepwell on in Cursor's MCP settings, and start a new chat.",
        ),
        Agent(
            "hermes",
            "Hermes",
            _hermes,
            places.hermes,
            ("hermes",),
            "Start a new chat.",
            has_projects=False,
            asks_first=False,
        ),
        Agent(
            "codex",
            "Codex",
            _codex,
            places.codex,
            ("codex",),
            "Start a new session, in a trusted project.",
            starts_in_project=True,
        ),
        Agent(
            "vscode",
            "VS Code Copilot",
            _vscode,
            places.vscode,
            ("code",),
            "Trust the keepwell server when VS Code asks.",
            asks_first=False,
        ),
        Agent(
            "opencode",
            "opencode",
            _opencode,
            places.opencode,
            ("opencode",),
            "Restart opencode.",
            starts_in_project=True,
            asks_first=False,
        ),
        Agent("cline", "Cline", _cline, places.cline, ("cline",), "Start a new task.", has_projects=False),
        Agent(
            "zed", "Zed", _zed, places.zed, ("zed", "zeditor"), "Trust the project, and start a new thread."
        ),
    )
}
