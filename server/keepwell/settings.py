"""Settings: `KEEPWELL_*` variables, over a file in the user's config folder or one named by --env-file."""

import difflib
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import platformdirs
from dotenv import dotenv_values
from pydantic import Field, SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, PydanticBaseSettingsSource, SettingsConfigDict

from keepwell.exceptions import InvalidInput
from keepwell.models import defaults
from keepwell.text.hosts import is_loopback

PREFIX = "KEEPWELL_"
# How like a setting's name a variable without the prefix must be to count as a slip in the prefix.
SLIP_SIMILARITY = 0.93


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, enable_decoding=False, frozen=True
    )

    host: str = Field("127.0.0.1", description="Address to listen on.")
    port: int = Field(8888, ge=0, le=65535, description="Port to listen on; 0 picks a free one.")
    data_dir: Path = Field(
        default_factory=lambda: platformdirs.user_data_path("keepwell", appauthor=False),
        description="Folder of the embedded database and its backups.",
    )
    database_url: SecretStr | None = Field(
        None, description="An external PostgreSQL with pgvector 0.8 or later."
    )
    allowed_hosts: tuple[str, ...] = Field(
        (), description="Host names besides loopback, comma-separated; `*` for any."
    )
    allowed_origins: tuple[str, ...] = Field(
        (), description="Web origins that may call the server, comma-separated."
    )
    require_key: bool = Field(
        False, description="Ask for a key on loopback too. Elsewhere one is always needed."
    )
    max_calls: int = Field(128, ge=1, description="Calls served at once; more are refused with 429.")
    worker: bool = Field(True, description="Whether `serve` also runs jobs and maintenance.")
    maintenance_hours: float = Field(24, ge=0, description="Hours between maintenance runs; 0 for none.")
    url: str | None = Field(None, description="A server for commands to use instead of the local one.")
    api_key: SecretStr | None = Field(None, description="The key that commands send to the server.")
    bank: str = Field("default", description="The bank that commands use without `--bank`.")
    log_level: Literal["debug", "info", "warning", "error"] = Field("info", description="How much is logged.")
    log_format: Literal["text", "json"] = Field("text", description="How log lines are written.")
    llm_provider: str | None = Field(
        None, description="Turns the LLM on: openai, anthropic, ollama and others."
    )
    llm_model: str | None = Field(None, description="The LLM's name at its provider.")
    llm_base_url: str | None = Field(None, description="The provider's URL, where it is not the usual one.")
    llm_api_key: SecretStr | None = Field(None, description="The provider's key.")
    llm_timeout: float = Field(60, gt=0, description="Seconds that a background LLM call may take.")
    llm_daily_tokens: int = Field(2_000_000, ge=0, description="Tokens that the LLM may use in a UTC day.")
    embedding_url: str | None = Field(
        None, description="An OpenAI-compatible endpoint to embed with instead."
    )
    embedding_api_key: SecretStr | None = Field(None, description="That endpoint's key.")
    embedding_model: str = Field(
        defaults.EMBEDDING_MODEL,
        description="Hub name or folder of the embedder, or `multilingual` or `english`.",
    )
    rerank_model: str = Field(defaults.RERANK_MODEL, description="Hub name or folder of the reranker.")
    entailment_model: str = Field(
        defaults.ENTAILMENT_MODEL, description="Hub name or folder of the judge's model."
    )
    model_cache: Path = Field(default_factory=defaults.default_cache, description="Where models are kept.")

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], init_settings: PydanticBaseSettingsSource, *_: Any, **__: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """`Settings(...)` holds only what it is given. `load_settings` also reads the file and the environment."""
        return (init_settings,)

    @field_validator("allowed_hosts", "allowed_origins", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        return (
            [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value
        )

    @field_validator("data_dir", "model_cache")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().resolve()

    @field_validator("embedding_model")
    @classmethod
    def _preset(cls, name: str, info: ValidationInfo) -> str:
        """An endpoint has names of its own."""
        return name if info.data.get("embedding_url") else defaults.EMBEDDING_PRESETS.get(name.lower(), name)

    @field_validator("log_level", mode="before")
    @classmethod
    def _lower(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @property
    def on_loopback(self) -> bool:
        return is_loopback(self.host)

    @property
    def needs_key(self) -> bool:
        return self.require_key or not self.on_loopback

    @property
    def key(self) -> str | None:
        return self.api_key.get_secret_value() if self.api_key else None

    def as_environment(self) -> dict[str, str]:
        """The variables that give a child process these settings."""
        return {
            PREFIX + name.upper(): _spelled(getattr(self, name))
            for name in self.model_fields_set | {"data_dir"}
        }

    @property
    def store_id(self) -> str:
        """Tells a command whether a running server uses the same store as it would."""
        place = self.database_url.get_secret_value() if self.database_url else str(self.data_dir.resolve())
        return hashlib.sha256(os.fsencode(place)).hexdigest()[:8]


FIELDS = {PREFIX + field.upper(): field for field in Settings.model_fields}  # by variable


def _spelled(value: Any) -> str:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    return ",".join(value) if isinstance(value, tuple) else str(value)


def config_file() -> Path:
    return platformdirs.user_config_path("keepwell", appauthor=False) / "settings.env"


def load_settings(env_file: Path | None = None, **overrides: Any) -> Settings:
    """Later wins: the file, the environment, then the overrides that are not None."""
    if env_file is not None and not env_file.is_file():
        raise InvalidInput(f"The settings file {env_file} does not exist. Check --env-file.")
    in_file = _file_values(env_file or config_file())
    _refuse_misspelt(os.environ, "")
    in_environment = EnvSettingsSource(Settings)()
    given = {name: value for name, value in overrides.items() if value is not None}
    try:
        return Settings(**in_file | in_environment | given)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InvalidInput(f"{PREFIX}{str(problem['loc'][0]).upper()}: {problem['msg']}.") from None


def _file_values(path: Path) -> dict[str, Any]:
    """Read here, since pydantic-settings would expand a `${...}` in a password."""
    if not path.is_file():
        return {}
    utf16 = path.read_bytes()[:2] in (b"\xff\xfe", b"\xfe\xff")
    try:
        variables = dotenv_values(path, interpolate=False, encoding="utf-16" if utf16 else "utf-8-sig")
    except UnicodeError:
        raise InvalidInput(f"The settings file {path} is not UTF-8 text. Save it as UTF-8.") from None
    _refuse_misspelt(variables, f" in {path}")
    return {
        FIELDS[name.upper()]: value for name, value in variables.items() if value and name.upper() in FIELDS
    }


def _refuse_misspelt(variables: Iterable[str], where: str) -> None:
    for variable in variables:
        name = variable.upper()
        if name in FIELDS:
            continue
        cutoff = 0 if name.startswith(PREFIX) else SLIP_SIMILARITY
        nearest = difflib.get_close_matches(name, FIELDS, n=1, cutoff=cutoff)
        if nearest:
            raise InvalidInput(f"Unknown setting {variable}{where}. Did you mean {nearest[0]}?")
