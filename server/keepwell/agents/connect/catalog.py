"""The supported agents: what each needs in its configuration.

To add one, write a function that yields its edits, and list it in `AGENTS`.
"""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keepwell.agents import brief_file, homes
from keepwell.agents.connect import guidance
from keepwell.agents.connect.formats import ABSENT, TEXT, Keys, value_at
from keepwell.agents.connect.ledger import Draft, Edit
from keepwell.agents.hermes.plugin.settings import provider_named
from keepwell.agents.hooks.events import MOMENTS
from keepwell.agents.local_server import connection_file, connections_folder, shell_command
from keepwell.agents.repository import is_tracked, main_folder_of

NAME = "keepwell"
READ_ONLY = ("recall", "reflect", "brief", "read")
START_SECONDS = 60  # The relay may have to start the server, and some agents wait only 5 s.
HOOK_SECONDS = 10
_AIDER_CONFIG = ".aider.conf.yml"
CODEX_END_SECONDS = 3  # Codex allows no more at the end of a session, and warns of a longer limit.


@dataclass(frozen=True)
class Wiring:
    folder: Path | None  # This is the project, or None for the user's own configuration.
    personal: str | None  # This is the linked bank.
    relay: list[str]
    connection: Path
    key: str | None
    approve: bool

    @property
    def program(self) -> dict[str, Any]:
        return {"command": self.relay[0], "args": self.relay[1:]}

    @property
    def hook(self) -> str:
        return shell_command("keepwell.agents.hooks", self.connection)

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
        yield Edit(homes.claude_state(), (*scope, "mcpServers", NAME), server)
    settings = wiring.place(".claude/settings.local.json", homes.claude() / "settings.json")
    hook = {"type": "command", "command": wiring.hook, "timeout": HOOK_SECONDS}
    for event in MOMENTS["claude-code"]:
        yield Edit(settings, ("hooks", event), {"hooks": [hook]}, "add")
    for tool in wiring.approved:
        yield Edit(settings, ("permissions", "allow"), f"mcp__{NAME}__{tool}", "add")
    yield wiring.skill(".claude", homes.claude())


def _cursor(wiring: Wiring) -> Iterator[Edit]:
    folder = wiring.place(".cursor", homes.cursor())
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
        yield wiring.rule(folder / "rules" / f"{NAME}.mdc", guidance.ALWAYS_APPLIED)
    else:
        yield wiring.skill(".cursor", folder)


def _hermes(wiring: Wiring) -> Iterator[Edit]:
    config = homes.hermes() / "config.yaml"
    yield Edit(config, ("mcp_servers", NAME), wiring.program)
    if provider_named(_setting(config, "memory", "provider")) in (None, NAME):
        yield Edit(config, ("memory", "provider"), NAME)
    else:  # There can be only one provider, and the user has chosen theirs.
        yield Edit(config, ("plugins", "enabled"), NAME, "add")
    if wiring.key:
        yield Edit(homes.hermes() / ".env", ("KEEPWELL_API_KEY",), wiring.key, secret=True)
    yield wiring.skill(".hermes", homes.hermes())


def _codex(wiring: Wiring) -> Iterator[Edit]:
    server = wiring.program | {"startup_timeout_sec": START_SECONDS}
    if wiring.approve:
        server["tools"] = {tool: {"approval_mode": "approve"} for tool in READ_ONLY}
    folder = wiring.place(".codex", homes.codex())
    yield Edit(folder / "config.toml", ("mcp_servers", NAME), server)
    for event, moment in MOMENTS["codex"].items():
        seconds = CODEX_END_SECONDS if moment == "end" else HOOK_SECONDS
        hook = {"type": "command", "command": wiring.hook, "timeout": seconds}
        yield Edit(folder / "hooks.json", ("hooks", event), {"hooks": [hook]}, "add")
    yield wiring.skill(".agents", Path.home() / ".agents")


def _vscode(wiring: Wiring) -> Iterator[Edit]:
    """VS Code reads a file of its own and a portable one, which is for those who keep only that."""
    server = {"type": "stdio"} | wiring.program
    own = wiring.place(".vscode", homes.vscode()) / "mcp.json"
    portable = wiring.place(".mcp.json", homes.copilot() / "mcp-config.json")
    is_shared = wiring.folder and is_tracked(wiring.folder, portable)
    if portable.exists() and not (own.exists() or is_shared):
        yield Edit(portable, ("mcpServers", NAME), server)
    else:
        yield Edit(own, ("servers", NAME), server)
    yield _copilot_guidance(wiring)


def _copilot(wiring: Wiring) -> Iterator[Edit]:
    servers = wiring.place(".mcp.json", homes.copilot() / "mcp-config.json")
    if wiring.folder and not servers.exists():  # This one is read only where there is no .mcp.json.
        servers = wiring.folder / ".github" / "mcp.json"
    yield Edit(servers, ("mcpServers", NAME), {"type": "stdio"} | wiring.program | {"tools": ["*"]})
    yield _copilot_guidance(wiring)


