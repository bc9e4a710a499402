"""The plugin's settings, and what it takes from Hermes.

keepwell.json overrides Hermes's .env, which overrides the environment.
"""

import importlib
import json
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

NAME = "keepwell"
FILE = "keepwell.json"
# The plugin cannot mask secrets, so turns wait in Hermes's home, beside its own record of the same words.
OUTBOX = "keepwell-outbox"
# Keepwell's commands know these four. They refuse any other KEEPWELL_ variable, and Hermes hands its
# .env to the commands that it runs, so the other settings have a prefix of their own.
SHARED = ("url", "api_key", "bank", "data_dir")

_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"(.*?)"|'(.*?)'|([^\s#]\S*)?)""", re.M
)
_SWITCH = dict.fromkeys(("true", "1", "yes", "on"), True) | dict.fromkeys(("false", "0", "no", "off"), False)


class BadSetting(Exception):
    pass


def _local_app_data() -> Path:
    return Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local")


def _usual_data_dir() -> Path:
    """Keepwell's own default, which it takes from platformdirs."""
    if sys.platform == "win32":
        return _local_app_data() / NAME
    usual = "Library/Application Support" if sys.platform == "darwin" else ".local/share"
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / usual) / NAME


@dataclass(frozen=True)
class Settings:
    url: str = "http://127.0.0.1:8888"
    api_key: str = field(default="", repr=False)
    bank: str = "hermes"
    prefetch: str = "synchronous"
    limit: int = 5
    threshold: float = 0
    max_tokens: int = 800
    budget: str = "mid"
    capture: bool = True
    timeout: float = 5  # Hermes abandons a prefetch after 8 s.
    data_dir: Path = field(default_factory=_usual_data_dir)  # `keepwell capture pause` is recorded here.


@dataclass(frozen=True)
class _Rule:
    expected: str
    read: Callable[[str], Any]
    allows: Callable[[Any], object] = lambda _: True


def _one_of(*choices: str) -> _Rule:
    return _Rule(f"one of {', '.join(choices)}", str.lower, choices.__contains__)


_COUNT = _Rule("a whole number above 0", int, lambda number: number > 0)
_RULES = {
    "url": _Rule("an http:// or https:// URL", str, re.compile(r"https?://\S+").fullmatch),
    "api_key": _Rule("a key from `keepwell keys create`", str, re.compile(r"[!-~]+").fullmatch),
    "bank": _Rule("letters, digits and ._:@-", str, re.compile(r"(?a)[^\W_][\w.:@-]{0,127}").fullmatch),
    "prefetch": _one_of("synchronous", "background", "off"),
    "limit": _COUNT,
    "threshold": _Rule("a number from 0 to 1", float, lambda score: 0 <= score <= 1),
    "max_tokens": _COUNT,
    "budget": _one_of("low", "mid", "high"),
    "capture": _Rule("true or false", lambda text: _SWITCH[text.lower()]),
    "timeout": _Rule("seconds, above 0 and at most 600", float, lambda seconds: 0 < seconds <= 600),
    "data_dir": _Rule("a folder", lambda text: Path(text).expanduser()),
}


def variable(name: str) -> str:
    return ("KEEPWELL_" if name in SHARED else "HERMES_KEEPWELL_") + name.upper()


def load(home: Path) -> Settings:
    variables = dict(os.environ) | _dotenv(home / ".env")
    given = {
        name: (variables[variable(name)], variable(name)) for name in _RULES if variables.get(variable(name))
    }
    for name, value in saved(home).items():
        if name not in _RULES:
            raise BadSetting(f"{home / FILE} has an unknown setting {name!r}. Use: {', '.join(_RULES)}.")
        if value not in (None, ""):
            given[name] = (str(value), f"`{name}` in {home / FILE}")
    return Settings(**{name: _read(_RULES[name], text, place) for name, (text, place) in given.items()})


def saved(home: Path) -> dict[str, Any]:
    path = home / FILE
    try:
        values = json.loads(path.read_bytes()) if path.exists() else {}
    except (OSError, ValueError) as error:
        raise BadSetting(f"{path} cannot be read as JSON: {error}. Mend or delete it.") from None
    if not isinstance(values, dict):
        raise BadSetting(f"{path} must hold a JSON object. Mend or delete it.")
    return values


def save(home: Path, values: dict[str, Any]) -> Path:
    path = home / FILE
    path.touch(mode=0o600)
    path.write_text(json.dumps(values, indent=2) + "\n", encoding="utf-8")
    return path


def _dotenv(path: Path) -> dict[str, str]:
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    return {name: "".join(value) for name, *value in _ASSIGNMENT.findall(text)}


def _read(rule: _Rule, text: str, place: str) -> Any:
    try:
        value = rule.read(text.strip())
        if rule.allows(value):
            return value
    except (ValueError, KeyError):
        pass
    raise BadSetting(f"{place} must be {rule.expected}.")


def hermes_home() -> Path:
    """The folder of the active profile."""
    ask = from_hermes("hermes_constants", "get_hermes_home")
    return Path(ask()) if ask else usual_hermes_home()


def usual_hermes_home() -> Path:
    """Where Hermes keeps its files, as far as that can be told without it."""
    usual = _local_app_data() / "hermes" if sys.platform == "win32" else Path.home() / ".hermes"
    return Path(os.environ.get("HERMES_HOME") or usual).expanduser().absolute()


def selected_provider() -> str | None:
    """The name of the memory provider that config.yaml selects."""
    load_config = from_hermes("hermes_cli.config", "load_config")
    return provider_named((load_config().get("memory") or {}).get("provider")) if load_config else None


def provider_named(setting: object) -> str | None:
    """None for each of the ways in which Hermes lets `memory.provider` say that there is none."""
    name = setting.strip() if isinstance(setting, str) else ""
    return None if name.lower() in ("", "builtin", "built-in", "default", "none") else name


def from_hermes(module: str, name: str) -> Any:
    """None where Hermes is not installed, so that the folder also imports without it."""
    try:
        return getattr(importlib.import_module(module), name, None)
    except ImportError:
        return None
