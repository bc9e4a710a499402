"""Digests: dated pages of what was worth keeping from conversations and commits, to review and undo."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from keepwell.answers import Answer
from keepwell.arguments import MAX_ITEMS, Arguments, Label
from keepwell.digests.filing import (
    add_missing_paths,
    add_to_digest,
    judge_sources,
    retract_captured,
    store_items,
)
from keepwell.digests.novelty import news_among, refusal_hash
from keepwell.digests.statements import Commit, Conversation, read_captured, read_commits, read_conversations
from keepwell.exceptions import Conflict, InvalidInput, NotFound
from keepwell.lookup import require
from keepwell.operations.erasure import DryRun, Forgotten, erasing
from keepwell.operations.erasure_plan import Target
from keepwell.secrets.masking import Masker
from keepwell.services import Services
from keepwell.store import banks, digests, erasures, marks, memories
from keepwell.store.banks import Writer
from keepwell.store.database import Session
from keepwell.store.digests import Digest, DigestItem, DigestStatus, Source
from keepwell.store.ids import number_of, public_id
from keepwell.store.records import Bank
from keepwell.vocabulary import Kind

DAILY_MARK = "digest:captured"
INGEST_MARKS = "ingest:"
TURNS_AT_ONCE = 200  # bounds how long the daily run holds the bank's lock
REMEDIES: dict[DigestStatus, str] = {
    "held": "Approve or reject it.",
    "applied": "Undo takes it out of memory.",
    "rejected": "Nothing is left of it.",
    "undone": "Nothing is left of it.",
}

# Too narrow for prose, which `forget` would not find here.
MarkText = Annotated[str, StringConstraints(pattern=r"^[0-9a-z:]{1,80}$")]


class IngestRequest(Arguments):
    source: Literal["git", "transcripts"] = "transcripts"
    conversations: list[Conversation] = Field([], max_length=MAX_ITEMS)
    commits: list[Commit] = Field([], max_length=MAX_ITEMS)
    marks: dict[MarkText, Annotated[list[MarkText], Field(max_length=100)]] = Field(
        {}, max_length=MAX_ITEMS, description="How far the caller has read; saved with the digest."
    )
    continues: Label | None = Field(None, description="The digest that this run's earlier requests made.")


class DigestListing(Arguments):
    status: DigestStatus | None = None


class ItemsRequest(Arguments):
    items: list[int] = Field([], description="Positions on the digest's page. Default: all.")


class UndoRequest(ItemsRequest, DryRun):
    pass


class Ingested(Answer):
    considered: int
    kept: int
    digest: str | None = None
    status: DigestStatus | None = None


class ItemRecord(Answer):
    position: int
    text: str
    kind: Kind
    role: str | None
    said_at: datetime
    details: dict[str, str]
    memory_id: str | None
    taken_from: str | None


class DigestSummary(Answer):
    id: str
    day: str
    source: Source
    status: DigestStatus
    considered: int
    kept: int
    created_at: datetime


class DigestPage(DigestSummary):
    items: list[ItemRecord]


class Undone(DigestPage):
    erased: Forgotten


async def run_daily(services: Services, bank_name: str) -> int:
    """Digest the turns captured since the last run, and count the statements kept."""
    kept, digest = 0, None
    while True:
        # A long write's turns appear after others with higher serials, and the mark would pass them by.
        async with banks.between_long_writes(services.database, bank_name) as db:
            bank = await require(services, db, bank_name)
            start = await marks.get(db, bank.id, DAILY_MARK) or 0
            turns = await digests.turns_from(db, bank.id, start, TURNS_AT_ONCE)
        if not turns:
            return kept
        selection = await read_captured(services, Masker(bank, "captured"), turns)
        news = replace(selection, statements=await news_among(services, bank, selection.statements))
        await judge_sources(services, bank, news.statements)
        async with banks.writing(services.database, bank.id) as writer:
            digest, added = await add_to_digest(
                services, writer, "captured", news, digest.id if digest else None
            )
            await marks.save(writer.db, bank.id, {DAILY_MARK: turns[-1].serial + 1})
        kept += added


async def ingest(services: Services, name: str, request: IngestRequest) -> Ingested:
    """Digest conversations or commits that the bank itself does not hold."""
    if request.conversations if request.source == "git" else request.commits:
        raise InvalidInput("`commits` go with source=git, and `conversations` with source=transcripts.")
    bank = await _find_or_create_bank(services, name)
    masker = Masker(bank, "captured")
    if request.source == "git":
        selection = await asyncio.to_thread(read_commits, masker, request.commits)
    else:
        selection = await read_conversations(services, masker, request.conversations)
    news = replace(selection, statements=await news_among(services, bank, selection.statements))
    if not (news.statements or request.marks):
        return Ingested(considered=selection.considered, kept=0)
    await judge_sources(services, bank, news.statements)
    continues = number_of(bank, "dig", request.continues or "")
    async with services.writing(name, "ingest") as writer:
        digest, kept = await add_to_digest(services, writer, request.source, news, continues)
        added = {statement.text for statement in news.statements}
        await add_missing_paths(writer, [each for each in selection.statements if each.text not in added])
        await marks.save(writer.db, bank.id, {INGEST_MARKS + key: at for key, at in request.marks.items()})
    return Ingested(
        considered=selection.considered,
        kept=kept,
        digest=public_id(bank, "dig", digest.id) if digest else None,
        status=digest.status if digest else None,
    )


async def _find_or_create_bank(services: Services, name: str) -> Bank:
    services.caller.require("write", name)
    async with services.database.read() as db:
        bank = await banks.find(db, name)
        if bank:
            return bank
    async with services.writing(name, "ingest", create=True) as writer:
        return writer.bank


async def ingest_marks(services: Services, name: str) -> dict[str, Any]:
    async with services.database.read() as db:
        bank = await banks.find(db, name)
        found = await marks.starting_with(db, bank.id, INGEST_MARKS) if bank else {}
    return {key.removeprefix(INGEST_MARKS): value for key, value in found.items()}


async def list_digests(
    services: Services, name: str, status: DigestStatus | None = None, limit: int = 100, offset: int = 0
) -> tuple[list[DigestSummary], int]:
    """Newest first, and how many there are in all."""
    async with services.database.read() as db:
        bank = await require(services, db, name)
        found, total = await digests.page(db, bank.id, status, limit, offset)
        sizes = await digests.sizes(db, bank.id, [digest.id for digest in found])
    return [_summary(bank, digest, sizes[digest.id]) for digest in found], total


async def show(services: Services, name: str, digest_id: str) -> DigestPage:
    async with services.database.read() as db:
        bank = await require(services, db, name)
        digest = await _find(db, bank, digest_id)
        items = await digests.items(db, bank.id, digest.id)
    return DigestPage(**dict(_summary(bank, digest, len(items))), items=[_record(bank, i) for i in items])


async def approve(services: Services, name: str, digest_id: str) -> DigestPage:
    """ChatTurn a held digest's items into memories."""
    services.caller.require("write", name)
    async with services.database.read() as db:
        bank = await require(services, db, name)
        waiting = await digests.items(db, bank.id, (await _find(db, bank, digest_id, "held")).id)
    await judge_sources(services, bank, waiting)
    async with services.writing(name, "approve digest") as writer:
        db = writer.db
        digest = await _find(db, bank, digest_id, "held")
        items = await digests.items(db, bank.id, digest.id)
        await digests.drop_items(db, bank.id, digest.id, [item.position for item in items])
        await digests.add_items(db, bank.id, await store_items(services, writer, items))
        await digests.save(db, bank.id, replace(digest, status="applied"))
        writer.subject = public_id(bank, "dig", digest.id)
    return await show(services, name, digest_id)


