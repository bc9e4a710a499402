"""Creating a bank, and setting what guides it."""

from dataclasses import replace

from keepwell.arguments import Arguments, Label, QueryText
from keepwell.operations.templates import template, templates
from keepwell.policy import Policy
from keepwell.reflection import directives, mental_models
from keepwell.reflection.directives import NewDirective
from keepwell.reflection.mental_models import NewModel
from keepwell.secrets.masking import CLEAN_MARK, Masker
from keepwell.services import Services
from keepwell.store import banks, rows
from keepwell.store.banks import Writer
from keepwell.store.records import Bank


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
