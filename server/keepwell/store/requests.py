"""Acknowledged writes, kept so that a retry can be told from a repetition."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import (
    Text,
    all_,
    any_,
    bindparam,
    null,
    or_,
    select,
)

from keepwell.store.database import Session
from keepwell.store.expressions import (
    BANK,
    IDS,
    array_parameter,
    columns,
    has_row,
    upsert,
)
from keepwell.store.jobs import JobKind
from keepwell.store.tables import evidence, history, jobs, requests


@dataclass(frozen=True)
class Request:
    key: str
    digest: str
    memories: list[int]
    stored_at: datetime
    cancelled_jobs: list[tuple[JobKind, list[int]]] | None


_REQUESTS = select(*columns(Request, requests)).where(requests.c.bank == BANK)
_FIND = _REQUESTS.where(requests.c.key == bindparam("key"))
_SAVE = upsert(requests, "memories", "stored_at", "cancelled_jobs")


async def find(db: Session, bank: int, key: str) -> Request | None:
    return await db.first(Request, _FIND, bank=bank, key=key)


async def unfinished(db: Session, bank: int) -> list[str]:
    """The keys of the requests that have jobs left."""
    return await db.column(
        select(jobs.c.operation).distinct().where(jobs.c.bank == bank, jobs.c.operation.is_not(None))
    )


async def cancelled(db: Session, bank: int) -> list[str]:
    return await db.column(
        select(requests.c.key).where(requests.c.bank == bank, requests.c.cancelled_jobs.is_not(None))
    )


async def set_cancelled(
    db: Session, bank: int, key: str, dropped: Sequence[tuple[JobKind, list[int]]] | None
) -> None:
    """With None, the request is no longer cancelled."""
    own = requests.update().where(requests.c.bank == bank, requests.c.key == key)
    await db.run(own.values(cancelled_jobs=null() if dropped is None else dropped))


async def page(
    db: Session, bank: int, keys: Sequence[str], *, among: bool, limit: int, offset: int
) -> tuple[list[Request], int]:
    """The requests that are among these keys, or are not: newest first, and how many there are in all."""
    named = array_parameter("keys", Text)
    query = _REQUESTS.where(requests.c.key == any_(named) if among else requests.c.key != all_(named))
    query = query.order_by(requests.c.stored_at.desc(), requests.c.key)
    return await db.page(Request, query, limit, offset, bank=bank, keys=keys)


async def save(db: Session, bank: int, key: str, digest: str, memories: Sequence[int], now: datetime) -> None:
    await db.run(_SAVE, bank=bank, key=key, digest=digest, memories=memories, stored_at=now)


_HAS_CHANGED = has_row(
    history,
    history.c.bank == BANK,
    history.c.observation == evidence.c.observation,
    history.c.stored_at > bindparam("since"),
    or_(history.c.memory.is_(None), history.c.memory != all_(IDS)),
    history.c.event != "founded",
    history.c.event != "supported",
)
_ANY_CHANGED = select(
    has_row(evidence, evidence.c.bank == BANK, evidence.c.memory == any_(IDS), _HAS_CHANGED)
)


async def beliefs_changed_since(db: Session, bank: int, request: Request) -> bool:
    """Whether anything but the request itself has since changed a belief that it supports."""
    return bool(await db.value(_ANY_CHANGED, bank=bank, ids=request.memories, since=request.stored_at))
