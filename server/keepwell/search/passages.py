"""Giving a long turn or document one place among the results, which its best passage takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from keepwell.search.ranking import Ranking
from keepwell.search.results import Result
from keepwell.store import candidates
from keepwell.store.database import Session
from keepwell.store.records import Memory
from keepwell.text.passages import PASSAGE_SIZE, size

# A text that was cut into passages has a heading or a passage of this size. Short notes in a log have neither.
LONG = PASSAGE_SIZE * 0.4
MOST_LISTED = 3
# Another passage of a document keeps its place if it answers another part of the query: it has this share of
# the query's words that those shown lack, and its log-odds are within this much of the first.
NEW_WORDS_SHARE = 0.2
NEARLY_AS_GOOD = 3.0


@dataclass
class _Text:
    """The passages of one turn or document that the search has come to."""

    is_long: bool
    shown: list[int]  # places in the ranking
    rest: list[int] = field(default_factory=list)  # memories


class Passages:
    """Takes memories in rank order."""

    def __init__(self, ranking: Ranking) -> None:
        self._ranking = ranking
        self._turns: dict[int, int] = {}  # a number that the passages of one turn share, by memory
        self._unplaced: list[Memory] = []
        self._texts: dict[int, list[tuple[Memory, _Text]]] = {}  # by document, each with its best passage

    async def read_turns(self, db: Session, found: Sequence[Memory]) -> None:
        """Find out which of these belong to one turn. Nothing is read while no turn is long."""
        self._unplaced += [memory for memory in found if memory.is_turn]
        if self._unplaced and (self._turns or any(map(_is_long, self._unplaced))):
            ids = [memory.id for memory in self._unplaced]
            self._turns |= await candidates.turn_starts(db, self._ranking.bank.id, ids)
            self._unplaced = []

    def joins_shown(self, memory: Memory, place: int) -> bool:
        """Whether another passage of its text is shown in its stead. If so, it is listed there."""
        text = self._text_of(memory)
        if text is None or not (text.is_long or _is_long(memory)) or place in self._ranking.rules:
            return False
        if not memory.is_turn and self._answers_another_part(place, text.shown):
            return False
        text.rest.append(memory.id)
        return True

    def show(self, memory: Memory, place: int) -> None:
        text = self._text_of(memory)
        if text:
            text.shown.append(place)
        elif memory.document:
            self._texts.setdefault(memory.document, []).append((memory, _Text(_is_long(memory), [place])))

    def with_rest(self, result: Result) -> Result:
        for first, text in self._texts.get(result.memory.document or 0, ()):
            if text.rest and first is result.memory:
                return replace(result, more_passages=tuple(text.rest[:MOST_LISTED]))
        return result

    def _text_of(self, memory: Memory) -> _Text | None:
        if memory.document is None or (memory.is_turn and memory.id not in self._turns):
            return None
        origin = self._origin(memory)
        for first, text in self._texts.get(memory.document, ()):
            if self._origin(first) == origin:
                return text
        return None

    def _origin(self, memory: Memory) -> tuple[object, ...]:
        """What the passages of one text have in common, besides their document."""
        return self._turns.get(memory.id), memory.speaker, memory.said_at, memory.stored_at, memory.metadata

    def _answers_another_part(self, place: int, shown: list[int]) -> bool:
        ranking = self._ranking
        holds = ranking.signals.matched > 0
        new_words = holds[:, place] & ~holds[:, shown].any(axis=1)
        keywords = ranking.candidates.keywords
        has_new_words = keywords.idfs @ new_words >= NEW_WORDS_SHARE * keywords.ideal
        return bool(has_new_words and ranking.odds[place] >= ranking.odds[shown[0]] - NEARLY_AS_GOOD)


def _is_long(memory: Memory) -> bool:
    return memory.heading is not None or size(memory.text) >= LONG
