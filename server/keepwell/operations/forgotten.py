"""Recognizing forgotten sentences by their keyed hashes, which are all that is left of them.

A distinct sentence is kept out of the whole bank. One that is common ("Yes."), or that the bank still holds
elsewhere, is kept out only of the place that it was erased from: its moment, or its file.
"""

import asyncio
import hashlib
import hmac
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from keepwell.store import erasures, marks
from keepwell.store.database import Session
from keepwell.store.records import Bank
from keepwell.text.erasing import WordedText, Words, is_distinct, is_small_talk, sentences_in
from keepwell.text.sentences import sentence_spans

# A hash cannot be moved to another key, so a bank keeps the keys of those that were merged into it.
INHERITED_KEYS = "erasure:keys"
EVERYWHERE = ""


@dataclass(frozen=True)
class Arriving:
    """The texts of one record that is about to be stored. Its own text comes first."""

    texts: Sequence[str]
    places: Collection[str] = ()


def places_of(said_at: datetime | None, document: str | None, speaker: str | None) -> set[str]:
    """A conversation is no place, since a later turn may well say the same."""
    places = {f"at {said_at.astimezone(UTC).isoformat()}"} if said_at else set()
    return places | {f"in {document}"} if document and not speaker else places


def sentence_trace(sentence: Words, place: str) -> str:
    """The text whose hash keeps a sentence out of a place."""
    return f"sentence {place}: {' '.join(sentence)}"


def erasure_digest(bank: Bank, text: str) -> bytes:
    return _digest(bank.secret, text)


def _digest(key: bytes, text: str) -> bytes:
    return hmac.digest(key, " ".join(text.casefold().split()).encode(), hashlib.sha256)


async def erasure_keys(db: Session, bank: Bank) -> list[bytes]:
    """The bank's own first."""
    return [bank.secret, *map(bytes.fromhex, await marks.get(db, bank.id, INHERITED_KEYS) or [])]


async def inherit_keys(db: Session, bank: Bank, keys: Collection[bytes]) -> None:
    inherited = [key.hex() for key in dict.fromkeys([*await erasure_keys(db, bank), *keys])][1:]
    if inherited:
        await marks.save(db, bank.id, {INHERITED_KEYS: inherited})


async def forgotten_among(db: Session, bank: Bank, texts: Collection[str]) -> set[str]:
    """Those of which the bank holds a hash."""
    digests = await _digests(db, bank, texts)
    return {digests[digest] for digest in await erasures.among(db, bank.id, digests)}


async def forgotten_in(db: Session, bank: Bank, records: Sequence[Arriving]) -> list[set[Words]]:
    """The forgotten sentences in each record."""
    if not await erasures.has_any(db, bank.id):
        return [set() for _ in records]
    traces = await asyncio.to_thread(lambda: [_traces(record) for record in records])
    known = await forgotten_among(db, bank, {trace for each in traces for trace in each})
    return [{sentence for trace in known.intersection(each) for sentence in each[trace]} for each in traces]


async def hashes_against(db: Session, bank: Bank, texts: Iterable[str]) -> set[bytes]:
    """The hashes that keep these texts out. What is retained on purpose is no longer forgotten, so they then go."""
    if not await erasures.has_any(db, bank.id):
        return set()
    traces = await asyncio.to_thread(lambda: {t for text in texts for t in _whole_traces(text, [EVERYWHERE])})
    return await erasures.among(db, bank.id, await _digests(db, bank, traces))


async def _digests(db: Session, bank: Bank, texts: Collection[str]) -> dict[bytes, str]:
    keys = await erasure_keys(db, bank)
    return await asyncio.to_thread(lambda: {_digest(key, text): text for key in keys for text in texts})


def _traces(record: Arriving) -> dict[str, set[Words]]:
    """Each text of which the bank may hold a hash, with the sentences that such a hash would keep out."""
    traces: dict[str, set[Words]] = {}
    for text in record.texts:
        traces |= _whole_traces(text, record.places)
        traces |= {sentence_trace(words, EVERYWHERE): {words} for words in WordedText(text).quotations()}
    return traces


def _whole_traces(text: str, places: Collection[str]) -> dict[str, set[Words]]:
    sentences = sentences_in(text)
    traces = {
        sentence_trace(sentence, place): {sentence}
        for sentence in sentences
        for place in places
        if place != EVERYWHERE or is_distinct(sentence)
    }
    # The first release hashed a memory or a quote as it was written. So do a scan, and erased inferences.
    for written in {text, *(text[start:end] for start, end in sentence_spans(text))}:
        said = sentences if written == text else sentences_in(written)
        traces[written] = {sentence for sentence in said if not is_small_talk(sentence)}
    return traces
