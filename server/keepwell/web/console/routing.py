"""How a page or an action is declared, the checks that come before each, and the paging of long lists."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from pydantic import Field
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from keepwell.arguments import Arguments, Label
from keepwell.exceptions import Forbidden, KeepwellError
from keepwell.operations.overview import Glance, glance
from keepwell.services import Services
from keepwell.store.records import Bank
from keepwell.text.clean import clean
from keepwell.vocabulary import Access
from keepwell.web.console.addresses import bank_url
from keepwell.web.console.rendering import redirect, refusal_page, render
from keepwell.web.requests import BUG, bank_of, query_of, services_of

logger = logging.getLogger(__name__)

A = TypeVar("A", bound=Arguments)

Handler = Callable[[Request], Awaitable[Response]]
PAGE_SIZE = 25


@dataclass(frozen=True)
class Visit:
    """A request for something in a bank that exists, by a caller who may make it."""

    request: Request
    services: Services
    glance: Glance

    @property
    def bank(self) -> Bank:
        return self.glance.bank

    @property
    def record(self) -> str:
        """The id in the path."""
        return clean(self.request.path_params["id"])

    def query(self, arguments: type[A]) -> A:
        return query_of(self.request, arguments)

    def page(self, template: str, /, **context: Any) -> Response:
        may_write = self.services.caller.may("write")
        return render(
            self.request,
            template,
            bank=self.bank,
            attention=self.glance.attention,
            may_write=may_write,
            **context,
        )

    def done(self, section: str, notice: str) -> Response:
        return redirect(self.request, bank_url(self.bank.name, section), notice)


BankHandler = Callable[[Visit], Awaitable[Response]]


class Pages(list[Route]):
    def on(self, method: str, path: str) -> Callable[[Handler], Handler]:
        def declare(handler: Handler) -> Handler:
            async def serve(request: Request) -> Response:
                return await _guarded(handler, request)

            self.append(Route(path, serve, methods=[method], name=handler.__name__))
            return handler

        return declare

    def in_bank(self, method: str, section: str = "") -> Callable[[BankHandler], BankHandler]:
        """GET needs read access to the bank, and POST write."""

        def declare(handler: BankHandler) -> BankHandler:
            async def enter(request: Request) -> Response:
                return await handler(await _visit(request, "read" if method == "GET" else "write"))

            enter.__name__ = handler.__name__
            self.on(method, bank_url("{bank}", section))(enter)
            return handler

        return declare


async def form_of(request: Request, arguments: type[A]) -> A:
    fields = parse_qsl((await request.body()).decode(errors="replace"))
    return arguments.parse({name: value.replace("\r\n", "\n") for name, value in fields})


async def _visit(request: Request, access: Access) -> Visit:
    services, name = services_of(request), bank_of(request)
    services.caller.require(access, name)
    return Visit(request, services, await glance(services, name))


async def _guarded(handler: Handler, request: Request) -> Response:
    try:
        if request.method == "POST" and not _is_from_the_console(request):
            raise Forbidden(
                "That form was not sent from this console. Open the page here, and send it again."
            )
        return await handler(request)
    except KeepwellError as error:
        return refusal_page(request, error)
    except Exception:
        logger.exception("The console hit a bug in %s", handler.__name__)
        return refusal_page(request, KeepwellError(BUG))


def _is_from_the_console(request: Request) -> bool:
    """SameSite cookies do not tell ports apart, and a local server has no cookie at all.

    No page can set either header. Browsers send the first only over HTTPS and to loopback.
    """
    site = request.headers.get("sec-fetch-site")
    if site:
        return site == "same-origin"
    origin = request.headers.get("origin", "").lower().partition("://")[2]
    return bool(origin) and origin == request.headers.get("host", "").lower()


@dataclass(frozen=True)
class Pager:
    first: int
    last: int
    total: int
    previous: str | None
    following: str | None


class Paged(Arguments):
    page: int = Field(1, ge=1, le=1_000_000)

    @property
    def offset(self) -> int:
        return (self.page - 1) * PAGE_SIZE

    def pager(self, request: Request, total: int, parameter: str = "page") -> Pager:
        def address(page: int) -> str:
            return "?" + request.url.include_query_params(**{parameter: page}).query

        final = max(total - 1, 0) // PAGE_SIZE + 1
        return Pager(
            first=self.offset + 1,
            last=min(self.offset + PAGE_SIZE, total),
            total=total,
            previous=address(min(self.page - 1, final)) if self.page > 1 else None,
            following=address(self.page + 1) if self.page < final else None,
        )


class Filtered(Paged):
    q: Label = ""
