"""A digest's second step: dropping what the bank knows, has forgotten, or was told not to keep."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from keepwell.beliefs.claims import is_users_word
from keepwell.beliefs.judge import SAME, SUSPECTED, Judge
from keepwell.digests.statements import Excerpt
from keepwell.models.calibration import scale_of
from keepwell.operations.forgotten import Arriving, erasure_digest, forgotten_among, forgotten_in, places_of
from keepwell.services import Services
from keepwell.store import digests, memories, vectors
from keepwell.store.database import Session
from keepwell.store.filters import EVERYTHING
from keepwell.store.records import Bank, Memory
from keepwell.text.conversation import speaker_prefix
from keepwell.text.erasing import Finder, says_nothing
from keepwell.text.sentences import sentence_spans
from keepwell.text.split import split
from keepwell.vocabulary import Vector

NEAREST = 24  # memories; enough to see past the captured turns that repeat a statement
COMPARED = 5  # of those, by the judge
HELD_COMPARED = 200  # the newest items that wait for approval
# Cosines from which the judge is asked. They only spare it work: it rules on what passes.
MAY_RESTATE = 0.7
MAY_RIVAL = 0.5


@dataclass(frozen=True)
class _Known:
    words: str
    said_at: datetime
    from_user: bool
    embedding: Vector


def refusal_hash(bank: Bank, text: str) -> bytes:
    """The hash of an undone or rejected item. Only digests heed it, so the words can still be captured."""
    return erasure_digest(bank, _refusal(text))


def _refusal(text: str) -> str:
    return f"refused in a digest: {_plain(_words(text))}"


async def not_erased(db: Session, bank: Bank, statements: Sequence[Excerpt]) -> list[Excerpt]:
    """Those that were not refused before or forgotten with their turn, less any forgotten sentence."""

    def traces(statement: Excerpt) -> set[str]:
        pieces = [piece.text for piece in split(statement.within or "")]
        holding = [text for text in pieces if _holds(text, statement.words)]
        return {_refusal(statement.text), statement.words, *holding}

    wanted = [traces(statement) for statement in statements]
    erased = await forgotten_among(db, bank, [trace for found in wanted for trace in found])
    allowed = [s for s, found in zip(statements, wanted, strict=True) if erased.isdisjoint(found)]
    forgotten = await forgotten_in(
        db, bank, [Arriving([s.text], places_of(s.said_at, None, None)) for s in allowed]
    )
    cut = [replace(s, words=Finder(found).cut(s.words)) for s, found in zip(allowed, forgotten, strict=True)]
    return [statement for statement in cut if not says_nothing(statement.words)]


async def news_among(services: Services, bank: Bank, statements: Sequence[Excerpt]) -> list[Excerpt]:
    """What is new, in the order said, each tied to its captured turn if the bank holds that."""
    if not statements:
        return []
    async with services.database.read() as db:
        held = await digests.held_items(db, bank.id, HELD_COMPARED)
    statements = sorted(statements, key=lambda statement: statement.said_at)
    embeddings = await services.embedder.embed_bulk([i.text for i in held] + [s.text for s in statements])
    pending = [
        _Known(_words(item.text), item.said_at, item.role == "user", embedding)
        for item, embedding in zip(held, embeddings, strict=False)
    ]
    news = []
    for statement, embedding in zip(statements, embeddings[len(held) :], strict=True):
        stored, turn = await _neighbours(services, bank, statement, embedding)
        said = _Known(statement.words, statement.said_at, statement.role == "user", embedding)
        if not await _is_known(services, said, [*stored, *pending]):
            pending.append(said)
            news.append(replace(statement, taken_from=statement.taken_from or turn))
    return news


async def _neighbours(
    services: Services, bank: Bank, statement: Excerpt, embedding: Vector
) -> tuple[list[_Known], int | None]:
    """The nearest memories that are not raw turns or handoffs, and the turn in which the statement was captured."""
    async with services.database.read() as db:
        ids = await vectors.nearest(db, bank, embedding, NEAREST, EVERYTHING)
        near, embeddings = await memories.get(db, bank.id, ids), await vectors.get(db, bank.id, ids)
        turns = await digests.turns_said_at(db, bank.id, statement.said_at)
    turns += filter(digests.is_turn, near)
    known = [
        _Known(_words(m.text), m.said_at, is_users_word(m.origin, m.role, m.is_turn), embeddings[m.id])
        for m in near
        if not digests.is_turn(m) and m.kind != "handoff" and m.id in embeddings
    ]
    return known, next((turn.id for turn in turns if is_source(turn, statement)), None)


def is_source(turn: Memory, statement: Excerpt) -> bool:
    return turn.role == statement.role and _holds(turn.text, statement.words)


async def _is_known(services: Services, said: _Known, among: Sequence[_Known]) -> bool:
    """Whether it was said before, with no change since. What the user says is new unless the user said it."""
    scale = await scale_of(services.embedder)
    cosines = sorted(
        ((scale.between(k.embedding, said.embedding), at) for at, k in enumerate(among)), reverse=True
    )
    near = [(among[at], cosine) for cosine, at in cosines[:COMPARED] if cosine >= MAY_RIVAL]
    sayings = [
        known.said_at
        for known, cosine in near
        if (known.from_user or not said.from_user) and await _restates(services, known, said, cosine)
    ]
    if not sayings:
        return False
    last = max(sayings)
    for known, _ in near:
        if last < known.said_at <= said.said_at:
            ruling = await Judge(services.entailment).compare(known.words, said.words)
            if ruling.outdates >= SUSPECTED:
                return False
    return True


async def _restates(services: Services, known: _Known, said: _Known, cosine: float) -> bool:
    sentences = [known.words[start:end] for start, end in sentence_spans(known.words)]
    if _plain(said.words) in map(_plain, [known.words, *sentences]):
        return True
    # The judge compares single claims, which a commit's subject and body are not.
    if cosine < MAY_RESTATE or len(sentences) > 1 or len(sentence_spans(said.words)) > 1:
        return False
    return (await Judge(services.entailment).compare(known.words, said.words)).same >= SAME


def _holds(text: str, words: str) -> bool:
    return _plain(words) in _plain(text)


def _words(text: str) -> str:
    return text[speaker_prefix(text)[1] :]


def _plain(text: str) -> str:
    return " ".join(re.sub(r"[*`'’\"]|[.,;:!](?!\S)", "", text).casefold().split())
