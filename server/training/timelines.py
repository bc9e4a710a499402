"""Reading timelines as the server would: notes become claims, and each passage meets its nearest earlier ones."""

import json
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from keepwell.beliefs.claims import Claim, Passage, Source, as_judged, passages_of
from keepwell.beliefs.judge import as_earlier
from keepwell.beliefs.nearness import in_context, nearness, rarity
from keepwell.models.calibration import scale_of
from keepwell.models.embedder import Embedder
from keepwell.store.records import Memory
from keepwell.text.split import split
from keepwell.text.terms import terms

DATA = Path(__file__).with_name("data")
# A tag stands just before its sentence, or before the bullet or the bar that opens it.
TAG_REACH = 6

Note = dict[str, Any]
ClaimFinder = Callable[[Note, Source], Awaitable[list[Claim]]]


@dataclass(frozen=True)
class Pair:
    """A later passage and an earlier claim. `relation` is None if another note had ended the claim already."""

    timeline: str
    note: int
    passage: Passage
    earlier_note: int
    earlier: Claim
    relation: str | None
    nearness: float
    rank: int  # among the passage's earlier claims, from 0

    @property
    def texts(self) -> tuple[str, str]:
        """The later and the earlier text, as the judge is given them."""
        return self.passage.text, as_earlier(self.earlier.text, self.earlier.stop - self.earlier.start)


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def read_timelines(*folders: str) -> dict[str, list[Note]]:
    paths = [path for folder in folders for path in sorted((DATA / folder).glob("*.jsonl"))]
    return {path.stem: [line for line in read_lines(path) if "text" in line] for path in paths}


def sources_of(note: Note) -> list[Source]:
    said_at = datetime.fromisoformat(note["date"]).replace(tzinfo=UTC)
    return [Source(Memory.draft(piece, said_at)) for piece in split(note["text"])]


def place_in(note: Note, source: Source, claim: Claim) -> range:
    """Where the claim's quote stands in the note's text."""
    text = source.memory.text
    offset = note["text"].find(text)
    start = offset + claim.start if offset >= 0 else note["text"].find(text[claim.start : claim.stop])
    return range(start, start + claim.stop - claim.start)


def labelled_kind(note: Note, source: Source, claim: Claim) -> str | None:
    place = place_in(note, source, claim)
    before = [kind for offset, kind in note.get("kinds", []) if offset <= place.start + TAG_REACH]
    return before[-1] if before else None


def quoted_by(note: Note, place: range, words: str) -> bool:
    """Whether a label's words overlap the claim at this place."""
    start = note["text"].find(words)
    shared = min(place.stop, start + len(words)) - max(place.start, start)
    return start >= 0 and shared >= min(len(words), len(place)) / 2


@dataclass(frozen=True)
class _Said:
    note: Note
    claim: Claim
    place: range


async def pairs_of(name: str, notes: Sequence[Note], find: ClaimFinder, embedder: Embedder) -> list[Pair]:
    """Every passage with every earlier claim, the nearest first."""
    pairs: list[Pair] = []
    said: list[_Said] = []
    vectors = np.zeros((0, embedder.dimensions), np.float32)
    ended: set[int] = set()
    holders: dict[str, int] = {}
    for count, note in enumerate(notes):
        rarities = {term: rarity(number, count) for term, number in holders.items()}
        relations = dict(_relations(note, said))
        earlier, earlier_vectors = [as_judged(each.claim.text) for each in said], vectors
        for source in sources_of(note):
            [whole] = await embedder.embed([source.memory.text])
            for passage in passages_of(source.memory, await find(note, source)):
                texts = [as_judged(claim.text) for claim in passage.claims]
                new = await embedder.embed(texts)
                near = nearness(texts, new, earlier, earlier_vectors, rarities, await scale_of(embedder)).max(
                    axis=1
                )
                for rank, at in enumerate(np.argsort(-near).tolist()):
                    relation = relations.get(at, None if at in ended else "apart")
                    old = said[at]
                    pairs.append(
                        Pair(name, note["id"], passage, old.note["id"], old.claim, relation, near[at], rank)
                    )
                said += [_Said(note, claim, place_in(note, source, claim)) for claim in passage.claims]
                vectors = np.vstack([vectors, *(in_context(each, whole) for each in new)])
        ended |= {at for at, relation in relations.items() if relation != "same"}
        for term in set(terms(note["text"])):
            holders[term] = holders.get(term, 0) + 1
    return pairs


def _relations(note: Note, said: Sequence[_Said]) -> Iterator[tuple[int, str]]:
    for field, relation in (("repeats", "same"), ("outdates", "ends"), ("partly", "partly")):
        for number, words in note.get(field, []):
            for at, old in enumerate(said):
                if old.note["id"] == number and quoted_by(old.note, old.place, words):
                    yield at, relation