async def reject(services: Services, name: str, digest_id: str, positions: Sequence[int] = ()) -> DigestPage:
    """Discard a held digest, or some of its items, for good. Captured turns stay, but not as beliefs."""
    services.caller.require("write", name)
    async with services.database.read() as db:
        bank = await require(services, db, name)
        waiting = await _chosen(db, bank, await _find(db, bank, digest_id, "held"), positions)
    await judge_sources(services, bank, waiting)
    async with services.writing(name, "reject digest") as writer:
        digest = await _find(writer.db, writer.bank, digest_id, "held")
        rejected = await _chosen(writer.db, writer.bank, digest, positions)
        writer.changes_evidence = await retract_captured(services, writer, rejected)
        await _refuse(writer, digest, positions, "rejected")
    return await show(services, name, digest_id)


async def undo(
    services: Services, name: str, digest_id: str, positions: Sequence[int] = (), *, dry_run: bool = False
) -> Undone:
    """Erase the memories that a digest added, or some of them, for good. What they superseded holds again."""
    async with erasing(services, name, "undo digest", dry_run=dry_run) as eraser:
        db, bank = eraser.db, eraser.bank
        digest = await _find(db, bank, digest_id, "applied")
        added = [item.memory for item in await _chosen(db, bank, digest, positions) if item.memory]
        if eraser.writer:
            await _refuse(eraser.writer, digest, positions, "undone")
        target = Target(await memories.get(db, bank.id, added))
        erased = await eraser.erase(target, public_id(bank, "dig", digest.id))
    return Undone(**dict(await show(services, name, digest_id)), erased=erased)


