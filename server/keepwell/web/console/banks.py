"""The pages on whole banks: their list, and each one's overview, health and ways to connect."""

import json

from starlette.requests import Request
from starlette.responses import Response

from keepwell.agents.connect.catalog import AGENTS, NAME
from keepwell.maintenance import progress
from keepwell.maintenance import steps as maintenance
from keepwell.maintenance.doctor.examination import examine, health_of
from keepwell.operations import overview
from keepwell.operations.banks import page_of_banks
from keepwell.policy import policy_of
from keepwell.services import Services
from keepwell.store.records import Bank
from keepwell.text.plurals import count
from keepwell.web.console.addresses import HOME
from keepwell.web.console.charts import Bar, Periods, activity_bars
from keepwell.web.console.rendering import render
from keepwell.web.console.routing import PAGE_SIZE, Filtered, Paged, Pages, Visit
from keepwell.web.requests import query_of, services_of

pages = Pages()

LATEST_REPORTS = 14


@pages.on("GET", HOME)
async def banks_page(request: Request) -> Response:
    services, query = services_of(request), query_of(request, Filtered)
    found, total = await page_of_banks(services, query.q, PAGE_SIZE, query.offset, by_use=True)
    any_banks = total or (await page_of_banks(services, "", 0, 0))[1]
    shown = await overview.glances(services, found)
    month = Periods.since(None)
    rows = [(each.bank, each.attention, await _activity(services, each.bank, month)) for each in shown]
    pager = query.pager(request, total)
    return render(request, "banks", rows=rows, any_banks=any_banks, query=query, pager=pager)


@pages.in_bank("GET")
async def overview_page(visit: Visit) -> Response:
    services, bank = visit.services, visit.bank
    summary = await overview.summary(services, bank)
    periods = Periods.since(await overview.first_said(services, bank))
    bars = await _activity(services, bank, periods)
    return visit.page("overview", **vars(summary), periods=periods, bars=bars, policy=policy_of(bank))


async def _activity(services: Services, bank: Bank, periods: Periods) -> list[Bar]:
    values = await overview.activity(services, bank, periods.start, periods.step, periods.count)
    return activity_bars(periods, values)


@pages.on("GET", f"{HOME}/doctor")
async def doctor_page(request: Request) -> Response:
    return render(request, "doctor", diagnosis=await examine(services_of(request)))


@pages.in_bank("GET", "doctor")
async def bank_doctor_page(visit: Visit) -> Response:
    return visit.page("doctor", diagnosis=await examine(visit.services, visit.bank.name))


@pages.in_bank("GET", "health")
async def health_page(visit: Visit) -> Response:
    services, name, query = visit.services, visit.bank.name, visit.query(Paged)
    health = await health_of(services, visit.bank)
    waiting, total = await progress.list_jobs(services, name, None, PAGE_SIZE, query.offset)
    reports, _ = await progress.list_reports(services, name, LATEST_REPORTS, 0)
    return visit.page(
        "health",
        health=health,
        jobs=waiting,
        pager=query.pager(visit.request, total),
        reports=reports,
        steps=list(maintenance.STEPS),
    )


@pages.in_bank("POST", "maintain")
async def maintain_bank(visit: Visit) -> Response:
    report = await maintenance.maintain(visit.services, visit.bank)
    failed = sum(done is None for done in report.steps.values())
    outcome = (
        f"{count(failed, 'step')} failed; the server's log says why." if failed else "Its report is below."
    )
    return visit.done("health", f"Maintenance has run. {outcome}")


@pages.in_bank("GET", "connect")
async def connect_page(visit: Visit) -> Response:
    base, needs_key = str(visit.request.base_url).rstrip("/"), visit.services.settings.needs_key
    endpoint = f"{base}/mcp/{visit.bank.name}/"
    headers = {"headers": {"Authorization": "Bearer kw_..."}} if needs_key else {}
    return visit.page(
        "connect",
        agents=list(AGENTS.values()),
        base=base,
        endpoint=endpoint,
        needs_key=needs_key,
        mcp_json=json.dumps({"mcpServers": {NAME: {"type": "http", "url": endpoint, **headers}}}, indent=2),
    )
