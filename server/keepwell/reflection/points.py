"""A point is one line of an answer: a belief, or a passage of a memory, with what vouches for it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from keepwell.beliefs.later import Later, LaterFinder, likeliest
from keepwell.secrets.masking import masked_answer
from keepwell.store import memories
from keepwell.store.database import Session
from keepwell.store.filters import Filter
from keepwell.store.ids import public_id
from keepwell.store.records import Bank, Memory, Observation
from keepwell.text.conversation import speaker_prefix
from keepwell.text.excerpts import excerpt
from keepwell.text.sentences import sentence_spans
from keepwell.text.terms import terms
from keepwell.text.tokens import estimate_tokens, shorten
from keepwell.vocabulary import ResultType, Status

HOLDS = "What holds now"
LONGEST_POINT = 90  # tokens
LONGEST_HANDOFF = 400
WHOLE = 0.8  # a belief this long, beside its memory, says all that the memory does
MOST_BESIDE = 3  # rivals, predecessors or other beliefs of one memory


@dataclass(frozen=True)
class Point:
    bank: Bank
    id: str
    text: str
    quote: str  # from `memory`, word for word
    memory: Memory
    sources: dict[int, str]  # each memory that its text may come from, with words that it held
    belief: Observation | None = None
    is_belief: bool = False
    title: str = HOLDS  # its heading, while it holds
    successor: str | None = None
    rivals: tuple[str, ...] = ()
    later: tuple[str, ...] = ()  # points that may outdate it
    alike: int = 0  # memories that say much the same, and are not shown
    via: str | None = None  # the entity that led to it

    @property
    def status(self) -> Status:
        return self.belief.status if self.belief else "active"

    @property
    def type(self) -> ResultType:
        return "observation" if self.is_belief else self.memory.type

    @property
    def said_at(self) -> datetime:
        return self.belief.said_locally if self.belief and self.is_belief else self.memory.said_locally

    @property
    def inferred(self) -> bool:
        return self.belief.inferred if self.belief else self.memory.origin == "inferred"


class PointReader:
    """Makes one bank's points, as a caller's filter shows them."""

    def __init__(self, db: Session, bank: Bank, only: Filter, asked: Collection[str], beliefs: bool) -> None:
        self.db = db
        self.bank = bank
        self.only = only
        self._later = LaterFinder(db, [bank], only)
        self.view = self._later.views[bank.id]
        self._asked = asked
        self._shows_beliefs = beliefs
        self._said_later: dict[int, list[Later]] = {}  # by belief
        self._memories: dict[int, Memory] = {}

    async def read_ahead(self, beliefs: Sequence[Observation]) -> None:
        """Read together what the points of these beliefs will need, which would take many queries one by one."""
        await self._later_than(beliefs)
        shown = [*beliefs, *await self.view.ended_by(beliefs)]
        self._memories |= {memory.id: memory for memory in (await self.view.latest_memories(shown)).values()}

    async def resting_on(self, found: Sequence[Memory]) -> dict[int, list[Observation]]:
        resting = await self.view.resting_on([memory.id for memory in found])
        return {memory.id: [belief for belief, _ in resting.get(memory.id, [])] for memory in found}

    async def of_memory(
        self, memory: Memory, beliefs: Sequence[Observation], wording: re.Pattern[str] | None = None
    ) -> list[Point]:
        """The memory in its own words, unless a belief says it better or part of it no longer holds."""
        whole_text = masked_answer(self.bank, memory.text)
        text, quote = _excerpt(whole_text, self._asked, wording)
        if memory.kind == "handoff":
            text = excerpt(whole_text, LONGEST_HANDOFF)
        shown = set(terms(text))
        beliefs = sorted(beliefs, key=lambda belief: -_share(belief.text, shown))
        if text != whole_text:
            beliefs = [belief for belief in beliefs if _share(belief.text, shown) >= 0.5]
        whole = len(beliefs) == 1 and len(beliefs[0].text) >= WHOLE * len(text) and self._shows_beliefs
        if whole or self.only.believed or any(belief.status != "active" for belief in beliefs):
            return [point for belief in beliefs[:MOST_BESIDE] for point in await self.of_belief(belief)]
        least_proven = min(beliefs, key=lambda belief: belief.proof_count, default=None)
        id_ = public_id(self.bank, "mem", memory.id)
        point = Point(self.bank, id_, text, quote, memory, {memory.id: memory.text}, least_proven)
        return [*await self._with_later(point, beliefs), *await self._predecessors(beliefs, point)]

    async def of_belief(self, belief: Observation) -> list[Point]:
        """What holds comes first, then what disputes it or went before it."""
        if belief.status == "retracted":
            return []
        if belief.status != "superseded":
            return await self._holding(belief)
        current = [p for each in await self.view.successors(belief) for p in await self._holding(each)]
        successor = current[0].id if current else None
        return [*current, *(replace(point, successor=successor) for point in await self._points([belief]))]

    async def _holding(self, belief: Observation) -> list[Point]:
        points = await self._points([belief, *await self.view.get(belief.contested_by[:MOST_BESIDE])])
        if not points:
            return []
        first, *rivals = points
        return [
            *await self._with_later(replace(first, rivals=tuple(rival.id for rival in rivals)), [belief]),
            *(replace(rival, rivals=(first.id,)) for rival in rivals),
            *await self._predecessors([belief], first),
        ]

    async def _with_later(self, point: Point, beliefs: Sequence[Observation]) -> list[Point]:
        """What may outdate a point comes before it, so that no cut leaves the point without."""
        later = likeliest(await self._later_than(beliefs))
        texts = {
            each.memory: shorten(masked_answer(self.bank, each.text), 2 * LONGEST_POINT) for each in later
        }
        points = [
            Point(self.bank, public_id(self.bank, "mem", m.id), texts[m.id], texts[m.id], m, {m.id: m.text})
            for m in await self._read(list(texts))
        ]
        return [*points, replace(point, later=tuple(each.id for each in points))]

    async def _predecessors(self, beliefs: Sequence[Observation], successor: Point) -> list[Point]:
        ended = sorted(await self.view.ended_by(beliefs), key=lambda belief: (belief.last_said_at, belief.id))
        return [replace(p, successor=successor.id) for p in await self._points(ended[::-1][:MOST_BESIDE])]

    async def _points(self, beliefs: Sequence[Observation]) -> list[Point]:
        points = []
        for belief in beliefs:
            evidence = await self.view.evidence(belief)
            worded = [item for item in evidence if item.wording == belief.text][:1]
            quoted = ([item for item in evidence if item.origin != "inferred"] or evidence)[-1:]
            sources = {item.memory: item.quote for item in (*worded, *quoted)}
            id_ = public_id(self.bank, "obs", belief.id)
            text = shorten(masked_answer(self.bank, belief.text), 2 * LONGEST_POINT)
            for memory in await self._read([item.memory for item in quoted]):
                quote = masked_answer(self.bank, quoted[0].quote)
                points.append(Point(self.bank, id_, text, quote, memory, sources, belief, True))
        return points

    async def _later_than(self, beliefs: Sequence[Observation]) -> list[Later]:
        unread = [belief for belief in beliefs if belief.id not in self._said_later]
        self._said_later |= {belief.id: [] for belief in unread} | await self._later.about(self.bank, unread)
        return [each for belief in beliefs for each in self._said_later[belief.id]]

    async def _read(self, ids: Sequence[int]) -> list[Memory]:
        unread = [number for number in ids if number not in self._memories]
        self._memories |= {memory.id: memory for memory in await memories.get(self.db, self.bank.id, unread)}
        return [self._memories[number] for number in ids if number in self._memories]


def _share(text: str, among: set[str]) -> float:
    own = set(terms(text))
    return len(own & among) / max(len(own), 1)


def _excerpt(text: str, asked: Collection[str], wording: re.Pattern[str] | None) -> tuple[str, str]:
    """The sentences around the one that answers best, and that one."""
    offset = speaker_prefix(text)[1]
    spans = [(offset + start, offset + stop) for start, stop in sentence_spans(text[offset:])] or [
        (0, len(text))
    ]

    def merit(place: int) -> tuple[bool, int, int]:
        sentence = text[slice(*spans[place])]
        found = set(terms(sentence))
        return bool(wording and wording.search(sentence)), len(found.intersection(asked)), len(found)

    first = last = best = max(range(len(spans)), key=merit)
    quote = text[slice(*spans[best])]
    if estimate_tokens(text) <= LONGEST_POINT:
        return text, quote
    for place in (best + 1, best - 1, best + 2, best - 2):
        if 0 <= place < len(spans):
            start, stop = min(first, place), max(last, place)
            if estimate_tokens(text[spans[start][0] : spans[stop][1]]) <= LONGEST_POINT:
                first, last = start, stop
    passage = shorten(text[spans[first][0] : spans[last][1]], LONGEST_POINT)
    return f"{text[:offset]}{'… ' * (first > 0)}{passage}", quote


async def still_stored(db: Session, bank: int, points: Sequence[Point]) -> bool:
    """Whether nothing that these points took their words from has been forgotten since."""
    found = await memories.get(db, bank, list(sources_of(points)))
    texts = {memory.id: memory.text for memory in found}
    return all(words in texts.get(memory, "") for point in points for memory, words in point.sources.items())


def sources_of(points: Sequence[Point]) -> set[int]:
    return {memory for point in points for memory in point.sources}
