"""The schema. The bank leads every key and index, and record numbers count up within their bank."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Date,
    DateTime,
    Float,
    ForeignKey,
    ForeignKeyConstraint,
    Identity,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    and_,
    func,
    or_,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.types import UserDefinedType

from keepwell.store.expressions import constant
from keepwell.store.records import Trait

metadata = MetaData()
Time = DateTime(timezone=True)
Term = Text(collation="C")

KINDS = ("fact", "decision", "preference", "constraint", "failure", "event", "take", "todo", "handoff")
STATUSES = ("active", "contested", "superseded", "retracted")


class HalfVec(UserDefinedType[Any]):
    """A pgvector `halfvec`. Values pass untouched to the driver's binary codec."""

    cache_ok = True

    def __init__(self, width: int | None = None) -> None:
        self.width = width

    def get_col_spec(self, **_: Any) -> str:
        return "halfvec" if self.width is None else f"halfvec({self.width:d})"


def _bank() -> Column[int]:
    return Column("bank", Integer, primary_key=True, autoincrement=False)


def _key(name: str, kind: Any = BigInteger) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any, default: str | None = None) -> Column[Any]:
    return Column(name, kind, nullable=False, server_default=None if default is None else text(default))


def _one_of(name: str, *choices: str) -> Column[Any]:
    """A new choice needs a migration that replaces the constraint."""
    listed = ", ".join(map(repr, choices))
    return Column(name, Text, CheckConstraint(f"{name} IN ({listed})"), nullable=False)


def _stamp(name: str) -> Column[Any]:
    return Column(name, Time, nullable=False, server_default=func.now())


def _in_bank() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(["bank"], ["banks.id"], ondelete="CASCADE")


def _part_of(table: str, column: str) -> ForeignKeyConstraint:
    return ForeignKeyConstraint(["bank", column], [f"{table}.bank", f"{table}.id"], ondelete="CASCADE")


def _refers_to(target: str, table: str, column: str) -> tuple[ForeignKeyConstraint, Index]:
    """A reference that whoever deletes the target must clear. It is checked at commit, as it may point ahead."""
    return (
        ForeignKeyConstraint(
            ["bank", column], [f"{target}.bank", f"{target}.id"], deferrable=True, initially="DEFERRED"
        ),
        Index(f"{table}_{column}", "bank", column, postgresql_where=text(f"{column} IS NOT NULL")),
    )


# Facts about the whole store, such as the model that made its vectors.
properties = Table("properties", metadata, _key("name", Text), _required("value", JSONB))

banks = Table(
    "banks",
    metadata,
    Column("id", Integer, Identity(), primary_key=True),
    _required("name", Text),
    Column("tag", Text, nullable=False, unique=True),  # part of every record id
    _required("secret", LargeBinary),  # keys the hashes of erased text
    _required("title", Text, "''"),
    _required("mission", Text, "''"),
    _required("policy", JSONB, "'{}'"),
    _required("links", ARRAY(Integer), "'{}'"),  # banks that it also reads
    _required("next_number", BigInteger, "1"),
    _required("next_serial", BigInteger, "0"),
    _required("memory_count", BigInteger, "0"),
    _required("term_count", BigInteger, "0"),
    _required("indexed", Boolean, "false"),  # has indexes of its own; see bank_indexes.py
    _stamp("created_at"),
    Column("written_at", Time),
    Index("banks_name", text("lower(name)"), unique=True),
)

documents = Table(
    "documents",
    metadata,
    _bank(),
    _key("id"),
    Column("name", Text),  # null for long content that came without a document_id
    _required("version", Integer),
    _required("next_position", Integer),
    _required("last_request", Text),
    _stamp("created_at"),
    _stamp("updated_at"),
    _in_bank(),
    Index("documents_name", "bank", "name", unique=True),
)

memories = Table(
    "memories",
    metadata,
    _bank(),
    _key("id"),  # see records.memory_id
    _required("serial", BigInteger),  # order of arrival
    Column("version", Integer),  # of its document; null for a note that stands alone
    _one_of("type", "world", "experience"),
    _one_of("kind", *KINDS),
    _one_of("origin", "retained", "captured", "imported", "inferred"),
    _required("said_at", Time),
    _required("stored_at", Time),
    Column("about_start", Time),
    Column("about_end", Time),
    Column("retired_at", Time),  # when its document was replaced
    _required("length", SmallInteger),  # in terms
    _required("traits", SmallInteger),
    Column("speaker", Text),
    Column("role", Text),
    _required("tags", ARRAY(Text)),
    _required("text", Text),
    Column("source", Text),  # its slice of the document as given, where that differs from `text`
    Column("heading", Text),
    Column("context", Text),
    _required("metadata", JSONB),
    _required("utc_offset", SmallInteger, "0"),  # the speaker's, in minutes
    _in_bank(),
    Index("memories_said", "bank", "said_at"),
    Index("memories_serial", "bank", "serial"),
    Index("memories_about", "bank", "about_end", postgresql_where=text("about_end IS NOT NULL")),
    Index(
        "memories_replaced", "bank", "retired_at", "said_at", postgresql_where=text("retired_at IS NOT NULL")
    ),
)

