"""The records of a bank, as queries return them."""

from dataclasses import dataclass
from datetime import datetime
from enum import IntFlag
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from keepwell.text.split import Piece
from keepwell.text.timestamps import in_likely_offset, in_offset, offset_of
from keepwell.vocabulary import Kind, MemoryType, Origin, Status, TodoState, Vector

# A memory's id holds its document's number in the high bits, and its position there in the low bits.
POSITION_BITS = 24

# The functions on ids take one id, or an array of them.
Ids = TypeVar("Ids", int, NDArray[np.int64])


def memory_id(number: int, position: int = 0) -> int:
    """The id of a position in a document. A note that stands alone has a number of its own and position 0."""
    return number << POSITION_BITS | position


def draft_id(index: int) -> int:
    """An id that no stored memory has, for the first memory of a request's item."""
    return memory_id(-1 - index)


def document_of(memory: Ids) -> Ids:
    """The number of a memory's document, or its own if it stands alone."""
    return memory >> POSITION_BITS


def position_of(memory: Ids) -> Ids:
    """A memory's place in its document, counted from 0."""
    return memory & ((1 << POSITION_BITS) - 1)


def neighbour(memory: Ids, steps: int) -> Ids:
    """The id that many places later in the same document, or earlier if negative. No memory need have it."""
    return memory + steps


def document_bounds(memory: Ids) -> tuple[Ids, Ids]:
    """The lowest and the highest id that a memory of the same document can have."""
    first = memory - position_of(memory)
    return first, first + (1 << POSITION_BITS) - 1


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
    utc_offset: int = 0  # the speaker's, in minutes

    @classmethod
    def draft(cls, piece: Piece, said_at: datetime) -> Self:
        """A piece as a note that stands alone, before it has a place in a bank."""
        return cls(
            id=0,
            serial=0,
            version=None,
            type="world",
            kind="fact",
            origin="retained",
            said_at=said_at,
            stored_at=said_at,
            about_start=None,
            about_end=None,
            retired_at=None,
            length=0,
            traits=0,
            speaker=piece.speaker,
            role=piece.role,
            tags=[],
            text=piece.text,
            source=None if piece.source == piece.text else piece.source,
            heading=piece.heading,
            context=None,
            metadata={},
            utc_offset=offset_of(said_at),
        )

    @property
    def said_locally(self) -> datetime:
        return in_offset(self.said_at, self.utc_offset)

    @property
    def document(self) -> int | None:
        return None if self.version is None else document_of(self.id)

    @property
    def with_heading(self) -> str:
        """The text as it is embedded and indexed."""
        return f"{self.heading}\n{self.text}" if self.heading else self.text

    @property
    def is_turn(self) -> bool:
        """It is part of a conversation, and not a note that opens with a name."""
        return self.speaker is not None and self.version is not None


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
    passing: bool = False  # true for days rather than months
    ends_at: datetime | None = None  # the end date that its words give, or when a to-do was done
    utc_offset: int = 0  # of whoever said it last, in minutes

    @property
    def said_locally(self) -> datetime:
        return in_offset(self.last_said_at, self.utc_offset)

    def locally(self, moment: datetime) -> datetime:
        """A time in its history, as its last speaker would give it."""
        return self.said_locally if moment == self.last_said_at else in_likely_offset(moment, self.utc_offset)

    @property
    def holds(self) -> bool:
        return self.status in ("active", "contested")

    @property
    def todo(self) -> TodoState | None:
        if self.kind != "todo":
            return None
        if self.holds:
            return "open"
        return "done" if self.status == "superseded" and not self.superseded_by else "closed"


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
    withdrawn_at: datetime | None  # when it was found to be no claim


@dataclass(frozen=True, slots=True)
class Evidence(Support):
    """Support, with what its memory says of it."""

    quote: str
    said_at: datetime
    retired_at: datetime | None
    origin: Origin
    role: str | None
    document_id: str | None
    is_turn: bool
    utc_offset: int = 0


@dataclass(frozen=True, slots=True)
class QuotedBelief:
    """A belief with one of its quotes, and the vectors of both the belief and the quote's memory."""

    belief: Observation
    vector: Vector
    memory_vector: Vector | None
    memory: Memory
    start: int
    stop: int


@dataclass(frozen=True, slots=True)
class Doubt:
    memory: int
    belief_bank: int
    belief: int
    successor: int | None
    start: int
    stop: int
    chance: float
    dismissed: bool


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
