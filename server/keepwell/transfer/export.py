"""Export a whole bank as it was at one moment: as JSON Lines, or as a Markdown page for people to read."""

import re
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import IO, Literal

from keepwell.answers import day
from keepwell.caller import Caller
from keepwell.digests.review import DAILY_MARK
from keepwell.exceptions import NotFound
from keepwell.operations.forgotten import INHERITED_KEYS, erasure_keys
from keepwell.store import banks, documents, rows
from keepwell.store.database import Database, Session
from keepwell.store.ids import public_id
from keepwell.store.records import Bank, Trait, document_of
from keepwell.store.rows import Row
from keepwell.text.plurals import count
from keepwell.text.timestamps import in_likely_offset, in_offset
from keepwell.transfer import format as fmt

Format = Literal["jsonl", "markdown"]


async def export(database: Database, caller: Caller, name: str, form: Format, target: IO[bytes]) -> None:
    caller.require("read", name)
    async with database.snapshot() as db:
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
    for section in (_evidence, _belief_records, _guidance, _bookmarks, *[_erasures] * with_erasures):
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
        await rows.waiting_for(db, bank, "judge"),
        await rows.waiting_for(db, bank, "rejudge"),
    )
    async for page in rows.pages(db, "memories", bank, by="serial"):
        extracted = await rows.grouped(db, "extractions", bank, "memory", [row["id"] for row in page])
        for row in page:
            yield fmt.MemoryRecord.of(
                row,
                document=None if row["version"] is None else document_of(row["id"]),
                kind_given=bool(row["traits"] & Trait.KIND_GIVEN),
                extracted=row["id"] in extracted,
                unjudged=row["id"] in unjudged,
                to_judge_again=row["id"] in again,
            )
    async for row in _each(db, "links", bank):
        yield fmt.LinkRecord.of(row)


async def _belief_records(db: Session, bank: int) -> AsyncIterator[fmt.Record]:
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
            yield fmt.BookmarkRecord.of(row, value=await rows.stored_before(db, bank, row["value"]))
        elif row["name"] != INHERITED_KEYS and not row["name"].startswith("maintenance:"):  # this store's own
            yield fmt.BookmarkRecord.of(row)


async def _erasures(db: Session, bank: int) -> AsyncIterator[fmt.Record]:
    async for row in _each(db, "erasures", bank):
        yield fmt.ErasureRecord(hash=row["digest"].hex())


BELIEF_HEADINGS = {
    "active": "Beliefs",
    "contested": "Contested beliefs",
    "superseded": "Superseded beliefs",
    "retracted": "Retracted beliefs",
}

_OPENING = re.compile(rb"# .*\n\nBank `[^`\n]+`, with [\d,]+ memor(?:y|ies)\.\n")
_OPENING_BYTES = 4096  # holds the longest title and name


def is_markdown_export(file: IO[bytes]) -> bool:
    return bool(_OPENING.match(file.read(_OPENING_BYTES)))


async def markdown(db: Session, bank: Bank) -> AsyncIterator[str]:
    yield f"# {_inline(bank.title or bank.name)}\n\nBank `{bank.name}`, with {count(bank.memory_count, 'memory')}.\n"
    if bank.mission:
        yield f"\n{_quoted(bank.mission)}"
    sections = {
        "Directives": _directives(db, bank),
        "Mental models": _models(db, bank),
        **{heading: _beliefs(db, bank, status) for status, heading in BELIEF_HEADINGS.items()},
        "Notes": _notes(db, bank),
        "Documents": _documents(db, bank),
    }
    for heading, entries in sections.items():
        opening = f"\n## {heading}\n"
        async for entry in entries:
            yield opening + ("\n" if opening and entry.startswith("-") else "") + entry
            opening = ""


async def _directives(db: Session, bank: Bank) -> AsyncIterator[str]:
    for row in await rows.every(db, "directives", bank.id):
        yield _item(f"**{_inline(row['name'])}**: {row['content']}", None if row["is_active"] else "off")


async def _models(db: Session, bank: Bank) -> AsyncIterator[str]:
    for row in await rows.every(db, "mental_models", bank.id):
        versions = (await rows.grouped(db, "mental_model_versions", bank.id, "model", [row["id"]]))[row["id"]]
        answer = _quoted(versions[-1]["text"]) if versions else "Not answered yet.\n"
        yield f"\n### {_inline(row['name'])}\n\n*{_inline(row['question'])}*\n\n{answer}"


async def _beliefs(db: Session, bank: Bank, status: str) -> AsyncIterator[str]:
    async for page in rows.pages(db, "observations", bank.id):
        for row in page:
            if row["status"] == status:
                yield _belief(bank, row)


def _belief(bank: Bank, row: Row) -> str:
    period = (row["held_from"], row["held_until"])
    start, end = (moment and day(in_likely_offset(moment, row["utc_offset"])) for moment in period)
    return _item(
        row["text"],
        "pinned" if row["pinned"] else None,
        row["kind"],
        count(row["proof_count"], "proof"),
        f"{start} to {end}" if end else f"since {start}",
        row["superseded_by"] and f"superseded by `{public_id(bank, 'obs', row['superseded_by'])}`",
        *(f"contested by `{public_id(bank, 'obs', rival)}`" for rival in row["contested_by"]),
        f"`{public_id(bank, 'obs', row['id'])}`",
    )


async def _notes(db: Session, bank: Bank) -> AsyncIterator[str]:
    async for page in rows.pages(db, "memories", bank.id, by="serial"):
        for row in page:
            if row["version"] is None and row["retired_at"] is None:
                tags = (f"#{_inline(tag)}" for tag in row["tags"])
                origin = None if row["origin"] == "retained" else row["origin"]
                yield _item(
                    row["text"],
                    day(in_offset(row["said_at"], row["utc_offset"])),
                    origin,
                    *tags,
                    f"`{public_id(bank, 'mem', row['id'])}`",
                )


async def _documents(db: Session, bank: Bank) -> AsyncIterator[str]:
    async for page in rows.pages(db, "documents", bank.id):
        for row in page:
            parts = await documents.parts(db, bank.id, row["id"], row["version"])
            if parts:
                own_id = public_id(bank, "doc", row["id"])
                # A conversation may have come as JSON, and its turns read better.
                spoken = any(part.role or part.speaker for part in parts)
                text = "\n\n".join(part.text for part in parts) if spoken else documents.text_of(parts)
                details = f"{day(parts[0].said_locally)}, version {row['version']}, `{own_id}`"
                yield f"\n### {_inline(row['name'] or own_id)}\n\n{details}\n\n{_quoted(text)}"


def _item(text: str, *details: str | None) -> str:
    listed = ", ".join(filter(None, details))
    return "- " + "\n  ".join(text.strip().splitlines()) + (f" ({listed})\n" if listed else "\n")


def _quoted(text: str) -> str:
    """Keeps the text's own headings out of the page's outline."""
    return "".join(f"> {line}".rstrip() + "\n" for line in text.strip().splitlines())


def _inline(text: str) -> str:
    return " ".join(text.split())
