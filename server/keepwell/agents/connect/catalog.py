"""The supported agents: where each keeps its configuration, and what it needs there.

To add one, write a function that yields its edits, and list it in `AGENTS`.
"""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from keepwell.agents.connect import guidance
from keepwell.agents.connect.formats import ABSENT, TEXT, Keys, value_at
from keepwell.agents.connect.ledger import Draft, Edit
from keepwell.agents.hooks.events import MOMENTS
from keepwell.agents.repository import main_folder_of

NAME = "keepwell"
READ_ONLY = ("recall", "reflect", "brief", "read")
START_SECONDS = 60  # The relay may have to start the server, and some agents wait only 5 s.
HOOK_SECONDS = 10
_CLINE_EXTENSION = "User/globalStorage/saoudrizwan.claude-dev"
_CLINE_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")


def claude_home() -> Path:
    return _moved_by("CLAUDE_CONFIG_DIR", Path.home() / ".claude")


def claude_state() -> Path:
    return _moved_by("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"


def cursor_home() -> Path:
    return Path.home() / ".cursor"


def hermes_home() -> Path:
    usual = _application("hermes", roaming=False) if sys.platform == "win32" else Path.home() / ".hermes"
    return _moved_by("HERMES_HOME", usual)


def codex_home() -> Path:
    return _moved_by("CODEX_HOME", Path.home() / ".codex")


def vscode_home() -> Path:
    return _application("Code") / "User"


def opencode_home() -> Path:
    return xdg_config() / "opencode"


def cline_home() -> Path:
    return Path.home() / ".cline"


def cline_in_editors() -> list[Path]:
    """Where Cline's extension has kept its own settings."""
    folders = (_application(name) / _CLINE_EXTENSION for name in _CLINE_EDITORS)
    return [folder for folder in folders if folder.is_dir()]


def zed_home() -> Path:
    if sys.platform == "win32":
        return _application("Zed")
    return (Path.home() / ".config" if sys.platform == "darwin" else xdg_config()) / "zed"


def xdg_config() -> Path:
    return _moved_by("XDG_CONFIG_HOME", Path.home() / ".config")


def _application(name: str, roaming: bool = True) -> Path:
    return platformdirs.user_config_path(name, appauthor=False, roaming=roaming)


def _moved_by(variable: str, usual: Path) -> Path:
    return Path(os.environ.get(variable) or usual).expanduser().absolute()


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
        yield Edit(claude_state(), (*scope, "mcpServers", NAME), server)
    settings = wiring.place(".claude/settings.local.json", claude_home() / "settings.json")
    hook = {"type": "command", "command": wiring.hook, "timeout": HOOK_SECONDS}
    for event in MOMENTS["claude-code"]:
        yield Edit(settings, ("hooks", event), {"hooks": [hook]}, "add")
    for tool in wiring.approved:
        yield Edit(settings, ("permissions", "allow"), f"mcp__{NAME}__{tool}", "add")
    yield wiring.skill(".claude", claude_home())


def _cursor(wiring: Wiring) -> Iterator[Edit]:
    folder = wiring.place(".cursor", cursor_home())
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
    config = hermes_home() / "config.yaml"
    yield Edit(config, ("mcp_servers", NAME), wiring.program)
    if value_at(Draft.open(config).data, ("memory", "provider")) in (ABSENT, None, "", NAME):
        yield Edit(config, ("memory", "provider"), NAME)
    else:  # There can be only one provider, and the user has chosen theirs.
        yield Edit(config, ("plugins", "enabled"), NAME, "add")
    if wiring.key:
        yield Edit(hermes_home() / ".env", ("KEEPWELL_API_KEY",), wiring.key, secret=True)
    yield wiring.skill(".hermes", hermes_home())


def _codex(wiring: Wiring) -> Iterator[Edit]:
    server = wiring.program | {"startup_timeout_sec": START_SECONDS}
    if wiring.approve:
        server["tools"] = {tool: {"approval_mode": "approve"} for tool in READ_ONLY}
    yield Edit(wiring.place(".codex", codex_home()) / "config.toml", ("mcp_servers", NAME), server)
    yield wiring.skill(".agents", Path.home() / ".agents")


def _vscode(wiring: Wiring) -> Iterator[Edit]:
    servers = wiring.place(".vscode", vscode_home()) / "mcp.json"
    yield Edit(servers, ("servers", NAME), {"type": "stdio"} | wiring.program)
    if wiring.folder:
        path = wiring.folder / ".github" / "instructions" / f"{NAME}.instructions.md"
        yield wiring.rule(path, guidance.COPILOT_INSTRUCTIONS)
    else:
        yield wiring.skill(".github", Path.home() / ".copilot")


def _opencode(wiring: Wiring) -> Iterator[Edit]:
    commented = wiring.place(".", opencode_home()) / "opencode.jsonc"
    server = {"type": "local", "command": wiring.relay, "enabled": True, "timeout": START_SECONDS * 1000}
    yield Edit(commented if commented.exists() else commented.with_suffix(".json"), ("mcp", NAME), server)
    yield wiring.skill(".opencode", opencode_home())


def _cline(wiring: Wiring) -> Iterator[Edit]:
    server = {"type": "stdio"} | wiring.program | {"autoApprove": list(wiring.approved)}
    for folder in [cline_home() / "data", *cline_in_editors()]:
        yield Edit(folder / "settings" / "cline_mcp_settings.json", ("mcpServers", NAME), server)
    yield wiring.rule(cline_home() / "rules" / f"{NAME}.md")


def _zed(wiring: Wiring) -> Iterator[Edit]:
    settings = wiring.place(".zed", zed_home()) / "settings.json"
    yield Edit(settings, ("context_servers", NAME), wiring.program)
    for tool in wiring.approved:
        keys = ("agent", "tool_permissions", "tools", f"mcp:{NAME}:{tool}")
        yield Edit(zed_home() / "settings.json", keys, {"default": "allow"})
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
        in_editor = self.name == "cline" and cline_in_editors()
        return bool(self.home().is_dir() or in_editor or any(map(shutil.which, self.programs)))


AGENTS = {
    agent.name: agent
    for agent in (
        Agent(
            "claude-code",
            "Claude Code",
            _claude_code,
            claude_home,
            ("claude",),
            "Start a new session.",
            starts_in_project=True,
        ),
        Agent(
            "cursor",
            "Cursor",
            _cursor,
            cursor_home,
            ("cursor", "cursor-agent"),
            "Turn keepwell on in Cursor's MCP settings, and start a new chat.",
        ),
        Agent(
            "hermes",
            "Hermes",
            _hermes,
            hermes_home,
            ("hermes",),
            "Start a new chat.",
            has_projects=False,
            asks_first=False,
        ),
        Agent(
            "codex",
            "Codex",
            _codex,
            codex_home,
            ("codex",),
            "Start a new session, in a trusted project.",
            starts_in_project=True,
        ),
        Agent(
            "vscode",
            "VS Code Copilot",
            _vscode,
            vscode_home,
            ("code",),
            "Trust the keepwell server when VS Code asks.",
            asks_first=False,
        ),
        Agent(
            "opencode",
            "opencode",
            _opencode,
            opencode_home,
            ("opencode",),
            "Restart opencode.",
            starts_in_project=True,
            asks_first=False,
        ),
        Agent("cline", "Cline", _cline, cline_home, ("cline",), "Start a new task.", has_projects=False),
        Agent("zed", "Zed", _zed, zed_home, ("zed", "zeditor"), "Trust the project, and start a new thread."),
    )
}