vectors = Table(
    "vectors",
    metadata,
    _bank(),
    _key("memory"),
    _required("retired", Boolean, "false"),
    _required("embedding", HalfVec),
    _part_of("memories", "memory"),
)

# The inverted index; see postings.py. It has no foreign key, which would triple the cost of a write.
postings = Table(
    "postings",
    metadata,
    _bank(),
    _key("term", Term),
    _key("block", Integer),
    _required("entries", LargeBinary),
)
# It is true of every row. A query that does not say so cannot be planned on the index by block.
BY_BLOCK = postings.c.block >= constant(0)
Index("postings_block", postings.c.bank, postings.c.block, postgresql_where=BY_BLOCK)

entities = Table(
    "entities",
    metadata,
    _bank(),
    _key("id"),
    _required("name", Text),
    _required("kind", Text),
    _required("mention_count", Integer),
    _in_bank(),
)

aliases = Table(
    "aliases", metadata, _bank(), _key("key", Term), _key("entity"), _part_of("entities", "entity")
)
Index("aliases_entity", aliases.c.bank, aliases.c.entity)

mentions = Table(
    "mentions",
    metadata,
    _bank(),
    _key("entity"),
    _key("memory"),
    _required("name", Text),  # as that memory wrote it
    _part_of("entities", "entity"),
    _part_of("memories", "memory"),
    Index("mentions_memory", "bank", "memory"),
)

# `cause`: the source gives a reason for, or a result of, the target. `derived`: it was inferred from it.
links = Table(
    "links",
    metadata,
    _bank(),
    _key("source"),
    _key("target"),
    _key("kind", Text),
    _part_of("memories", "source"),
    _part_of("memories", "target"),
    Index("links_target", "bank", "target"),
)

observations = Table(
    "observations",
    metadata,
    _bank(),
    _key("id"),
    _required("text", Text),
    _one_of("kind", *KINDS),
    _one_of("status", *STATUSES),
    _required("proof_count", Integer),
    Column("superseded_by", BigInteger),
    _required("contested_by", ARRAY(BigInteger)),
    _required("held_from", Time),
    Column("held_until", Time),
    _required("last_said_at", Time),
    _required("changed_at", Time),
    _required("inferred", Boolean),
    _required("pinned", Boolean),
    Column("affirmed_at", Time),
    Column("retracted_at", Time),
    Column("embedding", HalfVec),
    _required("passing", Boolean, "false"),
    Column("ends_at", Time),  # the end date that its words give
    _required("utc_offset", SmallInteger, "0"),  # of whoever said it last, in minutes
    _in_bank(),
    Index("observations_text", "bank", text("hashtext(text)")),
    Index("observations_changed", "bank", "changed_at"),
    *_refers_to("observations", "observations", "superseded_by"),
)

# Conditions that several queries share. A query must repeat that of a partial index in order to use it.
IS_CURRENT = memories.c.retired_at.is_(None)
FILED_AS_CONSTRAINT = and_(
    memories.c.kind == constant("constraint"),
    memories.c.traits.bitwise_and(constant(Trait.KIND_GIVEN)) > constant(0),
)
HOLDS = observations.c.status.in_([constant("active"), constant("contested")])
IS_CONTESTED = observations.c.status == constant("contested")
STANDS = and_(or_(observations.c.pinned, observations.c.kind == constant("constraint")), HOLDS)
IS_RULE = and_(observations.c.kind.in_([constant("constraint"), constant("preference")]), HOLDS)
WILL_END = and_(observations.c.ends_at > observations.c.last_said_at, HOLDS)
IS_OPEN_TODO = and_(observations.c.kind == constant("todo"), HOLDS)
IS_INACTIVE = observations.c.status != constant("active")
IS_EXPERIENCE = and_(memories.c.type == constant("experience"), IS_CURRENT)
IS_HANDOFF = and_(memories.c.kind == constant("handoff"), memories.c.retired_at.is_(None))

