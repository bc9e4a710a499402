"""Captures on their way to the server. Each is one private file, which is removed once it is stored."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from keepwell.agents.hooks.connection import Connection
from keepwell.agents.hooks.state import State
from keepwell.agents.local_server import ensure_server
from keepwell.agents.private_files import read_json, write_json
from keepwell.client.http import bank_path, call, http_client
from keepwell.exceptions import Conflict, InvalidInput, KeepwellError, TooLarge
from keepwell.settings import load_settings
from keepwell.text.plurals import count

MAX_BYTES = 20_000_000  # some months of conversations
MAX_AGE_SECONDS = 30 * 86400


def add(state: State, connection: Connection, request: dict[str, Any]) -> None:
    entry = {"connection": connection.path, "bank": connection.bank, "request": request}
    write_json(state.spool / f"{time.time_ns()}-{request['operation_id']}.json", entry)


def trim(state: State, max_bytes: int = MAX_BYTES) -> None:
    room, dropped = max_bytes, 0
    for path in reversed(state.waiting()):
        try:
            status = path.stat()
        except FileNotFoundError:  # delivered meanwhile
            continue
        room -= status.st_size
        if room < 0 or status.st_mtime < time.time() - MAX_AGE_SECONDS:
            path.unlink(missing_ok=True)
            dropped += 1
    if dropped:
        state.note(
            "dropped",
            f"The spool dropped {count(dropped, 'capture')} for age or room. "
            "`keepwell ingest transcripts` can still read those conversations.",
        )


def deliver(state: State, own: Connection) -> None:
    """In order, and every connection's. Starts the local server, even if nothing is waiting."""
    entries = {path: read_json(path) for path in state.waiting()}
    failures = []
    for name in dict.fromkeys([own.path, *(entry.get("connection", "") for entry in entries.values())]):
        mine = {path: entry for path, entry in entries.items() if entry.get("connection", "") == name}
        try:
            _deliver(state, Path(name), mine)
        except KeepwellError as error:
            failures.append(str(error))
    if failures:
        state.note("outage", failures[0])
    elif "outage" in state.notices():
        state.note("outage", "The server was down for a time. All that was captured has now been delivered.")


def drain(connection_file: Path) -> int:
    """Deliver what waits for one connection, if its server can be reached. Counts what still waits."""
    if not connection_file.is_file():
        return 0
    state = State(Path(Connection.load(connection_file).data_dir))
    entries = {path: read_json(path) for path in state.waiting()}
    mine = {path: entry for path, entry in entries.items() if entry.get("connection") == str(connection_file)}
    if mine:
        with suppress(KeepwellError):
            _deliver(state, connection_file, mine)
    return sum(path.exists() for path in mine)


def _deliver(state: State, connection_file: Path, entries: dict[Path, dict[str, Any]]) -> None:
    if not connection_file.is_file():  # disconnected since
        for path in entries:
            path.unlink(missing_ok=True)
        return
    connection = Connection.load(connection_file)
    env_file = Path(connection.env_file) if connection.env_file else None
    settings = load_settings(env_file, data_dir=connection.data_dir)
    with http_client(ensure_server(settings), settings.key) as http:
        for path, entry in entries.items():
            try:
                call(http, "POST", bank_path(entry["bank"], "/memories"), json=entry["request"])
            except Conflict:  # stored before a crash, and spooled again with a later time
                pass
            except (InvalidInput, TooLarge) as error:  # sending it again would not help
                state.note("refused", f"The server refused a capture: {error}")
            path.unlink(missing_ok=True)
