"""Telling who is calling."""

import secrets

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from keepwell.caller import LOCAL, Caller
from keepwell.exceptions import KeepwellError, Unauthorized
from keepwell.operations import keys
from keepwell.services import Services
from keepwell.web.console import cookies
from keepwell.web.console.addresses import is_console, is_public
from keepwell.web.console.rendering import refusal_page
from keepwell.web.guard import refusal

OPEN_PATHS = frozenset({"/health", "/health/live", "/health/ready"})
# Clients look here for OAuth after a 401, and must be told that there is none.
DISCOVERY = "/.well-known/"


class Authenticate:
    """Puts the caller into the request's state. `owner_key` is for a command's own short-lived server."""

    def __init__(self, app: ASGIApp, services: Services, owner_key: str | None) -> None:
        self._app = app
        self._services = services
        self._owner_key = owner_key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not _is_open(scope["path"]):
            request = Request(scope)
            try:
                request.state.caller = await self._caller(request)
            except KeepwellError as error:
                response = refusal_page(request, error) if is_console(scope["path"]) else refusal(error)
                await response(scope, receive, send)
                return
        await self._app(scope, receive, send)

    async def _caller(self, request: Request) -> Caller:
        secret = request.headers.get("authorization", "").partition(" ")[2].strip()
        if not secret.startswith(keys.PREFIX) and is_console(request.scope["path"]):
            # Only here, where every POST is checked for its origin, may a cookie stand for a key.
            secret = cookies.key_of(request) or secret
        if self._owner_key and secrets.compare_digest(secret.encode(), self._owner_key.encode()):
            return LOCAL
        if secret.startswith(keys.PREFIX):
            if caller := await keys.caller_with(self._services.database, secret):
                return caller
            raise Unauthorized("This key is unknown or revoked. Make one with `keepwell keys create`.")
        if self._owner_key or self._services.settings.needs_key:
            raise Unauthorized(
                "Send a key as `Authorization: Bearer kw_...`. Make one with `keepwell keys create`."
            )
        # Clients made for other servers send keys of their own, which mean nothing here.
        return LOCAL


def _is_open(path: str) -> bool:
    return path in OPEN_PATHS or path.startswith(DISCOVERY) or is_public(path)
