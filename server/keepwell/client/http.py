"""Calling the REST routes."""

import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from json import dumps, loads
from typing import Any, Self
from urllib.parse import quote, urlencode, urlsplit

from keepwell import exceptions
from keepwell.exceptions import InvalidInput, KeepwellError, Unavailable
from keepwell.text.bank_names import check_bank_name
from keepwell.text.hosts import checked_key, is_loopback

TIMEOUT_SECONDS = 300
IDLE_SECONDS = 5  # A server keeps a connection for longer, so that no request crosses its closing.
PART_BYTES = 1 << 16
_ERRORS = {
    error.status: error for error in KeepwellError.__subclasses__() if error.__module__ == exceptions.__name__
}

Answer = tuple[int, Iterator[bytes]]  # A status, and the body in parts.


class Http:
    """Connections to one server, which threads may share. Any failure to reach it is an `OSError`.

    A server on this machine is called with `http.client`, since importing httpx takes longer than most calls.
    Any other is left to httpx, which knows proxies and the system's certificates.
    """

    def __init__(
        self, url: str, key: str | None, timeout: float = TIMEOUT_SECONDS, *, is_local: bool = False
    ) -> None:
        """`is_local` says that the server is on this machine, whatever its address."""
        self.url, self.timeout = url.rstrip("/"), timeout
        if not _is_http(self.url):
            raise InvalidInput(
                f"{self.url[:80]!r} is not a server's URL. Give one like http://127.0.0.1:8888."
            )
        key = checked_key(key, "The API key")
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        parts = urlsplit(self.url)
        is_local = is_local or is_loopback(parts.hostname or "")
        is_plain = parts.scheme == "http" and not parts.username
        self._route = _Direct(self.url) if is_plain and is_local else _Remote(self.url, is_local)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._route.close()

    def send(
        self, method: str, path: str, body: bytes | None, headers: Mapping[str, str], patient: bool = False
    ) -> tuple[int, bytes]:
        """The answer's status and body. A `patient` call waits for as long as it takes."""
        timeout = None if patient else self.timeout
        with self._route.open(method, path, body, {**self._headers, **headers}, timeout) as (status, parts):
            return status, b"".join(parts)

    def download(self, path: str) -> Iterator[bytes]:
        """An answer of any size, in parts."""
        try:
            with self._route.open("GET", path, None, self._headers, None) as (status, parts):
                if status != 200:
                    raise _refusal(status, b"".join(parts))
                yield from parts
        except OSError as error:
            raise Unavailable(f"The download from {self.url} failed: {error}. Check that server.") from error


class _Direct:
    def __init__(self, url: str) -> None:
        self._url = urlsplit(url)
        self._idle: deque[tuple[HTTPConnection, float]] = deque()

    @contextmanager
    def open(
        self, method: str, path: str, body: bytes | None, headers: dict[str, str], timeout: float | None
    ) -> Iterator[Answer]:
        connection = self._take(timeout)
        try:
            connection.request(method, self._url.path + path, body, headers)
            with connection.getresponse() as response:
                yield response.status, iter(lambda: response.read(PART_BYTES), b"")
                if response.length:
                    raise ConnectionError("the answer was cut short")
        except BaseException as error:
            connection.close()
            if isinstance(error, HTTPException):
                raise ConnectionError(str(error)) from error
            raise
        if connection.sock:
            self._idle.append((connection, time.monotonic()))

    def _take(self, timeout: float | None) -> HTTPConnection:
        with suppress(IndexError):
            while True:
                connection, since = self._idle.pop()
                if time.monotonic() - since < IDLE_SECONDS and _is_open(connection):
                    connection.sock.settimeout(timeout)
                    return connection
                connection.close()
        return HTTPConnection(self._url.netloc, timeout=timeout)

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[0].close()


def _is_open(connection: HTTPConnection) -> bool:
    """An idle connection has something to read only once the server has closed it."""
    connection.sock.setblocking(False)
    try:
        connection.sock.recv(1)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


class _Remote:
    def __init__(self, url: str, is_local: bool) -> None:
        import httpx2

        self._failure = httpx2.HTTPError
        self._client = httpx2.Client(
            base_url=url,
            trust_env=not is_local,  # A proxy cannot reach this machine.
            verify=urlsplit(url).scheme
            == "https",  # Loading certificates is slow, and plain HTTP has no use for them.
        )
        self._timeout = httpx2.TimeoutException

    @contextmanager
    def open(
        self, method: str, path: str, body: bytes | None, headers: dict[str, str], timeout: float | None
    ) -> Iterator[Answer]:
        try:
            with self._client.stream(
                method, path, content=body, headers=headers, timeout=timeout
            ) as response:
                yield response.status_code, response.iter_bytes()
        except self._timeout as error:
            raise TimeoutError(str(error)) from error
        except self._failure as error:
            raise ConnectionError(str(error)) from error

    def close(self) -> None:
        self._client.close()


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def bank_path(bank: str, rest: str = "") -> str:
    return f"/v1/default/banks/{check_bank_name(bank)}{rest}"


def segment(name: str) -> str:
    """A name as one part of a path. Dots are escaped too, or `..` would name the bank itself."""
    return quote(name, safe="", errors="replace").replace(".", "%2E")


def with_query(path: str, params: Mapping[str, Any]) -> str:
    """A value that is None is left out."""
    given = {name: value for name, value in params.items() if value is not None}
    return f"{path}?{urlencode(given, doseq=True, errors='replace')}" if given else path


def call(
    http: Http,
    method: str,
    path: str,
    *,
    json: Any = None,
    params: Mapping[str, Any] | None = None,
    patient: bool = False,
) -> Any:
    """The answer's JSON. A refusal is raised as the error that the server raised."""
    body = (
        None
        if json is None
        else dumps(json, default=str, ensure_ascii=False).encode(errors="backslashreplace")
    )
    headers = {"Content-Type": "application/json"} if body else {}
    try:
        status, answer = http.send(method, with_query(path, params or {}), body, headers, patient)
        if not 200 <= status < 300:
            raise _refusal(status, answer)
        return loads(answer)
    except (OSError, ValueError) as error:
        raise Unavailable(
            f"No Keepwell server answered at {http.url}: {error}. Start one with `keepwell serve`."
        ) from error


def _refusal(status: int, answer: bytes) -> KeepwellError:
    try:
        detail = loads(answer)["detail"]
    except (ValueError, KeyError, TypeError):
        detail = None
    return _ERRORS.get(status, KeepwellError)(detail or f"The server answered {status}.")
