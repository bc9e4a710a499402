"""Calling the REST routes."""

from typing import Any
from urllib.parse import quote, urlsplit

import httpx2

from keepwell import exceptions
from keepwell.exceptions import KeepwellError, Unavailable
from keepwell.text.bank_names import check_bank_name
from keepwell.text.hosts import is_loopback

TIMEOUT_SECONDS = 300
_ERRORS = {
    error.status: error for error in KeepwellError.__subclasses__() if error.__module__ == exceptions.__name__
}


def http_client(url: str, key: str | None, timeout: float = TIMEOUT_SECONDS) -> httpx2.Client:
    parts = urlsplit(url)
    return httpx2.Client(
        base_url=url,
        headers={"Authorization": f"Bearer {key}"} if key else {},
        timeout=timeout,
        trust_env=not is_loopback(parts.hostname or ""),  # A proxy cannot reach this machine.
        verify=parts.scheme == "https",  # Loading certificates is slow, and plain HTTP has no use for them.
    )


def bank_path(bank: str, rest: str = "") -> str:
    return f"/v1/default/banks/{check_bank_name(bank)}{rest}"


def segment(name: str) -> str:
    """A name as one part of a path. Dots are escaped too, or `..` would name the bank itself."""
    return quote(name, safe="", errors="replace").replace(".", "%2E")


def call(http: httpx2.Client, method: str, path: str, **options: Any) -> Any:
    """The answer's JSON. A refusal is raised as the error that the server raised."""
    try:
        return checked(http.request(method, path, **options)).json()
    except (httpx2.HTTPError, ValueError) as error:
        raise Unavailable(
            f"No Keepwell server answered at {http.base_url}: {error}. Start one with `keepwell serve`."
        ) from error


def checked(response: httpx2.Response) -> httpx2.Response:
    if response.is_success:
        return response
    response.read()
    is_json = response.headers.get("content-type", "").startswith("application/json")
    detail = response.json().get("detail") if is_json else None
    raise _ERRORS.get(response.status_code, KeepwellError)(
        detail or f"The server answered {response.status_code}."
    )
