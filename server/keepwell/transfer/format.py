"""The export format: JSON Lines, each line one of these records. docs/export-format.md describes it.

Later releases must read every earlier version. Any change to these records needs a new `VERSION`.
"""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from datetime import date as Date
from typing import Annotated, Any, Literal, Self, cast

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SerializationInfo,
    ValidationInfo,
)

from keepwell.operations.intake import MAX_POSITION
from keepwell.store.digests import DigestStatus, Source
from keepwell.store.ids import RecordType, parse_id, public_id
from keepwell.store.mental_models import Mode
from keepwell.store.records import Bank, document_of
from keepwell.vocabulary import Kind, MemoryType, Origin, Status

VERSION = 2
FIRST_WITH_QUOTED_BELIEFS = 2  # the beliefs of an earlier version are judged again

# What becomes of each table that belongs to a bank.
EXPORTED = frozenset(
    """documents memories links extractions observations evidence history rivalries doubts mental_models
    mental_model_versions directives digests digest_items erasures marks""".split()
)
REBUILT = frozenset("vectors postings entities aliases mentions jobs".split())
LEFT_BEHIND = frozenset("requests llm_usage findings reports".split())  # about one store's running

# JSON allows these in a string, but many tools end a line at them.
_LINE_ENDS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


class Ids:
    """The ids that a file has used so far."""

    def __init__(self) -> None:
        self.tag = ""
        self.highest = 0


def _reader(record_type: RecordType) -> BeforeValidator:
    def read(value: Any, info: ValidationInfo) -> int:
        ids = info.context
        assert isinstance(ids, Ids)
        found = parse_id(value) if isinstance(value, str) else None
        if found is None or (found.type, found.tag) != (record_type, ids.tag):
            raise ValueError(f"expected an id that starts with {record_type}_{ids.tag}")
        ids.highest = max(ids.highest, document_of(found.number) if record_type == "mem" else found.number)
        return found.number

    return BeforeValidator(read)


def _writer(record_type: RecordType) -> PlainSerializer:
    def write(number: int, info: SerializationInfo) -> str:
        assert isinstance(info.context, Bank)
        return public_id(info.context, record_type, number)

    return PlainSerializer(write, when_used="json")


def _in_utc(time: datetime) -> datetime:
    try:
        return time.astimezone(UTC)
    except OverflowError:
        raise ValueError("the time is outside the calendar") from None


DocumentId = Annotated[int, _reader("doc"), _writer("doc")]
MemoryId = Annotated[int, _reader("mem"), _writer("mem")]
BeliefId = Annotated[int, _reader("obs"), _writer("obs")]
ModelId = Annotated[int, _reader("mm"), _writer("mm")]
DirectiveId = Annotated[int, _reader("dir"), _writer("dir")]
DigestId = Annotated[int, _reader("dig"), _writer("dig")]
Time = Annotated[AwareDatetime, AfterValidator(_in_utc)]
Count = Annotated[int, Field(ge=0, lt=2**30)]
Offset = Annotated[int, Field(gt=-24 * 60, lt=24 * 60)]  # minutes ahead of UTC
Signed = Annotated[int, Field(ge=-(2**31), lt=2**31)]
Name = Annotated[str, Field(min_length=1, max_length=600)]  # what an index entry holds in any script
Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def of(cls, row: Mapping[str, Any], **more: Any) -> Self:
        """From stored values, which are taken as they are."""
        given = {**row, **more}
        return cast(Self, cls.model_construct(**{name: given[name] for name in cls.model_fields}))


class Header(Record):
    format: Literal["keepwell"]
    version: Count
    exported_at: Time


class BankRecord(Record):
    name: str
    tag: str = Field(pattern="^[a-z]{4}$")
    title: str = ""
    mission: str = ""
    policy: dict[str, Any] = {}
    links: list[str] = []
    erasure_keys: list[Hash] = []
    created_at: Time


class DocumentRecord(Record):
    id: DocumentId
    name: Name | None = None
    version: Count
    next_position: int = Field(ge=0, le=MAX_POSITION + 1000)
    created_at: Time
    updated_at: Time


