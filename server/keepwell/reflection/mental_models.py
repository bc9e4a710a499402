"""Mental models: standing questions whose answers are kept written. `refresh.py` writes the answers."""

import secrets
from dataclasses import dataclass, fields, replace
from typing import Any

from pydantic import Field

from keepwell.arguments import Arguments, Label, QueryText, Tags
from keepwell.exceptions import Conflict, NotFound, TooLarge
from keepwell.reflection.reading import Reader
from keepwell.secrets.masking import Masker
from keepwell.services import Services
from keepwell.store import jobs, mental_models, requests
from keepwell.store.banks import Writer
from keepwell.store.database import Session
from keepwell.store.ids import number_of, public_id
from keepwell.store.mental_models import Definition, MentalModel, Version
from keepwell.store.records import Bank

MAX_MODELS = 50  # each is searched for again after every burst of writes
DEFAULT_TOKENS = 800


class ModelChange(Arguments):
    """What is left out stays as it is."""

    name: Label | None = None
    source_query: QueryText | None = None
    tags: Tags | None = None
    max_tokens: int | None = Field(None, ge=64, le=8192)


class NewModel(ModelChange):
    name: Label
    source_query: QueryText = Field(description="The standing question.")
    id: Label | None = None


@dataclass(frozen=True)
class Defined:
    id: str  # the caller's own, if they chose one
    operation: str | None  # that writes its answer; None if nothing changed
    masker: Masker  # with what it found of secrets


def id_of(bank: Bank, model: Definition) -> str:
    return model.handle or public_id(bank, "mm", model.id)


async def define(services: Services, name: str, wanted: NewModel) -> Defined:
    async with services.writing(name, "define mental model", create=True) as writer:
        writer.changes_evidence = False
        return await define_with(writer, wanted, Masker(writer.bank))


async def define_with(writer: Writer, wanted: NewModel, masker: Masker) -> Defined:
    """Add a mental model, or redefine the one with this id or name."""
    db, bank = writer.db, writer.bank
    handle = wanted.id and masker.name(wanted.id, "id")
    before = await mental_models.named(db, bank.id, handle or masker.name(wanted.name, "name"))
    if before is None and len(await mental_models.every(db, bank.id)) >= MAX_MODELS:
        raise TooLarge(f"A bank holds {MAX_MODELS} mental models at most. Forget one first.")
    blank = Definition(writer.number(), "", handle, "", [], DEFAULT_TOKENS)
    return await _save(writer, _definition(before) if before else blank, wanted, masker)


async def change(services: Services, name: str, model: str, wanted: ModelChange) -> Defined:
    async with services.writing(name, "change mental model") as writer:
        writer.changes_evidence = False
        before = await _find(writer.db, writer.bank, model)
        return await _save(writer, _definition(before), wanted, Masker(writer.bank))


def _definition(model: MentalModel) -> Definition:
    return Definition(*(getattr(model, field.name) for field in fields(Definition)))


async def _save(writer: Writer, before: Definition, wanted: ModelChange, masker: Masker) -> Defined:
    after = replace(
        before,
        name=masker.name(wanted.name, "name") if wanted.name else before.name,
        question=masker.optional(wanted.source_query, "source_query") or before.question,
        tags=masker.tags(wanted.tags) if wanted.tags else before.tags,
        max_tokens=wanted.max_tokens or before.max_tokens,
    )
    for other in await mental_models.every(writer.db, writer.bank.id):
        if other.id != after.id and other.name.casefold() == after.name.casefold():
            raise Conflict(f"A mental model named {other.name!r} already exists. Choose another name.")
    operation = None
    if after != before:
        await mental_models.save(writer.db, writer.bank.id, after)
        operation = await queue_refresh(writer, [])
    writer.subject = public_id(writer.bank, "mm", after.id)
    return Defined(id_of(writer.bank, after), operation, masker)


async def queue_refresh(writer: Writer, forced: list[int]) -> str:
    """Every refresh checks all of a bank's models. The `forced` are rewritten even if nothing changed."""
    operation = secrets.token_hex(16)
    await jobs.add(writer.db, writer.bank.id, "refresh", [forced], operation)
    await requests.save(writer.db, writer.bank.id, operation, operation, [], writer.now)
    return operation


async def refresh(services: Services, name: str, model: str) -> str:
    """Have a model rewritten, and name the operation that does it."""
    async with services.writing(name, "refresh mental model") as writer:
        writer.changes_evidence = False
        return await queue_refresh(writer, [(await _find(writer.db, writer.bank, model)).id])


async def clear(services: Services, name: str, model: str) -> None:
    """Drop its versions. It is written anew at the next refresh."""
    async with services.writing(name, "clear mental model") as writer:
        writer.changes_evidence = False
        found = await _find(writer.db, writer.bank, model)
        await mental_models.drop_versions(writer.db, writer.bank.id, found.id, up_to=found.version or 0)


async def delete(services: Services, name: str, model: str) -> None:
    async with services.writing(name, "forget") as writer:
        writer.changes_evidence = False
        found = await _find(writer.db, writer.bank, model)
        writer.subject = public_id(writer.bank, "mm", found.id)
        await mental_models.delete(writer.db, writer.bank.id, found.id)


async def history(services: Services, name: str, model: str) -> list[Version]:
    """Newest first."""
    bank, found = await get(services, name, model)
    async with services.database.read() as db:
        return await mental_models.versions(db, bank.id, found.id)


async def _find(db: Session, bank: Bank, text: str) -> MentalModel:
    number = number_of(bank, "mm", text)
    found = await (
        mental_models.get(db, bank.id, number) if number else mental_models.named(db, bank.id, text)
    )
    if found is None:
        raise NotFound(
            f"Bank '{bank.name}' has no mental model {text[:80]!r}. `brief` lists those that it has."
        )
    return found


_reader = Reader(mental_models.every, _find)
listed, get = _reader.listed, _reader.get


def staleness(model: MentalModel) -> str | None:
    """Why its text may not be current."""
    if model.refresh_failed:
        return "Its last refresh failed. Run `keepwell doctor`."
    if model.text is None:
        return "It has not been written yet. Read it again in a moment, or use reflect."
    return "The bank has changed since it was checked, and a refresh is queued." if model.stale else None


def record(bank: Bank, model: MentalModel, detail: str = "full") -> dict[str, Any]:
    """A model as the REST routes and the commands show it."""
    return {
        "id": id_of(bank, model),
        "bank_id": bank.name,
        "name": model.name,
        "source_query": model.question,
        "content": None if detail == "metadata" else model.text,
        "tags": model.tags,
        "max_tokens": model.max_tokens,
        "trigger": {"refresh_after_consolidation": True},
        "version": model.version,
        "mode": model.mode,
        "is_stale": model.stale,
        "note": staleness(model),
        "last_refreshed_at": model.written_at,
        "last_checked_at": model.checked_at,
        "created_at": model.created_at,
    }
