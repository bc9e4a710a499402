"""How a page or an action is declared, and the checks that come before each."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from keepwell.arguments import Arguments
from keepwell.exceptions import Forbidden, KeepwellError
from keepwell.lookup import require
from keepwell.services import Services
from keepwell.store import overview
from keepwell.store.ids import RecordType, not_found, number_of
from keepwell.store.overview import Attention
from keepwell.store.records import Bank
from keepwell.text.clean import clean
from keepwell.vocabulary import Access
from keepwell.web.console.addresses import bank_url
from keepwell.web.console.rendering import redirect, refusal_page, render
from keepwell.web.requests import BUG, bank_of, query_of, services_of

logger = logging.getLogger(__name__)

A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True)
class Visit:
    """A request for something in a bank that exists, by a caller who may make it."""

    request: Request
    services: Services
    bank: Bank
    attention: Attention

    @property
    def record(self) -> str:
        """The id in the path."""
        return clean(self.request.path_params["id"])

    def number(self, record_type: RecordType) -> int:
        if (number := number_of(self.bank, record_type, self.record)) is None:
            raise not_found(self.bank, self.record)
        return number

    def query(self, arguments: type[A]) -> A:
        return query_of(self.request, arguments)

    def page(self, template: str, /, **context: Any) -> Response:
        may_write = self.services.caller.may("write")
        return render(
            self.request, template, bank=self.bank, attention=self.attention, may_write=may_write, **context
        )

    def done(self, section: str, notice: str) -> Response:
        return redirect(self.request, bank_url(self.bank.name, section), notice)


Handler = Callable[[Request], Awaitable[Response]]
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
    async with services.database.read() as db:
        bank = await require(services, db, name)
        return Visit(request, services, bank, (await overview.attention(db, [bank.id]))[bank.id])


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
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    origin = request.headers.get("origin", "").lower().partition("://")[2]
    return bool(origin) and origin == request.headers.get("host", "").lower()
