"""Moving what is new in a transcript into the spool, with its secrets masked first."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keepwell.agents.hooks import spool
from keepwell.agents.hooks.connection import Connection
from keepwell.agents.hooks.state import State, was_paused
from keepwell.agents.private_files import read_json, write_json
from keepwell.agents.transcripts import Product, Transcript, Turn, find_transcripts, read_turns
from keepwell.secrets.scanner import Scanner
from keepwell.text.clean import clean

TURN_CHARACTERS = 20_000  # a longer turn is mostly a pasted log or file, and loses its middle
BATCH_CHARACTERS = 200_000  # under the limit on a request, however the text is escaped
FORGET_AFTER_SECONDS = 90 * 86400  # three times as long as Claude Code keeps a transcript


@dataclass(frozen=True)
class Order:
    conversation: str
    transcript: str
    first_byte: int
    private: bool  # capture was paused at some time since the last order


def capture(state: State, connection: Connection, order: Order) -> None:
    transcript = _transcript(connection.agent, order)
    if transcript is None:
        return
    cursor_file = state.file_of(connection.agent, order.conversation, "cursor")
    before = read_json(cursor_file) or {"byte": order.first_byte, "turns": []}
    turns, after = _new_turns(transcript, before)
    pauses = state.pauses()
    wanted = [turn for turn in turns if not _off_the_record(turn, pauses, order.private)]
    if order.private:
        state.keep_off_the_record(
            transcript.document_id, [mark_of(turn) for turn in turns if turn.said_at is None]
        )
    for number, content in enumerate(_batches(wanted)):
        operation = _digest(json.dumps([transcript.document_id, before, number, content]), 32)
        spool.add(state, connection, _request(transcript, content, f"capture-{operation}"))
    write_json(cursor_file, after)
    _drop_old_cursors(state)


def _transcript(agent: str, order: Order) -> Transcript | None:
    if order.transcript:
        product: Product = "cursor" if agent == "cursor" else "claude-code"
        return Transcript(product, Path(order.transcript), order.conversation)
    # Cursor's command line does not always say where the transcript is.
    found = find_transcripts("cursor", Path.home()) if agent == "cursor" else []
    return next((each for each in found if each.conversation == order.conversation), None)


def _new_turns(transcript: Transcript, before: dict[str, Any]) -> tuple[Sequence[Turn], dict[str, Any]]:
    if transcript.product != "cursor":
        reading = read_turns(transcript, before["byte"])
        return reading.turns, before | {"byte": reading.cursor}
    # Cursor may write its file anew, so its turns are known by their words and not by their place.
    seen, new = Counter(before["turns"]), []
    for turn in read_turns(transcript).turns:
        mark = mark_of(turn)
        seen[mark] -= 1
        if seen[mark] < 0:
            new.append((turn, mark))
    return [turn for turn, _ in new], before | {"turns": before["turns"] + [mark for _, mark in new]}


def mark_of(turn: Turn) -> str:
    return _digest(turn.role + turn.text, 12)


def _off_the_record(turn: Turn, pauses: list[tuple[float, float]], private: bool) -> bool:
    if turn.said_at is None:
        return private
    return was_paused(turn.said_at.timestamp(), pauses)


def _batches(turns: Sequence[Turn]) -> Iterator[str]:
    scanner, size = Scanner(), 0
    messages: list[dict[str, str]] = []
    for turn in turns:
        text = _shortened(scanner.redact(clean(turn.text))[0])
        if messages and size + len(text) > BATCH_CHARACTERS:
            yield json.dumps(messages, ensure_ascii=False)
            messages, size = [], 0
        timestamp = {"timestamp": turn.said_at.isoformat()} if turn.said_at else {}
        messages.append({"role": turn.role, "content": text} | timestamp)
        size += len(json.dumps(messages[-1], ensure_ascii=False))
    if messages:
        yield json.dumps(messages, ensure_ascii=False)


def _shortened(text: str) -> str:
    half = TURN_CHARACTERS // 2
    return text if len(text) <= TURN_CHARACTERS else f"{text[:half]}\n[…]\n{text[-half:]}"


def _request(transcript: Transcript, content: str, operation: str) -> dict[str, Any]:
    item = {
        "content": content,
        "document_id": transcript.document_id,
        "update_mode": "append",
        "timestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),  # for turns without a time
        "metadata": {"agent": transcript.product},
    }
    return {"items": [item], "origin": "captured", "operation_id": operation}


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]


def _drop_old_cursors(state: State) -> None:
    for path in state.conversations.glob("[a-z]*"):
        if path.stat().st_mtime < time.time() - FORGET_AFTER_SECONDS:
            path.unlink(missing_ok=True)
