"""The slow half of a hook, which the agent does not wait for: capture what is new, then deliver it."""

import hashlib
import json
import os
import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, cast

from filelock import FileLock, Timeout

from keepwell.agents.hermes.plugin.capture import Message, Pauses, capture_requests, mark_of, was_paused
from keepwell.agents.hermes.plugin.private_files import make_folder, read_json, write_json
from keepwell.agents.hermes.plugin.rest import CallFailed, Server
from keepwell.agents.hooks.connection import Connection, State
from keepwell.agents.local_server import ensure_server, settings_of
from keepwell.agents.repository import bank_for, branch_of, root_of
from keepwell.agents.transcripts import Product, Transcript, Turn, Work, find_transcripts, read_turns
from keepwell.exceptions import KeepwellError
from keepwell.secrets.scanner import Scanner
from keepwell.text.clean import clean
from keepwell.text.plurals import count

QUEUE_SECONDS = 60  # How long to wait behind another delivery. After that, a later hook delivers.
CURSOR_KEPT_SECONDS = 90 * 86400  # This is three times as long as Claude Code keeps a transcript.
# These keep a capture's metadata within the server's limit, even at four bytes to a character.
MOST_PATHS = 24
LONGEST_PATH = 150
ROUGH_TIME_ERROR = timedelta(seconds=70)  # Cursor drops the seconds, and a hook takes some to start.


@dataclass(frozen=True)
class CaptureOrder:
    conversation: str
    transcript: str
    first_byte: int
    private: bool  # Capture was paused at some time since the last order.
    folder: str = ""
    prompted_at: float | None = None  # This dates the user's turns where the transcript does not.


def main(connection_file: str, agent: str, order_json: str = "") -> None:
    connection = Connection.load(Path(connection_file))._replace(agent=agent)
    state = State(Path(connection.data_dir))
    make_folder(state.folder)
    os.chdir(state.folder)
    order = CaptureOrder(**json.loads(order_json)) if order_json else None
    try:
        if order:
            with FileLock(state.folder / "capture.lock"):
                capture(state, connection, order)
        with suppress(Timeout), FileLock(state.folder / "deliver.lock", timeout=QUEUE_SECONDS):
            deliver_all(state, connection)
    except Exception as error:  # noqa: BLE001 - Nobody sees this process, so the next start must say it.
        state.note("failure", f"Capture failed: {error!r}.")
    finally:
        if order:
            state.file_of(agent, order.conversation, "capturing").unlink(missing_ok=True)


def capture(state: State, connection: Connection, order: CaptureOrder) -> None:
    """Move what is new in a transcript into the outbox, with its secrets masked first."""
    transcript = _transcript(connection.agent, order)
    if transcript is None:
        return
    document = transcript.document_id
    cursor_file = state.file_of(connection.agent, order.conversation, "cursor")
    before = read_json(cursor_file) or {"byte": order.first_byte, "turns": []}
    turns, work, after = _new_turns(transcript, before)

    pauses = Pauses(Path(connection.data_dir))
    if order.private:
        pauses.keep_private(document, [mark_of(t.role, t.text) for t in turns if t.said_at is None])
    periods, scanner = pauses.periods(), Scanner()
    turns = [turn for turn in turns if not _is_private(turn.said_at, periods, order)]
    messages = [_message(turn, scanner) for turn in _dated(turns, order.prompted_at)]
    edited = [path for path, at in work.edits if not _is_private(at, periods, order)]
    metadata = {"agent": transcript.product} | (_workplace(order, work, edited, scanner) if messages else {})

    # The same turns get the same id, in case this process dies before it has moved the cursor.
    operation = (
        "capture-" + hashlib.sha256(json.dumps([document, before, messages]).encode()).hexdigest()[:32]
    )
    outbox = state.outbox(Path(connection.path))
    for request in capture_requests(document, messages, operation, metadata=metadata):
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
    server = Server(ensure_server(settings), settings.api_key, use_proxy=True)
    outbox.deliver(server, lambda error: state.note("refused", f"The server refused a capture: {error}"))


