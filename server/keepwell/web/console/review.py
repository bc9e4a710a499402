"""What a person decides: the conflicts, doubts and digests under review, and the forms that revise and forget."""

from typing import Literal

from pydantic import Field
from starlette.responses import Response

from keepwell.answers import sentences
from keepwell.digests import review
from keepwell.exceptions import Conflict, InvalidInput, NotFound
from keepwell.operations import listing, overview
from keepwell.operations.erasure import Forgotten
from keepwell.operations.forget import ForgetRequest, forget
from keepwell.operations.links import home_of
from keepwell.operations.read import ReadRequest, read
from keepwell.operations.revise import Action, Revised, ReviseRequest, revise
from keepwell.store.ids import ID
from keepwell.text.plurals import count
from keepwell.vocabulary import Status
from keepwell.web.console.addresses import bank_url, record_url, within_console
from keepwell.web.console.entrance import Returning
from keepwell.web.console.rendering import redirect
from keepwell.web.console.routing import PAGE_SIZE, Paged, Pages, Visit, form_of

pages = Pages()

HELD_SHOWN = 5

PREVIEW_TOKENS = 100_000  # a memory's metadata alone may take several thousand
DONE: dict[Action, str] = {
    "confirm": "Confirmed.",
    "correct": "Corrected.",
    "retract": "Retracted. Its history is kept, and it can be restored.",
    "restore": "Restored.",
    "done": "Marked as done.",
    "pin": "Pinned. It is now in every brief.",
    "unpin": "Unpinned.",
    "supersede": "Marked as outdated. Its history is kept, and it can be restored.",
    "separate": "Both are kept as true, and neither will end the other.",
}


class ReviewQuery(Paged):
    doubts: int = Field(1, ge=1, le=1_000_000)  # the page of doubts; `page` is that of conflicts


class Verdict(Returning):
    action: Literal["approve", "reject", "undo"]
    item: int | None = None  # or else all of them


@pages.in_bank("GET", "review")
async def review_page(visit: Visit) -> Response:
    services, bank, query = visit.services, visit.bank, visit.query(ReviewQuery)
    doubt_page = Paged(page=query.doubts)
    doubts, doubt_count = await overview.open_doubts(services, bank, PAGE_SIZE, doubt_page.offset)
    held, _ = await review.list_digests(services, bank.name, "held", HELD_SHOWN)
    return visit.page(
        "review",
        conflicts=await overview.open_conflicts(services, bank, PAGE_SIZE, query.offset),
        pager=query.pager(visit.request, visit.glance.attention.conflicts),
        held=[await review.show(services, bank.name, digest.id) for digest in held],
        doubts=doubts,
        doubt_pager=doubt_page.pager(visit.request, doubt_count, "doubts"),
    )


@pages.in_bank("GET", "digests")
async def digests_page(visit: Visit) -> Response:
    query = visit.query(Paged)
    found, total = await review.list_digests(visit.services, visit.bank.name, None, PAGE_SIZE, query.offset)
    return visit.page("digests", digests=found, pager=query.pager(visit.request, total))


@pages.in_bank("GET", "digests/{id}")
async def digest_page(visit: Visit) -> Response:
    return visit.page("digest", digest=await review.show(visit.services, visit.bank.name, visit.record))


@pages.in_bank("POST", "digests/{id}")
async def decide_digest(visit: Visit) -> Response:
    form = await form_of(visit.request, Verdict)
    try:
        notice = await _decide(visit, form)
    except (Conflict, NotFound):
        # A second click, or another tab, has been here first. `show` refuses a digest that never existed.
        digest = await review.show(visit.services, visit.bank.name, visit.record)
        is_item_gone = form.item is not None and all(item.position != form.item for item in digest.items)
        if is_item_gone:
            notice = "That statement is already out of the digest."
        elif digest.status == "applied" and form.action != "undo":
            notice = f"This digest is already approved. It gave the bank {count(digest.kept, 'memory')}."
        elif digest.status in ("rejected", "undone"):
            notice = f"This digest is already {digest.status}."
        else:
            raise
    return redirect(visit.request, within_console(form.back, bank_url(visit.bank.name, "review")), notice)


async def _decide(visit: Visit, form: Verdict) -> str | None:
    """Carry out the verdict, and say what happened."""
    services, name = visit.services, visit.bank.name
    positions = [] if form.item is None else [form.item]
    if form.action == "approve":
        approved = await review.approve(services, name, visit.record)
        return f"Approved. The bank has gained {count(approved.kept, 'memory')}."
    if form.action == "reject":
        await review.reject(services, name, visit.record, positions)
        return "Rejected. No later digest will bring it back."
    undone = await review.undo(services, name, visit.record, positions)
    return sentences("Undone.", _erasure_notice(undone.erased))


class ReviseForm(ReviseRequest, Returning):
    seen: Status | None = None  # the belief's status on the page that sent the form


class ForgetForm(ForgetRequest, Returning):
    confirmed: bool = False


@pages.in_bank("POST", "revise")
async def revise_record(visit: Visit) -> Response:
    name, form = visit.bank.name, await form_of(visit.request, ReviseForm)
    if form.seen:
        home = await home_of(visit.services, name, form.id)
        belief, _ = await listing.observation(visit.services, home, form.id)
        if belief.status != form.seen:
            notice = f"This belief has become {belief.status} since the page was loaded, so nothing more was changed."
            return redirect(visit.request, record_url(home, belief.id) or bank_url(name), notice)
    revised = await revise(visit.services, name, form)
    result = record_url(name, revised.id) or bank_url(name)
    # From a record's own page, go on to the record that the action left: a correction is a new belief.
    back = result if form.id in _path(form.back) else within_console(form.back, result)
    return redirect(visit.request, back, _outcome(form, revised))


def _outcome(form: ReviseForm, revised: Revised) -> str | None:
    moved = {"superseded": revised.superseded, "restored": revised.restored, "in conflict": revised.conflicts}
    return sentences(
        _headline(form, revised),
        *(f"Now {status}: {count(len(found), 'other belief')}." for status, found in moved.items() if found),
        f"Masked: {', '.join(revised.redacted)}." if revised.redacted else None,
        revised.note,
    )


def _headline(form: ReviseForm, revised: Revised) -> str:
    """What became of the belief, which is not always what was asked for."""
    holds = revised.status in ("active", "contested")
    if form.action == "supersede" and holds:
        return "Noted, but the belief still holds."
    if form.action == "correct" and revised.id == form.id:
        return "Saved. It says the same as the belief, which stays."
    if form.action in ("pin", "confirm", "restore", "correct") and revised.status and not holds:
        return f"Saved, but the belief is {revised.status}, so agents are not told that it holds."
    return DONE[form.action]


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
    notice = sentences("Forgotten.", _erasure_notice(gone))
    # A record's page may have gone with it.
    back = None if ID.search(_path(form.back)) else form.back
    return redirect(visit.request, within_console(back, bank_url(visit.bank.name)), notice)


def _erasure_notice(gone: Forgotten) -> str | None:
    return sentences(
        f"Erased: {count(gone.memories, 'memory')} and {count(gone.beliefs, 'belief')}."
        if gone.memories or gone.beliefs
        else None,
        f"Now restored: {count(len(gone.restored), 'belief')}." if gone.restored else None,
        gone.note,
    )


def _path(address: str | None) -> str:
    return (address or "").partition("?")[0]
