"""The progress of a request's background work."""

from typing import Any, ClassVar

from keepwell.arguments import Arguments
from keepwell.operations import operations
from keepwell.web.requests import Paging
from keepwell.web.rest.routing import BANK, Call, Endpoints

endpoints = Endpoints()

NO = ("false", "False")


class OperationQuery(Arguments):
    harmless: ClassVar = {"include_payload": NO}


class OperationsQuery(Paging):
    harmless: ClassVar = {"exclude_parents": None}  # no operation has children

    status: operations.State | None = None


def _shown(operation: operations.Operation) -> dict[str, Any]:
    request = operation.request
    kind = "retain" if request.memories else "refresh_mental_model"
    return {
        "id": request.key,
        "operation_id": request.key,
        "task_type": kind,
        "operation_type": kind,
        "status": operations.state_of(operation.jobs),
        "items_count": len(request.memories),
        "created_at": request.stored_at,
        "error_message": operation.error,
        "retry_count": max([0, *(job.attempts - 1 for job in operation.jobs)]),
    }


@endpoints.on("GET", BANK + "/operations", OperationsQuery)
async def list_operations(call: Call, query: OperationsQuery) -> Any:
    """List operations, newest first."""
    found, total = await operations.list_operations(
        call.services, call.bank, query.status, query.limit, query.offset
    )
    return {
        "bank_id": call.bank,
        "operations": list(map(_shown, found)),
        "total": total,
        "limit": query.limit,
        "offset": query.offset,
    }


@endpoints.on("GET", BANK + "/operations/{id:path}", OperationQuery)
async def get_operation(call: Call, _: OperationQuery) -> Any:
    """Show whether an operation is pending, processing, completed, failed or not_found."""
    found = await operations.find_operation(call.services, call.bank, call.path["id"])
    return _shown(found) if found else {"operation_id": call.path["id"], "status": "not_found"}
