"""The pieces that the store's queries are built from.

A statement that every recall, retain or brief runs is built once, at module level, with named parameters,
because building one takes longer than running it. Others are built where they are used.
"""

import re
from collections.abc import Collection
from dataclasses import fields
from typing import Any

from sqlalchemy import (
    BigInteger,
    BindParameter,
    ColumnElement,
    Exists,
    FromClause,
    Integer,
    ScalarSelect,
    Select,
    SelectBase,
    Table,
    TableValuedAlias,
    Text,
    any_,
    bindparam,
    column,
    func,
    literal,
    literal_column,
    select,
)
from sqlalchemy.dialects.postgresql import ARRAY, Insert, insert

Query = Select[*tuple[Any, ...]]
Condition = ColumnElement[bool]
Conditions = tuple[Condition, ...]


def array_parameter(name: str, kind: Any = BigInteger) -> BindParameter[Any]:
    return bindparam(name, type_=ARRAY(kind))


BANK = bindparam("bank", type_=Integer)
# An UPDATE takes a parameter that is named after a column as that column's new value, so it needs another name.
OF_BANK = bindparam("of_bank", type_=Integer)
IDS = array_parameter("ids")
LIMIT = bindparam("limit", type_=Integer)


def constant(value: int | str) -> ColumnElement[Any]:
    """A value of ours, never a user's, written into the statement.

    A plan is made without looking at parameters, so only a constant can match a partial index.
    """
    if isinstance(value, int):
        return literal_column(f"{value:d}", Integer)
    return literal_column(f"'{value}'", Text)


def columns(record: Any, source: FromClause) -> list[ColumnElement[Any]]:
    """The columns that fill a dataclass, in the order of its fields."""
    return [source.c[field.name] for field in fields(record)]


def among(value: ColumnElement[Any], values: Collection[Any]) -> Condition:
    """Like IN, but the statement is the same however many values there are."""
    return value == any_(literal(list(values), ARRAY(value.type)))


def contains(value: ColumnElement[Any], words: str) -> Condition:
    """Whether the words occur in the value, in any case."""
    return func.strpos(func.lower(value), func.lower(words)) > 0


def wildcards(pattern: str) -> str:
    """The pattern for LIKE in which only * is special, and stands for anything."""
    return re.sub(r"[\\%_]", r"\\\g<0>", pattern).replace("*", "%")


def each(**arrays: ColumnElement[Any]) -> TableValuedAlias:
    """A table that has these arrays as its columns."""
    return func.unnest(*arrays.values()).table_valued(*map(column, arrays)).render_derived()


def rows_of(table: FromClause, *where: Condition) -> Query:
    """A subquery on one table. Any other table in its conditions is that of the enclosing query."""
    return select(table).select_from(table).where(*where).correlate_except(table)


def value_of(value: ColumnElement[Any], table: FromClause, *where: Condition) -> ScalarSelect[Any]:
    return rows_of(table, *where).with_only_columns(value).scalar_subquery()


def count_of(table: FromClause, *where: Condition) -> ScalarSelect[Any]:
    return value_of(func.count(), table, *where)


def array_of(query: SelectBase) -> ColumnElement[Any]:
    return func.array(query.scalar_subquery())


def lookup(table: FromClause, *where: Condition) -> FromClause:
    """The rows that match, found through an index once for each row of the enclosing query.

    OFFSET 0 keeps the planner from making this a join, for which it might read all of the bank's rows.
    """
    return rows_of(table, *where).offset(constant(0)).lateral()


def has_row(table: FromClause, *where: Condition) -> Exists:
    """Whether `lookup` would find a row."""
    return rows_of(table, *where).with_only_columns(constant(1)).offset(constant(0)).exists()


def upsert(table: Table, *updated: str) -> Insert:
    """An INSERT that changes only these columns of a row that is already there."""
    new = insert(table)
    changes = {name: new.excluded[name] for name in updated}
    return new.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes)
