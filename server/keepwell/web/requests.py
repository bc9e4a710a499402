"""Reading a request and writing its answer."""

import json
from dataclasses import replace
from datetime import datetime
from typing import Any, TypeVar

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import JSONResponse

from keepwell.arguments import Arguments
from keepwell.exceptions import InvalidInput, NotFound
from keepwell.services import Services
from keepwell.text.bank_names import check_bank_name

A = TypeVar("A", bound=Arguments)

BUG = "Keepwell hit a bug, and stored nothing of this call. The server's log has the details."


class Paging(Arguments):
    limit: int = Field(100, ge=0, le=1000)
    offset: int = Field(0, ge=0, lt=2**31)


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return json.dumps(content, ensure_ascii=False, separators=(",", ":"), default=_jsonable).encode(
            errors="replace"
        )


def _jsonable(value: Any) -> Any:
    return dict(value) if isinstance(value, BaseModel) else datetime.isoformat(value)


def services_of(request: Request) -> Services:
    """The services, as this request's caller."""
    services: Services = request.app.state.services
    return replace(services, caller=request.state.caller)


def bank_of(request: Request) -> str:
    """The bank in the path. Only `/mcp` has none there, and takes it from a header."""
    name = request.path_params.get("bank") or request.headers.get("x-bank-id")
    if not name:
        raise NotFound("No bank was named. Send POST to /mcp/<bank_id>/, or name it in the header X-Bank-Id.")
    return check_bank_name(name)


async def body_of(request: Request, arguments: type[A]) -> A:
    try:
        return arguments.parse(json.loads(await request.body() or b"{}"))
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"The request's body is not JSON in UTF-8: {error}.") from None


def query_of(request: Request, arguments: type[A]) -> A:
    given = {name: request.query_params.getlist(name) for name in request.query_params}
    return arguments.parse({name: values if len(values) > 1 else values[0] for name, values in given.items()})


def page(items: list[Any], total: int, paging: Paging) -> dict[str, Any]:
    return {"items": items, "total": total, "limit": paging.limit, "offset": paging.offset}
