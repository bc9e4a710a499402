"""Administering banks: finding, creating, configuring, counting, renaming and deleting them, and their templates."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from keepwell.arguments import Arguments, Label, QueryText
from keepwell.exceptions import Conflict, InvalidInput
from keepwell.lookup import empty_hint, require
from keepwell.policy import Policy
from keepwell.reflection import directives, mental_models
from keepwell.reflection.directives import NewDirective
from keepwell.reflection.mental_models import NewModel
from keepwell.secrets.masking import CLEAN_MARK, Masker
from keepwell.services import Services
from keepwell.store import bank_indexes, banks, inference, keys, overview, rows
from keepwell.store.banks import Writer
from keepwell.store.inference import Usage
from keepwell.store.overview import Counts
from keepwell.store.records import Bank
from keepwell.text.bank_names import check_bank_name

_PACKAGE = Path(__file__).resolve().parents[1]
# The wheel holds a copy of the repository's banks/ folder.
FOLDERS = (_PACKAGE / "templates", _PACKAGE.parents[1] / "banks")


async def list_banks(services: Services) -> list[Bank]:
    async with services.database.read() as db:
        return [bank for bank in await banks.every(db) if services.caller.sees(bank.name)]


async def page_of_banks(
    services: Services, containing: str, limit: int, offset: int, *, by_use: bool = False
) -> tuple[list[Bank], int]:
    async with services.database.read() as db:
        return await banks.page(db, services.caller.banks, containing, limit, offset, by_use=by_use)


async def get_bank(services: Services, name: str) -> Bank:
    async with services.database.read() as db:
        return await require(services, db, name)


async def rename(services: Services, name: str, new_name: str) -> None:
    services.caller.require("admin", check_bank_name(new_name))
    async with services.writing(name, "rename") as writer:
        writer.subject = new_name
        bank, taken = writer.bank, await banks.find(writer.db, new_name)
        if taken and taken.id != bank.id:
            raise Conflict(f"A bank named '{taken.name}' already exists. Choose another name.")
        await banks.update(writer.db, replace(bank, name=new_name))
        await keys.follow_rename(writer.db, name, new_name)


async def delete(services: Services, name: str) -> int:
    """Erase a bank with all that it holds, and count the memories that went."""
    async with services.writing(name, "delete bank") as writer:
        await banks.delete(writer.db, writer.bank.id)
    async with services.database.read() as db:
        await bank_indexes.drop(db, writer.bank.id)
    return writer.bank.memory_count


def templates() -> dict[str, dict[str, Any]]:
    folder = next((folder for folder in FOLDERS if folder.is_dir()), FOLDERS[0])
    return {path.stem: tomllib.loads(path.read_text("utf-8")) for path in sorted(folder.glob("*.toml"))}


def template(name: str) -> dict[str, Any]:
    shipped = templates()
    if name.lower() not in shipped:
        raise InvalidInput(f"There is no template {name!r}. The templates are: {', '.join(shipped)}.")
    return shipped[name.lower()]


class Configuration(Arguments):
    """What is left out stays as it is. A template is one of these in TOML, and what is given goes over it."""

    name: Label | None = None
    mission: QueryText | None = None
    policy: Policy | None = None
    directives: list[NewDirective] = []
    mental_models: list[NewModel] = []
    template: Label | None = None


async def configure(services: Services, name: str, wanted: Configuration) -> tuple[Bank, bool, Masker]:
    """The bank as it now is, whether it is new, and what was found of secrets."""
    layers = [Configuration.parse(template(wanted.template)), wanted] if wanted.template else [wanted]
    async with services.writing(name, "configure", create=True) as writer:
        for policy in filter(None, (layer.policy for layer in layers)):
            if not writer.created:
                services.caller.require("admin")
            changed = writer.bank.policy | policy.model_dump(exclude_unset=True)
            writer.bank = replace(writer.bank, policy=changed)
            await rows.remove(writer.db, "marks", writer.bank.id, "name", [CLEAN_MARK])
        if wanted.template and _has_own_mission(writer.bank):
            layers[0] = layers[0].model_copy(update={"mission": None})
        masker = Masker(writer.bank)
        for layer in layers:
            await _apply(writer, layer, masker)
        await banks.update(writer.db, writer.bank)
    return writer.bank, writer.created, masker


def _has_own_mission(bank: Bank) -> bool:
    """Whether somebody wrote the bank's mission, so that no template could bring it back."""
    shipped = {table["mission"].strip() for table in templates().values()}
    return bool(bank.mission) and bank.mission.strip() not in shipped


async def _apply(writer: Writer, wanted: Configuration, masker: Masker) -> None:
    bank = writer.bank
    title, mission = masker.optional(wanted.name, "name"), masker.optional(wanted.mission, "mission")
    writer.bank = replace(bank, title=title or bank.title, mission=mission or bank.mission)
    for directive in wanted.directives:
        await directives.add_with(writer, directive, masker)
    for model in wanted.mental_models:
        await mental_models.define_with(writer, model, masker)


@dataclass(frozen=True)
class Stats:
    bank: Bank | None
    counts: Counts
    llm_today: Usage
    llm_total: Usage
    llm_error: str | None  # of its latest call
    note: str | None = None


async def stats(services: Services, name: str) -> Stats:
    async with services.database.read() as db:
        bank = await banks.find(db, name)
        counts = await overview.counts(db, bank.id if bank else 0)
        usage = await inference.usage(db, bank.id if bank else 0)
        return Stats(bank, counts, *usage, None if bank else await empty_hint(services, db, name, None))
