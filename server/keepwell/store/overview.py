"""Queries for looking over banks: what waits for a person, activity, and lists that only the console has."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Integer,
    and_,
    func,
    literal,
    select,
)
from sqlalchemy.dialects.postgresql import ARRAY

from keepwell.store import tables
from keepwell.store.database import Session
from keepwell.store.documents import parts_of
from keepwell.store.expressions import (
    BANK,
    IDS,
    Query,
    columns,
    constant,
    count_of,
    each,
    rows_of,
    value_of,
)
from keepwell.store.records import Memory
from keepwell.store.tables import Time, history, jobs, memories, observations
from keepwell.vocabulary import Status

_RIVAL = each(id=observations.c.contested_by)
_IS_TROUBLE = and_(tables.findings.c.state != "ok", tables.findings.c.check_name != "conflicts")


def _conflicts_in(bank: int | ColumnElement[Any]) -> Query:
    """Each pair of beliefs that contest each other, once."""
    return (
        select(observations.c.id, _RIVAL.c.id)
        .select_from(observations.join(_RIVAL, observations.c.id < _RIVAL.c.id))
        .where(observations.c.bank == bank, tables.IS_CONTESTED)
    )


@dataclass(frozen=True, slots=True)
class Attention:
    """What waits in one bank."""

    bank: int
    conflicts: int
    held_digests: int
    pending_jobs: int
    failed_jobs: int
    # Of doctor's last findings. Conflicts are left out, as they are counted as they are now.
    failures: int
    warnings: int

    @property
    def to_review(self) -> int:
        return self.conflicts + self.held_digests


async def attention(db: Session, banks: Sequence[int]) -> dict[int, Attention]:
    bank = each(id=literal(banks, ARRAY(Integer))).c.id
    digests, found = tables.digests, tables.findings
    query = select(
        bank,
        _conflicts_in(bank).with_only_columns(func.count()).scalar_subquery(),
        count_of(digests, digests.c.bank == bank, digests.c.status == "held"),
        value_of(func.count().filter(~jobs.c.failed), jobs, jobs.c.bank == bank),
        count_of(jobs, jobs.c.bank == bank, jobs.c.failed),
        count_of(found, found.c.bank == bank, _IS_TROUBLE, found.c.state == "failure"),
        count_of(found, found.c.bank == bank, _IS_TROUBLE, found.c.state != "failure"),
    )
    return {waiting.bank: waiting for waiting in await db.all(Attention, query)}


async def conflicts(db: Session, bank: int, limit: int, offset: int) -> list[tuple[int, int]]:
    """The latest first."""
    query = _conflicts_in(bank).order_by(observations.c.changed_at.desc(), observations.c.id, _RIVAL.c.id)
    return [(one, other) for one, other in await db.rows(query.limit(limit).offset(offset))]


async def reasons_contested(db: Session, bank: int, beliefs: Sequence[int]) -> dict[int, str]:
    """Why each belief last became contested."""
    wanted = each(id=IDS)
    entries = rows_of(
        history, history.c.bank == bank, history.c.observation == wanted.c.id, history.c.event == "contested"
    )
    latest = entries.order_by(history.c.number.desc()).limit(constant(1)).lateral()
    return dict(await db.rows(select(wanted.c.id, latest.c.reason).select_from(wanted, latest), ids=beliefs))


@dataclass(frozen=True, slots=True)
class StoredFinding:
    check: str
    state: str
    message: str
    fix: str | None
    found_at: datetime


async def findings(db: Session, bank: int) -> list[StoredFinding]:
    """Those that `attention` counts, failures first."""
    found = tables.findings.c
    query = select(found.check_name, found.state, found.message, found.fix, found.found_at).where(
        found.bank == bank, _IS_TROUBLE
    )
    return await db.all(StoredFinding, query.order_by(found.state, found.check_name))


@dataclass(frozen=True, slots=True)
class Counts:
    memories_by_type: dict[str, int]
    observations_by_status: dict[Status, int]
    documents: int
    entities: int
    mentions: int
    mental_models: int
    pending_jobs: int
    failed_jobs: int

    def beliefs(self, *statuses: Status) -> int:
        return sum(self.observations_by_status.get(status, 0) for status in statuses)


def _counts() -> Query:
    """Only the less common sorts are counted one by one. The rest is what is left of the whole."""
    entities, status = tables.entities, observations.c.status
    inactive = select(status, func.count()).where(observations.c.bank == BANK, tables.IS_INACTIVE)
    return select(
        value_of(tables.banks.c.memory_count, tables.banks, tables.banks.c.id == BANK),
        count_of(memories, memories.c.bank == BANK, tables.IS_EXPERIENCE),
        count_of(observations, observations.c.bank == BANK),
        select(func.jsonb_object_agg(*inactive.group_by(status).subquery().c)).scalar_subquery(),
        count_of(tables.documents, tables.documents.c.bank == BANK),
        count_of(entities, entities.c.bank == BANK),
        value_of(func.coalesce(func.sum(entities.c.mention_count), 0), entities, entities.c.bank == BANK),
        count_of(tables.mental_models, tables.mental_models.c.bank == BANK),
        count_of(jobs, jobs.c.bank == BANK, ~jobs.c.failed),
        count_of(jobs, jobs.c.bank == BANK, jobs.c.failed),
    )


_COUNTS = _counts()


async def counts(db: Session, bank: int) -> Counts:
    [(memory_count, experiences, beliefs, inactive, *others)] = await db.rows(_COUNTS, bank=bank)
    types = {"world": (memory_count or 0) - experiences, "experience": experiences}
    statuses = {"active": beliefs - sum((inactive or {}).values()), **(inactive or {})}
    return Counts(_occurring(types), _occurring(statuses), *others)


def _occurring(counted: dict[Any, int]) -> dict[Any, int]:
    return {name: number for name, number in counted.items() if number}


async def first_said(db: Session, bank: int) -> datetime | None:
    first: datetime | None = await db.value(
        select(func.min(memories.c.said_at)).where(memories.c.bank == bank)
    )
    return first


async def activity(db: Session, bank: int, start: datetime, step: timedelta, steps: int) -> list[int]:
    """How many memories were said in each step of time."""
    bounds = [start + step * n for n in range(steps + 1)]
    period = each(since=literal(bounds[:-1], ARRAY(Time)), until=literal(bounds[1:], ARRAY(Time)))
    said = count_of(
        memories,
        memories.c.bank == bank,
        memories.c.said_at >= period.c.since,
        memories.c.said_at < period.c.until,
    )
    return await db.column(select(said).select_from(period))


async def last_changed(db: Session, bank: int, limit: int) -> list[int]:
    query = select(observations.c.id).where(observations.c.bank == bank)
    return await db.column(query.order_by(observations.c.changed_at.desc()).limit(limit))


@dataclass(frozen=True, slots=True)
class DocumentVersion:
    version: int
    first_memory: int
    size: int  # in memories
    stored_at: datetime


async def document_versions(db: Session, bank: int, document: int) -> list[DocumentVersion]:
    """Newest first."""
    query = select(
        memories.c.version, func.min(memories.c.id), func.count(), func.min(memories.c.stored_at)
    ).where(*parts_of(bank, document))
    return await db.all(
        DocumentVersion, query.group_by(memories.c.version).order_by(memories.c.version.desc())
    )


async def version_page(
    db: Session, bank: int, version: DocumentVersion, limit: int, offset: int
) -> list[Memory]:
    """A version's memories follow one another, so its size bounds the page."""
    query = select(*columns(Memory, memories)).where(
        memories.c.bank == bank, memories.c.id >= version.first_memory
    )
    left = max(0, min(limit, version.size - offset))
    return await db.all(Memory, query.order_by(memories.c.id).limit(left).offset(offset))
