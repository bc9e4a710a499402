"""Read: any record whole, with its evidence and history, in pages."""

import re
from collections.abc import Awaitable, Callable
from itertools import pairwise
from typing import Any

from pydantic import Field

from keepwell.answers import Answer, compact_json, day, moment
from keepwell.arguments import Arguments, Label
from keepwell.beliefs.later import later_note, likeliest
from keepwell.exceptions import InvalidInput
from keepwell.lookup import require
from keepwell.operations.links import home_of
from keepwell.operations.records import (
    history_records,
    later_about,
    memory_records,
    observation_record,
    observation_records,
)
from keepwell.reflection.mental_models import staleness
from keepwell.services import Services
from keepwell.store import digests, documents, entities, memories, mental_models, observations
from keepwell.store.database import Session
from keepwell.store.ids import RecordType, not_found, parse_id, public_id
from keepwell.store.records import Bank
from keepwell.text.entities import name_key
from keepwell.text.tokens import estimate_tokens, truncate

Record = dict[str, Any]

PAGED_LISTS = ("later", "beliefs", "evidence", "history", "memories", "versions")
BULKY_FIELDS = ("context", "metadata", "tags")  # none may take more than a quarter of a page
ENTITY_MEMORIES = 200
CURSOR_TOKENS = 24


class ReadRequest(Arguments):
    id: Label = Field(description="An id from any answer, or the name of a mental model, document or entity.")
    max_tokens: int = Field(2048, ge=1, description="Bound on the page.")
    cursor: str | None = Field(None, description="`next_cursor` from the page before.")


class Page(Answer):
    record: Record

    def compact(self) -> Record:
        return self.record


async def read(services: Services, name: str, request: ReadRequest) -> Page:
    home = await home_of(services, name, request.id)
    async with services.database.read() as db:
        bank = await require(services, db, home)
        reader = bank if home == name else await require(services, db, name)
        record_type, number = await locate(db, bank, request.id)
        if record_type == "mem":
            record = await _memory(db, bank, number, reader)
        elif record_type == "obs":
            record = await _observation(db, bank, number, reader)
        else:
            record = await READERS[record_type](db, bank, number) if record_type in READERS else None
    if record is None:
        raise not_found(bank, request.id)
    return Page(record=_page(record, request.cursor, request.max_tokens))


async def locate(db: Session, bank: Bank, text: str) -> tuple[RecordType, int]:
    """What an id or a name refers to."""
    reference = parse_id(text)
    if reference and reference.tag == bank.tag:
        return reference.type, reference.number
    named: list[tuple[RecordType, int]] = [
        ("doc", each.id) for each in await documents.named(db, bank.id, [text])
    ]
    model = await mental_models.named(db, bank.id, text)
    if model:
        named.append(("mm", model.id))
    if len(named) > 1:
        ids = " and ".join(public_id(bank, *record) for record in named)
        raise InvalidInput(f"{text!r} names both a document and a mental model: {ids}. Give the id.")
    if named:
        return named[0]
    found = (await entities.by_alias(db, bank.id, [name_key(text)])).get(name_key(text), [])
    if len(found) > 1:
        choices = ", ".join(f"{entity.name} ({public_id(bank, 'ent', entity.id)})" for entity in found)
        raise InvalidInput(f"{text!r} may be any of: {choices}. Give one of these.")
    if not found:
        raise not_found(bank, text)
    return "ent", found[0].id


async def _memory(db: Session, bank: Bank, number: int, reader: Bank) -> Record | None:
    for record in await memory_records(db, bank, await memories.get(db, bank.id, [number])):
        resting = (await observations.resting_on(db, bank.id, [number])).get(number, [])
        mentioned = (await entities.mentioned_in(db, bank.id, [number])).get(number, [])
        later = await later_about(db, bank, [belief for belief, _ in resting], reader)
        notes = map(later_note, likeliest(each for own in later.values() for each in own))
        return record.compact() | {
            "later": [note.compact() for note in notes if note.id != record.id],
            "entities": [entity.name for entity in mentioned],
            "beliefs": [observation_record(bank, belief).compact() for belief, _ in resting],
        }
    return None


async def _observation(db: Session, bank: Bank, number: int, reader: Bank) -> Record | None:
    found = await observations.get(db, bank.id, [number])
    for record in await observation_records(db, bank, list(found.values()), reader):
        history = [change.compact() for change in await history_records(db, bank, number)]
        # A wording is shown where it first appears.
        for before, change in reversed(list(pairwise(history))):
            if change.get("text") == before.get("text"):
                change.pop("text", None)
        return record.compact() | {"history": history}
    return None