def _copilot_guidance(wiring: Wiring) -> Edit:
    if not wiring.folder:
        return wiring.skill(".github", homes.copilot())
    path = wiring.folder / ".github" / "instructions" / f"{NAME}.instructions.md"
    return wiring.rule(path, guidance.COPILOT_INSTRUCTIONS)


def _opencode(wiring: Wiring) -> Iterator[Edit]:
    commented = wiring.place(".", homes.opencode()) / "opencode.jsonc"
    server = {"type": "local", "command": wiring.relay, "enabled": True, "timeout": START_SECONDS * 1000}
    yield Edit(commented if commented.exists() else commented.with_suffix(".json"), ("mcp", NAME), server)
    yield wiring.skill(".opencode", homes.opencode())


def _cline(wiring: Wiring) -> Iterator[Edit]:
    server = {"type": "stdio"} | wiring.program | {"autoApprove": list(wiring.approved)}
    editors = homes.in_editors(homes.CLINE_EXTENSION)
    for servers in [homes.cline_servers(), *(each / "settings/cline_mcp_settings.json" for each in editors)]:
        yield Edit(servers, ("mcpServers", NAME), server)
    yield wiring.rule(homes.cline() / "rules" / f"{NAME}.md")


def _zed(wiring: Wiring) -> Iterator[Edit]:
    settings = wiring.place(".zed", homes.zed()) / "settings.json"
    yield Edit(settings, ("context_servers", NAME), wiring.program)
    for tool in wiring.approved:
        keys = ("agent", "tool_permissions", "tools", f"mcp:{NAME}:{tool}")
        yield Edit(homes.zed() / "settings.json", keys, {"default": "allow"})
    yield wiring.skill(".agents", Path.home() / ".agents")


def _gemini(wiring: Wiring) -> Iterator[Edit]:
    yield Edit(
        wiring.place(".gemini", homes.gemini()) / "settings.json", ("mcpServers", NAME), wiring.program
    )
    for tool in wiring.approved:  # A project's list would replace the user's own.
        yield Edit(homes.gemini() / "settings.json", ("tools", "allowed"), f"mcp_{NAME}_{tool}", "add")
    yield wiring.skill(".agents", homes.gemini().with_name(".agents"))


def _continue(wiring: Wiring) -> Iterator[Edit]:
    """Its editors read a folder of servers too, but its command line reads only the user's config.yaml."""
    folder = wiring.place(".continue", homes.continue_())
    if not wiring.folder and (folder / "config.yaml").exists():
        yield Edit(folder / "config.yaml", ("mcpServers",), {"name": NAME} | wiring.program, "add")
    else:
        yield Edit(folder / "mcpServers" / f"{NAME}.json", ("mcpServers", NAME), wiring.program)
    yield wiring.rule(folder / "rules" / f"{NAME}.md", guidance.ALWAYS_APPLIED)


def _roo(wiring: Wiring) -> Iterator[Edit]:
    server = {"type": "stdio"} | wiring.program | {"alwaysAllow": list(wiring.approved)}
    if wiring.folder:
        yield Edit(wiring.folder / ".roo" / "mcp.json", ("mcpServers", NAME), server)
    else:
        usual = homes.vscode() / "globalStorage" / homes.ROO_EXTENSION
        for folder in homes.in_editors(homes.ROO_EXTENSION) or [usual]:
            yield Edit(folder / "settings" / "mcp_settings.json", ("mcpServers", NAME), server)
    yield wiring.skill(".roo", homes.roo())  # A folder of rules would turn off the user's .roorules.


def _openhands(wiring: Wiring) -> Iterator[Edit]:
    yield Edit(homes.openhands() / "mcp.json", ("mcpServers", NAME), {"transport": "stdio"} | wiring.program)
    yield wiring.skill(".agents", Path.home() / ".agents")


def _aider(wiring: Wiring) -> Iterator[Edit]:
    """Aider has no MCP. It reads the brief from a file, which a command at its start writes anew."""
    users = Path.home() / _AIDER_CONFIG
    config = wiring.place(_AIDER_CONFIG, users)
    brief, commands = brief_file.path_for(wiring.connection), wiring.connection.with_suffix(".commands")
    # A project's setting replaces the user's, so a project that had no `read` is given the user's files.
    global_brief = str(brief_file.path_for(connection_file("aider")))
    inherited = [path for path in _listed(_setting(users, "read")) if path != global_brief]
    has_own = any(path not in (*inherited, str(brief)) for path in _listed(_setting(config, "read")))
    for path in [str(brief)] if has_own else [*inherited, str(brief)]:
        yield Edit(config, ("read",), path, "add")
    if not aiders_own_commands(wiring.folder):
        yield Edit(config, ("load",), str(commands))
        yield Edit(commands, TEXT, f"{aider_command(wiring.connection)}\n")