class MemoryRecord(Record):
    id: MemoryId
    document: DocumentId | None = None
    version: Count | None = None
    text: str = Field(min_length=1)
    source: str | None = None
    heading: str | None = None
    context: str | None = None
    type: MemoryType
    kind: Kind
    kind_given: bool = False
    origin: Origin
    speaker: str | None = None
    role: str | None = None
    tags: list[str] = []
    metadata: dict[str, Any] = {}
    said_at: Time
    utc_offset: Offset = 0
    stored_at: Time
    about_start: Time | None = None
    about_end: Time | None = None
    retired_at: Time | None = None
    extracted: bool = False
    unjudged: bool = False
    to_judge_again: bool = False


class LinkRecord(Record):
    source: MemoryId
    target: MemoryId
    kind: Name


class Quote(Record):
    memory: MemoryId
    start: Count
    stop: Count
    wording: str
    detail: Signed = 0
    hedged: bool = False
    echo: bool = False
    withdrawn_at: Time | None = None


class Event(Record):
    event: str
    status: Status
    proof_count: Count
    reason: str
    remark: str | None = None
    text: str | None = None
    worded_by: MemoryId | None = None
    memory: MemoryId | None = None
    other: BeliefId | None = None
    said_at: Time
    stored_at: Time


class BeliefRecord(Record):
    id: BeliefId
    text: str
    kind: Kind
    status: Status
    proof_count: Count
    superseded_by: BeliefId | None = None
    contested_by: list[BeliefId] = []
    inferred: bool = False
    pinned: bool = False
    held_from: Time
    held_until: Time | None = None
    last_said_at: Time
    utc_offset: Offset = 0
    changed_at: Time
    affirmed_at: Time | None = None
    retracted_at: Time | None = None
    passing: bool = False
    ends_at: Time | None = None
    evidence: list[Quote] = []
    history: list[Event] = []


class RivalryRecord(Record):
    earlier: BeliefId
    later: BeliefId
    verdict: str | None = None
    reason: str
    overruled_at: Time | None = None


class DoubtRecord(Record):
    belief: BeliefId
    memory: MemoryId
    successor: BeliefId | None = None
    start: Count
    stop: Count
    chance: float = Field(ge=0, le=1)
    dismissed: bool = False


class ModelVersion(Record):
    version: Count
    text: str
    mode: Mode
    memories: list[MemoryId] = []
    fingerprint: str
    created_at: Time


class ModelRecord(Record):
    id: ModelId
    name: Name
    handle: Name | None = None
    question: str
    tags: list[str] = []
    max_tokens: Count
    version: Count
    checked_at: Time | None = None
    created_at: Time
    versions: list[ModelVersion] = []


class DirectiveRecord(Record):
    id: DirectiveId
    name: str
    content: str
    priority: Signed = 0
    is_active: bool = True
    tags: list[str] = []
    created_at: Time
    updated_at: Time


class DigestItem(Record):
    position: Count
    text: str
    kind: Kind
    role: str | None = None
    said_at: Time
    details: dict[str, str] = {}
    memory: MemoryId | None = None
    taken_from: MemoryId | None = None


class DigestRecord(Record):
    id: DigestId
    day: Date
    source: Source
    status: DigestStatus
    considered: Count
    created_at: Time
    items: list[DigestItem] = []


class BookmarkRecord(Record):
    name: Name
    value: Any


class ErasureRecord(Record):
    hash: Hash


class End(Record):
    records: Count


# In the order in which they stand in a file.
RECORDS: dict[str, type[Record]] = {
    "header": Header,
    "bank": BankRecord,
    "document": DocumentRecord,
    "memory": MemoryRecord,
    "link": LinkRecord,
    "observation": BeliefRecord,
    "rivalry": RivalryRecord,
    "doubt": DoubtRecord,
    "mental_model": ModelRecord,
    "directive": DirectiveRecord,
    "digest": DigestRecord,
    "bookmark": BookmarkRecord,
    "erasure": ErasureRecord,
    "end": End,
}
NAMES = {record: name for name, record in RECORDS.items()}


def line_of(record: Record, bank: Bank) -> str:
    fields = record.model_dump(mode="json", exclude_defaults=True, context=bank)
    line = json.dumps({"record": NAMES[type(record)], **fields}, ensure_ascii=False, separators=(",", ":"))
    return line.translate(_LINE_ENDS) + "\n"
