"""Where each agent keeps its own files, on each system, and the variables that move them."""

import os
import sys
from pathlib import Path

import platformdirs

from keepwell.agents.hermes.plugin.settings import usual_hermes_home

CLINE_EXTENSION = "saoudrizwan.claude-dev"
ROO_EXTENSION = "rooveterinaryinc.roo-cline"
_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")


def aider() -> Path:
    return Path.home() / ".aider"


def claude() -> Path:
    return _moved_by("CLAUDE_CONFIG_DIR", Path.home() / ".claude")


def claude_state() -> Path:
    return _moved_by("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"


def cline() -> Path:
    return _moved_by("CLINE_DIR", Path.home() / ".cline")


def cline_servers() -> Path:
    data = _moved_by("CLINE_DATA_DIR", cline() / "data")
    return _moved_by("CLINE_MCP_SETTINGS_PATH", data / "settings" / "cline_mcp_settings.json")


def codex() -> Path:
    return _moved_by("CODEX_HOME", Path.home() / ".codex")


def continue_() -> Path:
    return _moved_by("CONTINUE_GLOBAL_DIR", Path.home() / ".continue")


def copilot() -> Path:
    return _moved_by("COPILOT_HOME", Path.home() / ".copilot")


def cursor() -> Path:
    return Path.home() / ".cursor"


def gemini() -> Path:
    return _moved_by("GEMINI_CLI_HOME", Path.home()) / ".gemini"


def hermes() -> Path:
    return usual_hermes_home()


def opencode() -> Path:
    return xdg_config() / "opencode"


def openhands() -> Path:
    return _moved_by("OPENHANDS_PERSISTENCE_DIR", Path.home() / ".openhands")


def roo() -> Path:
    return Path.home() / ".roo"


def vscode() -> Path:
    return _application("Code") / "User"


def zed() -> Path:
    if sys.platform == "win32":
        return _application("Zed")
    return (Path.home() / ".config" if sys.platform == "darwin" else xdg_config()) / "zed"


def in_editors(extension: str) -> list[Path]:
    """Where an extension has kept its own settings, in VS Code and the editors made from it."""
    folders = (_application(name) / "User" / "globalStorage" / extension for name in _EDITORS)
    return [folder for folder in folders if folder.is_dir()]


def xdg_config() -> Path:
    return _moved_by("XDG_CONFIG_HOME", Path.home() / ".config")


def _application(name: str) -> Path:
    return platformdirs.user_config_path(name, appauthor=False, roaming=True)


def _moved_by(variable: str, usual: Path) -> Path:
    return Path(os.environ.get(variable) or usual).expanduser().absolute()
