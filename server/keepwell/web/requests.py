"""Reading a request and writing its answer."""

import json
from dataclasses import replace
from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import unquote

from pydantic import BaseModel, Field
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import JSONResponse

from keepwell.arguments import Arguments
from keepwell.exceptions import InvalidInput, NotFound
from keepwell.services import Services
from keepwell.text.bank_names import check_bank_name
from keepwell.transfer.uploads import Upload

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
    return _parsed(await request.body(), arguments)


async def form_of(request: Request, arguments: type[A]) -> tuple[A, list[Upload]]:
    """A multipart body: the arguments as JSON in the field `request`, and the files in `files`."""
    async with request.form() as form:
        given, files = form.get("request", ""), form.getlist("files")
        uploads = [await _upload(file) for file in files if isinstance(file, UploadFile)]
        if not uploads or len(uploads) < len(files):
            raise InvalidInput(
                "Send multipart/form-data, with each file and its name in a field called `files`."
            )
        return _parsed(given if isinstance(given, str) else await given.read(), arguments), uploads


async def _upload(file: UploadFile) -> Upload:
    # Some clients escape the name as they would in a URL.
    return Upload(
        unquote(file.filename or ""), (file.content_type or "").partition(";")[0], await file.read()
    )


def _parsed(body: str | bytes, arguments: type[A]) -> A:
    try:
        return arguments.parse(json.loads(body or "{}"))
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"The request's body is not JSON in UTF-8: {error}.") from None


def query_of(request: Request, arguments: type[A]) -> A:
    given = {name: request.query_params.getlist(name) for name in request.query_params}
    return arguments.parse({name: values if len(values) > 1 else values[0] for name, values in given.items()})


def page(items: list[Any], total: int, paging: Paging) -> dict[str, Any]:
    return {"items": items, "total": total, "limit": paging.limit, "offset": paging.offset}
