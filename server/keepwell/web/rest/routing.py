"""How a REST route is declared: one table serves the router and the OpenAPI document."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from keepwell.arguments import Arguments
from keepwell.services import Services
from keepwell.text.clean import clean
from keepwell.transfer.uploads import Upload
from keepwell.vocabulary import Access
from keepwell.web.requests import Json, bank_of, body_of, form_of, query_of, services_of

BANKS = "/v1/default/banks"
BANK = BANKS + "/{bank}"


@dataclass(frozen=True)
class Call:
    services: Services
    bank: str  # empty on a route outside any bank
    path: dict[str, str]
    uploads: Sequence[Upload] = ()


@dataclass(frozen=True)
class Download:
    """An answer that is a file, and not JSON."""

    media_types: tuple[str, ...]


Handler = Callable[[Call, Any], Awaitable[Any]]
H = TypeVar("H", bound=Handler)


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    arguments: type[Arguments]
    handler: Handler
    needs: Access
    gives: Any  # the type of its answer, or a `Download`, for the OpenAPI document
    takes_files: bool

    @property
    def in_query(self) -> bool:
        return self.method in ("GET", "DELETE")

    def route(self) -> Route:
        return Route(self.path, self._serve, methods=[self.method], name=self.handler.__name__)

    async def _serve(self, request: Request) -> Response:
        path = {name: clean(value) for name, value in request.path_params.items()}
        call = Call(services_of(request), bank_of(request) if "{bank}" in self.path else "", path)
        call.services.caller.require(self.needs, call.bank or None)
        if self.takes_files:
            arguments, uploads = await form_of(request, self.arguments)
            call = replace(call, uploads=uploads)
        elif self.in_query:
            arguments = query_of(request, self.arguments)
        else:
            arguments = await body_of(request, self.arguments)
        answer = await self.handler(call, arguments)
        return answer if isinstance(answer, Response) else Json(answer)


class Endpoints(list[Endpoint]):
    def on(
        self,
        method: str,
        path: str,
        arguments: type[Arguments] = Arguments,
        needs: Access | None = None,
        *,
        gives: Any = Any,
        takes_files: bool = False,
    ) -> Callable[[H], H]:
        """Unless `needs` says otherwise, GET needs read access and every other method write."""

        def declare(handler: H) -> H:
            access = needs or ("read" if method == "GET" else "write")
            self.append(Endpoint(method, path, arguments, handler, access, gives, takes_files))
            return handler

        return declare