def _transcript(agent: str, order: CaptureOrder) -> Transcript | None:
    if order.transcript:
        return Transcript(cast(Product, agent), Path(order.transcript), order.conversation)
    # Cursor's command line does not always say where the transcript is.
    found = find_transcripts("cursor") if agent == "cursor" else []
    return next((each for each in found if each.conversation == order.conversation), None)


def _new_turns(transcript: Transcript, before: dict[str, Any]) -> tuple[Sequence[Turn], Work, dict[str, Any]]:
    """The turns that follow the cursor, the work done, and the new cursor."""
    if transcript.product != "cursor":
        reading = read_turns(transcript, before["byte"])
        return reading.turns, reading.work, before | {"byte": reading.cursor}
    # Cursor may write its file anew, so its turns are known by their words and not by their place.
    seen = Counter(before["turns"])
    new, reading = [], read_turns(transcript)
    for turn in reading.turns:
        mark = mark_of(turn.role, turn.text)
        released = mark_of(turn.role, f"{turn.text}\n\n[REDACTED]")  # Release 0.1.0 kept Cursor's marker.
        mark = released if seen[released] > 0 else mark
        seen[mark] -= 1
        if seen[mark] < 0:
            new.append(turn)
    marks = before["turns"] + [mark_of(turn.role, turn.text) for turn in new]
    work = replace(reading.work, edits=reading.work.edits[before.get("edits", 0) :])
    return new, work, before | {"turns": marks, "edits": len(reading.work.edits)}


def _is_private(time: datetime | None, pauses: list[tuple[float, float]], order: CaptureOrder) -> bool:
    return was_paused(time.timestamp(), pauses) if time else order.private


def _dated(turns: Sequence[Turn], prompted_at: float | None) -> list[Turn]:
    """The last prompt, and what came before it, was said before anything that the agent did about it.

    Where Cursor gives a prompt's minute, the hook's own time is used only if it agrees with that.
    """
    if prompted_at is None:
        return list(turns)
    stop = max((place + 1 for place, turn in enumerate(turns) if turn.role == "user"), default=0)
    time = datetime.fromtimestamp(prompted_at, UTC)
    dated = list(turns)
    for place, turn in enumerate(turns[:stop]):
        is_another_time = turn.rough_time and abs(time - turn.rough_time) > ROUGH_TIME_ERROR
        if not (turn.said_at or is_another_time):
            dated[place] = replace(turn, said_at=time)
    return dated


def _workplace(order: CaptureOrder, work: Work, edited: list[str], scanner: Scanner) -> dict[str, Any]:
    """What the server needs besides the words to make a handoff. Paths outside the project are left out."""
    known: dict[str, Any] = {"branch": work.branch, "handed_off": bool(work.handoff_call)}
    if order.folder:
        folder = Path(order.folder)
        root = root_of(folder) or folder.resolve()
        whole = [(folder / path.replace("\0", "")).resolve() for path in edited]
        inside = [path.relative_to(root).as_posix() for path in whole if path.is_relative_to(root)]
        paths = [scanner.mask(clean(path))[0] for path in dict.fromkeys(inside) if len(path) <= LONGEST_PATH]
        known |= {
            "project": bank_for(folder),
            "branch": work.branch or branch_of(folder),
            "paths": paths[-MOST_PATHS:],
        }
    return {name: value for name, value in known.items() if value}


def _message(turn: Turn, scanner: Scanner) -> Message:
    message = {"role": turn.role, "content": scanner.mask(clean(turn.text))[0]}
    return message | ({"timestamp": turn.time.isoformat()} if turn.time else {})


def _drop_old_cursors(state: State) -> None:
    for path in state.conversations.glob("[a-z]*"):
        if path.stat().st_mtime < time.time() - CURSOR_KEPT_SECONDS:
            path.unlink(missing_ok=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
