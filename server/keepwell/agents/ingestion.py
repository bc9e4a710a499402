"""Sending a bank the commits and conversations that it has not digested yet."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from keepwell.agents.git_history import Commit, changed_paths, new_commits
from keepwell.agents.hermes.plugin.capture import Pauses, mark_of, was_paused
from keepwell.agents.transcripts import Transcript, Turn, read_turns
from keepwell.client.http import Http, bank_path, call
from keepwell.text.clean import clean
from keepwell.text.paths import kept_paths

GIT_MARK = "git"
TIPS_REMEMBERED = 64  # There is one for each branch or repository lately ingested.
# These keep a request under the server's limit, and its work to some seconds.
COMMITS_AT_ONCE = 50
CHARACTERS_AT_ONCE = 60_000
LONGEST_MESSAGE = 8_000
LONGEST_NAME = 100


@dataclass
class Ingestion:
    """One run into one bank. Each request saves its mark with its statements, so a broken run resumes."""

    http: Http
    bank: str
    reread: bool = False
    since: datetime | None = None
    pauses: Pauses | None = None  # What was said while capture was paused stays unread.
    read: int = 0  # This counts commits or conversations.
    kept: int = 0
    digest: str | None = None
    status: str | None = None
    _marks: dict[str, list[str]] = field(init=False)

    def __post_init__(self) -> None:
        self._marks = call(self.http, "GET", bank_path(self.bank, "/ingest/marks"))["marks"]

    def add_history(self, folder: Path, progress: Callable[[int, int], None] = lambda *_: None) -> None:
        """`progress` is told how many commits are done, and of how many."""
        tips = self._marks.get(GIT_MARK, [])
        commits = [c for c in new_commits(folder, [] if self.reread else tips) if self._wanted(c.written_at)]
        for start in range(0, len(commits), COMMITS_AT_ONCE):
            batch = commits[start : start + COMMITS_AT_ONCE]
            reached = list(dict.fromkeys([batch[-1].hash, *tips]))[:TIPS_REMEMBERED]
            paths = changed_paths(folder, batch)
            sent = [_commit(commit, paths[commit.hash]) for commit in batch]
            self._send(source="git", commits=sent, marks={GIT_MARK: reached})
            progress(start + len(batch), len(commits))
        self.read += len(commits)

    def add_transcript(self, transcript: Transcript) -> None:
        turns = self._on_the_record(transcript)
        mark = _hash([transcript.document_id, str(transcript.path.resolve()).removesuffix(".zst")])
        done = 0 if self.reread else _turns_done(turns, self._marks.get(mark))
        if done == len(turns):
            return
        changed = datetime.fromtimestamp(transcript.path.stat().st_mtime, UTC)
        if not self._wanted(turns[-1].time or changed):
            return
        for start, stop in _stretches(turns, done):
            conversation = {
                "name": clean(transcript.document_id)[:LONGEST_NAME],
                "timestamp": next((turn.time for turn in turns if turn.time), changed).isoformat(),
                # With the turn before, since the answer to a proposal decides whether that is kept.
                "turns": list(map(_turn, turns[max(start - 1, 0) : stop])),
            }
            reached = [str(stop), _fingerprint(turns[:stop])]
            self._send(source="transcripts", conversations=[conversation], marks={mark: reached})
        self.read += 1

    def _on_the_record(self, transcript: Transcript) -> list[Turn]:
        pauses = self.pauses.periods() if self.pauses else []
        private = self.pauses.private_turns(transcript.document_id) if self.pauses else []
        kept, rough_time = [], None
        for turn in read_turns(transcript).turns:
            # In Cursor, a reply has no time but that of its prompt.
            rough_time = turn.rough_time if turn.role == "user" else rough_time
            dated = replace(turn, rough_time=rough_time)
            is_marked = not turn.said_at and mark_of(turn.role, turn.text) in private
            if not (is_marked or (dated.time and was_paused(dated.time.timestamp(), pauses))):
                kept.append(dated)
        return kept

    def _wanted(self, moment: datetime) -> bool:
        return self.since is None or moment >= self.since

    def _send(self, **request: Any) -> None:
        request["continues"] = self.digest
        answer = call(self.http, "POST", bank_path(self.bank, "/ingest"), json=request)
        self.kept += answer["kept"]
        if answer["digest"]:
            self.digest, self.status = answer["digest"], answer["status"]


def _turns_done(turns: Sequence[Turn], mark: list[str] | None) -> int:
    """How many were digested. None were, if the transcript no longer starts as it did."""
    match mark:
        case [count, fingerprint] if count.isdigit() and _fingerprint(turns[: int(count)]) == fingerprint:
            return int(count)
    return 0


def _stretches(turns: Sequence[Turn], start: int) -> Iterator[tuple[int, int]]:
    size = 0
    for stop, turn in enumerate(turns[start:], start + 1):
        size += len(turn.text)
        if size >= CHARACTERS_AT_ONCE or stop == len(turns):
            yield start, stop
            start, size = stop, 0


def _fingerprint(turns: Sequence[Turn]) -> str:
    return _hash(turn.text for turn in turns)


def _hash(texts: Iterable[str]) -> str:
    return hashlib.sha256(ascii(list(texts)).encode()).hexdigest()[:24]


def _turn(turn: Turn) -> dict[str, Any]:
    said_at = turn.time.isoformat() if turn.time else None
    return {"role": turn.role, "content": clean(turn.text[:CHARACTERS_AT_ONCE]), "timestamp": said_at}


def _commit(commit: Commit, paths: Sequence[str]) -> dict[str, Any]:
    return {
        "hash": commit.hash,
        "author": commit.author[:LONGEST_NAME],
        "by_user": commit.by_user,
        "timestamp": commit.written_at.isoformat(),
        "message": commit.message[:LONGEST_MESSAGE],
        "paths": kept_paths(paths),
    }