async def _document(db: Session, bank: Bank, number: int) -> Record | None:
    for document in await documents.get(db, bank.id, [number]):
        parts = await documents.parts(db, bank.id, number)
        firsts = {part.version: part for part in reversed(parts)}
        return {
            "id": public_id(bank, "doc", number),
            "type": "document",
            "document_id": document.name,
            "version": document.version,
            "text": documents.text_of([part for part in parts if part.version == document.version]),
            "versions": [
                {
                    "version": version,
                    "stored_at": moment(first.stored_at),
                    "first_memory": public_id(bank, "mem", first.id),
                    "start": truncate(first.text, 60),
                }
                for version, first in firsts.items()
                if version != document.version
            ],
        }
    return None


async def _entity(db: Session, bank: Bank, number: int) -> Record | None:
    entity = await entities.get(db, bank.id, number)
    if entity is None:
        return None
    ids = await entities.memories_of(db, bank.id, number, ENTITY_MEMORIES)
    resting = await observations.resting_on(db, bank.id, ids)

    def status(memory: int) -> Record:
        statuses = {belief.status for belief, _ in resting.get(memory, [])}
        return {"status": statuses.pop()} if len(statuses) == 1 and "active" not in statuses else {}

    return {
        "id": public_id(bank, "ent", number),
        "type": "entity",
        "name": entity.name,
        "aliases": await entities.aliases_of(db, bank.id, number),
        "mention_count": entity.mention_count,
        "memories": [
            {"id": public_id(bank, "mem", memory.id), "text": memory.text, "date": day(memory.said_locally)}
            | status(memory.id)
            for memory in await memories.get(db, bank.id, ids)
        ],
    }


async def _mental_model(db: Session, bank: Bank, number: int) -> Record | None:
    model = await mental_models.get(db, bank.id, number)
    if model is None:
        return None
    earlier = (await mental_models.versions(db, bank.id, number))[1:]
    return {
        "id": public_id(bank, "mm", number),
        "type": "mental_model",
        "name": model.name,
        "question": model.question,
        "text": model.text or "",
        "tags": model.tags,
        "version": model.version,
        "mode": model.mode,
        "written_at": model.written_at and moment(model.written_at),
        "stale": model.stale or None,
        "note": staleness(model),
        # Their texts no longer hold, and would crowd the page. REST and the CLI show them.
        "versions": [{"version": v.version, "written_at": moment(v.created_at)} for v in earlier],
    }


async def _digest(db: Session, bank: Bank, number: int) -> Record | None:
    digest = await digests.get(db, bank.id, number)
    if digest is None:
        return None
    return {
        "id": public_id(bank, "dig", number),
        "type": "digest",
        "date": digest.day.isoformat(),
        "source": digest.source,
        "status": digest.status,
        "memories": [
            ({"id": public_id(bank, "mem", item.memory)} if item.memory else {})
            | {"text": item.text, "kind": item.kind}
            for item in await digests.items(db, bank.id, number)
        ],
    }


READERS: dict[RecordType, Callable[[Session, Bank, int], Awaitable[Record | None]]] = {
    "doc": _document,
    "ent": _entity,
    "mm": _mental_model,
    "dig": _digest,
}


def _page(record: Record, cursor: str | None, max_tokens: int) -> Record:
    """A record's text, then its lists, go on from page to page. A cursor is how far each has come."""
    if cursor is not None and not re.fullmatch(r"[0-9]{1,9}:[0-9]{1,9}", cursor):
        raise InvalidInput("`cursor` must be the `next_cursor` of an earlier page, unchanged.")
    characters, entries = map(int, (cursor or "0:0").split(":"))
    text = record.get("text", "")[characters:]
    rest = [(name, entry) for name in PAGED_LISTS for entry in record.get(name, [])][entries:]
    page = (
        {"id": record["id"]}
        if cursor
        else {k: v for k, v in record.items() if k not in PAGED_LISTS and v not in (None, "", [])}
    )
    page.pop("text", None)
    for name in BULKY_FIELDS:
        if name in page and estimate_tokens(compact_json(page[name])) > max_tokens // 4:
            del page[name]
            page["raise_max_tokens_for"] = [*page.get("raise_max_tokens_for", []), name]
    room = max_tokens - estimate_tokens(compact_json(page)) - CURSOR_TOKENS
    shown = _fitting(text, room)
    if shown:
        page = {"id": page["id"], "text": shown} | page
        room -= estimate_tokens(compact_json(shown))
    taken = 0
    for name, entry in rest if shown == text else []:
        room -= estimate_tokens(compact_json(entry)) + (1 if name in page else 6)
        if room < 0:
            break
        page.setdefault(name, []).append(entry)
        taken += 1
    if shown == text and taken == len(rest):
        return page
    if not shown and not taken:
        raise InvalidInput(
            f"`max_tokens` of {max_tokens} leaves no room for this page. Try {max_tokens - min(room, 0) + 200}."
        )
    return page | {"next_cursor": f"{characters + len(shown)}:{entries + taken}"}


def _fitting(text: str, room: int) -> str:
    tokens = room
    while tokens > 0:
        shown = truncate(text, tokens)
        over = estimate_tokens(compact_json(shown)) - room
        if over <= 0:
            return shown
        tokens -= min(over, tokens // 2 + 1)
    return ""
