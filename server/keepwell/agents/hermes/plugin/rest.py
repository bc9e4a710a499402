"""Calling the server's REST routes with the standard library alone.

A direct call is made on a bare socket, because importing http.client would take a third of a hook's time.
"""

import json
import socket
import time
from typing import Any
from urllib.parse import quote, urlsplit

# A proxy cannot reach this machine. The plugin has no access to `keepwell.text.hosts`.
NO_PROXY = ("127.0.0.1", "localhost", "::1")


class CallFailed(Exception):
    """`status` is that of the server's answer, or None if there was no answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_outage(self) -> bool:
        """Whether the fault lies with the server, so that the same call may work later."""
        return self.status is None or self.status >= 500 or self.status == 429


class TimedOut(CallFailed):
    pass


class Server:
    def __init__(self, url: str, key: str | None, *, use_proxy: bool = False) -> None:
        """With `use_proxy`, the server is reached through the proxy that the environment names."""
        self.url = url.rstrip("/")
        self._parts = urlsplit(self.url)
        self._key = key
        self._use_proxy = use_proxy

    def call(
        self, method: str, bank: str, *path: str, body: Any = None, query: str = "", timeout: float
    ) -> dict[str, Any]:
        """Call a route of a bank, and give the answer's JSON."""
        # Dots are escaped too, or `..` would name the bank itself.
        segments = [quote(part, safe="", errors="replace").replace(".", "%2E") for part in (bank, *path)]
        route = "/v1/default/banks/" + "/".join(segments) + (f"?{query}" if query else "")
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        return self._request(method, route, headers, body, timeout)

    def health(self, timeout: float) -> dict[str, Any]:
        """This call goes without the key, since it is what tells whose server this is."""
        return self._request("GET", "/health", {}, None, timeout)

    def _request(
        self, method: str, route: str, headers: dict[str, str], body: Any, timeout: float
    ) -> dict[str, Any]:
        data = b"" if body is None else json.dumps(body).encode()
        headers = headers | {"Content-Type": "application/json", "Content-Length": str(len(data))}
        send = self._send_by_proxy if self._needs_proxy() else self._send
        try:
            status, content = send(method, route, headers, data, timeout)
        except (OSError, ValueError) as error:
            failure = TimedOut if isinstance(error, TimeoutError) else CallFailed
            raise failure(self._no_answer(error)) from None
        answer = _object(content)
        if not 200 <= status < 300:
            raise CallFailed(str((answer or {}).get("detail") or f"The server answered {status}."), status)
        if answer is None:
            raise CallFailed(self._no_answer("the answer is not a JSON object"))
        return answer

    def _no_answer(self, cause: object) -> str:
        return f"No Keepwell server answered at {self.url}: {cause}. Start one with `keepwell serve`."

    def _send(
        self, method: str, route: str, headers: dict[str, str], data: bytes, timeout: float
    ) -> tuple[int, bytes]:
        deadline = time.monotonic() + timeout
        head = [f"{method} {self._parts.path}{route} HTTP/1.1", f"Host: {self._parts.netloc}"]
        head += ["Connection: close", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
        response = b""
        with self._connect(_time_left(deadline)) as stream:
            stream.sendall("\r\n".join(head).encode() + data)
            for part in iter(lambda: stream.recv(1 << 16), b""):
                response += part
                stream.settimeout(_time_left(deadline))
        return _parse(response)

    def _connect(self, timeout: float) -> socket.socket:
        is_secure = self._parts.scheme == "https"
        port = self._parts.port or (443 if is_secure else 80)
        stream = socket.create_connection((self._parts.hostname, port), timeout)
        if not is_secure:
            return stream
        import ssl  # It is slow to import, and a local server has no use for it.

        return ssl.create_default_context().wrap_socket(stream, server_hostname=self._parts.hostname)

    def _needs_proxy(self) -> bool:
        if not self._use_proxy or self._parts.hostname in NO_PROXY:
            return False
        from urllib.request import getproxies, proxy_bypass

        return self._parts.scheme in getproxies() and not proxy_bypass(self._parts.netloc)

    def _send_by_proxy(
        self, method: str, route: str, headers: dict[str, str], data: bytes, timeout: float
    ) -> tuple[int, bytes]:
        from http.client import HTTPException
        from urllib.error import HTTPError
        from urllib.request import Request, build_opener

        request = Request(self.url + route, data or None, method=method)
        for name, value in headers.items():
            request.add_unredirected_header(name, value)
        try:
            with build_opener().open(request, timeout=timeout) as response:
                return response.status, response.read()
        except HTTPError as error:
            with error:
                return error.code, error.read()
        except HTTPException as error:
            raise OSError(error) from None


def _time_left(deadline: float) -> float:
    seconds = deadline - time.monotonic()
    if seconds <= 0:
        raise TimeoutError("timed out")
    return seconds


def _parse(response: bytes) -> tuple[int, bytes]:
    """The status and the body."""
    if not response.startswith(b"HTTP/"):
        raise ValueError("the connection ended without an HTTP answer")
    head, _, body = response.partition(b"\r\n\r\n")
    if b"transfer-encoding: chunked" in head.lower():
        body = _unchunked(body)
    return int(head[9:12]), body


def _unchunked(chunks: bytes) -> bytes:
    body = b""
    while True:
        line, _, chunks = chunks.partition(b"\r\n")
        size = int(line.partition(b";")[0], 16)
        if not size:
            return body
        body += chunks[:size]
        chunks = chunks[size + 2 :]


def _object(content: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(content)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
