"""Queries on access keys and the audit log."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import (
    bindparam,
    func,
    select,
)
from sqlalchemy.dialects.postgresql import insert

from keepwell.store import tables
from keepwell.store.database import Session
from keepwell.store.expressions import (
    columns,
)
from keepwell.store.tables import access_keys
from keepwell.vocabulary import Access


@dataclass(frozen=True)
class Key:
    id: str
    name: str
    access: Access
    banks: list[str] | None
    created_at: datetime
    revoked_at: datetime | None


@dataclass(frozen=True)
class AuditEntry:
    at: datetime
    actor: str
    action: str
    bank_name: str | None
    subject: str | None


_KEYS = select(*columns(Key, access_keys))
_FIND = _KEYS.where(access_keys.c.digest == bindparam("digest"), access_keys.c.revoked_at.is_(None))


async def add(
    db: Session, key: str, digest: bytes, name: str, access: Access, banks: list[str] | None
) -> Key:
    new = insert(access_keys).values(id=key, digest=digest, name=name, access=access, banks=banks)
    return await db.one(Key, new.returning(*columns(Key, access_keys)))


async def find(db: Session, digest: bytes) -> Key | None:
    return await db.first(Key, _FIND, digest=digest)


async def every(db: Session) -> list[Key]:
    return await db.all(Key, _KEYS.order_by(access_keys.c.created_at))


async def revoke(db: Session, key: str) -> None:
    await db.run(access_keys.update().where(access_keys.c.id == key).values(revoked_at=func.now()))


async def follow_rename(db: Session, name: str, new_name: str) -> None:
    renamed = func.array_replace(access_keys.c.banks, func.lower(name), func.lower(new_name))
    await db.run(access_keys.update().values(banks=renamed))


async def audit(db: Session, actor: str, action: str, subject: str) -> None:
    """For what is done outside any bank. A write to a bank is audited by `banks.writing`."""
    await db.insert(tables.audit, [{"actor": actor, "action": action, "subject": subject}])


async def audit_log(db: Session, bank: str | None, limit: int, offset: int) -> list[AuditEntry]:
    """Newest first."""
    query = select(*columns(AuditEntry, tables.audit)).order_by(tables.audit.c.id.desc())
    if bank:
        query = query.where(tables.audit.c.bank_name == func.lower(bank))
    return await db.all(AuditEntry, query.limit(limit).offset(offset))
