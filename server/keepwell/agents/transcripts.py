"""What the user and the assistant said, from the transcripts of Claude Code, Cursor, Codex and Hermes."""

import io
import json
import os
import re
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, Literal

from keepwell.agents import homes
from keepwell.agents.spoken import spoken, texts_of, without_machine_tags
from keepwell.text.timestamps import time_or_none

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Product = Literal["claude-code", "cursor", "codex", "hermes"]
Role = Literal["user", "assistant"]
PRODUCTS: tuple[Product, ...] = ("claude-code", "cursor", "codex", "hermes")

# Each product's folder, and its transcripts there.
_PLACES: dict[Product, tuple[Callable[[], Path], tuple[str, ...]]] = {
    "claude-code": (homes.claude, ("projects/*/*.jsonl",)),
    "cursor": (
        homes.cursor,
        tuple(f"projects/*/agent-transcripts/{name}" for name in ("*.jsonl", "*/*.jsonl", "*.txt")),
    ),
    "codex": (homes.codex, ("*sessions/**/rollout-*.jsonl", "*sessions/**/rollout-*.jsonl.zst")),
    "hermes": (homes.hermes, ("state.db",)),
}
_CLAUDE_ASIDES = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
_EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit", "StrReplace", "Delete", "EditNotebook")
_PATH_ARGUMENTS = ("file_path", "notebook_path", "path", "target_notebook")
_UNREADABLE = (OSError, EOFError, zstd.ZstdError)
_HERMES_JSON = "\x00json:"
_AT_ONCE_SECONDS = 0.001  # Hermes puts a microsecond between the rows of one write
_HEAD_LINES = 50  # A transcript names its conversation and folder within this many lines.

