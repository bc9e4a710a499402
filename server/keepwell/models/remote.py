"""HTTP to a model's endpoint: only what was configured is sent, with bounded retries under a deadline."""

import asyncio
import random
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum
from typing import TypeVar

import httpx2

from keepwell.exceptions import InvalidInput
from keepwell.text.hosts import is_loopback

T = TypeVar("T")

# Both are the defaults of the OpenAI and Anthropic SDKs, whose own retries know no overall deadline.
RETRIES = 2
FIRST_PAUSE_SECONDS = 0.5

# The SDKs add headers from OPENAI_* and ANTHROPIC_* variables, and have no switch to stop that.
KEPT_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
SDK_HEADERS = {"anthropic-version", "x-stainless-raw-response"}


class FaultCause(Enum):
    """`{model}`, `{key}` and `{url}` stand for the names of settings."""

    UNREACHABLE = "could not be reached", "Check that it is running, and {url}."
    SLOW = "did not answer in time", "Try again, or choose a faster model with {model}."
    BUSY = "is limiting the rate of requests", "Try again later, or raise the account's rate limit."
    DOWN = "had a server error", "Try again later, or look at its status page or log."
    KEY = "refused the key or the access", "Check {key}, and that it may use {model}."
    CREDIT = "says that the account is out of credit", "Add credit, or change {key}."
    MISSING = "does not know the model or the path", "Check {model} and {url}, which mostly ends in /v1."
    MOVED = "answered with a redirect", "Set {url} to the final address."
    TOO_LONG = "found the input too long", "Raise the model's context size, or change {model}."
    CONTEXT_FULL = (
        "has too small a context for the request, and cut it",
        "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH, such as 16384.",
    )
    OVER_ALLOWANCE = (
        "allows the account fewer tokens a minute than this one request needs",
        "Raise the account's rate limit, or choose a model with a higher one with {model}.",
    )
    LIMIT_PARAMETER = "refused the token limit's parameter", "Check that {url} is a compatible endpoint."
    REJECTED = "rejected the request", "Check that {model} is suited to the task and allows its token limit."
    NOT_AN_ANSWER = "sent something that is not an answer of its API", "Check {url} and {model}."
    CUT_SHORT = "cut its reply short", "Allow more tokens, or choose a model that reasons less with {model}."
    REFUSED = "refused to answer", "Reword the request, or change {model}."
    EMPTY = "sent an empty reply", "Try again, or change {model}."
    BROKEN = "sent a reply that is not a JSON object", "Try again, or choose a stronger model with {model}."
    WRONG_SHAPE = (
        "sent JSON that does not fit the schema",
        "Try again, or choose a stronger model with {model}.",
    )


class Fault(Exception):
    def __init__(self, cause: FaultCause, status: int | None = None, retry_after: float = 0.0) -> None:
        super().__init__(cause.name)
        self.cause = cause
        self.status = status
        self.retry_after = retry_after

    def explain(self, subject: str, *, model: str, key: str, url: str) -> str:
        happened, remedy = self.cause.value
        status = f" (HTTP {self.status})" if self.status else ""
        return f"{subject} {happened}{status}. {remedy.format(model=model, key=key, url=url)}"


def checked_url(url: str, setting: str) -> str:
    with suppress(httpx2.InvalidURL, ValueError):
        parts = httpx2.URL(url.strip())
        plain = not (parts.userinfo or parts.query or parts.fragment)
        if parts.scheme in ("http", "https") and parts.host and plain and 0 <= (parts.port or 0) < 2**16:
            return str(parts).rstrip("/")
    raise InvalidInput(
        f"{setting} must be an http or https URL with no password or query, such as http://localhost:11434/v1."
    )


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


async def with_retries(attempt: Callable[[], Awaitable[T]], seconds: float) -> T:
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
    raise Fault(FaultCause.SLOW)


def _retry_after(headers: httpx2.Headers) -> float:
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(value).timestamp() - time.time()
    return 0.0


def _is_local(host: str) -> bool:
    return is_loopback(host) or host.endswith(".localhost") or host in ("0.0.0.0", "::")


TRANSIENT = {FaultCause.UNREACHABLE, FaultCause.SLOW, FaultCause.BUSY, FaultCause.DOWN}

BY_STATUS = {
    401: FaultCause.KEY,
    402: FaultCause.CREDIT,
    403: FaultCause.KEY,
    404: FaultCause.MISSING,
    405: FaultCause.MISSING,
    408: FaultCause.SLOW,
    413: FaultCause.TOO_LONG,
    429: FaultCause.BUSY,
}

# Where the status alone misleads. The first row that fits decides.
BY_WORDING = (
    ({400}, r"json_validate_failed", FaultCause.BROKEN),  # Groq
    ({413, 429}, r"request too large.{0,300}tokens per min", FaultCause.OVER_ALLOWANCE),  # Groq, OpenAI
    ({413}, r"rate_limit_exceeded", FaultCause.BUSY),  # Groq
    ({400}, r"valid api key|api_key_invalid|api key expired", FaultCause.KEY),  # Gemini
    ({400, 429}, r"insufficient_quota|credit balance is too low", FaultCause.CREDIT),  # OpenAI, Anthropic
    ({400}, r"content_filter|content_policy", FaultCause.REFUSED),
    ({400}, r"invalid model|not a valid model|model_not_found|model_decommissioned", FaultCause.MISSING),
    ({400, 500}, r"context[ _](?:length|size|window)|prompt is too long", FaultCause.TOO_LONG),
    (
        {400, 422},
        r"(?:unsupported|unknown|unrecognized|extra).{0,60}max_(?:completion_)?tokens"
        r"|max_(?:completion_)?tokens.{0,60}(?:not supported|unsupported|not permitted)",
        FaultCause.LIMIT_PARAMETER,
    ),
    ({500, 501}, r"response_format|json.schema|grammar", FaultCause.REJECTED),
)

# An error's own words come first in its body; an echo of the request may follow.
WORDING_CHARACTERS = 4000


def cause_of(status: int, body: str) -> FaultCause:
    wording = body[:WORDING_CHARACTERS].lower()
    for statuses, pattern, cause in BY_WORDING:
        if status in statuses and re.search(pattern, wording):
            return cause
    by_class = {3: FaultCause.MOVED, 4: FaultCause.REJECTED}
    return BY_STATUS.get(status) or by_class.get(status // 100, FaultCause.DOWN)
