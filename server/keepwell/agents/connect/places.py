"""Where each agent keeps its user's configuration."""

import os
import sys
from pathlib import Path

import platformdirs

_CLINE_EXTENSION = "User/globalStorage/saoudrizwan.claude-dev"
_CLINE_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")


def claude() -> Path:
    return _moved_by("CLAUDE_CONFIG_DIR", Path.home() / ".claude")


def claude_state() -> Path:
    return _moved_by("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"


def cursor() -> Path:
    return Path.home() / ".cursor"


def hermes() -> Path:
    usual = _application("hermes", roaming=False) if sys.platform == "win32" else Path.home() / ".hermes"
    return _moved_by("HERMES_HOME", usual)


def codex() -> Path:
    return _moved_by("CODEX_HOME", Path.home() / ".codex")


def vscode() -> Path:
    return _application("Code") / "User"


def opencode() -> Path:
    return xdg_config() / "opencode"


def cline() -> Path:
    return Path.home() / ".cline"


def cline_in_editors() -> list[Path]:
    """Where Cline's extension has kept its own settings."""
    folders = (_application(name) / _CLINE_EXTENSION for name in _CLINE_EDITORS)
    return [folder for folder in folders if folder.is_dir()]


def zed() -> Path:
    if sys.platform == "win32":
        return _application("Zed")
    return (Path.home() / ".config" if sys.platform == "darwin" else xdg_config()) / "zed"


def xdg_config() -> Path:
    return _moved_by("XDG_CONFIG_HOME", Path.home() / ".config")


def _application(name: str, roaming: bool = True) -> Path:
    return platformdirs.user_config_path(name, appauthor=False, roaming=roaming)


def _moved_by(variable: str, usual: Path) -> Path:
    return Path(os.environ.get(variable) or usual).expanduser().absolute()
