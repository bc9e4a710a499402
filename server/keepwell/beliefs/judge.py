"""The judge: a trained model tells what kind of thing a sentence is, and what a later text does to a claim.

`server/training/` has the data and the method. The thresholds are chosen there, on the int8 graph.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import cast, get_args

from keepwell.beliefs.claims import Claim, Source, as_judged, sentences_of, whole_claim, words_start
from keepwell.models.entailment import Chances, Entailment
from keepwell.text.sentences import sentence_spans
from keepwell.vocabulary import BeliefKind, Kind

SURE = 0.95  # the chance from which a claim is retired
SURE_WITHIN_NOTE = 0.9  # lower, as only two sentences on one subject are compared, and not a dozen pairs
SUSPECTED = 0.03  # the chance from which a doubt is stored
SAME = 0.5  # the chance, in both directions, from which two claims are one belief
NOT_LASTING = 0.7  # the chance from which a sentence is left out as a request, small talk or a quotation
FOREIGN = 0.15  # the chance from which a sentence is not read; English ones in validation stay under 0.05
HEDGED = 0.15  # the chance of a guess or hearsay from which a claim can only contest another
RANK_COST = 0.8  # A regression gives over 1, but then a plain change can miss the second nearest claim.
FEWEST_WORDS = 3  # of a claim, where the model cannot tell

# With this label the writer has given the kind, unless a ticked box follows.
_FILED_AS_TODO = re.compile(r"to-?do: (?!\[x\])", re.IGNORECASE)
# A question of one clause that says nothing of the asker. An identifier in it can make the model take it for a fact.
_BARE_QUESTION = re.compile(
    r"(?:wh(?:at|ich|o|om|ose|en|ere|y)|how)\b(?!.*\b(?:i|me|my|we|us|our)\b)[^,;:(—]*\?", re.IGNORECASE
)
_BOXED_ITEM = re.compile(r"^[ \t]*+(?:[-*+]|\d+[.)]) \[[ xX]\] ", re.MULTILINE)


class Verdict(StrEnum):
    """What a later claim does to an earlier one. Those that retire or contest are stored."""

    SAME = "same"
    REFINES = "refines"  # It says the same and adds detail.
    IMPLIED = "implied"  # It says the same with less detail.
    CHANGES = "changes"  # It ends the earlier one.
    REPLACES = "replaces"  # It ends the earlier one only if it was said strictly later.
    DISPUTES = "disputes"  # They conflict, but not clearly enough to retire either.
    SEPARATE = "separate"


@dataclass(frozen=True)
class Ruling:
    """The chances that a later text says the same as a claim, ends it, or ends only a part of it."""

    same: float
    ends: float
    partly: float

    @property
    def outdates(self) -> float:
        return self.ends + self.partly

    def at_rank(self, rank: int) -> "Ruling":
        """A text more likely ends the claim that is nearest to it, which has rank 0, than one farther off.

        A rank, unlike a cosine, means the same with every embedding model.
        """
        weight = (1 + rank) ** -RANK_COST
        total = 1 - self.outdates * (1 - weight)
        return replace(self, ends=self.ends * weight / total, partly=self.partly * weight / total)

    def retires(self, text: str, kind: Kind) -> bool:
        return self.chance(text, kind) >= SURE

    def chance(self, text: str, kind: Kind) -> float:
        """A rule, a decision or a note of several sentences stands for as long as a part of it does."""
        stands_in_part = kind in ("constraint", "decision") or len(sentence_spans(text)) > 2
        return self.ends if stands_in_part else self.outdates


class Judge:
    def __init__(self, model: Entailment) -> None:
        self._model = model

    async def is_trained(self) -> bool:
        """With any other entailment model than the default, nothing is retired or merged."""
        return await self._model.is_adapted()

    async def claims(self, source: Source) -> list[Claim]:
        """The lasting claims of a memory, each with its kind."""
        memory, sentences = source.memory, sentences_of(source)
        if source.is_one_claim:
            whole = whole_claim(source)
            kinds = await self._kinds(source, [whole])
            return [replace(whole, readable=bool(kinds) and kinds[0]["foreign"] < FOREIGN)]
        kinds = await self._kinds(source, sentences)
        if not kinds:
            return [replace(each, readable=False) for each in sentences if _could_last(memory.text, each)]
        claims = (_with_kind(memory.text, *pair) for pair in zip(sentences, kinds, strict=True))
        return [claim for claim in claims if claim]

    async def _kinds(self, source: Source, sentences: Sequence[Claim]) -> list[Chances]:
        if not sentences or not await self.is_trained():
            return []
        offset = words_start(source.memory)
        spans = [(each.start - offset, each.stop - offset) for each in sentences]
        return await self._model.kinds(source.memory.text[offset:], spans)

    async def compare(self, later: str, earlier: str) -> Ruling:
        [chances] = await self._model.compare([(as_judged(later), as_judged(earlier))])
        if await self.is_trained():
            return Ruling(chances["same"], chances["ends"], chances["partly"])
        return Ruling(chances["entailment"], chances["contradiction"], 0)


def as_earlier(text: str, quote_length: int) -> str:
    """A claim that leans on the sentences before it comes first, so that their fate is not taken for its own."""
    starts = [start for start, _ in sentence_spans(text)]
    start = min(starts, key=lambda start: abs(len(text) - start - quote_length), default=0)
    return f"{text[start:]} [{as_judged(text[:start].strip())}]" if start else text


def _with_kind(text: str, sentence: Claim, chances: Chances) -> Claim | None:
    if _FILED_AS_TODO.match(as_judged(sentence.text)):
        return replace(sentence, kind="todo", readable=chances["foreign"] < FOREIGN)
    if chances["foreign"] >= FOREIGN:
        return replace(sentence, readable=False) if _could_last(text, sentence) else None
    if chances["request"] + chances["chatter"] + chances["quoted"] >= NOT_LASTING or chances["quoted"] >= 0.5:
        return None
    if _BARE_QUESTION.fullmatch(text, sentence.start, sentence.stop):
        return None
    labels = [
        each for each in (*get_args(BeliefKind), "state") if each != "todo" or _may_be_open(text, sentence)
    ]
    label = max(labels, key=chances.__getitem__)
    kind = cast(Kind, "fact" if label == "state" else label)
    is_hedged = kind == "take" or chances["take"] >= HEDGED
    return replace(sentence, kind=kind, hedged=is_hedged, passing=label == "state")


def _may_be_open(text: str, sentence: Claim) -> bool:
    """Where the writer marks tasks with boxes, only an empty box is still to be done."""
    return text.startswith("[ ]", sentence.start) or not _BOXED_ITEM.search(text)


def _could_last(text: str, sentence: Claim) -> bool:
    words = text[sentence.start : sentence.stop]
    is_long_enough = len(words.split()) >= FEWEST_WORDS or len(words.encode()) > len(words) + 4 * FEWEST_WORDS
    return is_long_enough and not words.endswith(("?", "？"))
