"""Directives: standing instructions from a bank's owner, for its LLM and for the agent that reads a brief."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from pydantic import Field

from keepwell.arguments import Arguments, Label, Tags
from keepwell.exceptions import NotFound, TooLarge
from keepwell.reflection.reading import Reader
from keepwell.secrets.masking import Masker
from keepwell.services import Services
from keepwell.store import directives
from keepwell.store.banks import Writer
from keepwell.store.database import Session
from keepwell.store.directives import Directive
from keepwell.store.ids import number_of, public_id
from keepwell.store.records import Bank

# They go into every prompt.
MAX_DIRECTIVES = 100
MAX_LENGTH = 4000


class DirectiveChange(Arguments):
    """What is left out stays as it is."""

    name: Label | None = None
    content: str | None = Field(None, max_length=MAX_LENGTH)
    priority: int | None = Field(None, ge=-(2**31), lt=2**31)
    is_active: bool | None = None
    tags: Tags | None = None


class NewDirective(DirectiveChange):
    name: Label
    content: str = Field(max_length=MAX_LENGTH)


async def add(services: Services, name: str, wanted: NewDirective) -> tuple[Bank, Directive, Masker]:
    async with services.writing(name, "add directive", create=True) as writer:
        masker = Masker(writer.bank)
        return writer.bank, await add_with(writer, wanted, masker), masker


async def add_with(writer: Writer, wanted: NewDirective, masker: Masker) -> Directive:
    """One with the same name and tags is replaced, so a retry or a template applied again adds nothing."""
    present = await directives.every(writer.db, writer.bank.id)
    identity = (masker.name(wanted.name, "name"), masker.tags(wanted.tags or []))
    before = next((each for each in present if (each.name, each.tags) == identity), None)
    if before is None and len(present) >= MAX_DIRECTIVES:
        raise TooLarge(f"A bank holds {MAX_DIRECTIVES} directives at most. Delete one first.")
    blank = Directive(writer.number(), "", "", 0, True, [], writer.now, writer.now)
    return await _save(writer, before or blank, wanted, masker)


async def change(
    services: Services, name: str, id_: str, wanted: DirectiveChange
) -> tuple[Bank, Directive, Masker]:
    async with services.writing(name, "change directive") as writer:
        before, masker = await _find(writer.db, writer.bank, id_), Masker(writer.bank)
        return writer.bank, await _save(writer, before, wanted, masker), masker


async def _save(writer: Writer, before: Directive, wanted: DirectiveChange, masker: Masker) -> Directive:
    after = replace(
        before,
        name=masker.name(wanted.name, "name") if wanted.name else before.name,
        content=masker.optional(wanted.content, "content") or before.content,
        priority=before.priority if wanted.priority is None else wanted.priority,
        is_active=before.is_active if wanted.is_active is None else wanted.is_active,
        tags=masker.tags(wanted.tags) if wanted.tags else before.tags,
        updated_at=writer.now,
    )
    await directives.save(writer.db, writer.bank.id, after)
    writer.subject = public_id(writer.bank, "dir", after.id)
    return after


async def delete(services: Services, name: str, id_: str) -> None:
    async with services.writing(name, "delete directive") as writer:
        found = await _find(writer.db, writer.bank, id_)
        writer.subject = public_id(writer.bank, "dir", found.id)
        await directives.delete(writer.db, writer.bank.id, found.id)


async def applying(db: Session, bank: Bank, tags: Sequence[str] | None) -> list[Directive]:
    """The active ones that are untagged or share one of these tags. With None, all the active ones."""
    return [
        directive
        for directive in await directives.every(db, bank.id)
        if directive.is_active and (tags is None or not directive.tags or set(tags) & set(directive.tags))
    ]


async def _find(db: Session, bank: Bank, id_: str) -> Directive:
    number = number_of(bank, "dir", id_)
    for directive in await directives.every(db, bank.id):
        if directive.id == number:
            return directive
    raise NotFound(f"Bank '{bank.name}' has no directive {id_[:80]!r}. GET its /directives for their ids.")


_reader = Reader(directives.every, _find)
listed, get = _reader.listed, _reader.get


def record(bank: Bank, directive: Directive) -> dict[str, Any]:
    """A directive as the REST routes show it."""
    return asdict(directive) | {"id": public_id(bank, "dir", directive.id), "bank_id": bank.name}
