"""Finding the notes that Claude Code keeps about a project by itself."""

import os
import re
from pathlib import Path

from keepwell.agents import homes
from keepwell.agents.connect.ledger import Draft
from keepwell.agents.repository import main_folder_of

LONGEST_NAME = 200  # Claude Code cuts a longer name of a project's folder here, and adds a hash.


def memory_folder(project: Path) -> Path | None:
    """None if Claude Code has written no notes. All worktrees of a repository share one folder."""
    return next((folder for folder in _candidates(project) if any(folder.glob("*.md"))), None)


def _candidates(project: Path) -> list[Path]:
    for settings in (project / ".claude/settings.local.json", homes.claude() / "settings.json"):
        chosen = Draft.open(settings).data.get("autoMemoryDirectory")
        if chosen and isinstance(chosen, str):
            return [Path(chosen).expanduser()]
    projects = homes.claude() / "projects"
    named = os.environ.get("CLAUDE_CONFIG_DIR") and os.environ.get("CLAUDE_CODE_PROJECT_DIR_NAME")
    if named:
        return [projects / named / "memory"]
    names = [re.sub("[^A-Za-z0-9]", "-", str(root)) for root in (main_folder_of(project), project) if root]
    patterns = [name if len(name) <= LONGEST_NAME else f"{name[:LONGEST_NAME]}-*" for name in names]
    return [folder for pattern in patterns for folder in projects.glob(f"{pattern}/memory")]
