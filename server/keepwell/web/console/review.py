"""What waits for a person: open conflicts and held digests."""

from dataclasses import dataclass
from typing import Literal

from starlette.responses import Response

from keepwell.arguments import Arguments
from keepwell.digests import review
from keepwell.operations.records import ObservationRecord, observation_record
from keepwell.store import observations, overview
from keepwell.store.database import Session
from keepwell.store.records import Bank
from keepwell.text.plurals import count
from keepwell.web.console.addresses import bank_url, within_console
from keepwell.web.console.paging import PAGE_SIZE, Paged
from keepwell.web.console.rendering import redirect
from keepwell.web.console.routing import Pages, Visit, form_of
from keepwell.web.console.sources import Quote, quotes

pages = Pages()

HELD_SHOWN = 5


@dataclass(frozen=True)
class Side:
    belief: ObservationRecord
    latest: Quote | None


@dataclass(frozen=True)
class OpenConflict:
    sides: list[Side]
    reason: str


class Verdict(Arguments):
    action: Literal["approve", "reject", "undo"]
    item: int | None = None  # or else all of them
    back: str | None = None


@pages.in_bank("GET", "review")
async def review_page(visit: Visit) -> Response:
    services, bank, query = visit.services, visit.bank, visit.query(Paged)
    async with services.database.read() as db:
        conflicts = await _conflicts(db, bank, query.offset)
    held, _ = await review.list_digests(services, bank.name, "held", HELD_SHOWN)
    return visit.page(
        "review",
        conflicts=conflicts,
        held=[await review.show(services, bank.name, digest.id) for digest in held],
        pager=query.pager(visit.request, visit.attention.conflicts),
    )


async def _conflicts(db: Session, bank: Bank, offset: int) -> list[OpenConflict]:
    pairs = await overview.conflicts(db, bank.id, PAGE_SIZE, offset)
    beliefs = await observations.get(db, bank.id, {number for pair in pairs for number in pair})
    evidence = await observations.evidence_for(db, bank.id, beliefs)
    said = [[item for item in found if not item.echo and not item.retired_at] for found in evidence.values()]
    latest = {q.evidence.observation: q for q in await quotes(db, bank, [own[-1] for own in said if own])}
    reasons = await overview.reasons_contested(db, bank.id, list(beliefs))
    return [
        OpenConflict(
            [Side(observation_record(bank, beliefs[number]), latest.get(number)) for number in pair],
            reasons.get(pair[1], ""),
        )
        for pair in pairs
        if beliefs.keys() >= set(pair)
    ]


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
    services, name, form = visit.services, visit.bank.name, await form_of(visit.request, Verdict)
    positions = [] if form.item is None else [form.item]
    if form.action == "approve":
        kept = (await review.approve(services, name, visit.record)).kept
        notice = f"Approved. The bank has gained {count(kept, 'memory')}."
    elif form.action == "reject":
        await review.reject(services, name, visit.record, positions)
        notice = "Rejected. No later digest will bring it back."
    else:
        undone = await review.undo(services, name, visit.record, positions)
        notice = f"Undone. What it had superseded holds again. {undone.erased.note or ''}".strip()
    return redirect(visit.request, within_console(form.back, bank_url(name, "review")), notice)
