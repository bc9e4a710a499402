"""Whole tables of one bank, row by row, for the work that must see all of it: export, import and scan."""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

from sqlalchemy import ColumnElement, Select, Table, any_, literal, select, tuple_
from sqlalchemy.dialects.postgresql import ARRAY

from keepwell.store.database import Database, Session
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
