"""The slow half of a hook, in a process that the agent does not wait for: capture, then deliver."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from keepwell.agents.hooks import spool
from keepwell.agents.hooks.capture import Order, capture
from keepwell.agents.hooks.connection import Connection
from keepwell.agents.hooks.state import State
from keepwell.agents.private_files import make_folder

QUEUE_SECONDS = 60  # behind another courier; after that, a later one delivers


def run(state: State, connection: Connection, order: Order | None) -> None:
    with FileLock(state.folder / "capture.lock"):
        if order:
            capture(state, connection, order)
        spool.trim(state)
    with suppress(Timeout), FileLock(state.folder / "deliver.lock", timeout=QUEUE_SECONDS):
        spool.deliver(state, connection)


def _order(conversation: str, transcript: str, first_byte: str, private: str) -> Order:
    path = transcript and str(Path(transcript).expanduser().absolute())
    return Order(conversation, path, int(first_byte), bool(private))


def main(connection_file: str, agent: str, *words: str) -> None:
    connection = Connection.load(Path(connection_file))._replace(agent=agent)
    state = State(Path(connection.data_dir))
    order = _order(*words) if words else None
    make_folder(state.folder)
    os.chdir(state.folder)
    try:
        run(state, connection, order)
    except Exception as error:  # noqa: BLE001 - nobody sees this process, so the next start must say it
        state.note("failure", f"Capture failed: {error!r}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
