"""The `retain` tool: one item or one standing question, for this bank or a linked one."""

from pydantic import Field

from keepwell.bank import mental_models
from keepwell.bank.arguments import Label
from keepwell.bank.intake import Item
from keepwell.bank.links import chosen_bank
from keepwell.bank.mental_models import NewModel
from keepwell.bank.retain import Retained, retain
from keepwell.bank.services import Services
from keepwell.exceptions import InvalidInput


class RetainRequest(Item):
    mental_model: Label | None = Field(
        None, description="A name. `content` is then a standing question, whose answer brief keeps current."
    )
    bank: Label | None = Field(None, description="A linked bank to save to, such as the user's personal one.")


async def retain_one(services: Services, name: str, request: RetainRequest) -> Retained:
    name = await chosen_bank(services, name, request.bank)
    if request.mental_model:
        return await _define(services, name, request)
    item = Item.model_construct(**{field: getattr(request, field) for field in Item.model_fields})
    return await retain(services, name, [item])


async def _define(services: Services, name: str, request: RetainRequest) -> Retained:
    for argument in ("document_id", "replaces"):
        if getattr(request, argument):
            raise InvalidInput(f"`{argument}` does not go with `mental_model`. Leave one of them out.")
    wanted = {"name": request.mental_model, "source_query": request.content, "tags": request.tags}
    defined = await mental_models.define(services, name, NewModel.parse(wanted))
    return Retained(
        status="stored" if defined.operation else "duplicate",
        memory_ids=[defined.id],
        redacted=defined.screen.redacted,
        note="A mental model: its answer is written in the background. Read it by name, or in brief.",
    )
