"""How far something incremental has come in a bank. A mark holds positions and hashes, never a user's text."""

import json
from collections.abc import Mapping
from typing import Any

from keepwell.store.database import Session


async def get(db: Session, bank: int, name: str) -> Any:
    return await db.value("SELECT value FROM marks WHERE bank = :bank AND name = :name", bank=bank, name=name)


async def starting_with(db: Session, bank: int, prefix: str) -> dict[str, Any]:
    sql = "SELECT name, value FROM marks WHERE bank = :bank AND starts_with(name, :prefix)"
    return dict(await db.rows(sql, bank=bank, prefix=prefix))


async def save(db: Session, bank: int, marks: Mapping[str, Any]) -> None:
    await db.run_each(
        """INSERT INTO marks VALUES (:bank, :name, :value)
           ON CONFLICT (bank, name) DO UPDATE SET value = excluded.value""",
        [{"bank": bank, "name": name, "value": json.dumps(value)} for name, value in marks.items()],
    )
