"""Whole tables of one bank, row by row, for the work that must see all of it: export, import and scan."""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, Table, any_, literal, select, tuple_
from sqlalchemy.dialects.postgresql import ARRAY

from keepwell.store import memories
from keepwell.store.database import Database, Session
from keepwell.store.records import Bank, Memory
from keepwell.store.tables import metadata

Row = dict[str, Any]

PAGE_SIZE = 500


@asynccontextmanager
async def snapshot(database: Database) -> AsyncIterator[Session]:
    """A session that sees the store as it was at one moment, and holds up no writer."""
    async with database.write() as db:
        await db.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield db


async def pages(
    db: Session, name: str, bank: int, by: str | None = None, where: Sequence[ColumnElement[bool]] = ()
) -> AsyncIterator[list[Row]]:
    """In the order of the table's key, or of the unique column `by`."""
    table = metadata.tables[name]
    order = [table.c[by]] if by else _key(table)
    query = first = _select(table, bank).where(*where).order_by(*order).limit(PAGE_SIZE)
    while page := await _fetch(db, query):
        query = first.where(tuple_(*order) > tuple_(*(literal(page[-1][c.name], c.type) for c in order)))
        yield page


async def every(db: Session, name: str, bank: int) -> list[Row]:
    return [row async for page in pages(db, name, bank) for row in page]


async def grouped(
    db: Session, name: str, bank: int, column: str, values: Collection[Any]
) -> defaultdict[Any, list[Row]]:
    """The rows that have each of these values in `column`."""
    table = metadata.tables[name]
    query = _select(table, bank).where(_among(table, column, values)).order_by(*_key(table))
    groups: defaultdict[Any, list[Row]] = defaultdict(list)
    for row in await _fetch(db, query):
        groups[row[column]].append(row)
    return groups


async def add(db: Session, name: str, bank: int, rows: Sequence[Mapping[str, Any]]) -> None:
    await db.insert(metadata.tables[name], [{**row, "bank": bank} for row in rows])


async def change(db: Session, name: str, bank: int, row: Row, changes: Row) -> None:
    table = metadata.tables[name]
    same = [column == row[column.name] for column in _key(table)]
    await db.connection.execute(table.update().where(table.c.bank == bank, *same).values(changes))


async def drop(db: Session, name: str, bank: int, row: Row) -> None:
    table = metadata.tables[name]
    same = [column == row[column.name] for column in _key(table)]
    await db.connection.execute(table.delete().where(table.c.bank == bank, *same))


async def remove(db: Session, name: str, bank: int, column: str, values: Collection[Any]) -> None:
    table = metadata.tables[name]
    await db.connection.execute(table.delete().where(table.c.bank == bank, _among(table, column, values)))


def _key(table: Table) -> list[Any]:
    return [column for column in table.primary_key if column.name != "bank"]


def _among(table: Table, column: str, values: Collection[Any]) -> Any:
    return table.c[column] == any_(literal(list(values), ARRAY(table.c[column].type)))


def _select(table: Table, bank: int) -> Select[Any]:
    wanted = [column for column in table.c if column.name not in ("bank", "embedding")]
    return select(*wanted).where(table.c.bank == bank)


async def _fetch(db: Session, query: Select[Any]) -> list[Row]:
    return [dict(row) for row in (await db.connection.execute(query)).mappings()]


async def waiting_for(db: Session, bank: int, kind: str) -> set[int]:
    """The memories for which a job of this kind is queued."""
    sql = "SELECT unnest(records) FROM jobs WHERE bank = :bank AND kind = :kind"
    return set(await db.column(sql, bank=bank, kind=kind))


async def stored_before(db: Session, bank: int, serial: int) -> int:
    sql = "SELECT count(*) FROM memories WHERE bank = :bank AND serial < :serial"
    return int(await db.value(sql, bank=bank, serial=serial))


async def adopt(db: Session, bank: Bank) -> Bank:
    """Store a bank's secret and age, and its tag unless another bank has that."""
    tag = await db.value(
        """UPDATE banks SET secret = :secret, created_at = :created_at,
               tag = CASE WHEN EXISTS (SELECT FROM banks WHERE tag = :tag) THEN tag ELSE :tag END
           WHERE id = :bank RETURNING tag""",
        bank=bank.id,
        secret=bank.secret,
        created_at=bank.created_at,
        tag=bank.tag,
    )
    return replace(bank, tag=tag)


async def lookalikes(db: Session, bank: int, wanted: Sequence[Memory], before_serial: int) -> list[Memory]:
    """Memories that were said when one of these was, and have its text or its id. Oldest first."""
    return await db.all(
        Memory,
        f"""SELECT {memories.COLUMNS} FROM memories m WHERE bank = :bank AND said_at = ANY(:times)
            AND serial < :serial AND (text = ANY(:texts) OR id + 0 = ANY(:ids)) ORDER BY serial + 0""",
        bank=bank,
        times=list({memory.said_at for memory in wanted}),
        texts=[memory.text for memory in wanted],
        ids=[memory.id for memory in wanted],
        serial=before_serial,
    )


async def repoint(db: Session, bank: int, moves: Mapping[int, int], since: datetime) -> None:
    """Make the beliefs changed `since`, and their histories, name each of these beliefs by its new number."""
    await db.run(
        """WITH moves AS (SELECT * FROM unnest(CAST(:old AS bigint[]), CAST(:new AS bigint[])) m(old, new)),
           beliefs AS (
               UPDATE observations SET
                   superseded_by = coalesce((SELECT new FROM moves WHERE old = superseded_by), superseded_by),
                   contested_by = ARRAY(SELECT coalesce(new, rival) FROM unnest(contested_by) rival
                                        LEFT JOIN moves ON old = rival ORDER BY 1)
               WHERE bank = :bank AND changed_at >= :since AND (superseded_by = ANY(:old) OR contested_by && :old))
           UPDATE history SET other = (SELECT new FROM moves WHERE old = other)
           WHERE bank = :bank AND other = ANY(:old)""",
        bank=bank,
        old=list(moves),
        new=list(moves.values()),
        since=since,
    )
