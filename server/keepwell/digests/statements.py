"""A digest's first step: from conversations and commits to the statements worth keeping."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import groupby

from pydantic import Field

from keepwell.arguments import Arguments, Label, Timestamp
from keepwell.digests.cues import CHOOSES, CHORES, CUES, MECHANICAL, MENDS, MERGED_REQUEST, TRAILER
from keepwell.digests.selection import ChatTurn, Sentence, selector_for, sentences_of
from keepwell.secrets.masking import Masker
from keepwell.secrets.scanner import MARKER
from keepwell.services import Services
from keepwell.store.records import Memory
from keepwell.text.conversation import role_of, speaker_prefix
from keepwell.text.paths import PATHS, kept_paths
from keepwell.text.sentences import sentence_spans
from keepwell.text.split import split
from keepwell.vocabulary import COMMIT, Kind

STRANGER = "Contributor"
SHORT_HASH = 10


class SpokenTurn(Arguments):
    role: Label = Field(description="Only `user` and `assistant` are read.")
    content: str = ""
    timestamp: Timestamp | None = None


class Conversation(Arguments):
    name: Label | None = Field(None, description="Where it can be found, such as the agent and its session.")
    timestamp: Timestamp | None = Field(None, description="For turns that have none. Default: now.")
    turns: list[SpokenTurn] = []


class Commit(Arguments):
    hash: Label
    author: Label = STRANGER
    by_user: bool = Field(False, description="Whether the bank's user wrote it, so that it is their word.")
    timestamp: Timestamp
    message: str = ""
    paths: list[str] = Field([], description="The files that it changed. The first 100 are kept.")


@dataclass(frozen=True)
class Excerpt:
    speaker: str
    words: str
    kind: Kind
    said_at: datetime
    details: dict[str, str] = field(default_factory=dict)
    taken_from: int | None = None  # the captured turn
    within: str | None = None  # its whole turn, as a capture would have stored it

    @property
    def text(self) -> str:
        return f"{self.speaker}: {self.words}"

    @property
    def role(self) -> str | None:
        return role_of(self.speaker)


@dataclass(frozen=True)
class Selection:
    considered: int
    statements: list[Excerpt]


@dataclass(frozen=True)
class _DatedTurn(ChatTurn):
    said_at: datetime
    details: dict[str, str]
    memory: int | None = None


async def read_conversations(
    services: Services, masker: Masker, conversations: Sequence[Conversation]
) -> Selection:
    dated = await asyncio.to_thread(lambda: [_dated_turns(masker, each) for each in conversations])
    return await _read(services, dated)


async def read_captured(services: Services, masker: Masker, turns: Sequence[Memory]) -> Selection:
    def dated(turn: Memory) -> _DatedTurn:
        words = masker.text(turn.text[speaker_prefix(turn.text)[1] :])
        return _DatedTurn(turn.role or "", words, turn.said_at, {}, turn.id)

    in_order = sorted(turns, key=lambda turn: turn.id)
    return await _read(
        services, [list(map(dated, group)) for _, group in groupby(in_order, lambda turn: turn.document)]
    )


def read_commits(masker: Masker, commits: Sequence[Commit]) -> Selection:
    statements = []
    for commit in commits:
        author = masker.text(commit.author)
        details = {COMMIT: masker.text(commit.hash)[:SHORT_HASH], "author": author}
        paths = kept_paths(map(masker.text, kept_paths(commit.paths)))
        if paths:
            details[PATHS] = "\n".join(paths)
        merged = MERGED_REQUEST.match(commit.message)
        if merged:  # The line that gives the number is no part of the statement.
            details["request"] = merged["number"]
        speaker = "User" if commit.by_user else _speaker_name(author)
        statements += [
            Excerpt(speaker, words, kind, _at_most_now(commit.timestamp), details)
            for words, kind in commit_statements(masker.text(commit.message))
        ]
    return Selection(len(commits), statements)


def _speaker_name(author: str) -> str:
    """An author's name, unless it would be read as a role ("User") or as no speaker at all."""
    piece = split(f"{author}: Hello.")[0]
    return author if piece.speaker == author and piece.role is None else STRANGER


def _at_most_now(moment: datetime | None) -> datetime:
    now = datetime.now(UTC)
    return min(moment or now, now)


def _dated_turns(masker: Masker, conversation: Conversation) -> list[_DatedTurn]:
    details = {"conversation": masker.text(conversation.name)} if conversation.name else {}
    dated, moment = [], conversation.timestamp
    for turn in conversation.turns:
        moment = turn.timestamp or moment
        dated.append(
            _DatedTurn(role_of(turn.role) or "", masker.text(turn.content), _at_most_now(moment), details)
        )
    return dated


async def _read(services: Services, conversations: Sequence[Sequence[_DatedTurn]]) -> Selection:
    found = await asyncio.to_thread(
        lambda: [(turns[s.turn], s) for turns in conversations for s in sentences_of(turns)]
    )
    kinds = await _kinds(services, [sentence for _, sentence in found])
    statements = [
        Excerpt(
            speaker=turn.role.title(),
            words=sentence.text,
            kind=kind,
            said_at=turn.said_at,
            details=turn.details,
            taken_from=turn.memory,
            within=f"{turn.role.title()}: {turn.text}",
        )
        for (turn, sentence), kind in zip(found, kinds, strict=True)
        # Of a fact that was a secret, nothing is left.
        if kind and not (kind == "fact" and MARKER.search(sentence.text))
    ]
    return Selection(len(found), statements)


async def _kinds(services: Services, sentences: Sequence[Sentence]) -> list[Kind | None]:
    if not sentences:
        return []
    model = selector_for(services.settings.embedding_model)
    if model:
        return model.choose(sentences, await services.embedder.embed_bulk([s.text for s in sentences]))
    cues_alone = selector_for(None)
    assert cues_alone
    return cues_alone.choose(sentences, None)


LONGEST_SUBJECT = 200
LONGEST_PASSAGE = 700  # characters of body; with the subject, that still makes one memory
MOST_PASSAGES = 4
FEWEST_SUBJECT_WORDS = 3
FEWEST_REASON_WORDS = 8


def commit_statements(message: str) -> list[tuple[str, Kind]]:
    """Nothing for a chore; otherwise the message, in passages that each open with its subject."""
    if MECHANICAL.match(message):
        return []
    subject, _, body = TRAILER.sub("", MERGED_REQUEST.sub("", message)).strip().partition("\n")
    subject = " ".join(subject.split())[:LONGEST_SUBJECT]
    is_slight = len(subject.split()) < FEWEST_SUBJECT_WORDS or CHORES.match(subject)
    if is_slight and len(body.split()) < FEWEST_REASON_WORDS:
        return []
    texts = [f"{_with_full_stop(subject)} {passage}".strip() for passage in _passages(body)]
    return [(text, _commit_kind(text)) for text in texts]


def _passages(body: str) -> list[str]:
    passages = [""]
    for start, end in sentence_spans(body):
        sentence = _with_full_stop(" ".join(body[start:end].split())[:LONGEST_PASSAGE])
        if passages[-1] and len(passages[-1]) + len(sentence) > LONGEST_PASSAGE:
            passages.append("")
        passages[-1] = f"{passages[-1]} {sentence}".strip()
    return passages[:MOST_PASSAGES]


def _with_full_stop(sentence: str) -> str:
    return f"{sentence}." if re.search(r"[\w`)\"']\Z", sentence) else sentence


def _commit_kind(text: str) -> Kind:
    if MENDS.match(text):
        return "failure"
    return "decision" if CHOOSES.search(text) or CUES["decided"].search(text) else "event"