Index("observations_todos", observations.c.bank, observations.c.last_said_at, postgresql_where=IS_OPEN_TODO)
Index("memories_handoffs", memories.c.bank, memories.c.said_at, postgresql_where=IS_HANDOFF)
Index("memories_experiences", memories.c.bank, postgresql_where=IS_EXPERIENCE)
Index("observations_inactive", observations.c.bank, observations.c.status, postgresql_where=IS_INACTIVE)
Index("memories_filed", memories.c.bank, memories.c.serial, postgresql_where=FILED_AS_CONSTRAINT)
Index(
    "observations_standing",
    observations.c.bank,
    observations.c.pinned,
    observations.c.last_said_at,
    postgresql_where=STANDS,
)
Index("observations_rules", observations.c.bank, observations.c.last_said_at, postgresql_where=IS_RULE)
Index("observations_contested", observations.c.bank, observations.c.changed_at, postgresql_where=IS_CONTESTED)
Index("observations_ending", observations.c.ends_at, postgresql_where=WILL_END)  # shared by all banks

evidence = Table(
    "evidence",
    metadata,
    _bank(),
    _key("observation"),
    _key("memory"),
    _key("start", Integer),  # the quote is memory.text[start:stop]
    _required("stop", Integer),
    _required("wording", Text),
    _required("detail", Integer),  # the most detailed wording is the belief's text
    _required("hedged", Boolean),
    _required("echo", Boolean),
    Column("withdrawn_at", Time),  # when it was judged again, and found to be no claim
    _part_of("observations", "observation"),
    _part_of("memories", "memory"),
    Index("evidence_memory", "bank", "memory"),
)

# What follows for `earlier` whenever `later` is said after it.
rivalries = Table(
    "rivalries",
    metadata,
    _bank(),
    _key("earlier"),
    _key("later"),
    Column("verdict", Text),
    _required("reason", Text),
    Column("overruled_at", Time),
    _part_of("observations", "earlier"),
    _part_of("observations", "later"),
    Index("rivalries_later", "bank", "later"),
)

# A later memory of this bank may outdate a belief, which may be a linked bank's.
doubts = Table(
    "doubts",
    metadata,
    _bank(),
    _key("memory"),
    _key("belief_bank", Integer),
    _key("belief"),
    Column("successor", BigInteger),  # the memory's belief that bears on it, if it founds any
    _required("start", Integer),  # the words that were judged are memory.text[start:stop]
    _required("stop", Integer),
    _required("chance", Float),
    _required("dismissed", Boolean),  # a caller said that both hold
    _part_of("memories", "memory"),
    ForeignKeyConstraint(
        ["belief_bank", "belief"], ["observations.bank", "observations.id"], ondelete="CASCADE"
    ),
    _part_of("observations", "successor"),
    Index("doubts_belief", "belief_bank", "belief"),
    Index("doubts_successor", "bank", "successor"),
)

history = Table(
    "history",
    metadata,
    _bank(),
    _key("observation"),
    _key("number"),
    _required("event", Text),
    _one_of("status", *STATUSES),
    _required("proof_count", Integer),
    _required("reason", Text),
    Column("remark", Text),  # the caller's own reason
    Column("text", Text),  # the belief's wording then; null once the memory that worded it is erased
    Column("worded_by", BigInteger),
    Column("memory", BigInteger),  # the evidence that caused the change
    Column("other", BigInteger),  # the successor or rival
    _required("said_at", Time),
    _required("stored_at", Time),
    _part_of("observations", "observation"),
    *_refers_to("observations", "history", "other"),
    *_refers_to("memories", "history", "memory"),
    *_refers_to("memories", "history", "worded_by"),
)

mental_models = Table(
    "mental_models",
    metadata,
    _bank(),
    _key("id"),
    _required("name", Text),
    Column("handle", Text),  # an id chosen by the caller
    _required("question", Text),
    _required("tags", ARRAY(Text)),
    _required("max_tokens", Integer),
    _required("version", Integer, "0"),
    Column("checked_at", Time),
    _stamp("created_at"),
    _in_bank(),
    Index("mental_models_name", "bank", text("lower(name)"), unique=True),
)

mental_model_versions = Table(
    "mental_model_versions",
    metadata,
    _bank(),
    _key("model"),
    _key("version", Integer),
    _required("text", Text),
    _one_of("mode", "extractive", "llm"),
    _required("memories", ARRAY(BigInteger)),  # everything that its writer was shown
    _required("fingerprint", Text),
    _stamp("created_at"),
    _part_of("mental_models", "model"),
)

directives = Table(
    "directives",
    metadata,
    _bank(),
    _key("id"),
    _required("name", Text),
    _required("content", Text),
    _required("priority", Integer),
    _required("is_active", Boolean),
    _required("tags", ARRAY(Text)),
    _stamp("created_at"),
    _stamp("updated_at"),
    _in_bank(),
)

