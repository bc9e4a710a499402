"""How far something incremental has come in a bank. A mark holds positions and hashes, never a user's text."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import bindparam, func, select

from keepwell.store.database import Session
from keepwell.store.expressions import BANK, upsert
from keepwell.store.tables import marks

IMPORTED = "import"  # the kind of mark that holds the hash of what a document was last imported with

_GET = select(marks.c.value).where(marks.c.bank == BANK, marks.c.name == bindparam("name"))
_SAVE = upsert(marks, "value")


async def get(db: Session, bank: int, name: str) -> Any:
    return await db.value(_GET, bank=bank, name=name)


async def starting_with(db: Session, bank: int, prefix: str) -> dict[str, Any]:
    query = select(marks.c.name, marks.c.value).where(
        marks.c.bank == bank, func.starts_with(marks.c.name, prefix)
    )
    return dict(await db.rows(query))


async def save(db: Session, bank: int, marks: Mapping[str, Any]) -> None:
    await db.run_each(_SAVE, [{"bank": bank, "name": name, "value": value} for name, value in marks.items()])


async def drop_starting_with(db: Session, bank: int, prefix: str) -> None:
    await db.run(marks.delete().where(marks.c.bank == bank, func.starts_with(marks.c.name, prefix)))
