"""The list of banks, and one bank at a glance."""

from starlette.requests import Request
from starlette.responses import Response

from keepwell.lookup import linked_banks
from keepwell.operations.banks import list_banks
from keepwell.operations.records import observation_record
from keepwell.policy import policy_of
from keepwell.store import observations, overview
from keepwell.store.database import Session
from keepwell.store.records import Bank
from keepwell.web.console.addresses import HOME
from keepwell.web.console.charts import Bar, Periods, activity_bars
from keepwell.web.console.paging import PAGE_SIZE, Filtered
from keepwell.web.console.rendering import render
from keepwell.web.console.routing import Pages, Visit
from keepwell.web.requests import query_of, services_of

pages = Pages()

RECENT_BELIEFS = 7


@pages.on("GET", HOME)
async def banks_page(request: Request) -> Response:
    services, query = services_of(request), query_of(request, Filtered)
    every = await list_banks(services)
    found = [bank for bank in every if query.q.lower() in f"{bank.name} {bank.title}".lower()]
    found.sort(key=lambda bank: bank.written_at or bank.created_at, reverse=True)
    shown, month = found[query.offset :][:PAGE_SIZE], Periods.since(None)
    async with services.database.read() as db:
        waiting = await overview.attention(db, [bank.id for bank in shown])
        rows = [(bank, waiting[bank.id], await _activity(db, bank, month)) for bank in shown]
    pager = query.pager(request, len(found))
    return render(request, "banks", rows=rows, any_banks=bool(every), query=query, pager=pager)


@pages.in_bank("GET")
async def overview_page(visit: Visit) -> Response:
    services, bank = visit.services, visit.bank
    async with services.database.read() as db:
        totals = await overview.totals(db, bank.id)
        periods = Periods.since(await overview.first_said(db, bank.id))
        bars = await _activity(db, bank, periods)
        recent = await observations.get(db, bank.id, await overview.last_changed(db, bank.id, RECENT_BELIEFS))
        findings = await overview.findings(db, bank.id)
        linked = await linked_banks(services, db, bank)
    return visit.page(
        "overview",
        totals=totals,
        periods=periods,
        bars=bars,
        recent=[observation_record(bank, belief) for belief in recent.values()],
        findings=findings,
        linked=linked,
        policy=policy_of(bank),
    )


async def _activity(db: Session, bank: Bank, periods: Periods) -> list[Bar]:
    values = await overview.activity(db, bank.id, periods.start, periods.step, periods.count)
    return activity_bars(periods, values)
