"""The application: every route, behind the guard."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from keepwell.exceptions import KeepwellError
from keepwell.services import Services
from keepwell.web import console, mcp, monitoring
from keepwell.web.middleware import Admission, Authenticate, Guard, refusal
from keepwell.web.monitoring import Metrics
from keepwell.web.requests import BUG, Json, bank_of
from keepwell.web.rest import all_endpoints


class _McpEndpoint:
    def __init__(self) -> None:
        self.sessions = mcp.session_manager()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        request.state.caller.require("read", bank_of(request))
        await self.sessions.handle_request(scope, receive, send)


def create_app(services: Services, owner_key: str | None = None) -> Starlette:
    endpoint, metrics = _McpEndpoint(), Metrics()

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with endpoint.sessions.run():
            yield

    app = Starlette(
        routes=[
            *(Route(path, endpoint, methods=["POST"], name="mcp") for path in mcp.PATHS),
            *monitoring.routes,
            Route("/metrics", metrics.metrics),
            *(rest.route() for rest in all_endpoints()),
            *console.routes,
        ],
        middleware=list(_middleware(services, owner_key, metrics)),
        exception_handlers={KeepwellError: _refuse, HTTPException: _no_route, Exception: _bug},
        lifespan=lifespan,
    )
    app.router.redirect_slashes = False
    app.state.services = services
    return app


def _middleware(services: Services, owner_key: str | None, metrics: Metrics) -> Iterator[Middleware]:
    settings = services.settings
    yield Middleware(Admission, settings.max_calls, metrics)
    yield Middleware(Guard, settings)
    origins = [origin.lower().rstrip("/") for origin in settings.allowed_origins]
    if origins:
        yield Middleware(CORSMiddleware, allow_origins=origins, allow_methods=["*"], allow_headers=["*"])
    yield Middleware(Authenticate, services, owner_key)


async def _refuse(_: Request, error: Exception) -> Response:
    assert isinstance(error, KeepwellError)
    return refusal(error)


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    is_mcp = request.url.path.startswith("/mcp")
    advice = "An MCP client sends POST to /mcp/<bank_id>/." if is_mcp else "/openapi.json lists the routes."
    return Json({"detail": f"{error.detail}. {advice}"}, error.status_code, error.headers)


async def _bug(_request: Request, _error: Exception) -> Response:
    return Json({"detail": BUG}, 500)
