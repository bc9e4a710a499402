"""Queries on digests, their items and the captured turns that they are made from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from sqlalchemy import (
    func,
    select,
)

from keepwell.store import tables
from keepwell.store.database import Session, row_of
from keepwell.store.expressions import (
    BANK,
    among,
    columns,
    has_row,
    upsert,
)
from keepwell.store.records import Memory
from keepwell.store.tables import digest_items, digests, evidence, history, links, memories
from keepwell.vocabulary import Kind

Source = Literal["git", "transcripts", "captured"]
DigestStatus = Literal["held", "applied", "rejected", "undone"]

# The key of a memory's metadata that names the digest which added it.
ADDED_BY = "digest"


@dataclass(frozen=True, slots=True)
class Digest:
    id: int
    day: date
    source: Source
    status: DigestStatus
    considered: int
    created_at: datetime


@dataclass(frozen=True, slots=True)
class DigestItem:
    digest: int
    position: int
    text: str  # as its memory has it, with the speaker in front
    kind: Kind
    role: str | None
    said_at: datetime
    details: dict[str, str]
    memory: int | None
    taken_from: int | None


_DIGESTS = select(*columns(Digest, digests)).where(digests.c.bank == BANK)
_ITEMS = select(*columns(DigestItem, digest_items)).where(digest_items.c.bank == BANK)
_TURNS = select(*columns(Memory, memories)).where(
    memories.c.bank == BANK,
    memories.c.origin == "captured",
    memories.c.role.is_not(None),
    tables.IS_CURRENT,
    ~memories.c.metadata.has_key(ADDED_BY),
)


async def save(db: Session, bank: int, digest: Digest) -> None:
    await db.run(upsert(digests, "status", "considered"), **row_of(digest, bank=bank))


async def get(db: Session, bank: int, digest: int) -> Digest | None:
    return await db.first(Digest, _DIGESTS.where(digests.c.id == digest), bank=bank)


async def page(
    db: Session, bank: int, status: DigestStatus | None, limit: int, offset: int
) -> tuple[list[Digest], int]:
    """Newest first, and how many there are in all."""
    query = _DIGESTS.where(digests.c.status == status) if status else _DIGESTS
    return await db.page(Digest, query.order_by(digests.c.id.desc()), limit, offset, bank=bank)


async def sizes(db: Session, bank: int, digests: Sequence[int]) -> dict[int, int]:
    query = select(digest_items.c.digest, func.count()).where(
        digest_items.c.bank == bank, among(digest_items.c.digest, digests)
    )
    return dict.fromkeys(digests, 0) | dict(await db.rows(query.group_by(digest_items.c.digest)))


async def items(db: Session, bank: int, digest: int) -> list[DigestItem]:
    query = _ITEMS.where(digest_items.c.digest == digest).order_by(digest_items.c.position)
    return await db.all(DigestItem, query, bank=bank)


async def held_items(db: Session, bank: int, limit: int) -> list[DigestItem]:
    query = _ITEMS.where(digest_items.c.memory.is_(None)).order_by(digest_items.c.said_at.desc())
    return await db.all(DigestItem, query.limit(limit), bank=bank)


async def items_saying(db: Session, bank: int, texts: Sequence[str]) -> list[DigestItem]:
    return await db.all(DigestItem, _ITEMS.where(among(digest_items.c.text, texts)), bank=bank)


async def last_position(db: Session, bank: int, digest: int) -> int:
    query = select(func.max(digest_items.c.position)).where(
        digest_items.c.bank == bank, digest_items.c.digest == digest
    )
    return await db.value(query) or 0


async def add_items(db: Session, bank: int, new: Sequence[DigestItem]) -> None:
    await db.insert(tables.digest_items, [row_of(item, bank=bank) for item in new])


async def drop_items(db: Session, bank: int, digest: int, positions: Sequence[int]) -> None:
    await db.run(
        digest_items.delete().where(
            digest_items.c.bank == bank,
            digest_items.c.digest == digest,
            among(digest_items.c.position, positions),
        )
    )


async def turns_from(db: Session, bank: int, serial: int, limit: int) -> list[Memory]:
    """Captured turns, in their order of arrival."""
    query = _TURNS.where(memories.c.serial >= serial).order_by(memories.c.serial).limit(limit)
    return await db.all(Memory, query, bank=bank)


async def turns_said_at(db: Session, bank: int, moment: datetime) -> list[Memory]:
    return await db.all(Memory, _TURNS.where(memories.c.said_at == moment), bank=bank)


def is_turn(memory: Memory) -> bool:
    return memory.origin == "captured" and memory.role is not None and ADDED_BY not in memory.metadata


async def mark_echoes(db: Session, bank: int, statements: Sequence[int]) -> list[int]:
    """Make an echo of each statement's support for a belief that its own turn supports. Returns the beliefs."""
    turn = evidence.alias("turn")
    repeats_its_turn = has_row(
        links,
        links.c.bank == bank,
        links.c.source == evidence.c.memory,
        links.c.kind == "derived",
        has_row(
            turn,
            turn.c.bank == bank,
            turn.c.observation == evidence.c.observation,
            turn.c.memory == links.c.target,
        ),
    )
    echoes = evidence.update().where(
        evidence.c.bank == bank, among(evidence.c.memory, statements), ~evidence.c.echo, repeats_its_turn
    )
    return await db.column(echoes.values(echo=True).returning(evidence.c.observation))


async def drop_proof_history(
    db: Session, bank: int, beliefs: Collection[int], statements: Sequence[int]
) -> None:
    """Remove the entries by which these statements were counted as a proof and then discounted."""
    await db.run(
        history.delete().where(
            history.c.bank == bank,
            among(history.c.observation, beliefs),
            among(history.c.memory, statements),
            among(history.c.event, ["supported", "weakened", "refined", "reworded"]),
        )
    )