def aider_command(connection: Path) -> str:
    """Unlike /run, /test asks the user nothing when its command succeeds."""
    return f"/test {shell_command(brief_file.__name__, connection)}"


def aiders_own_commands(project: Path | None) -> str | None:
    """Aider runs one file of commands at its start. This is the user's own, if they have one."""
    for folder in filter(None, (project, Path.home())):
        loaded = _setting(folder / _AIDER_CONFIG, "load")
        if loaded and Path(str(loaded)).parent != connections_folder():
            return str(loaded)
    return None


def _setting(path: Path, *keys: str) -> Any:
    value = value_at(Draft.open(path).data, keys)
    return None if value is ABSENT else value


def _listed(setting: Any) -> list[Any]:
    return [setting] if isinstance(setting, str) else setting if isinstance(setting, list) else []


@dataclass(frozen=True)
class Agent:
    name: str
    title: str
    edits: Callable[[Wiring], Iterator[Edit]]
    home: Callable[[], Path]
    programs: tuple[str, ...]
    advice: str
    has_projects: bool = True
    has_mcp: bool = True
    asks_first: bool = True  # It asks before it runs a tool that only reads, unless a setting allows that.
    # It starts an MCP server for each session, in that session's folder. An editor may share one among windows.
    starts_in_project: bool = False
    extension: str | None = None  # This is its id in VS Code.

    def is_installed(self) -> bool:
        in_editor = self.extension and homes.in_editors(self.extension)
        return bool(self.home().is_dir() or in_editor or any(map(shutil.which, self.programs)))


AGENTS = {
    agent.name: agent
    for agent in (
        Agent(
            "claude-code",
            "Claude Code",
            _claude_code,
            homes.claude,
            ("claude",),
            "Start a new session.",
            starts_in_project=True,
        ),
        Agent(
            "cursor",
            "Cursor",
            _cursor,
            homes.cursor,
            ("cursor", "cursor-agent"),
            "Turn keepwell on in Cursor's MCP settings, and start a new chat.",
        ),
        Agent(
            "hermes",
            "Hermes",
            _hermes,
            homes.hermes,
            ("hermes",),
            "Start a new chat.",
            has_projects=False,
            asks_first=False,
        ),
        Agent(
            "codex",
            "Codex",
            _codex,
            homes.codex,
            ("codex",),
            "Start a new session in a trusted project, and trust Keepwell's hooks in /hooks.",
            starts_in_project=True,
        ),
        Agent(
            "vscode",
            "VS Code Copilot",
            _vscode,
            homes.vscode,
            ("code",),
            "Trust the keepwell server when VS Code asks.",
            asks_first=False,
        ),
        Agent(
            "opencode",
            "opencode",
            _opencode,
            homes.opencode,
            ("opencode",),
            "Restart opencode.",
            starts_in_project=True,
            asks_first=False,
        ),
        Agent(
            "cline",
            "Cline",
            _cline,
            homes.cline,
            ("cline",),
            "Start a new task.",
            has_projects=False,
            extension=homes.CLINE_EXTENSION,
        ),
        Agent(
            "zed", "Zed", _zed, homes.zed, ("zed", "zeditor"), "Trust the project, and start a new thread."
        ),
        Agent(
            "gemini",
            "Gemini CLI",
            _gemini,
            homes.gemini,
            ("gemini",),
            "Start a new session, in a trusted folder.",
            starts_in_project=True,
        ),
        Agent(
            "copilot",
            "GitHub Copilot CLI",
            _copilot,
            homes.copilot,
            ("copilot",),
            "Start a new session, in a trusted folder.",
            starts_in_project=True,
            asks_first=False,
        ),
        Agent(
            "continue",
            "Continue",
            _continue,
            homes.continue_,
            ("cn",),
            "Start a new chat in agent mode. Its command line, `cn`, has the tools only with --global.",
            asks_first=False,
        ),
        Agent(
            "roo", "Roo Code", _roo, homes.roo, ("roo",), "Start a new task.", extension=homes.ROO_EXTENSION
        ),
        Agent(
            "openhands",
            "OpenHands",
            _openhands,
            homes.openhands,
            ("openhands",),
            "Start a new conversation in its command line.",
            has_projects=False,
            starts_in_project=True,
            asks_first=False,
        ),
        Agent(
            "aider",
            "Aider",
            _aider,
            homes.aider,
            ("aider",),
            "Start it again. It reads the brief, and saves nothing by itself.",
            has_mcp=False,
            asks_first=False,
        ),
    )
}
