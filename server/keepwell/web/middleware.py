"""What every request passes first: the limit on calls, the checks of Host, Origin and size, and its key."""

import asyncio
import ipaddress
import json
import logging
import secrets
import time
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keepwell.arguments import MAX_REQUEST_BYTES
from keepwell.caller import LOCAL, Caller
from keepwell.exceptions import Forbidden, InvalidInput, KeepwellError, Overloaded, TooLarge, Unauthorized
from keepwell.operations import keys
from keepwell.services import Services
from keepwell.settings import Settings
from keepwell.text.clean import clean
from keepwell.text.hosts import is_loopback
from keepwell.web.console.addresses import is_console, is_public
from keepwell.web.console.rendering import key_of, refusal_page
from keepwell.web.monitoring import Metrics
from keepwell.web.requests import Json

BODY_SECONDS = 60  # a client that stalls must not keep its place among `max_calls` for ever
REFUSAL_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}

OPEN_PATHS = frozenset({"/health", "/health/live", "/health/ready"})
# Clients look here for OAuth after a 401, and must be told that there is none.
DISCOVERY = "/.well-known/"
logger = logging.getLogger(__name__)
# A server is watched most closely when it is busiest.
UNCOUNTED_PATHS = OPEN_PATHS | {"/metrics"}
CLIENT_LEFT = 499  # as nginx records it


def refusal(error: KeepwellError) -> Json:
    return Json({"detail": str(error)}, error.status, REFUSAL_HEADERS.get(error.status))


class Guard:
    """A page in the user's browser can reach loopback, by its own name (DNS rebinding) or by ours."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._hosts = {host.lower() for host in (settings.host, *settings.allowed_hosts)}
        self._any_address = not settings.on_loopback
        self._origins = {origin.lower().rstrip("/") for origin in settings.allowed_origins}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            try:
                self._check_host(headers.get("host", "").lower())
                self._check_origin(headers)
                receive = await _buffered(headers, receive)
            except ClientDisconnect:
                return
            except KeepwellError as error:
                await refusal(error)(scope, receive, send)
                return
        await self._app(scope, receive, send)

    def _check_host(self, host: str) -> None:
        name = _host_name(f"//{host}")
        # An address cannot be rebound, and it is what a container's health check uses.
        allowed = is_loopback(name) or self._hosts & {host, name, "*"}
        if not allowed and not (self._any_address and _is_address(name)):
            raise Forbidden(
                f"The host {host[:80]!r} is not allowed. Add {name[:80]!r} to KEEPWELL_ALLOWED_HOSTS."
            )

    def _check_origin(self, headers: Headers) -> None:
        origin = headers.get("origin", "").lower()
        own = origin.partition("://")[2] == headers.get("host", "").lower()
        if origin and not own and origin not in self._origins and not is_loopback(_host_name(origin)):
            raise Forbidden(f"The origin {origin[:80]!r} is not allowed. Add it to KEEPWELL_ALLOWED_ORIGINS.")


def _is_address(name: str) -> bool:
    try:
        return bool(ipaddress.ip_address(name))
    except ValueError:
        return False


def _host_name(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    return "" if "@" in parts.netloc else parts.hostname or ""


async def _body(headers: Headers, receive: Receive) -> bytes:
    too_large = TooLarge(
        f"The request is over the limit of {MAX_REQUEST_BYTES} bytes (4 MiB). Send it in parts."
    )
    if int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
        raise too_large
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        body += message.get("body", b"")
        if len(body) > MAX_REQUEST_BYTES:
            raise too_large
        if not message.get("more_body"):
            return bytes(body)


async def _buffered(headers: Headers, receive: Receive) -> Receive:
    """Read the whole body, up to the limit, and hand it on as one message."""
    try:
        async with asyncio.timeout(BODY_SECONDS):
            body = await _body(headers, receive)
    except TimeoutError:
        raise InvalidInput(
            f"The request's body took over {BODY_SECONDS} s to arrive. Send it again."
        ) from None
    pending = [{"type": "http.request", "body": _without_lone_surrogates(body)}]

    async def replay() -> Message:
        return pending.pop() if pending else await receive()

    return replay


def _without_lone_surrogates(body: bytes) -> bytes:
    """JSON may spell half an emoji, which the MCP library's parser refuses along with the whole call."""
    if b"\\ud" not in body and b"\\uD" not in body:
        return body
    try:
        return clean(json.dumps(json.loads(body), ensure_ascii=False)).encode()
    except (ValueError, RecursionError):
        return body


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
            secret = key_of(request) or secret
        if self._owner_key and secrets.compare_digest(secret.encode(), self._owner_key.encode()):
            return LOCAL
        if secret.startswith(keys.PREFIX):
            caller = await keys.caller_with(self._services.database, secret)
            if caller:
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


class Admission:
    """A route may put `operation` and `status` into the request's state, where HTTP's would say too little."""

    def __init__(self, app: ASGIApp, max_calls: int, metrics: Metrics) -> None:
        self._app = app
        self._max_calls = max_calls
        self._metrics = metrics
        self._under_way = 0
        metrics.under_way.set_function(lambda: self._under_way)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in UNCOUNTED_PATHS:
            await self._app(scope, receive, send)
            return
        status, started = CLIENT_LEFT, time.perf_counter()

        async def watched(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._admit(scope, receive, watched)
        except Exception:
            status = 500
            raise
        finally:
            self._record(scope, status, time.perf_counter() - started)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._under_way >= self._max_calls:
            busy = Overloaded(
                f"The server is at its limit of {self._max_calls} calls at once (KEEPWELL_MAX_CALLS). "
                "Nothing was done: repeat the call in a moment."
            )
            await refusal(busy)(scope, receive, send)
            return
        self._under_way += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._under_way -= 1

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        state = scope.get("state", {})
        operation = state.get("operation") or getattr(scope.get("route"), "name", None) or "other"
        status = state.get("status", status)
        self._metrics.observe(operation, status, seconds)
        if logger.isEnabledFor(logging.DEBUG):
            fields = {"operation": operation, "status": status, "ms": round(seconds * 1000, 1)}
            logger.debug("%(operation)s %(status)d in %(ms).1f ms", fields, extra={"fields": fields})
