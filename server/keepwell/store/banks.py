"""Queries on banks, and the transactions through which one bank is written.

A write holds the bank's lock. A long write does nearly all of its work first, in the same transaction, and so
other retains and the jobs go on beside it. Every other write waits for it, before taking the bank's lock.
"""

import secrets
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from sqlalchemy import (
    Boolean,
    Text,
    any_,
    bindparam,
    case,
    exists,
    func,
    literal,
    select,
    union_all,
)
from sqlalchemy.dialects.postgresql import ARRAY, insert

from keepwell.exceptions import NotFound
from keepwell.store import postings, tables
from keepwell.store.database import Database, Precompiled, Session
from keepwell.store.expressions import (
    BANK,
    OF_BANK,
    Query,
    array_parameter,
    columns,
    constant,
    contains,
    each,
)
from keepwell.store.records import Bank
from keepwell.store.tables import banks, jobs, missed_reads

TAG_LETTERS = "abcdefghjkmnpqrstuvwxyz"
TAG_LENGTH = 4
REFRESH_PAUSE = timedelta(seconds=2)  # writes within it share one refresh of the mental models

_NAME = func.lower(banks.c.name)
HAS_NAME = func.lower(bindparam("bank", type_=Text)) == _NAME
_BANKS = select(*columns(Bank, banks))
_BY_NAME = Precompiled(_BANKS.where(HAS_NAME))  # saves 0.06 ms
_BY_ID = _BANKS.where(banks.c.id == BANK)
_LOCK_BY_NAME = _BANKS.where(HAS_NAME).with_for_update(key_share=True)
_LOCK_BY_ID = _BY_ID.with_for_update(key_share=True)


async def find(db: Session, name: str) -> Bank | None:
    return await db.first(Bank, _BY_NAME, bank=name)


async def get(db: Session, bank: int) -> Bank | None:
    return await db.first(Bank, _BY_ID, bank=bank)


async def every(db: Session) -> list[Bank]:
    return await db.all(Bank, _BANKS.order_by(_NAME))


def _visible(names: Collection[str] | None) -> Query:
    """`names` are those that a caller may see, in lower case; None for all."""
    return _BANKS if names is None else _BANKS.where(any_(literal(list(names), ARRAY(Text))) == _NAME)


async def page(
    db: Session, names: Collection[str] | None, containing: str, limit: int, offset: int, *, by_use: bool
) -> tuple[list[Bank], int]:
    """In the order of their names. With `by_use`, the last written come first, and titles are searched too."""
    query = _visible(names)
    if containing:
        query = query.where(
            contains(banks.c.name + " " + banks.c.title if by_use else banks.c.name, containing)
        )
    if by_use:
        query = query.order_by(func.coalesce(banks.c.written_at, banks.c.created_at).desc())
    return await db.page(Bank, query.order_by(_NAME), limit, offset)


async def around(db: Session, names: Collection[str] | None, name: str, limit: int) -> list[Bank]:
    """Up to `limit` banks on each side of this name, in the order of names."""
    before = _visible(names).where(func.lower(name) > _NAME).order_by(_NAME.desc()).limit(limit)
    after = _visible(names).where(func.lower(name) < _NAME).order_by(_NAME).limit(limit)
    return sorted(await db.all(Bank, union_all(before, after)), key=lambda bank: bank.name.lower())


class Writer:
    """A transaction that holds a bank's lock. Writes to one bank take turns, so none can deadlock."""

    def __init__(self, db: Session, bank: Bank, created: bool) -> None:
        self.db = db
        self.bank = bank
        self.created = created
        # Later than the previous write even if clocks disagree, so that stored times follow the turns.
        self.now = max(datetime.now(UTC), bank.written_at or bank.created_at)
        self.next_number = bank.next_number
        self.next_serial = bank.next_serial
        self.memory_count = bank.memory_count
        self.term_count = bank.term_count
        self.subject: str | None = None  # for the audit log
        self.changes_evidence = True  # so that the bank's mental models are looked at again

    def number(self) -> int:
        self.next_number += 1
        return self.next_number - 1

    def serial(self) -> int:
        self.next_serial += 1
        return self.next_serial - 1

    def set_aside(self, db: Session, numbers: int, serials: int) -> "Writer":
        """A writer for the long write on `db`, which gives out this many of each and counts memories from 0.

        Its serials have their blocks of postings to themselves, so no other write needs a row of its own.
        """
        first = postings.next_block_from(self.next_serial)
        ahead = Writer(db, replace(self.bank, memory_count=0, term_count=0), created=False)
        ahead.next_number, ahead.next_serial, ahead.now = self.next_number, first, self.now
        self.next_number += numbers
        self.next_serial = postings.next_block_from(first + serials)
        return ahead


@asynccontextmanager
async def writing(
    database: Database, bank: str | int, *, create: bool = False, audit: tuple[str, str] | None = None
) -> AsyncIterator[Writer]:
    """A transaction with the lock of the bank that has this name or id. It does not wait for a long write."""
    async with (
        database.turn(str(bank).lower()),
        database.write() as db,
        locking(db, bank, create=create, audit=audit) as writer,
    ):
        yield writer


