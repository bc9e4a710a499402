"""Export: a whole bank as it was at one moment, read a page at a time."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import IO, Literal

from keepwell.caller import Caller
from keepwell.digests.review import DAILY_MARK
from keepwell.exceptions import NotFound
from keepwell.operations.forgotten import INHERITED_KEYS, erasure_keys
from keepwell.store import banks, rows, transfer
from keepwell.store.database import Database, Session
from keepwell.store.records import POSITION_BITS, Bank, Trait
from keepwell.transfer import format as fmt
from keepwell.transfer.markdown import markdown

Format = Literal["jsonl", "markdown"]


async def export(database: Database, caller: Caller, name: str, form: Format, target: IO[bytes]) -> None:
    caller.require("read", name)
    async with rows.snapshot(database) as db:
        bank = await banks.find(db, name)
        if bank is None:
            raise NotFound(f"Bank '{name}' does not exist. `keepwell banks list` shows those that do.")
        async for text in markdown(db, bank) if form == "markdown" else _lines(db, bank, caller):
            target.write(text.encode())


async def _lines(db: Session, bank: Bank, caller: Caller) -> AsyncIterator[str]:
    # With the hashes and their key one can test a guess at what was forgotten.
    with_erasures = caller.may("admin")
    header = fmt.Header(format="keepwell", version=fmt.VERSION, exported_at=datetime.now(UTC))
    yield fmt.line_of(header, bank)
    yield fmt.line_of(await _bank(db, bank, caller, with_erasures), bank)
    written = 2
    for section in (_evidence, _beliefs, _guidance, _bookmarks, *[_erasures] * with_erasures):
        async for record in section(db, bank.id):
            written += 1
            yield fmt.line_of(record, bank)
    yield fmt.line_of(fmt.End(records=written), bank)


async def _bank(db: Session, bank: Bank, caller: Caller, with_erasures: bool) -> fmt.BankRecord:
    linked = [await banks.get(db, number) for number in bank.links]
    return fmt.BankRecord(
        name=bank.name,
        tag=bank.tag,
        title=bank.title,
        mission=bank.mission,
        policy=bank.policy,
        links=[other.name for other in linked if other and caller.sees(other.name)],
        erasure_keys=[key.hex() for key in await erasure_keys(db, bank)] if with_erasures else [],
        created_at=bank.created_at,
    )


async def _each(db: Session, table: str, bank: int) -> AsyncIterator[rows.Row]:
    async for page in rows.pages(db, table, bank):
        for row in page:
            yield row


async def _evidence(db: Session, bank: int) -> AsyncIterator[fmt.Record]:
    async for row in _each(db, "documents", bank):
        yield fmt.DocumentRecord.of(row)
    unjudged, again = (
        await transfer.waiting_for(db, bank, "judge"),
        await transfer.waiting_for(db, bank, "rejudge"),
    )
    async for page in rows.pages(db, "memories", bank, by="serial"):
        extracted = await rows.grouped(db, "extractions", bank, "memory", [row["id"] for row in page])
        for row in page:
            yield fmt.MemoryRecord.of(
                row,
                document=None if row["version"] is None else row["id"] >> POSITION_BITS,
                kind_given=bool(row["traits"] & Trait.KIND_GIVEN),
                extracted=row["id"] in extracted,
                unjudged=row["id"] in unjudged,
                to_judge_again=row["id"] in again,
            )
    async for row in _each(db, "links", bank):
        yield fmt.LinkRecord.of(row)


async def _beliefs(db: Session, bank: int) -> AsyncIterator[fmt.Record]:
    async for page in rows.pages(db, "observations", bank):
        ids = [row["id"] for row in page]
        evidence = await rows.grouped(db, "evidence", bank, "observation", ids)
        history = await rows.grouped(db, "history", bank, "observation", ids)
        for row in page:
            yield fmt.BeliefRecord.of(
                row,
                evidence=list(map(fmt.Quote.of, evidence[row["id"]])),
                history=list(map(fmt.Event.of, history[row["id"]])),
            )
    async for row in _each(db, "rivalries", bank):
        yield fmt.RivalryRecord.of(row)
    async for row in _each(db, "doubts", bank):
        if row["belief_bank"] == bank:  # a linked bank's ids mean nothing in another store
            yield fmt.DoubtRecord.of(row)


async def _guidance(db: Session, bank: int) -> AsyncIterator[fmt.Record]:
    async for row in _each(db, "mental_models", bank):
        versions = await rows.grouped(db, "mental_model_versions", bank, "model", [row["id"]])
        yield fmt.ModelRecord.of(row, versions=list(map(fmt.ModelVersion.of, versions[row["id"]])))
    async for row in _each(db, "directives", bank):
        yield fmt.DirectiveRecord.of(row)
    async for row in _each(db, "digests", bank):
        items = await rows.grouped(db, "digest_items", bank, "digest", [row["id"]])
        yield fmt.DigestRecord.of(row, items=list(map(fmt.DigestItem.of, items[row["id"]])))


async def _bookmarks(db: Session, bank: int) -> AsyncIterator[fmt.Record]:
    async for row in _each(db, "marks", bank):
        if row["name"] == DAILY_MARK:  # a serial, and an import numbers memories without gaps
            yield fmt.BookmarkRecord.of(row, value=await transfer.stored_before(db, bank, row["value"]))
        elif row["name"] != INHERITED_KEYS and not row["name"].startswith("maintenance:"):  # this store's own
            yield fmt.BookmarkRecord.of(row)


async def _erasures(db: Session, bank: int) -> AsyncIterator[fmt.Record]:
    async for row in _each(db, "erasures", bank):
        yield fmt.ErasureRecord(hash=row["digest"].hex())
