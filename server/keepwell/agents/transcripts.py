"""What the user and the assistant said, from the transcripts of Claude Code, Cursor, Codex and Hermes."""

import json
import re
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from keepwell.agents.hermes.plugin.injection import without_injected

Product = Literal["claude-code", "cursor", "codex", "hermes"]
Role = Literal["user", "assistant"]
PRODUCTS: tuple[Product, ...] = ("claude-code", "cursor", "codex", "hermes")

# Product: its folder in the home, the variable that moves that folder, and its transcripts there.
_PLACES: dict[Product, tuple[str, str, tuple[str, ...]]] = {
    "claude-code": (".claude", "CLAUDE_CONFIG_DIR", ("projects/*/*.jsonl",)),
    "cursor": (
        ".cursor",
        "",
        tuple(f"projects/*/agent-transcripts/{name}" for name in ("*.jsonl", "*/*.jsonl", "*.txt")),
    ),
    "codex": (".codex", "CODEX_HOME", ("sessions/**/rollout-*.jsonl", "archived_sessions/rollout-*.jsonl")),
    "hermes": (".hermes", "HERMES_HOME", ("state.db",)),
}
# What the products put into a message that nobody said.
_MACHINE_TAGS = """
    system-reminder system_reminder command-name command-message command-args local-command-stdout
    local-command-stderr local-command-caveat bash-input bash-stdout bash-stderr user-prompt-submit-hook
    task-notification teammate-message ide_opened_file ide_selection ide_diagnostics environment_context
    user_instructions user_shell_command turn_aborted subagent_notification skill attached_files user_info
    additional_data memory-context think thinking
""".split()
_MACHINE_OPENINGS = (
    "[Request interrupted by user",
    "Caveat: The messages below were generated",
    "This session is being continued from a previous conversation",
    "# AGENTS.md instructions for",
    "[CONTEXT COMPACTION",
    "[CONTEXT SUMMARY]",
    "[SYSTEM:",
    "[System:",
)
_CLAUDE_ASIDES = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage", "toolUseResult")
_EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit", "StrReplace", "Delete", "EditNotebook")
_PATH_ARGUMENTS = ("file_path", "notebook_path", "path", "target_notebook")
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_HERMES_JSON = "\x00json:"
_AT_ONCE_SECONDS = 0.001  # Hermes puts a microsecond between the rows of one write
_HEAD_LINES = 50  # A transcript names its conversation and folder within this many lines.

_PATCHED_PATH = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)", re.MULTILINE)
_DECODER = json.JSONDecoder(strict=False)
_OBJECT_START = re.compile(r'\{\s*"')
_MACHINE_TAG = re.compile(rf"<({'|'.join(_MACHINE_TAGS)})(?: [^<>]*)?>")
_USER_QUERY = re.compile(r"<user_query>(.*)</user_query>", re.DOTALL)
_CODEX_REQUEST = re.compile(r"\A# Context from my IDE setup:.*?## My request for Codex:", re.DOTALL)
_PLAIN_TURN = re.compile(rb"^(user|assistant|A):\r?\n", re.MULTILINE)
_PLAIN_ASIDE = re.compile(r"^\[(?:Thinking|Tool call|Tool result)\].*?(?:\n\n|\Z)", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Turn:
    role: Role
    text: str
    said_at: datetime | None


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


def find_transcripts(
    product: Product, home: Path, environment: Mapping[str, str] | None = None
) -> list[Transcript]:
    """Given the environment, follows the variable with which the product's folder can be moved."""
    name, variable, patterns = _PLACES[product]
    folder = Path((environment or {}).get(variable) or home / name)
    paths = sorted(path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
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
        with path.open("rb") as file:
            head = [record for line in islice(file, _HEAD_LINES) for record in _records(line)]
    except OSError:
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
        with transcript.path.open("rb") as file:
            start = file.seek(cursor if cursor <= transcript.path.stat().st_size else 0)
            if transcript.path.suffix == ".txt":
                return Reading(tuple(_plain_turns(file.read())), file.tell())
            return _read_lines(file, start, _READERS[transcript.product])
    except OSError:
        return Reading((), cursor)


def spoken(content: object) -> str:
    """The words of a message's content, which is a string or a list of blocks."""
    texts = (
        _without_machine_text(_text_of(b)) for b in (content if isinstance(content, list) else [content])
    )
    return "\n\n".join(text for text in texts if text)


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
    if any(record.get(flag) for flag in _CLAUDE_ASIDES):
        return None
    match record:
        case {"message": {"model": "<synthetic>"}}:
            return None
        case {"type": role, "message": {"content": content}}:
            return _turn(role, content, record.get("timestamp"))
        case {
            "attachment": {"type": "queued_command", "prompt": content}
        }:  # It was typed while the agent worked.
            return _turn("user", content, record.get("timestamp"))
    return None


def _cursor_turn(record: dict[str, Any]) -> Turn | None:
    match record:
        case {"role": role, "message": {"content": content}} | {"role": role, "content": content}:
            return _turn(role, content, record.get("timestamp"))
    return None


def _codex_turn(record: dict[str, Any]) -> Turn | None:
    match record.get("payload") if record.get("type") == "response_item" else record:
        case {"type": "message", "role": role, "content": content}:
            return _turn(role, content, record.get("timestamp"))
    return None


_READERS = {"claude-code": _claude_turn, "cursor": _cursor_turn, "codex": _codex_turn}


def _plain_turns(data: bytes) -> Iterator[Turn]:
    """Cursor's older form: blocks that start with a line `user:` or `assistant:`."""
    parts = [part.decode(errors="replace").replace("\r\n", "\n") for part in _PLAIN_TURN.split(data)]
    for label, text in zip(parts[1::2], parts[2::2], strict=True):
        turn = _turn("user" if label == "user" else "assistant", _PLAIN_ASIDE.sub("", text), None)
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


def _text_of(block: object) -> str:
    match block:
        case str():
            return block
        case {"type": kind, "text": str(text)} if kind in _TEXT_BLOCKS:
            return text
    return ""


def _without_machine_text(text: str) -> str:
    text = without_injected(text)
    query = _USER_QUERY.search(text)
    if query:
        text = query[1]
    opening = _MACHINE_TAG.search(text)
    while opening:
        _, closed, rest = text[opening.end() :].partition(f"</{opening[1]}>")
        if closed or not text[: opening.start()].strip():
            text, position = text[: opening.start()] + rest, opening.start()
        else:  # The sentence only mentions the tag.
            position = opening.end()
        opening = _MACHINE_TAG.search(text, position)
    text = _CODEX_REQUEST.sub("", text.strip()).strip()
    return "" if text.startswith(_MACHINE_OPENINGS) else text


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
