"""Routes for doctor, maintenance and its reports, jobs, and the progress of a request's background work."""

from dataclasses import asdict
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from keepwell.arguments import MAX_ITEMS, Arguments
from keepwell.maintenance import progress, steps
from keepwell.maintenance.doctor.examination import examine
from keepwell.operations.banks import get_bank
from keepwell.store.records import Job
from keepwell.web.requests import Paging, page
from keepwell.web.rest import shapes
from keepwell.web.rest.routing import BANK, Call, Endpoints

endpoints = Endpoints()

OPERATION = BANK + "/operations/{id:path}"
NO = ("false", "False")


class JobQuery(Paging):
    state: Literal["all", "pending", "failed"] = "all"


class Retry(Arguments):
    ids: list[Annotated[int, Field(ge=0, lt=2**63)]] = Field(
        [], max_length=MAX_ITEMS, description="The jobs to retry. Default: all that have failed."
    )


def job_json(job: Job) -> dict[str, Any]:
    return {
        "id": job.id,
        "kind": job.kind,
        "state": "failed" if job.failed else "pending",
        "records": len(job.records),
        "operation_id": job.operation,
        "attempts": job.attempts,
        "error": job.error,
        "created_at": job.created_at,
        "due_at": None if job.failed else job.due_at,
    }


@endpoints.on("GET", "/v1/default/doctor", gives=shapes.Diagnosis)
async def doctor(call: Call, _: Arguments) -> Any:
    """Check the server and every bank that the key opens."""
    return (await examine(call.services)).as_json()


@endpoints.on("GET", BANK + "/doctor", gives=shapes.Diagnosis)
async def bank_doctor(call: Call, _: Arguments) -> Any:
    """Check the server and one bank."""
    return (await examine(call.services, call.bank)).as_json()


@endpoints.on("GET", BANK + "/jobs", JobQuery, gives=shapes.Page[shapes.Job])
async def list_jobs(call: Call, query: JobQuery) -> Any:
    """List the background work that is waiting or has failed, failures first."""
    failed = None if query.state == "all" else query.state == "failed"
    found, total = await progress.list_jobs(call.services, call.bank, failed, query.limit, query.offset)
    return page(list(map(job_json, found)), total, query)


@endpoints.on("POST", BANK + "/jobs/retry", Retry, gives=shapes.JobsRetried)
async def retry_jobs(call: Call, body: Retry) -> Any:
    """Run failed jobs again."""
    return {"retried": await progress.retry_jobs(call.services, call.bank, body.ids)}


@endpoints.on("POST", BANK + "/maintain", gives=shapes.Maintained)
async def maintain(call: Call, _: Arguments) -> Any:
    """Run maintenance now, and give its report. What it queues is done when `pending_operations` is 0."""
    bank = await get_bank(call.services, call.bank)
    return {"bank_id": bank.name, **asdict(await steps.maintain(call.services, bank))}


@endpoints.on("GET", BANK + "/reports", Paging, gives=shapes.Page[shapes.MaintenanceReport])
async def list_reports(call: Call, paging: Paging) -> Any:
    """List the reports of maintenance, newest first."""
    found, total = await progress.list_reports(call.services, call.bank, paging.limit, paging.offset)
    return page(list(map(asdict, found)), total, paging)


class OperationQuery(Arguments):
    harmless: ClassVar = {"include_payload": NO}


class OperationsQuery(Paging):
    harmless: ClassVar = {"exclude_parents": None}  # no operation has children

    status: progress.State | None = None


def _operation(operation: progress.Operation) -> dict[str, Any]:
    request = operation.request
    kind = "retain" if request.memories else "refresh_mental_model"
    return {
        "id": request.key,
        "operation_id": request.key,
        "task_type": kind,
        "operation_type": kind,
        "status": operation.state,
        "items_count": len(request.memories),
        "created_at": request.stored_at,
        "error_message": operation.error,
        "retry_count": max([0, *(job.attempts - 1 for job in operation.jobs)]),
    }


@endpoints.on("GET", BANK + "/operations", OperationsQuery, gives=shapes.OperationList)
async def list_operations(call: Call, query: OperationsQuery) -> Any:
    """List operations, newest first."""
    found, total = await progress.list_operations(
        call.services, call.bank, query.status, query.limit, query.offset
    )
    return {
        "bank_id": call.bank,
        "operations": list(map(_operation, found)),
        "total": total,
        "limit": query.limit,
        "offset": query.offset,
    }


@endpoints.on("GET", OPERATION, OperationQuery, gives=shapes.Operation | shapes.UnknownOperation)
async def get_operation(call: Call, _: OperationQuery) -> Any:
    """Show whether an operation is pending, processing, completed, failed, cancelled or not_found."""
    found = await progress.find_operation(call.services, call.bank, call.path["id"])
    return _operation(found) if found else {"operation_id": call.path["id"], "status": "not_found"}


@endpoints.on("DELETE", OPERATION, gives=shapes.OperationChanged)
async def cancel_operation(call: Call, _: Arguments) -> Any:
    """Cancel the LLM's work and the refreshes that an operation has left. Its text stays, and is indexed."""
    await progress.cancel_operation(call.services, call.bank, call.path["id"])
    message = "Cancelled. Any text that it stored stays, and is still indexed."
    return {"success": True, "message": message, "operation_id": call.path["id"]}


@endpoints.on("POST", OPERATION + "/retry", gives=shapes.OperationChanged)
async def retry_operation(call: Call, _: Arguments) -> Any:
    """Run the rest of a failed or cancelled operation."""
    await progress.retry_operation(call.services, call.bank, call.path["id"])
    return {"success": True, "message": "Queued again.", "operation_id": call.path["id"]}
