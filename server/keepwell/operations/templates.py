"""The bank templates that ship with Keepwell."""

import tomllib
from pathlib import Path
from typing import Any

from keepwell.exceptions import InvalidInput

_PACKAGE = Path(__file__).resolve().parents[1]
# The wheel holds a copy of the repository's banks/ folder.
FOLDERS = (_PACKAGE / "templates", _PACKAGE.parents[1] / "banks")


def templates() -> dict[str, dict[str, Any]]:
    folder = next((folder for folder in FOLDERS if folder.is_dir()), FOLDERS[0])
    return {path.stem: tomllib.loads(path.read_text("utf-8")) for path in sorted(folder.glob("*.toml"))}


def template(name: str) -> dict[str, Any]:
    shipped = templates()
    if name.lower() not in shipped:
        raise InvalidInput(f"There is no template {name!r}. The templates are: {', '.join(shipped)}.")
    return shipped[name.lower()]
