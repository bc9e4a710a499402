"""The slow half of a hook, which the agent does not wait for: capture what is new, then deliver it."""

import hashlib
import json
import os
import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from keepwell.agents.hermes.plugin.capture import Message, Pauses, capture_requests, mark_of, was_paused
from keepwell.agents.hermes.plugin.private_files import make_folder, read_json, write_json
from keepwell.agents.hermes.plugin.rest import CallFailed, Server
from keepwell.agents.hooks.connection import Connection, State
from keepwell.agents.local_server import ensure_server, settings_of
from keepwell.agents.transcripts import Product, Transcript, Turn, find_transcripts, read_turns
from keepwell.exceptions import KeepwellError
from keepwell.secrets.scanner import Scanner
from keepwell.text.clean import clean
from keepwell.text.plurals import count

QUEUE_SECONDS = 60  # How long to wait behind another delivery. After that, a later hook delivers.
CURSOR_KEPT_SECONDS = 90 * 86400  # This is three times as long as Claude Code keeps a transcript.


@dataclass(frozen=True)
class CaptureOrder:
    conversation: str
    transcript: str
    first_byte: int
    private: bool  # Capture was paused at some time since the last order.


def main(connection_file: str, agent: str, order_json: str = "") -> None:
    connection = Connection.load(Path(connection_file))._replace(agent=agent)
    state = State(Path(connection.data_dir))
    make_folder(state.folder)
    os.chdir(state.folder)
    try:
        if order_json:
            with FileLock(state.folder / "capture.lock"):
                capture(state, connection, CaptureOrder(**json.loads(order_json)))
        with suppress(Timeout), FileLock(state.folder / "deliver.lock", timeout=QUEUE_SECONDS):
            deliver_all(state, connection)
    except Exception as error:  # noqa: BLE001 - Nobody sees this process, so the next start must say it.
        state.note("failure", f"Capture failed: {error!r}.")


def capture(state: State, connection: Connection, order: CaptureOrder) -> None:
    """Move what is new in a transcript into the outbox, with its secrets masked first."""
    transcript = _transcript(connection.agent, order)
    if transcript is None:
        return
    document = transcript.document_id
    cursor_file = state.file_of(connection.agent, order.conversation, "cursor")
    before = read_json(cursor_file) or {"byte": order.first_byte, "turns": []}
    turns, after = _new_turns(transcript, before)

    pauses = Pauses(Path(connection.data_dir))
    if order.private:
        pauses.keep_private(document, [mark_of(t.role, t.text) for t in turns if t.said_at is None])
    periods, scanner = pauses.periods(), Scanner()
    messages = [_message(turn, scanner) for turn in turns if not _is_private(turn, periods, order)]

    # The same turns get the same id, in case this process dies before it has moved the cursor.
    operation = (
        "capture-" + hashlib.sha256(json.dumps([document, before, messages]).encode()).hexdigest()[:32]
    )
    outbox = state.outbox(Path(connection.path))
    for request in capture_requests(document, messages, operation, metadata={"agent": transcript.product}):
        outbox.add(connection.bank, request)
    write_json(cursor_file, after)
    _drop_old_cursors(state)


def deliver_all(state: State, own: Connection) -> None:
    """Deliver for every connection. This starts the local server even if nothing is waiting."""
    own_file = Path(own.path)
    others = [own_file.with_stem(outbox.folder.name) for outbox in state.outboxes() if outbox.waiting()]
    failures = []
    for connection_file in dict.fromkeys([own_file, *others]):
        try:
            _deliver(state, connection_file)
        except (KeepwellError, CallFailed) as error:
            failures.append(str(error))
    if failures:
        state.note("outage", failures[0])
    elif "outage" in state.notices():
        state.note("outage", "The server was down for a time. All that was captured has now been delivered.")
    dropped = sum(outbox.trim() for outbox in state.outboxes())
    if dropped:
        state.note(
            "dropped",
            f"The outbox dropped {count(dropped, 'capture')} for age or room. "
            "`keepwell ingest transcripts` can still read those conversations.",
        )


def undelivered(connection_file: Path) -> list[Path]:
    """Deliver what waits for one connection, if its server can be reached. Gives what still waits."""
    if not connection_file.is_file():
        return []
    state = State(Path(Connection.load(connection_file).data_dir))
    if state.waiting() and state.outbox(connection_file).waiting():
        with suppress(KeepwellError, CallFailed):
            _deliver(state, connection_file)
    return state.outbox(connection_file).waiting()


def _deliver(state: State, connection_file: Path) -> None:
    outbox = state.outbox(connection_file)
    if not connection_file.is_file():  # It has been disconnected.
        for path in outbox.waiting():
            path.unlink(missing_ok=True)
        return
    settings = settings_of(Connection.load(connection_file))
    server = Server(ensure_server(settings), settings.key, use_proxy=True)
    outbox.deliver(server, lambda error: state.note("refused", f"The server refused a capture: {error}"))


def _transcript(agent: str, order: CaptureOrder) -> Transcript | None:
    if order.transcript:
        product: Product = "cursor" if agent == "cursor" else "claude-code"
        return Transcript(product, Path(order.transcript), order.conversation)
    # Cursor's command line does not always say where the transcript is.
    found = find_transcripts("cursor", Path.home()) if agent == "cursor" else []
    return next((each for each in found if each.conversation == order.conversation), None)


def _new_turns(transcript: Transcript, before: dict[str, Any]) -> tuple[Sequence[Turn], dict[str, Any]]:
    """The turns that follow the cursor, and the new cursor."""
    if transcript.product != "cursor":
        reading = read_turns(transcript, before["byte"])
        return reading.turns, before | {"byte": reading.cursor}
    # Cursor may write its file anew, so its turns are known by their words and not by their place.
    seen = Counter(before["turns"])
    new = []
    for turn in read_turns(transcript).turns:
        mark = mark_of(turn.role, turn.text)
        seen[mark] -= 1
        if seen[mark] < 0:
            new.append(turn)
    return new, before | {"turns": before["turns"] + [mark_of(turn.role, turn.text) for turn in new]}


def _is_private(turn: Turn, pauses: list[tuple[float, float]], order: CaptureOrder) -> bool:
    return was_paused(turn.said_at.timestamp(), pauses) if turn.said_at else order.private


def _message(turn: Turn, scanner: Scanner) -> Message:
    message = {"role": turn.role, "content": scanner.mask(clean(turn.text))[0]}
    return message | ({"timestamp": turn.said_at.isoformat()} if turn.said_at else {})


def _drop_old_cursors(state: State) -> None:
    for path in state.conversations.glob("[a-z]*"):
        if path.stat().st_mtime < time.time() - CURSOR_KEPT_SECONDS:
            path.unlink(missing_ok=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
