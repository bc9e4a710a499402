"""MCP over stdio, relayed message by message to the local server, and a test call through such a relay."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from keepwell import __version__
from keepwell.agents.hooks.connection import Connection, project_connection
from keepwell.agents.local_server import START_SECONDS, ensure_server, settings_of
from keepwell.client.http import Http
from keepwell.exceptions import KeepwellError, Unavailable
from keepwell.settings import PREFIX, Settings
from keepwell.text.bank_names import check_bank_name

# A server that a relay started leaves soon after the last relay, which keeps it awake until then.
IDLE_SECONDS = 15
KEEP_AWAKE_SECONDS = 5
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
PARSE_ERROR, INTERNAL_ERROR = -32700, -32603

_CLIENT = {"name": "keepwell connect", "version": __version__}
_GREETING = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": _CLIENT}
_MESSAGES: tuple[dict[str, Any], ...] = (
    {"id": 1, "method": "initialize", "params": _GREETING},
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/call", "params": {"name": "recall", "arguments": {"query": "a test"}}},
)


def relay_for(settings: Settings, global_connection: Path | None) -> "Relay":
    """A global connection gives way to that of the project in which the agent has started the relay."""
    if global_connection and global_connection.is_file():
        project = project_connection(Connection.load(global_connection), Path.cwd())
        if project:
            return Relay(settings_of(project), project.bank)
    return Relay(settings, check_bank_name(settings.bank))


class Relay:
    def __init__(self, settings: Settings, bank: str) -> None:
        self._settings = settings
        self._path = f"/mcp/{bank}/"
        self._http = Http(ensure_server(settings, IDLE_SECONDS), settings.api_key)
        self._version: str | None = None
        self._awaited: set[str] = (
            set()
        )  # These are the ids, as JSON, of the requests that still want an answer.
        self._output = threading.Lock()
        self._ended = threading.Event()

    def run(self) -> None:
        """Until standard input ends."""
        threading.Thread(target=self._keep_awake, daemon=True).start()
        with ThreadPoolExecutor(8) as pool:
            for line in sys.stdin.buffer:
                if line.strip():
                    self._take(line, pool)
            self._ended.set()
        self._http.close()

    def _keep_awake(self) -> None:
        while not self._ended.wait(KEEP_AWAKE_SECONDS):
            with suppress(OSError):
                self._http.send("GET", "/health", None, {})

    def _take(self, line: bytes, pool: ThreadPoolExecutor) -> None:
        """Lines are taken in order, so that a cancellation never waits behind the request that it cancels."""
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict):
            return self._fail(None, PARSE_ERROR, "Each line must be one JSON-RPC message.")
        if message.get("method") == "notifications/cancelled":
            return self._awaited.discard(json.dumps(_part(message, "params").get("requestId")))
        if "id" in message and "method" in message:
            self._awaited.add(json.dumps(message["id"]))
        pool.submit(self._relay, line, message)
        return None

    def _relay(self, line: bytes, message: dict[str, Any]) -> None:
        is_request, request = "id" in message and "method" in message, json.dumps(message.get("id"))
        if is_request and request not in self._awaited:
            return None
        try:
            _, answer = self._post(line, self._headers(message))
            reply = json.loads(answer) if answer else {}
        except (KeepwellError, OSError, ValueError) as error:
            reply = {"detail": f"Keepwell's server cannot be reached: {error}"}
        if not is_request or request not in self._awaited:
            return None
        self._awaited.discard(request)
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

    def _post(self, line: bytes, headers: dict[str, str]) -> tuple[int, bytes]:
        try:
            return self._http.send("POST", self._path, line, headers)
        except ConnectionError:
            url = ensure_server(self._settings, IDLE_SECONDS)
            if url != self._http.url:
                self._http = Http(url, self._settings.api_key)
            return self._http.send("POST", self._path, line, headers)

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


def try_recall(relay: list[str], folder: Path) -> None:
    """Make a real call through the command that the agent will run, and without the shell's settings."""
    environment = {name: value for name, value in os.environ.items() if not name.upper().startswith(PREFIX)}
    lines = "".join(json.dumps({"jsonrpc": "2.0"} | message) + "\n" for message in _MESSAGES)
    try:
        done = subprocess.run(
            relay,
            input=lines,
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
            timeout=START_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise _failure(str(error)) from None
    replies = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    fault = _fault(next((reply for reply in replies if reply.get("id") == 2), None), done.stderr)
    if fault:
        raise _failure(fault)


def _fault(reply: dict[str, Any] | None, stderr: str) -> str | None:
    if reply is None:
        return "".join(stderr.strip().splitlines()[-1:]) or "There was no answer."
    if "error" in reply:
        return str(reply["error"]["message"])
    return str(reply["result"]["content"][0]["text"]) if reply["result"].get("isError") else None


def _failure(cause: str) -> Unavailable:
    return Unavailable(f"The files were written, but a test call failed. {cause}")