# Writes that were acknowledged, to recognize their retries.
requests = Table(
    "requests",
    metadata,
    _bank(),
    _key("key", Term),  # the caller's operation id, or else the digest
    _required("digest", Text),
    _required("memories", ARRAY(BigInteger)),
    _required("stored_at", Time),
    Column("cancelled_jobs", JSONB),  # the kind and records of each; null unless it has been cancelled
    _in_bank(),
)

erasures = Table("erasures", metadata, _bank(), _key("digest", LargeBinary), _in_bank())

# A job names records and holds no text, so erasing a record leaves nothing behind in the queue.
jobs = Table(
    "jobs",
    metadata,
    _bank(),
    Column("id", BigInteger, Identity(), primary_key=True),
    _one_of("kind", "embed", "link", "pack", "index", "judge", "rejudge", "extract", "review", "refresh"),
    _required("records", ARRAY(BigInteger)),
    Column("operation", Text),
    _required("attempts", Integer, "0"),
    _stamp("due_at"),  # while it runs, the end of its lease
    _required("failed", Boolean, "false"),
    Column("error", Text),
    _stamp("created_at"),
    _in_bank(),
    Index("jobs_of_kind", "bank", "kind"),
    # These two are shared by all banks.
    Index("jobs_queue", "kind", "bank", "id", postgresql_where=text("NOT failed")),
    Index("jobs_due", "due_at", postgresql_where=text("NOT failed")),
)

llm_usage = Table(
    "llm_usage",
    metadata,
    Column(
        "bank", Integer, ForeignKey("banks.id", ondelete="CASCADE"), primary_key=True, autoincrement=False
    ),
    _key("day", Date),
    _required("calls", Integer, "0"),
    _required("failures", Integer, "0"),
    _required("input_tokens", BigInteger, "0"),
    _required("output_tokens", BigInteger, "0"),
    _required("dropped_facts", Integer, "0"),
    Column("last_error", Text),  # of the latest call; null if it worked
)

# Memories that the LLM has read, whether or not it found a fact in them.
extractions = Table("extractions", metadata, _bank(), _key("memory"), _part_of("memories", "memory"))

digests = Table(
    "digests",
    metadata,
    _bank(),
    _key("id"),
    _required("day", Date),
    _one_of("source", "git", "transcripts", "captured"),
    _one_of("status", "held", "applied", "rejected", "undone"),
    _required("considered", Integer),  # statements read
    _stamp("created_at"),
    _in_bank(),
)

digest_items = Table(
    "digest_items",
    metadata,
    _bank(),
    _key("digest"),
    _key("position", Integer),
    _required("text", Text),
    _one_of("kind", *KINDS),
    Column("role", Text),
    _required("said_at", Time),
    _required("details", JSONB),
    Column("memory", BigInteger),  # what it was stored as; null while it is held
    Column("taken_from", BigInteger),  # the captured turn, if the bank holds that
    _part_of("digests", "digest"),
    _part_of("memories", "memory"),
    _part_of("memories", "taken_from"),
    Index("digest_items_memory", "bank", "memory"),
    Index("digest_items_taken_from", "bank", "taken_from"),
)

# How far something incremental has come in a bank, such as the last commit that was ingested.
marks = Table("marks", metadata, _bank(), _key("name", Text), _required("value", JSONB), _in_bank())

# What doctor last found wrong with a bank, for `brief`.
findings = Table(
    "findings",
    metadata,
    _bank(),
    _key("check_name", Text),
    _one_of("state", "ok", "unknown", "warning", "failure"),
    _required("message", Text),
    Column("fix", Text),
    _stamp("found_at"),
    _in_bank(),
)

reports = Table(
    "reports",
    metadata,
    _bank(),
    _key("started_at", Time),
    _required("finished_at", Time),
    _required("steps", JSONB),  # counts, and no text
    _in_bank(),
)

# Names that were read while no bank, or an empty one, had them.
missed_reads = Table("missed_reads", metadata, _key("name", Text), _stamp("read_at"))

access_keys = Table(
    "access_keys",
    metadata,
    _key("id", Text),
    Column("digest", LargeBinary, nullable=False, unique=True),
    _required("name", Text),
    _one_of("access", "read", "write", "admin"),
    Column("banks", ARRAY(Text)),  # names in lower case; null for all
    _stamp("created_at"),
    Column("revoked_at", Time),
)

# It names banks instead of referring to them, so that it outlives them.
audit = Table(
    "audit",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    _stamp("at"),
    _required("actor", Text),
    _required("action", Text),
    Column("bank_name", Text),
    Column("subject", Text),  # an id or a count, never content
    Index("audit_of_bank", "bank_name", "id"),
)