async def _chosen(db: Session, bank: Bank, digest: Digest, positions: Sequence[int]) -> list[DigestItem]:
    """The items at these positions, or all."""
    items = await digests.items(db, bank.id, digest.id)
    unknown = set(positions) - {item.position for item in items}
    if unknown:
        digest_id = public_id(bank, "dig", digest.id)
        raise NotFound(f"Digest {digest_id} has no item {min(unknown)}. Show it to see their positions.")
    return [item for item in items if not positions or item.position in positions]


async def _refuse(writer: Writer, digest: Digest, positions: Sequence[int], emptied: DigestStatus) -> None:
    """Take these items, or all, off the page, and keep later digests from bringing them back."""
    db, bank = writer.db, writer.bank
    writer.subject = public_id(bank, "dig", digest.id)
    refused = await _chosen(db, bank, digest, positions)
    await erasures.add(db, bank.id, [refusal_hash(bank, item.text) for item in refused])
    await digests.drop_items(db, bank.id, digest.id, [item.position for item in refused])
    if not await digests.items(db, bank.id, digest.id):
        await digests.save(db, bank.id, replace(digest, status=emptied))


async def _find(db: Session, bank: Bank, digest_id: str, status: DigestStatus | None = None) -> Digest:
    number = number_of(bank, "dig", digest_id)
    digest = await digests.get(db, bank.id, number) if number else None
    if digest is None:
        raise NotFound(
            f"Bank '{bank.name}' has no digest {digest_id[:80]!r}. `keepwell digests list` has their ids."
        )
    if status and digest.status != status:
        raise Conflict(f"Digest {digest_id} is {digest.status}. {REMEDIES[digest.status]}")
    return digest


def _summary(bank: Bank, digest: Digest, kept: int) -> DigestSummary:
    return DigestSummary(
        id=public_id(bank, "dig", digest.id),
        day=digest.day.isoformat(),
        source=digest.source,
        status=digest.status,
        considered=digest.considered,
        kept=kept,
        created_at=digest.created_at,
    )


def _record(bank: Bank, item: DigestItem) -> ItemRecord:
    return ItemRecord(
        position=item.position,
        text=item.text,
        kind=item.kind,
        role=item.role,
        said_at=item.said_at,
        details=item.details,
        memory_id=public_id(bank, "mem", item.memory) if item.memory else None,
        taken_from=public_id(bank, "mem", item.taken_from) if item.taken_from else None,
    )