@asynccontextmanager
async def locking(
    db: Session, bank: str | int, *, create: bool = False, audit: tuple[str, str] | None = None
) -> AsyncIterator[Writer]:
    """Lock the bank for the rest of a transaction. `audit` is who is doing what."""
    lock = _LOCK_BY_ID if isinstance(bank, int) else _LOCK_BY_NAME
    created = False
    locked = await db.first(Bank, lock, bank=bank)
    while locked is None:
        if not create:
            raise NotFound(f"Bank {bank!r} was not found. The first retain creates it.")
        created = await _create(db, str(bank))
        locked = await db.first(Bank, lock, bank=bank)
    writer = Writer(db, locked, created)
    yield writer
    if postings.full_segments(writer.next_serial) > postings.full_segments(locked.next_serial):
        await db.insert(jobs, [{"bank": locked.id, "kind": "pack", "records": []}])
    await _finish(writer, *audit or (None, None))


# A long write holds an advisory lock on its bank's name, and one on each document that it names.
_CLAIMED = func.hashtextextended(each(name=array_parameter("names", Text)).c.name, constant(1))
_CLAIM = select(func.pg_advisory_xact_lock(_CLAIMED))
_AWAIT_CLAIM = select(func.pg_advisory_xact_lock_shared(_CLAIMED))
# It keeps no lock, as PostgreSQL has room for only a few thousand.
_IS_UNCLAIMED = case((func.pg_try_advisory_lock_shared(_CLAIMED), func.pg_advisory_unlock_shared(_CLAIMED)))
_ARE_UNCLAIMED = select(func.count(_IS_UNCLAIMED) == func.count())


@asynccontextmanager
async def long_write(database: Database, bank: str) -> AsyncIterator[Session]:
    """The transaction of a long write, of which a bank has one at a time."""
    async with database.turn(f"long {bank.lower()}"), database.long_writes, database.write() as db:
        await db.run(_CLAIM, names=[bank.lower()])
        yield db


@asynccontextmanager
async def between_long_writes(database: Database, bank: str) -> AsyncIterator[Session]:
    """A transaction during which the bank has no long write."""
    async with database.turn(f"long {bank.lower()}"), database.write() as db:
        await db.run(_AWAIT_CLAIM, names=[bank.lower()])
        yield db


async def claim_documents(db: Session, bank: int, names: Collection[str]) -> None:
    """Keep from these documents every retain that takes the bank's lock before the long write on `db` has ended."""
    await db.run(_CLAIM, names=[f"{bank}/{name}" for name in names])


async def are_unclaimed(db: Session, bank: int, names: Collection[str]) -> bool:
    return not names or await db.value(_ARE_UNCLAIMED, names=[f"{bank}/{name}" for name in names])


def _finishing() -> Query:
    """One statement that saves the bank's counters, audits the write, and queues a refresh of the mental models."""
    counted = (
        banks.update()
        .where(banks.c.id == OF_BANK)
        .values(
            next_number=bindparam("number"),
            next_serial=bindparam("serial"),
            memory_count=bindparam("memories"),
            term_count=bindparam("terms"),
            written_at=bindparam("now"),
        )
    )
    actor = bindparam("who", type_=Text)
    entry = select(
        actor,
        bindparam("did", type_=Text),
        func.lower(bindparam("in_bank", type_=Text)),
        bindparam("to", type_=Text),
    )
    audited = insert(tables.audit).from_select(
        ["actor", "action", "bank_name", "subject"], entry.where(actor.is_not(None))
    )
    # The lock keeps a worker from starting the waiting refresh before this write is visible.
    waiting = select(jobs.c.id).where(jobs.c.bank == OF_BANK, jobs.c.kind == "refresh", jobs.c.attempts == 0)
    refresh = select(OF_BANK, constant("refresh"), constant("{}"), func.now() + REFRESH_PAUSE).where(
        bindparam("changes", type_=Boolean),
        exists().where(tables.mental_models.c.bank == OF_BANK),
        ~waiting.with_for_update(read=True).exists(),
    )
    queued = insert(jobs).from_select(["bank", "kind", "records", "due_at"], refresh)
    return select(constant(1)).add_cte(counted.cte(), audited.cte(), queued.cte())


_FINISH = _finishing()


async def _finish(writer: Writer, actor: str | None, action: str | None) -> None:
    await writer.db.run(
        _FINISH,
        of_bank=writer.bank.id,
        in_bank=writer.bank.name,
        number=writer.next_number,
        serial=writer.next_serial,
        memories=writer.memory_count,
        terms=writer.term_count,
        now=writer.now,
        who=actor,
        did=action,
        to=writer.subject,
        changes=writer.changes_evidence,
    )


async def _create(db: Session, name: str) -> bool:
    """False if another writer made the bank first, or the random tag was taken."""
    tag = "".join(secrets.choice(TAG_LETTERS) for _ in range(TAG_LENGTH))
    new = insert(banks).values(name=name, tag=tag, secret=secrets.token_bytes(32))
    return await db.run(new.on_conflict_do_nothing()) == 1


async def update(db: Session, bank: Bank) -> None:
    changes = {name: getattr(bank, name) for name in ("name", "title", "mission", "policy", "links")}
    await db.run(banks.update().where(banks.c.id == bank.id).values(changes))


async def delete(db: Session, bank: int) -> None:
    await db.run(tables.postings.delete().where(tables.postings.c.bank == bank))
    await db.run(banks.delete().where(banks.c.id == bank))


_NOTE_MISSED_READ = (
    insert(missed_reads)
    .values(name=func.lower(bindparam("bank", type_=Text)))
    .on_conflict_do_update(
        index_elements=["name"],
        set_={"read_at": func.now()},
        where=missed_reads.c.read_at < func.now() - timedelta(hours=1),
    )
)


async def note_missed_read(db: Session, name: str) -> None:
    await db.run(_NOTE_MISSED_READ, bank=name)
