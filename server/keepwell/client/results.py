"""What the typed client takes and gives. Fields that a newer server adds are ignored."""

from datetime import date, datetime
from typing import Any, Literal, Required, TypedDict

from pydantic import AliasPath, BaseModel, ConfigDict, Field

from keepwell.vocabulary import Kind, ResultType, Status, TodoState


class ItemOptions(TypedDict, total=False):
    context: str
    timestamp: datetime | str
    tags: list[str]
    metadata: dict[str, Any]
    document_id: str
    update_mode: Literal["replace", "append"]
    kind: Kind
    branch: str
    replaces: list[str]


class Item(ItemOptions, total=False):
    content: Required[str]


class _Answer(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Cited(_Answer):
    id: str
    text: str


class Later(Cited):
    """Something said after a result, which corrects it or may do so."""

    date: date


class Retained(_Answer):
    status: Literal["stored", "duplicate"]
    memory_ids: list[str]  # Only the first 20 are listed.
    operation_id: str
    superseded: list[Cited] = []
    conflicts: list[Cited] = []
    may_outdate: list[Cited] = []  # Earlier notes that this one may replace. They still hold.
    redacted: list[str] = []
    note: str | None = None


class Result(_Answer):
    id: str
    text: str
    type: ResultType
    kind: Kind
    date: date
    score: float
    why: str
    status: Status | None = None
    todo: TodoState | None = None
    superseded_by: str | None = None
    conflicts_with: list[str] = []
    proof_count: int | None = None
    outdated: list[str] = []
    more_passages: list[str] = []  # Other memories of the same turn or document that matched.
    later: list[Later] = []  # The newest comes first.
    branch: str | None = None
    hint: str | None = None
    bank: str | None = None
    context: str | None = None
    document_id: str | None = None
    tags: list[str] = []
    metadata: dict[str, str] = {}


class Recalled(_Answer):
    results: list[Result]
    next_cursor: str | None = None  # Only a list that goes on has one.
    note: str | None = None


class Reflection(_Answer):
    text: str = ""
    mode: Literal["extractive", "llm"]
    based_on: list[Cited] = Field(validation_alias=AliasPath("based_on", "memories"))
    note: str | None = None


class Revised(_Answer):
    id: str
    text: str | None = None
    status: Status | None = None
    todo: TodoState | None = None
    superseded: list[Cited] = []
    restored: list[Cited] = []
    conflicts: list[Cited] = []


class Forgotten(_Answer):
    id: str | None = None
    memories: int
    beliefs: int
    copies: list[str] = []
    restored: list[Cited] = []
    remains_in: list[str] = []
