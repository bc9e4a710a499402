"""What answers have in common: compact JSON with empty fields left out."""

import json
from datetime import datetime
from functools import cache
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from keepwell.text.tokens import estimate_tokens

# These are what a caller looks for, so they stay even when empty.
ALWAYS_SHOWN = frozenset({"results", "based_on", "memory_ids"})
# Marks a field that is for REST and the console, and is left out of an agent's answer.
HIDDEN = Field(exclude=True)


class Answer(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def compact(self) -> dict[str, Any]:
        hidden = _hidden_fields(type(self))
        return {
            name: value if type(value) in (str, int, float) else _plain(value)
            for name, value in self.__dict__.items()
            if value is not None
            and name not in hidden
            and (value not in ("", [], {}) or name in ALWAYS_SHOWN)
        }

    def render(self) -> str:
        return compact_json(self.compact())

    def tokens(self) -> int:
        """Its share of a budget, with the comma that follows it."""
        return estimate_tokens(self.render()) + 1


class Cited(Answer):
    id: str
    text: str


@cache
def _hidden_fields(answer: type[Answer]) -> frozenset[str]:
    return frozenset(name for name, field in answer.model_fields.items() if field.exclude)


compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def _plain(value: Any) -> Any:
    if isinstance(value, Answer):
        return value.compact()
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return moment(value) if isinstance(value, datetime) else value


def day(time: datetime) -> str:
    return time.date().isoformat()


def moment(time: datetime) -> str:
    return time.isoformat(timespec="seconds").replace("+00:00", "Z")


def sentences(*parts: str | None) -> str | None:
    return " ".join(part for part in parts if part) or None
