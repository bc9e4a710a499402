"""Revising and forgetting."""

from starlette.responses import Response

from keepwell.answers import sentences
from keepwell.exceptions import InvalidInput
from keepwell.operations.forget import ForgetRequest, forget
from keepwell.operations.read import ReadRequest, read
from keepwell.operations.revise import Action, Revised, ReviseRequest, revise
from keepwell.store.ids import ID
from keepwell.text.plurals import count
from keepwell.web.console.addresses import bank_url, record_url, within_console
from keepwell.web.console.entrance import Returning
from keepwell.web.console.rendering import redirect
from keepwell.web.console.routing import Pages, Visit, form_of

pages = Pages()

PREVIEW_TOKENS = 100_000  # a memory's metadata alone may take several thousand
DONE: dict[Action, str] = {
    "confirm": "Confirmed.",
    "correct": "Corrected.",
    "retract": "Retracted. Its history is kept, and it can be restored.",
    "restore": "Restored.",
    "pin": "Pinned. It is now in every brief.",
    "unpin": "Unpinned.",
}


class ReviseForm(ReviseRequest, Returning):
    pass


class ForgetForm(ForgetRequest, Returning):
    confirmed: bool = False


@pages.in_bank("POST", "revise")
async def revise_record(visit: Visit) -> Response:
    name, form = visit.bank.name, await form_of(visit.request, ReviseForm)
    revised = await revise(visit.services, name, form)
    result = record_url(name, revised.id) or bank_url(name)
    # From a record's own page, go on to the record that the action left: a correction is a new belief.
    back = result if form.id in _path(form.back) else within_console(form.back, result)
    return redirect(visit.request, back, _outcome(form.action, revised))


def _outcome(action: Action, revised: Revised) -> str | None:
    moved = {"superseded": revised.superseded, "restored": revised.restored, "in conflict": revised.conflicts}
    return sentences(
        DONE[action],
        *(f"Now {status}: {count(len(found), 'other belief')}." for status, found in moved.items() if found),
        f"Masked: {', '.join(revised.redacted)}." if revised.redacted else None,
        revised.note,
    )


@pages.in_bank("GET", "forget")
async def confirm_forgetting(visit: Visit) -> Response:
    visit.services.caller.require("write", visit.bank.name)
    return await _ask(visit, visit.query(ForgetForm))


async def _ask(visit: Visit, form: ForgetForm) -> Response:
    page = await read(visit.services, visit.bank.name, ReadRequest(id=form.id, max_tokens=PREVIEW_TOKENS))
    if page.record["type"] == "entity":
        raise InvalidInput("An entity goes with the last memory that names it. Forget those instead.")
    plan = await forget(visit.services, visit.bank.name, form, dry_run=True)
    back = within_console(form.back, bank_url(visit.bank.name))
    return visit.page("forget", record=page.record, plan=plan, back=back)


@pages.in_bank("POST", "forget")
async def forget_record(visit: Visit) -> Response:
    form = await form_of(visit.request, ForgetForm)
    if not form.confirmed:
        return await _ask(visit, form)
    gone = await forget(visit.services, visit.bank.name, form)
    notice = sentences(
        "Forgotten.",
        f"Erased: {count(gone.memories, 'memory')} and {count(gone.beliefs, 'belief')}."
        if gone.memories or gone.beliefs
        else None,
        f"Now restored: {count(len(gone.restored), 'belief')}." if gone.restored else None,
        gone.note,
    )
    # A record's page may have gone with it.
    back = None if ID.search(_path(form.back)) else form.back
    return redirect(visit.request, within_console(back, bank_url(visit.bank.name)), notice)


def _path(address: str | None) -> str:
    return (address or "").partition("?")[0]
