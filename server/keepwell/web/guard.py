"""Checks that come before every route: Host, Origin and size."""

import asyncio
import ipaddress
import json
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keepwell.arguments import MAX_REQUEST_BYTES
from keepwell.exceptions import Forbidden, InvalidInput, KeepwellError, TooLarge
from keepwell.settings import Settings
from keepwell.text.clean import clean
from keepwell.text.hosts import is_loopback
from keepwell.web.requests import Json

BODY_SECONDS = 60  # a client that stalls must not keep its place among `max_calls` for ever
REFUSAL_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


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
