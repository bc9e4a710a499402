"""The shapes of the routes' answers, for the OpenAPI document, where an operation's own answer is not the shape.

A field with a default may be left out. A test checks every route's real answer against its shape.
"""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from keepwell.beliefs.later import LaterNote
from keepwell.maintenance import progress
from keepwell.maintenance.doctor.findings import Area, State
from keepwell.operations.erasure import Forgotten
from keepwell.operations.listing import EntityRecord
from keepwell.operations.records import ChangeRecord, EvidenceRecord, MemoryRecord, ObservationRecord
from keepwell.operations.retain import Retained
from keepwell.policy import Policy
from keepwell.transfer.state import Report
from keepwell.vocabulary import Kind, MemoryType, ResultType, Status, TodoState

T = TypeVar("T")
Mode = Literal["extractive", "llm"]


class Shape(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Success(Shape):
    success: Literal[True]


class Notice(Shape):
    redacted: list[str] = Field([], description="The kinds of secret that were masked.")
    note: str | None = None


class Items(Shape, Generic[T]):
    items: list[T]


class Paged(Shape):
    total: int
    limit: int
    offset: int


class Page(Paged, Generic[T]):
    items: list[T]


class ApiVersion(Shape):
    api_version: str
    keepwell_version: str
    features: dict[str, bool]


class BankProfile(Shape):
    bank_id: str
    name: str
    mission: str
    disposition: dict[str, int]
    policy: Policy
    fact_count: int
    created_at: datetime
    last_write_at: datetime | None


class BankList(Paged):
    banks: list[BankProfile]


class BankSaved(BankProfile, Notice):
    created: bool


class BankRenamed(Success):
    bank_id: str


class BankDeleted(Success):
    deleted_count: int


class BankConfig(Notice):
    bank_id: str
    config: dict[str, str | None]
    overrides: dict[str, str]


class Templates(Shape):
    templates: dict[str, dict[str, Any]] = Field(description="By name, each as the body of PUT on a bank.")


class Links(Shape):
    links: list[str]


class AuditEntry(Shape):
    at: datetime
    actor: str
    action: str
    bank_name: str | None
    subject: str | None


class Usage(Shape):
    calls: int
    failures: int
    input_tokens: int
    output_tokens: int
    dropped_facts: int


class LlmStats(Shape):
    configured: bool
    daily_token_cap: int | None
    today: Usage
    total: Usage
    last_error: str | None


class BankStats(Shape):
    bank_id: str
    total_nodes: int
    nodes_by_fact_type: dict[str, int]
    total_observations: int
    observations_by_status: dict[str, int]
    total_documents: int
    total_entities: int
    total_mental_models: int
    total_links: int
    links_by_link_type: dict[str, int]
    links_by_fact_type: dict[str, int]
    links_breakdown: dict[str, int]
    pending_operations: int
    failed_operations: int
    last_memory_write_at: datetime | None
    llm: LlmStats
    note: str | None


class BatchRetained(Retained, Success):
    bank_id: str
    items_count: int
    in_background: bool = Field(alias="async")
    operation_id: str | None


class FilesImported(Shape):
    operation_ids: list[str] = Field(description="The same id, once for each file.")
    report: Report


class ListedMemory(MemoryRecord):
    fact_type: MemoryType
    mentioned_at: datetime


class ListedBelief(ObservationRecord):
    fact_type: Literal["observation"]
    date: datetime
    source_memory_ids: list[str]


class RecordPage(Shape):
    """The first page also has the other fields of the record's type."""

    model_config = ConfigDict(extra="allow")

    id: str
    type: Literal[ResultType, "document", "entity", "mental_model", "digest"] | None = None
    text: str | None = None
    later: list[LaterNote] = []
    beliefs: list[ObservationRecord] = []
    evidence: list[EvidenceRecord] = []
    history: list[ChangeRecord] = []
    next_cursor: str | None = None


class RecordErased(Forgotten, Success):
    pass


class MemoriesCleared(RecordErased):
    message: str
    deleted_count: int


class DocumentErased(RecordErased):
    message: str
    document_id: str
    memory_units_deleted: int


class DocumentChanged(Success, Notice):
    pass


class ListedDocument(Shape):
    id: str
    record_id: str
    bank_id: str
    version: int
    content_hash: str
    text_length: int
    memory_unit_count: int
    tags: list[str]
    document_metadata: dict[str, Any] | None
    created_at: datetime
    updated_at: datetime


class Document(ListedDocument):
    original_text: str
    nodes_by_fact_type: dict[str, int]


class EntityDetail(EntityRecord):
    observations: list[str] = Field(max_length=0, description="Hindsight's clients require it.")


class TagUse(Shape):
    tag: str
    count: int


class Fact(Shape):
    id: str
    text: str
    type: ResultType
    context: str | None
    mentioned_at: datetime
    occurred_start: datetime | None
    occurred_end: datetime | None
    tags: list[str]


class SourceFact(Fact):
    memory_id: str
    kind: Kind
    document_id: str | None
    metadata: dict[str, str]


class Scores(Shape):
    final: float | None


class RecallResult(SourceFact):
    date: str
    score: float | None = None
    scores: Scores
    why: str | None = None
    status: Status | None = None
    todo: TodoState | None = None
    branch: str | None = None
    superseded_by: str | None = None
    conflicts_with: list[str] = []
    proof_count: int | None = None
    outdated: list[str] = []
    later: list[LaterNote] = []
    hint: str | None = None
    bank: str | None = None
    entities: list[str] = []
    chunk_id: str | None = None
    source_fact_ids: list[str] = []


class RecalledEntity(Shape):
    entity_id: str
    canonical_name: str
    observations: list[str] = Field(max_length=0)


class Chunk(Shape):
    id: str
    text: str
    chunk_index: int


class RecallAnswer(Shape):
    results: list[RecallResult]
    note: str | None = None
    next_cursor: str | None = None
    trace: dict[str, Any] = Field({}, description="Its form may change.")
    entities: dict[str, RecalledEntity] = {}
    chunks: dict[str, Chunk] = {}
    source_facts: dict[str, SourceFact] = {}
    source_facts_truncated: bool = False


class PromptNote(Shape):
    id: str
    text: str
    date: str
    status: Status | None = None
    todo: TodoState | None = None
    branch: str | None = None
    outdated: list[str] = []
    later: list[LaterNote] = []
    bank: str | None = None


class PromptAnswer(Shape):
    results: list[PromptNote]
    given: list[str] = []


class CitedFact(Fact):
    quote: str
    status: Status


class CitedModel(Shape):
    id: str
    text: str | None
    context: str


class AppliedDirective(Shape):
    id: str
    name: str
    content: str


class BasedOn(Shape):
    memories: list[CitedFact]
    mental_models: list[CitedModel]
    directives: list[AppliedDirective]


class TokenUsage(Shape):
    input_tokens: int
    output_tokens: int
    total_tokens: int


class ToolCall(Shape):
    tool: str
    input: dict[str, str]
    duration_ms: int


class ReflectTrace(Shape):
    tool_calls: list[ToolCall]


class ReflectAnswer(Shape):
    text: str = ""
    mode: Mode
    based_on: BasedOn
    saved: str | None = None
    note: str | None = None
    structured_output: dict[str, Any] | None
    structured_output_error: str | None
    usage: TokenUsage | None
    trace: ReflectTrace


class MentalModel(Notice):
    id: str
    bank_id: str
    name: str
    source_query: str
    content: str | None
    tags: list[str]
    max_tokens: int
    trigger: dict[str, bool]
    version: int | None
    mode: Mode | None
    is_stale: bool
    last_refreshed_at: datetime | None
    last_checked_at: datetime | None
    created_at: datetime


class ModelVersion(Shape):
    version: int
    text: str
    mode: Mode
    created_at: datetime


class ModelDefined(Notice):
    id: str
    mental_model_id: str
    operation_id: str


class RefreshQueued(Shape):
    operation_id: str
    status: Literal["queued"]


class Directive(Notice):
    id: str
    bank_id: str
    name: str
    content: str
    priority: int
    is_active: bool
    tags: list[str]
    created_at: datetime
    updated_at: datetime


class IngestMarks(Shape):
    marks: dict[str, list[str]]


class Digested(Shape):
    kept: int


class Check(Shape):
    area: Area
    check: str
    state: State
    message: str
    fix: str | None
    bank: str | None


class Diagnosis(Shape):
    state: State
    checked_at: datetime
    findings: list[Check]


class Job(Shape):
    id: int
    kind: str
    state: Literal["pending", "failed"]
    records: int
    operation_id: str | None
    attempts: int
    error: str | None
    created_at: datetime
    due_at: datetime | None


class JobsRetried(Shape):
    retried: int


class MaintenanceReport(Shape):
    started_at: datetime
    finished_at: datetime
    steps: dict[str, int | None] = Field(description="What each step counted, or null if it failed.")


class Maintained(MaintenanceReport):
    bank_id: str


class Operation(Shape):
    id: str
    operation_id: str
    task_type: str
    operation_type: str
    status: progress.State
    items_count: int
    created_at: datetime
    error_message: str | None
    retry_count: int


class UnknownOperation(Shape):
    operation_id: str
    status: Literal["not_found"]


class OperationList(Paged):
    bank_id: str
    operations: list[Operation]


class OperationChanged(Success):
    message: str
    operation_id: str
