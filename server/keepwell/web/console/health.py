"""Doctor's findings, jobs and maintenance reports."""

from starlette.requests import Request
from starlette.responses import Response

from keepwell.maintenance import steps as maintenance
from keepwell.maintenance.doctor.examination import examine
from keepwell.store import jobs, overview, upkeep
from keepwell.text.plurals import count
from keepwell.web.console.addresses import HOME
from keepwell.web.console.paging import PAGE_SIZE, Paged
from keepwell.web.console.rendering import render
from keepwell.web.console.routing import Pages, Visit
from keepwell.web.requests import services_of

pages = Pages()

LATEST_REPORTS = 14


@pages.on("GET", f"{HOME}/doctor")
async def doctor_page(request: Request) -> Response:
    return render(request, "doctor", diagnosis=await examine(services_of(request)))


@pages.in_bank("GET", "doctor")
async def bank_doctor_page(visit: Visit) -> Response:
    return visit.page("doctor", diagnosis=await examine(visit.services, visit.bank.name))


@pages.in_bank("GET", "health")
async def health_page(visit: Visit) -> Response:
    """Shows what doctor last stored, since a full check loads every model and reads the whole bank."""
    bank, query = visit.bank, visit.query(Paged)
    async with visit.services.database.read() as db:
        findings = await overview.findings(db, bank.id)
        waiting, total = await jobs.page(db, bank.id, None, PAGE_SIZE, query.offset)
        reports, _ = await upkeep.reports(db, bank.id, LATEST_REPORTS)
    return visit.page(
        "health",
        findings=findings,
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
