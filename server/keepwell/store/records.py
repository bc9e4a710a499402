"""The records of a bank, as queries return them."""

from dataclasses import dataclass, fields
from datetime import datetime
from enum import IntFlag
from typing import Any

from keepwell.vocabulary import Kind, MemoryType, Origin, Status

POSITION_BITS = 24


def memory_id(number: int, position: int = 0) -> int:
    """A memory's id is its document's number, then its position: neighbours in a document differ by one.

    A note that stands alone has a number of its own and position 0.
    """
    return number << POSITION_BITS | position


def columns(record: Any, alias: str) -> str:
    """The SQL select list that fills `record`, field by field."""
    return ", ".join(f"{alias}.{field.name}" for field in fields(record))


@dataclass(frozen=True, slots=True)
class Bank:
    id: int
    name: str
    tag: str
    secret: bytes
    title: str
    mission: str
    policy: dict[str, Any]
    links: list[int]
    next_number: int
    next_serial: int
    memory_count: int
    term_count: int
    indexed: bool
    created_at: datetime
    written_at: datetime | None


@dataclass(frozen=True, slots=True)
class Document:
    id: int
    name: str | None
    version: int
    next_position: int
    last_request: str
    created_at: datetime
    updated_at: datetime


class Trait(IntFlag):
    ASKS = 1
    MENTIONS_TIME = 2
    FIRST_PERSON = 4
    KIND_GIVEN = 8
    SPECIFIC = 16  # has a name, a number or a quotation
    VERY_SPECIFIC = 32  # has several


@dataclass(frozen=True, slots=True)
class Memory:
    id: int
    serial: int
    version: int | None
    type: MemoryType
    kind: Kind
    origin: Origin
    said_at: datetime
    stored_at: datetime
    about_start: datetime | None
    about_end: datetime | None
    retired_at: datetime | None
    length: int
    traits: int
    speaker: str | None
    role: str | None
    tags: list[str]
    text: str
    source: str | None
    heading: str | None
    context: str | None
    metadata: dict[str, Any]

    @property
    def document(self) -> int | None:
        return None if self.version is None else self.id >> POSITION_BITS


@dataclass(frozen=True, slots=True)
class Entity:
    id: int
    name: str
    kind: str
    mention_count: int


@dataclass(frozen=True, slots=True)
class Observation:
    id: int
    text: str
    kind: Kind
    status: Status
    proof_count: int
    superseded_by: int | None
    contested_by: list[int]
    held_from: datetime
    held_until: datetime | None
    last_said_at: datetime
    changed_at: datetime
    inferred: bool
    pinned: bool
    affirmed_at: datetime | None
    retracted_at: datetime | None


@dataclass(frozen=True, slots=True)
class Support:
    """One quote's support for one observation. A memory may say the same thing in several places."""

    observation: int
    memory: int
    start: int
    stop: int
    wording: str
    detail: int
    hedged: bool
    echo: bool


@dataclass(frozen=True, slots=True)
class Evidence(Support):
    """Support, with what its memory says of it."""

    quote: str
    said_at: datetime
    retired_at: datetime | None
    origin: Origin
    role: str | None
    document_id: str | None


@dataclass(frozen=True, slots=True)
class Rivalry:
    earlier: int
    later: int
    verdict: str | None
    reason: str
    overruled_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Change:
    """One entry in an observation's history."""

    observation: int
    number: int
    event: str
    status: Status
    proof_count: int
    reason: str
    remark: str | None
    text: str | None
    worded_by: int | None
    memory: int | None
    other: int | None
    said_at: datetime
    stored_at: datetime


@dataclass(frozen=True, slots=True)
class Job:
    bank: int
    id: int
    kind: str
    records: list[int]
    operation: str | None
    attempts: int
    due_at: datetime
    failed: bool
    error: str | None
    created_at: datetime
