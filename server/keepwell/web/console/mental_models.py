"""Mental models, and how each version differs from an earlier one."""

from contextlib import suppress

from starlette.responses import Response

from keepwell.answers import sentences
from keepwell.arguments import Arguments
from keepwell.exceptions import NotFound
from keepwell.reflection import mental_models
from keepwell.reflection.mental_models import NewModel
from keepwell.web.console.marking import differences
from keepwell.web.console.routing import Pages, Visit, form_of

pages = Pages()


class VersionQuery(Arguments):
    version: int | None = None
    against: int | None = None


class ModelForm(NewModel):
    confirmed: bool = False


@pages.in_bank("GET", "mental-models")
async def mental_models_page(visit: Visit) -> Response:
    found = await mental_models.listed(visit.services, visit.bank.name)
    return visit.page("mental_models", models=[model for _, model in found])


@pages.in_bank("POST", "mental-models")
async def define_model(visit: Visit) -> Response:
    form = await form_of(visit.request, ModelForm)
    if not form.confirmed:
        with suppress(NotFound):
            _, model = await mental_models.get(visit.services, visit.bank.name, form.id or form.name)
            return visit.page("redefine", model=model, form=form)
    defined = await mental_models.define(visit.services, visit.bank.name, form)
    masked = f"Masked: {', '.join(defined.masker.redacted)}." if defined.masker.redacted else None
    return visit.done(
        "mental-models", sentences("Saved. Its answer is written in the background.", masked) or ""
    )


@pages.in_bank("GET", "mental-models/{id}")
async def mental_model_page(visit: Visit) -> Response:
    query = visit.query(VersionQuery)
    _, model = await mental_models.get(visit.services, visit.bank.name, visit.record)
    versions = await mental_models.history(visit.services, visit.bank.name, visit.record)
    numbered = {each.version: each for each in versions}
    shown = numbered.get(query.version or 0) or next(iter(versions), None)
    earlier = [each for each in versions if shown and each.version < shown.version]
    base = next((each for each in earlier if each.version == query.against), next(iter(earlier), None))
    return visit.page(
        "mental_model",
        model=model,
        staleness=mental_models.staleness(model),
        versions=versions,
        shown=shown,
        earlier=earlier,
        base=base,
        lines=differences(base.text, shown.text) if base and shown else [],
    )


@pages.in_bank("POST", "mental-models/{id}/refresh")
async def refresh_model(visit: Visit) -> Response:
    await mental_models.refresh(visit.services, visit.bank.name, visit.record)
    return visit.done(f"mental-models/{visit.record}", "It is being rewritten. Reload in a moment.")
