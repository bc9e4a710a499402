"""Queries for erasing: where words are, what goes with a memory, and the hashes that are left."""

from collections.abc import AsyncIterator, Collection, Sequence

from sqlalchemy import BigInteger, LargeBinary, Text, all_, any_, cast, exists, func, literal, or_, select
from sqlalchemy.dialects.postgresql import ARRAY, insert

from keepwell.store import rows
from keepwell.store.database import Session
from keepwell.store.expressions import BANK
from keepwell.store.tables import erasures, mental_model_versions, metadata, requests


async def add(db: Session, bank: int, digests: Collection[bytes]) -> None:
    given = select(literal(bank), func.unnest(literal(list(digests), ARRAY(LargeBinary))))
    await db.run(insert(erasures).from_select(["bank", "digest"], given).on_conflict_do_nothing())


async def remove(db: Session, bank: int, digests: Collection[bytes]) -> None:
    await rows.remove(db, "erasures", bank, "digest", digests)


async def among(db: Session, bank: int, digests: Collection[bytes]) -> set[bytes]:
    return set(await rows.grouped(db, "erasures", bank, "digest", digests))


_HAS_ANY = select(exists().where(erasures.c.bank == BANK))


async def has_any(db: Session, bank: int) -> bool:
    return bool(await db.value(_HAS_ANY, bank=bank))


def rows_with(
    db: Session, name: str, bank: int, columns: Sequence[str], words: Collection[str] | None
) -> AsyncIterator[list[rows.Row]]:
    """Pages of the rows that have one of these lower-case ASCII words in one of the columns. None means all rows."""
    if words is None:
        return rows.pages(db, name, bank)
    table = metadata.tables[name]
    patterns = literal([f"%{word}%" for word in words], ARRAY(Text))
    holds = [func.lower(cast(table.c[column], Text).collate("C")).like(any_(patterns)) for column in columns]
    return rows.pages(db, name, bank, where=[or_(*holds)])


async def drop_model_versions(db: Session, bank: int, memories: Collection[int]) -> None:
    """Those whose writer was shown one of these memories."""
    versions = mental_model_versions
    shown = versions.c.memories.overlap(literal(list(memories), ARRAY(BigInteger)))
    await db.run(versions.delete().where(versions.c.bank == bank, shown))


async def release_requests(db: Session, bank: int, gone: Collection[int], changed: Collection[int]) -> None:
    """A request with an operation id is still known as a retry. Without one, the same words are a new retain."""
    gone_ids = literal(list(gone), ARRAY(BigInteger))
    touched = requests.c.memories.overlap(literal([*gone, *changed], ARRAY(BigInteger)))
    own = (requests.c.bank == bank, touched)
    await db.run(requests.delete().where(*own, requests.c.key == requests.c.digest))
    memory = func.unnest(requests.c.memories).column_valued("memory")
    left = func.array(select(memory).where(memory != all_(gone_ids)).correlate(requests).scalar_subquery())
    await db.run(requests.update().where(*own).values(memories=left))
