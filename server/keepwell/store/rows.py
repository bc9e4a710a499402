"""Whole tables of one bank, for the work that must see all of it: export, import, erasure and scan."""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Table,
    and_,
    any_,
    case,
    func,
    literal,
    or_,
    select,
    tuple_,
)
from sqlalchemy.dialects.postgresql import ARRAY

from keepwell.store.database import Session
from keepwell.store.expressions import (
    Condition,
    Query,
    among,
    array_of,
    columns,
    constant,
    count_of,
    each,
    has_row,
    rows_of,
    value_of,
)
from keepwell.store.records import Bank, Memory
from keepwell.store.tables import banks, history, jobs, memories, metadata, observations

Row = dict[str, Any]

PAGE_SIZE = 500


async def pages(
    db: Session, name: str, bank: int, by: str | None = None, where: Sequence[ColumnElement[bool]] = ()
) -> AsyncIterator[list[Row]]:
    """In the order of the table's key, or of the unique column `by`."""
    table = metadata.tables[name]
    order = [table.c[by]] if by else _key(table)
    first = _select(table, bank).where(*where).order_by(*order).limit(PAGE_SIZE)
    page = await _fetch(db, first)
    while page:
        last = [literal(page[-1][column.name], column.type) for column in order]
        yield page
        if len(page) < PAGE_SIZE:
            return
        page = await _fetch(db, first.where(tuple_(*order) > tuple_(*last)))


async def every(db: Session, name: str, bank: int) -> list[Row]:
    return [row async for page in pages(db, name, bank) for row in page]


async def grouped(
    db: Session, name: str, bank: int, column: str, values: Collection[Any]
) -> defaultdict[Any, list[Row]]:
    """The rows that have each of these values in `column`."""
    table = metadata.tables[name]
    query = _select(table, bank).where(among(table.c[column], values)).order_by(*_key(table))
    groups: defaultdict[Any, list[Row]] = defaultdict(list)
    for row in await _fetch(db, query):
        groups[row[column]].append(row)
    return groups


async def add(db: Session, name: str, bank: int, rows: Sequence[Mapping[str, Any]]) -> None:
    await db.insert(metadata.tables[name], [{**row, "bank": bank} for row in rows])


async def change(db: Session, name: str, bank: int, row: Row, changes: Row) -> None:
    table = metadata.tables[name]
    await db.run(table.update().where(_is_row(table, bank, row)).values(changes))


async def drop(db: Session, name: str, bank: int, row: Row) -> None:
    table = metadata.tables[name]
    await db.run(table.delete().where(_is_row(table, bank, row)))


async def remove(db: Session, name: str, bank: int, column: str, values: Collection[Any]) -> None:
    table = metadata.tables[name]
    await db.run(table.delete().where(table.c.bank == bank, among(table.c[column], values)))


def _key(table: Table) -> list[Any]:
    return [column for column in table.primary_key if column.name != "bank"]


def _is_row(table: Table, bank: int, row: Row) -> Condition:
    return and_(table.c.bank == bank, *(column == row[column.name] for column in _key(table)))


def _select(table: Table, bank: int) -> Query:
    wanted = [column for column in table.c if column.name not in ("bank", "embedding")]
    return select(*wanted).where(table.c.bank == bank)


async def _fetch(db: Session, query: Query) -> list[Row]:
    return [row._asdict() for row in await db.rows(query)]


async def waiting_for(db: Session, bank: int, kind: str) -> set[int]:
    """The memories for which a job of this kind is queued."""
    return set(
        await db.column(select(func.unnest(jobs.c.records)).where(jobs.c.bank == bank, jobs.c.kind == kind))
    )


async def stored_before(db: Session, bank: int, serial: int) -> int:
    return int(
        await db.value(select(count_of(memories, memories.c.bank == bank, memories.c.serial < serial)))
    )


async def adopt(db: Session, bank: Bank) -> Bank:
    """Store a bank's secret and age, and its tag unless another bank has that."""
    other = banks.alias("other")
    tag = case((has_row(other, other.c.tag == bank.tag), banks.c.tag), else_=bank.tag)
    adopted = (
        banks.update()
        .where(banks.c.id == bank.id)
        .values(secret=bank.secret, created_at=bank.created_at, tag=tag)
    )
    return replace(bank, tag=await db.value(adopted.returning(banks.c.tag)))


async def lookalikes(db: Session, bank: int, wanted: Sequence[Memory], before_serial: int) -> list[Memory]:
    """Memories that were said when one of these was, and have its text or its id. Oldest first."""
    # Adding zero keeps the planner to the index on `said_at`, and off those on the id and the serial.
    number, serial = memories.c.id + constant(0), memories.c.serial + constant(0)
    query = select(*columns(Memory, memories)).where(
        memories.c.bank == bank,
        among(memories.c.said_at, {memory.said_at for memory in wanted}),
        memories.c.serial < before_serial,
        or_(
            among(memories.c.text, [memory.text for memory in wanted]),
            among(number, [memory.id for memory in wanted]),
        ),
    )
    return await db.all(Memory, query.order_by(serial))


async def repoint(db: Session, bank: int, moves: Mapping[int, int], since: datetime) -> None:
    """Make the beliefs changed `since`, and their histories, name each of these beliefs by its new number."""
    old, new = literal(list(moves), ARRAY(BigInteger)), literal(list(moves.values()), ARRAY(BigInteger))

    def moved(belief: ColumnElement[Any]) -> ColumnElement[Any]:
        move = each(old=old, new=new)
        return func.coalesce(value_of(move.c.new, move, move.c.old == belief), belief)

    rival = each(id=observations.c.contested_by)
    rivals = rows_of(rival).with_only_columns(moved(rival.c.id).label("number")).order_by("number")
    names_one = or_(observations.c.superseded_by == any_(old), observations.c.contested_by.overlap(old))
    beliefs = observations.update().where(
        observations.c.bank == bank, observations.c.changed_at >= since, names_one
    )
    await db.run(
        beliefs.values(superseded_by=moved(observations.c.superseded_by), contested_by=array_of(rivals))
    )
    await db.run(
        history.update()
        .where(history.c.bank == bank, history.c.other == any_(old))
        .values(other=moved(history.c.other))
    )


async def clear_dangling(db: Session, bank: int) -> None:
    """Drop references to records that the bank lacks, as an imported belief may name one that was left out."""
    references = [
        (observations.c.superseded_by, observations),
        (history.c.other, observations),
        (history.c.memory, memories),
        (history.c.worded_by, memories),
    ]
    for reference, target in references:
        referring, named = reference.table, target.alias()
        is_there = has_row(named, named.c.bank == bank, named.c.id == reference)
        dangling = referring.update().where(referring.c.bank == bank, reference.is_not(None), ~is_there)
        await db.run(dangling.values({reference: None}))
