"""HTTP to a model's endpoint: only what was configured is sent, with bounded retries under a deadline."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TypeVar

import httpx2

from keepwell.exceptions import InvalidInput
from keepwell.models.llm.faults import TRANSIENT, Cause, Fault, cause_of
from keepwell.text.hosts import is_loopback

T = TypeVar("T")

# Both are the defaults of the OpenAI and Anthropic SDKs, whose own retries know no overall deadline.
RETRIES = 2
FIRST_PAUSE_SECONDS = 0.5

# The SDKs add headers from OPENAI_* and ANTHROPIC_* variables, and have no switch to stop that.
KEPT_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
SDK_HEADERS = {"anthropic-version", "x-stainless-raw-response"}


def checked_url(url: str, setting: str) -> str:
    with suppress(httpx2.InvalidURL, ValueError):
        parts = httpx2.URL(url.strip())
        plain = not (parts.userinfo or parts.query or parts.fragment)
        if parts.scheme in ("http", "https") and parts.host and plain and 0 <= (parts.port or 0) < 2**16:
            return str(parts).rstrip("/")
    raise InvalidInput(
        f"{setting} must be an http or https URL with no password or query, such as http://localhost:11434/v1."
    )


def checked_key(key: str | None, setting: str) -> str:
    key = (key or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InvalidInput(f"{setting} holds a character that no key has. Copy the key again.")
    return key


def bearer(key: str) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}


def http_client(url: str, credentials: Mapping[str, str], timeout: float) -> httpx2.AsyncClient:
    """A client that follows no redirect, and takes no proxy to this machine."""

    async def set_headers(request: httpx2.Request) -> None:
        for name in set(request.headers) - KEPT_HEADERS - SDK_HEADERS:
            del request.headers[name]
        request.headers.update(credentials)

    return httpx2.AsyncClient(
        timeout=timeout, trust_env=not _is_local(httpx2.URL(url).host), event_hooks={"request": [set_headers]}
    )


def fault_of(response: httpx2.Response) -> Fault:
    status = response.status_code
    return Fault(cause_of(status, response.text), status, _retry_after(response.headers))


async def persist(attempt: Callable[[], Awaitable[T]], seconds: float) -> T:
    """Repeats `attempt` after a transient fault, unless the pause would outlast the deadline."""
    now = asyncio.get_running_loop().time
    deadline = now() + seconds
    with suppress(TimeoutError):
        async with asyncio.timeout_at(deadline):
            for retry in range(RETRIES):
                try:
                    return await attempt()
                except Fault as fault:
                    pause = max(fault.retry_after, FIRST_PAUSE_SECONDS * 2**retry * random.uniform(0.75, 1))
                    if fault.cause not in TRANSIENT or now() + pause >= deadline:
                        raise
                await asyncio.sleep(pause)
            return await attempt()
    raise Fault(Cause.SLOW)


def _retry_after(headers: httpx2.Headers) -> float:
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(value).timestamp() - time.time()
    return 0.0


def _is_local(host: str) -> bool:
    return is_loopback(host) or host.endswith(".localhost") or host in ("0.0.0.0", "::")