_PATCHED_PATH = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)", re.MULTILINE)
_DECODER = json.JSONDecoder(strict=False)
_OBJECT_START = re.compile(r'\{\s*"')
_CODEX_TYPED = ("user.text", "unknown", "")
_CODEX_REQUEST = re.compile(r"\A.*^## My request(?: for Codex)?:", re.DOTALL | re.MULTILINE)
_CURSOR_TIME = re.compile(r"<timestamp>([^<>]*)</timestamp>")
_CURSOR_REDACTION = re.compile(r"(?<!\S)\[REDACTED\]\s*\Z")  # It stands for the model's thinking.
_PLAIN_TURN = re.compile(rb"^(user|assistant|A):\r?\n", re.MULTILINE)
_PLAIN_ASIDE = re.compile(r"^\[(?:Thinking|Tool call|Tool result)\].*?(?:\n\n|\Z)", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Turn:
    role: Role
    text: str
    said_at: datetime | None
    # Cursor gives only the minute of a prompt, which cannot tell whether it was said in a pause.
    rough_time: datetime | None = None

    @property
    def time(self) -> datetime | None:
        return self.said_at or self.rough_time


@dataclass
class Work:
    """What a transcript shows of the agent's work, besides its words."""

    branch: str | None = None
    edits: list[tuple[str, datetime | None]] = field(default_factory=list)  # Each is a path and its time.
    edit_calls: dict[str, tuple[str, datetime | None]] = field(default_factory=dict)  # These are by call id.
    handoff_call: str | None = None  # With this tool call, it retained a handoff after the user's last turn.


@dataclass(frozen=True)
class Transcript:
    product: Product
    path: Path
    conversation: str
    folder: Path | None = None  # The agent worked here. Cursor does not record it.

    @property
    def document_id(self) -> str:
        return f"{self.product}:{self.conversation}"


@dataclass(frozen=True)
class Reading:
    turns: tuple[Turn, ...]
    cursor: int  # Pass it to the next read to get only what is new.
    work: Work = field(default_factory=Work)


def find_transcripts(product: Product) -> list[Transcript]:
    home, patterns = _PLACES[product]
    paths = sorted(path for pattern in patterns for path in home().glob(pattern) if path.is_file())
    return [transcript for path in paths for transcript in transcripts_in(product, path)]


def transcripts_in(product: Product, path: Path) -> list[Transcript]:
    """One for a file of lines, many for Hermes's database, and none for a subagent's or an unreadable file."""
    if product == "hermes":
        rows = _query(path, "SELECT * FROM sessions ORDER BY started_at")
        return [
            Transcript(product, path, str(row["id"]), _folder(row.get("cwd")))
            for row in rows
            if row.get("source") not in ("subagent", "tool", "cron")
        ]
    try:
        with _open(path) as file:
            head = [record for line in islice(file, _HEAD_LINES) for record in _records(line)]
    except _UNREADABLE:
        return []
    for record in head:
        match record:
            case {"type": "session_meta", "payload": {"source": {"subagent": _}}} | {"isSidechain": True}:
                return []
            case {"type": "session_meta", "payload": {"id": str(conversation)} as meta}:
                return [Transcript(product, path, conversation, _folder(meta.get("cwd")))]
            case {"cwd": str(folder)}:
                return [Transcript(product, path, path.stem, _folder(folder))]
    return [Transcript(product, path, path.stem)]


def read_turns(transcript: Transcript, cursor: int = 0) -> Reading:
    """The turns after the cursor. A line that is still being written is left for the next read."""
    if transcript.product == "hermes":
        return _read_hermes(transcript, cursor)
    try:
        with _open(transcript.path) as file:
            start = file.seek(cursor if cursor and cursor <= file.seek(0, os.SEEK_END) else 0)
            if transcript.path.suffix == ".txt":
                return Reading(tuple(_plain_turns(file.read())), file.tell())
            return _read_lines(file, start, _READERS[transcript.product])
    except _UNREADABLE:
        return Reading((), cursor)


def _open(path: Path) -> io.BufferedIOBase:
    """Codex may compress the transcripts that it has not used for a while."""
    return zstd.ZstdFile(path) if path.suffix == ".zst" else path.open("rb")


def _read_lines(lines: Iterator[bytes], cursor: int, read: Callable[[Any], Turn | None]) -> Reading:
    turns, work = [], Work()
    for line in lines:
        if not line.endswith(b"\n") and not _is_whole(line):
            break
        cursor += len(line)
        for record in _records(line):
            turn = read(record)
            if turn:
                turns.append(turn)
            if turn and turn.role == "user":
                work.handoff_call = None
            _note_work(record, work)
    return Reading(tuple(turns), cursor, work)


def _note_work(record: dict[str, Any], work: Work) -> None:
    match record:
        case {"gitBranch": str(branch)} if branch not in ("", "HEAD"):
            work.branch = branch
    match record:
        case {"message": {"content": list(blocks)}} | {"content": list(blocks)}:
            for block in blocks:
                _note_tool_use(block, _time(record.get("timestamp")), work)
        case {"payload": {"type": "custom_tool_call", "name": "apply_patch", "input": str(patch)}}:
            work.edits += [(path, _time(record.get("timestamp"))) for path in _PATCHED_PATH.findall(patch)]
        case {"payload": {"type": "function_call", "arguments": str(arguments), "call_id": call}}:
            if any(given.get("kind") == "handoff" for given in _records(arguments.encode(errors="replace"))):
                work.handoff_call = str(call)


def _note_tool_use(block: object, time: datetime | None, work: Work) -> None:
    match block:
        case {"type": "tool_use", "name": name, "input": dict(given), **rest} if name in _EDIT_TOOLS:
            paths = (given.get(argument) for argument in _PATH_ARGUMENTS)
            for path in [path for path in paths if isinstance(path, str)][:1]:
                work.edits.append((path, time))
                work.edit_calls[str(rest.get("id"))] = (path, time)
        case {"type": "tool_use", "input": {"kind": "handoff"} | {"arguments": {"kind": "handoff"}}, **rest}:
            work.handoff_call = str(rest.get("id"))
        case {
            "type": "tool_result",
            "is_error": True,
            "tool_use_id": str(call),
        }:  # It failed, or was refused.
            if call in work.edit_calls:
                work.edits.remove(work.edit_calls.pop(call))
            if call == work.handoff_call:
                work.handoff_call = None


def _claude_turn(record: dict[str, Any]) -> Turn | None:
    if _is_claudes_aside(record):
        return None
    time = record.get("timestamp")
    match record:
        case {"message": {"model": "<synthetic>"}}:
            return None
        case {"toolUseResult": {"questions": list(), "answers": dict(answers)}}:
            return _turn("user", _answered(answers, record["toolUseResult"].get("annotations")), time)
        case {"toolUseResult": result} if result:
            return None
        case {"type": role, "message": {"content": content}}:
            return _turn(role, content, time)
        # It was typed while the agent worked.
        case {"attachment": {"type": "queued_command", "prompt": content} as queued}:
            return None if _is_claudes_aside(queued) else _turn("user", content, time)
    return None


def _is_claudes_aside(entry: dict[str, Any]) -> bool:
    """Other agents, channels and schedules also write in the user's role, and `origin` says so."""
    match entry:
        case {"origin": {"kind": kind}} if kind != "human":
            return True
    return any(entry.get(flag) for flag in _CLAUDE_ASIDES)


def _answered(answers: dict[str, Any], annotations: Any) -> str:
    """The answers to AskUserQuestion. Each question is quoted, since those words are not the user's."""
    parts = []
    for question, answer in answers.items():
        chosen = ", ".join(map(str, answer)) if isinstance(answer, list) else str(answer or "")
        words = [chosen.replace(" (Recommended)", "")]
        match annotations.get(question) if isinstance(annotations, dict) else None:
            case {"notes": str(notes)} if notes != chosen:
                words.append(notes)
        if any(words):
            parts += [f"> {' '.join(question.split())}", *filter(None, words)]
    return "\n\n".join(parts)


def _cursor_turn(record: dict[str, Any]) -> Turn | None:
    match record:
        case {"role": role, "message": {"content": content}} | {"role": role, "content": content}:
            return _cursor_said(role, texts_of(content), record.get("timestamp"))
    return None


def _cursor_said(role: Any, texts: list[str], time: object) -> Turn | None:
    if role != "user":
        return _turn(role, [_CURSOR_REDACTION.sub("", text) for text in texts], time)
    preface = "".join(texts).partition("<user_query>")[0]
    if "<system_notification>" in preface:  # Cursor writes the query that follows this.
        return None
    stamp = _CURSOR_TIME.search(preface)
    turn = _turn(role, [text.replace(stamp[0], "") for text in texts] if stamp else texts, time)
    if not (turn and stamp):
        return turn
    return replace(turn, rough_time=time_or_none(stamp[1].replace("(", "").replace(")", "")))


def _codex_turn(record: dict[str, Any]) -> Turn | None:
    match record.get("payload") if record.get("type") == "response_item" else record:
        case {"type": "message", "role": "user", "content": content} as message:
            texts = texts_of(content)
            # Newer versions say what each block is.
            match message:
                case {"internal_chat_message_metadata_passthrough": {"content_item_kinds": list(kinds)}}:
                    labelled = zip_longest(texts, kinds, fillvalue="")
                    texts = [text for text, kind in labelled if kind in _CODEX_TYPED]
            requests = [_CODEX_REQUEST.sub("", without_machine_tags(text)) for text in texts]
            return _turn("user", requests, record.get("timestamp"))
        case {"type": "message", "role": role, "content": content}:
            return _turn(role, content, record.get("timestamp"))
    return None


_READERS = {"claude-code": _claude_turn, "cursor": _cursor_turn, "codex": _codex_turn}


def _plain_turns(data: bytes) -> Iterator[Turn]:
    """Cursor's older form: blocks that start with a line `user:` or `assistant:`."""
    parts = [part.decode(errors="replace").replace("\r\n", "\n") for part in _PLAIN_TURN.split(data)]
    for label, text in zip(parts[1::2], parts[2::2], strict=True):
        turn = _cursor_said("user" if label == "user" else "assistant", [_PLAIN_ASIDE.sub("", text)], None)
        if turn:
            yield turn


def _read_hermes(transcript: Transcript, cursor: int) -> Reading:
    sql = "SELECT * FROM messages WHERE session_id = ? AND role IN ('user', 'assistant') ORDER BY id"
    rows = _query(transcript.path, sql, transcript.conversation)
    turns = tuple(turn for number, turn in _hermes_turns(rows) if number > cursor)
    return Reading(turns, max([cursor, *(row["id"] for row in rows)]))


def _hermes_turns(rows: list[dict[str, Any]]) -> Iterator[tuple[int, Turn]]:
    """Compaction writes the turns that it keeps a second time, with their old times or all at once."""
    compacted: dict[tuple[Role, str], set[float]] = {}
    previous = 0.0
    for row in rows:
        time, undone = row["timestamp"], row.get("active") == 0 and not row.get("compacted")
        at_once, previous = time - previous < _AT_ONCE_SECONDS, time
        turn = _turn(row["role"], _hermes_content(row["content"]), time)
        if undone or not turn:
            continue
        times = compacted.setdefault((turn.role, turn.text), set())
        if not (time in times or (times and at_once)):
            yield row["id"], turn
        if row.get("compacted"):
            times.add(time)


def _hermes_content(content: object) -> object:
    if isinstance(content, str) and content.startswith(_HERMES_JSON):
        with suppress(ValueError):
            return json.loads(content.removeprefix(_HERMES_JSON))
    return content


def _query(path: Path, sql: str, *values: str) -> list[dict[str, Any]]:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            return [dict(row) for row in database.execute(sql, values)]
    except sqlite3.Error:
        return []


def _records(line: bytes) -> Iterator[dict[str, Any]]:
    """A line's record. After a crash, a line may hold several, or a whole one behind a broken one."""
    text = line.decode("utf-8-sig", errors="replace").strip("\0 \t\r\n")
    reached = 0
    for opening in _OBJECT_START.finditer(text):
        if opening.start() < reached:
            continue
        try:
            record, end = _DECODER.raw_decode(text, opening.start())
        except RecursionError:
            return
        except ValueError:
            continue
        # Any other object is only a part of the broken record.
        if opening.start() == reached or end == len(text):
            yield record
            reached = end
        if reached == len(text):
            return


def _is_whole(line: bytes) -> bool:
    """Whether a last line lacks only its line break, and is not still being written."""
    try:
        json.loads(line.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        return False
    return True


def _turn(role: Any, content: object, time: object) -> Turn | None:
    text = spoken(content) if role in ("user", "assistant") else ""
    return Turn(role, text, _time(time)) if text else None


def _time(value: object) -> datetime | None:
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, str):
            time = datetime.fromisoformat(value)
            return time if time.tzinfo else time.replace(tzinfo=UTC)
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value, UTC)
    return None


def _folder(value: object) -> Path | None:
    return Path(value) if isinstance(value, str) and value else None
