"""A bank as one Markdown page, for people to read."""

import re
from collections.abc import AsyncIterator
from typing import IO

from keepwell.answers import day
from keepwell.store import documents, rows
from keepwell.store.database import Session
from keepwell.store.ids import public_id
from keepwell.store.records import Bank
from keepwell.store.rows import Row
from keepwell.text.plurals import count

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
    start, end = day(row["held_from"]), row["held_until"] and day(row["held_until"])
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
                    row["text"], day(row["said_at"]), origin, *tags, f"`{public_id(bank, 'mem', row['id'])}`"
                )


async def _documents(db: Session, bank: Bank) -> AsyncIterator[str]:
    async for page in rows.pages(db, "documents", bank.id):
        for row in page:
            if parts := await documents.parts(db, bank.id, row["id"], row["version"]):
                own_id = public_id(bank, "doc", row["id"])
                # A conversation may have come as JSON, and its turns read better.
                spoken = any(part.role or part.speaker for part in parts)
                text = "\n\n".join(part.text for part in parts) if spoken else documents.text_of(parts)
                details = f"{day(parts[0].said_at)}, version {row['version']}, `{own_id}`"
                yield f"\n### {_inline(row['name'] or own_id)}\n\n{details}\n\n{_quoted(text)}"


def _item(text: str, *details: str | None) -> str:
    listed = ", ".join(filter(None, details))
    return "- " + "\n  ".join(text.strip().splitlines()) + (f" ({listed})\n" if listed else "\n")


def _quoted(text: str) -> str:
    """Keeps the text's own headings out of the page's outline."""
    return "".join(f"> {line}".rstrip() + "\n" for line in text.strip().splitlines())


def _inline(text: str) -> str:
    return " ".join(text.split())
