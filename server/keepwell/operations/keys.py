"""Access keys. Only a hash is stored; a key is random enough to need no slow one."""

import hashlib
import secrets
from collections.abc import Sequence

from keepwell.caller import LOCAL, Caller
from keepwell.exceptions import Conflict, NotFound
from keepwell.store import keys
from keepwell.store.database import Database
from keepwell.store.keys import Key
from keepwell.text.bank_names import check_bank_name
from keepwell.vocabulary import Access

PREFIX = "kw_"


def new_secret() -> str:
    return PREFIX + secrets.token_hex(24)


def _hash(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()


async def create(
    database: Database, name: str, access: Access, banks: Sequence[str] | None
) -> tuple[Key, str]:
    """The key's record, and its secret, which cannot be had again. `banks=None` is every bank."""
    scope = None if banks is None else [check_bank_name(bank).lower() for bank in banks]
    secret = new_secret()
    async with database.write() as db:
        key = await keys.add(db, f"key_{secrets.token_hex(4)}", _hash(secret), name, access, scope)
        await keys.audit(db, LOCAL.name, "create key", key.id)
    return key, secret


async def revoke(database: Database, id_or_name: str) -> Key:
    async with database.write() as db:
        found = [
            key for key in await keys.every(db) if id_or_name in (key.id, key.name) and not key.revoked_at
        ]
        if not found:
            raise NotFound(f"No key in use has the id or name {id_or_name[:12]!r}. See `keepwell keys list`.")
        if len(found) > 1:
            raise Conflict(f"Several keys have that name. Give an id: {', '.join(key.id for key in found)}.")
        await keys.revoke(db, found[0].id)
        await keys.audit(db, LOCAL.name, "revoke key", found[0].id)
    return found[0]


async def caller_with(database: Database, secret: str) -> Caller | None:
    async with database.read() as db:
        key = await keys.find(db, _hash(secret))
    if key is None:
        return None
    return Caller(key.id, key.access, None if key.banks is None else frozenset(key.banks))


async def list_keys(database: Database) -> list[Key]:
    async with database.read() as db:
        return await keys.every(db)


async def audit_log(
    database: Database, bank: str | None, limit: int, offset: int = 0
) -> list[keys.AuditEntry]:
    """Newest first. `bank=None` is every bank."""
    async with database.read() as db:
        return await keys.audit_log(db, bank, limit, offset)
