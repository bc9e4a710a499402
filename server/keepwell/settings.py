"""Settings: `KEEPWELL_*` variables, over a file in the user's config folder or one named by --env-file.

Every command starts here, so values are checked by click's types. Importing pydantic would double the start.
"""

import difflib
import hashlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import click
import platformdirs

from keepwell.exceptions import InvalidInput
from keepwell.models import defaults
from keepwell.text.hosts import is_loopback

PREFIX = "KEEPWELL_"
# How like a setting's name a variable without the prefix must be to count as a slip in the prefix.
SLIP_SIMILARITY = 0.93


def _setting(default: Any, meaning: str, read: Callable[[Any], Any] = click.STRING) -> Any:
    """`read` takes a variable's text or a program's value. A `default` that is a function is called."""
    metadata = {"meaning": meaning, "read": read}
    if callable(default):
        return field(default_factory=default, metadata=metadata)
    return field(default=default, metadata=metadata)


def _secret(meaning: str) -> Any:
    return field(default=None, repr=False, metadata={"meaning": meaning, "read": click.STRING})


def _one_of(*choices: str) -> Callable[[Any], Any]:
    return click.Choice(choices, case_sensitive=False)


def _names(value: Any) -> tuple[str, ...]:
    parts = value.split(",") if isinstance(value, str) else value
    return tuple(part.strip() for part in parts if part.strip())


def _folder(value: Any) -> Path:
    return Path(value).expanduser().resolve()


def _default_data_dir() -> Path:
    return platformdirs.user_data_path("keepwell", appauthor=False)


@dataclass(frozen=True)
class Settings:
    """`Settings(...)` holds only what it is given. `load_settings` also reads the file and the environment."""

    host: str = _setting("127.0.0.1", "Address to listen on.")
    port: int = _setting(8888, "Port to listen on; 0 picks a free one.", click.IntRange(0, 65535))
    data_dir: Path = _setting(_default_data_dir, "Folder of the embedded database and its backups.", _folder)
    database_url: str | None = _secret("An external PostgreSQL with pgvector 0.8 or later.")
    allowed_hosts: tuple[str, ...] = _setting(
        (), "Host names besides loopback, comma-separated; `*` for any.", _names
    )
    allowed_origins: tuple[str, ...] = _setting(
        (), "Web origins that may call the server, comma-separated.", _names
    )
    require_key: bool = _setting(
        False, "Ask for a key on loopback too. Elsewhere one is always needed.", click.BOOL
    )
    max_calls: int = _setting(128, "Calls served at once; more are refused with 429.", click.IntRange(1))
    worker: bool = _setting(True, "Whether `serve` also runs jobs and maintenance.", click.BOOL)
    maintenance_hours: float = _setting(
        24, "Hours between maintenance runs; 0 for none.", click.FloatRange(0)
    )
    url: str | None = _setting(None, "A server for commands to use instead of the local one.")
    api_key: str | None = _secret("The key that commands send to the server.")
    bank: str = _setting("default", "The bank that commands use without `--bank`.")
    log_level: str = _setting("info", "How much is logged.", _one_of("debug", "info", "warning", "error"))
    log_format: str = _setting("text", "How log lines are written.", _one_of("text", "json"))
    llm_provider: str | None = _setting(None, "Turns the LLM on: openai, anthropic, ollama and others.")
    llm_model: str | None = _setting(None, "The LLM's name at its provider.")
    llm_base_url: str | None = _setting(None, "The provider's URL, where it is not the usual one.")
    llm_api_key: str | None = _secret("The provider's key.")
    llm_timeout: float = _setting(
        60, "Seconds that a background LLM call may take.", click.FloatRange(0, min_open=True)
    )
    llm_daily_tokens: int = _setting(
        2_000_000, "Tokens that the LLM may use in a UTC day.", click.IntRange(0)
    )
    embedding_url: str | None = _setting(None, "An OpenAI-compatible endpoint to embed with instead.")
    embedding_api_key: str | None = _secret("That endpoint's key.")
    embedding_model: str = _setting(
        defaults.EMBEDDING_MODEL, "Hub name or folder of the embedder, or `multilingual` or `english`."
    )
    rerank_model: str = _setting(defaults.RERANK_MODEL, "Hub name or folder of the reranker.")
    entailment_model: str = _setting(defaults.ENTAILMENT_MODEL, "Hub name or folder of the judge's model.")
    model_cache: Path = _setting(defaults.default_cache, "Where models are kept.", _folder)

    # The settings that `load_settings` found named, whether or not their values are the defaults.
    given: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        for name, setting in SETTINGS.items():
            value = getattr(self, name)
            try:
                object.__setattr__(self, name, None if value is None else setting.metadata["read"](value))
            except (click.BadParameter, TypeError) as error:
                raise InvalidInput(f"{PREFIX}{name.upper()}: {error}") from None
        if not self.embedding_url:  # An endpoint has names of its own.
            model = defaults.EMBEDDING_PRESETS.get(self.embedding_model.lower(), self.embedding_model)
            object.__setattr__(self, "embedding_model", model)

    @property
    def on_loopback(self) -> bool:
        return is_loopback(self.host)

    @property
    def needs_key(self) -> bool:
        return self.require_key or not self.on_loopback

    def as_environment(self) -> dict[str, str]:
        """The variables that give a child process these settings."""
        return {PREFIX + name.upper(): _spelled(getattr(self, name)) for name in self.given | {"data_dir"}}

    @property
    def store_id(self) -> str:
        """Tells a command whether a running server uses the same store as it would."""
        place = self.database_url or str(self.data_dir)
        return hashlib.sha256(os.fsencode(place)).hexdigest()[:8]


