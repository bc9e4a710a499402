"""MCP over stdio, relayed message by message to the local server."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import httpx2

from keepwell.agents.local_server import ensure_server
from keepwell.client.http import http_client
from keepwell.exceptions import KeepwellError
from keepwell.settings import Settings

# A server that a relay started leaves soon after the last relay, which keeps it awake until then.
IDLE_SECONDS = 15
KEEP_AWAKE_SECONDS = 5
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
PARSE_ERROR, INTERNAL_ERROR = -32700, -32603


class Relay:
    def __init__(self, settings: Settings, bank: str) -> None:
        self._settings = settings
        self._path = f"/mcp/{bank}/"
        self._url = ensure_server(settings, IDLE_SECONDS)
        self._http = http_client(self._url, settings.key)
        self._version: str | None = None
        self._output = threading.Lock()
        self._ended = threading.Event()

    def run(self) -> None:
        """Until standard input ends."""
        threading.Thread(target=self._keep_awake, daemon=True).start()
        with self._http, ThreadPoolExecutor(8) as pool:
            for line in sys.stdin.buffer:
                if line.strip():
                    pool.submit(self._relay, line)
            self._ended.set()

    def _keep_awake(self) -> None:
        while not self._ended.wait(KEEP_AWAKE_SECONDS):
            with suppress(httpx2.HTTPError):
                self._http.get(f"{self._url}/health")

    def _relay(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict):
            return self._fail(None, PARSE_ERROR, "Each line must be one JSON-RPC message.")
        try:
            response = self._post(line, self._headers(message))
            reply = response.json() if response.content else {}
        except (KeepwellError, httpx2.HTTPError, OSError, ValueError) as error:
            reply = {"detail": f"Keepwell's server cannot be reached: {error}"}
        if "id" not in message or "method" not in message:
            return None
        if "jsonrpc" not in reply:
            return self._fail(
                message["id"], INTERNAL_ERROR, reply.get("detail", "The server gave no answer.")
            )
        if message["method"] == "initialize":
            self._version = reply.get("result", {}).get("protocolVersion")
        return self._write(reply | {"id": message["id"]})

    def _headers(self, message: dict[str, Any]) -> dict[str, str]:
        params = _part(message, "params")
        headers = {
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": _part(params, "_meta").get(VERSION_KEY) or self._version,
            "Mcp-Method": message.get("method"),
            "Mcp-Name": params.get("name"),
        }
        return {
            name: v for name, v in headers.items() if isinstance(v, str) and v.isascii() and v.isprintable()
        }

    def _post(self, line: bytes, headers: dict[str, str]) -> httpx2.Response:
        try:
            return self._http.post(self._url + self._path, content=line, headers=headers)
        except (httpx2.NetworkError, httpx2.RemoteProtocolError):
            self._url = ensure_server(self._settings, IDLE_SECONDS)
            return self._http.post(self._url + self._path, content=line, headers=headers)

    def _fail(self, request: Any, code: int, text: str) -> None:
        self._write({"jsonrpc": "2.0", "id": request, "error": {"code": code, "message": text}})

    def _write(self, message: dict[str, Any]) -> None:
        with self._output:
            sys.stdout.buffer.write(json.dumps(message).encode() + b"\n")
            sys.stdout.buffer.flush()


def _part(message: dict[str, Any], name: str) -> dict[str, Any]:
    """Empty if it is malformed, which is for the server to say."""
    part = message.get(name)
    return part if isinstance(part, dict) else {}