SETTINGS = {setting.name: setting for setting in fields(Settings) if setting.metadata}
VARIABLES = {PREFIX + name.upper(): name for name in SETTINGS}


def _spelled(value: Any) -> str:
    return ",".join(value) if isinstance(value, tuple) else str(value)


def config_file() -> Path:
    return platformdirs.user_config_path("keepwell", appauthor=False) / "settings.env"


def load_settings(env_file: Path | None = None, **overrides: Any) -> Settings:
    """Later wins: the file, the environment, then the overrides that are not None."""
    if env_file is not None and not env_file.is_file():
        raise InvalidInput(f"The settings file {env_file} does not exist. Check --env-file.")
    for name in overrides:
        if name not in SETTINGS:
            [meant] = difflib.get_close_matches(name, SETTINGS, n=1, cutoff=0)
            raise InvalidInput(f"Unknown setting {name}. Did you mean {meant}?")
    values = _file_values(env_file or config_file()) | _values(os.environ, "")
    values |= {name: value for name, value in overrides.items() if value is not None}
    return Settings(**values, given=frozenset(values))


def _file_values(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    from dotenv import dotenv_values  # It is slow to import, and most users have no such file.

    utf16 = path.read_bytes()[:2] in (b"\xff\xfe", b"\xfe\xff")
    try:
        # A `${...}` in a password is not to be expanded.
        variables = dotenv_values(path, interpolate=False, encoding="utf-16" if utf16 else "utf-8-sig")
    except UnicodeError:
        raise InvalidInput(f"The settings file {path} is not UTF-8 text. Save it as UTF-8.") from None
    return _values(variables, f" in {path}")


def _values(variables: Mapping[str, str | None], where: str) -> dict[str, Any]:
    """The settings among these variables, by name. An empty one counts as unset."""
    values = {}
    for variable, value in variables.items():
        name = variable.upper()
        if name in VARIABLES:
            values[VARIABLES[name]] = value
        elif _nearest(name):
            raise InvalidInput(f"Unknown setting {variable}{where}. Did you mean {_nearest(name)}?")
    return {name: value for name, value in values.items() if value}


def _nearest(variable: str) -> str | None:
    """The setting that was probably meant, or None if this is another program's variable."""
    cutoff = 0 if variable.startswith(PREFIX) else SLIP_SIMILARITY
    return next(iter(difflib.get_close_matches(variable, VARIABLES, n=1, cutoff=cutoff)), None)
