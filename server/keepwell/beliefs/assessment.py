"""All the models' work on new memories: reading their claims, and comparing those with earlier ones.

Nothing is written here, and no connection is held while a model runs.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from itertools import count, groupby
from typing import Literal

import numpy as np

from keepwell.beliefs import judge as thresholds
from keepwell.beliefs.candidates import Candidate, Nominees, Statement, nominate
from keepwell.beliefs.claims import (
    PASSAGE_LENGTH,
    Claim,
    Passage,
    Reach,
    Source,
    as_judged,
    canonical,
    passages_of,
    reach,
    sentences_of,
)
from keepwell.beliefs.judge import Judge, Ruling, as_earlier
from keepwell.beliefs.nearness import LEAST_NEARNESS, centre, in_context, nearness, pairs_for
from keepwell.models.calibration import Scale
from keepwell.store.database import Session
from keepwell.store.records import Bank, document_of
from keepwell.text.terms import terms
from keepwell.vocabulary import Kind, Vector

MOST_DOUBTS = 3  # from one passage
MOST_ENDED = 3  # beliefs that no longer hold among a passage's pairs: they return if their successor goes
# Cosines of two claims. They spare the judge work, and retire nothing.
MAY_RESTATE = 0.6
SAME_SUBJECT = 0.6  # for two sentences of one note, and for text that the judge cannot read
MAY_BEAR_ON = 0.5  # of a belief to a whole memory that founds none
MOST_BORNE_ON = 2
# A long answer is near many beliefs and tells of few. A sentence of it needs this share of a belief's terms.
TERMS_OF_A_LONG_ANSWER = 0.5
LIKELY = 0.5  # the chance from which a text that may retire nothing still raises a doubt

Connect = Callable[[], AbstractAsyncContextManager[Session]]
Embed = Callable[[Sequence[str]], Awaitable[Vector]]
# What the new text does to the candidate or, for the last two, what a candidate said later does to it.
Relation = Literal["same", "ends", "doubts", "is_ended", "is_doubted"]


@dataclass(frozen=True)
class Reading:
    """A memory's claims. They depend on nothing in the bank."""

    source: Source
    vector: Vector
    statements: Sequence[Statement]


@dataclass(frozen=True)
class Finding:
    statement: Statement | None  # None if the memory founds no belief
    start: int  # of the words that were judged, in the new memory
    stop: int
    relation: Relation
    other: Candidate
    chance: float = 1.0


async def read_claims(judge: Judge, embed: Embed, source: Source, vector: Vector) -> Reading:
    """`vector` is the whole memory's."""
    memory = source.memory
    claims = await judge.claims(source) if source.founds_beliefs else []
    texts = [as_judged(claim.text) for claim in claims]
    is_whole = texts == [memory.text] and not memory.heading
    found = [vector] if is_whole else list(await embed(texts)) if texts else []
    return Reading(source, vector, list(map(Statement, claims, found)))


class Comparer:
    """Compares one request's memories with a bank, and with the banks that it is linked to.

    If the bank is written to before the findings are, `compare` is called again and judges only the new pairs.
    """

    def __init__(self, judge: Judge, scale: Scale, *, stored_before: int | None = None) -> None:
        """With `stored_before`, only the bank's memories with a lower serial are compared."""
        self._judge = judge
        self._scale = scale
        self._stored_before = stored_before
        self._rulings: dict[tuple[str, str], Ruling] = {}
        self._querying = asyncio.Lock()  # `connect` may give every caller the same connection

    async def compare(
        self, connect: Connect, banks: Sequence[Bank], readings: Sequence[Reading]
    ) -> list[list[Finding]]:
        """The findings of each reading. `banks` begins with their own, or is empty if that is yet to be made."""
        own = banks[0].id if banks else 0
        before: list[Candidate] = []
        # They are compared side by side, so that the model has work while the database is asked.
        comparing = []
        for _, run in groupby(readings, _utterance):
            parts = list(run)
            if not parts[0].source.founds_beliefs:
                comparing.append(asyncio.create_task(self._of_evidence(connect, banks[:1], parts, before)))
                continue
            [reading] = parts
            comparing.append(asyncio.create_task(self._of_memory(connect, banks, own, reading, before)))
            before = before + [
                Candidate.new(own, reading.source, each, reading.vector) for each in reading.statements
            ]
        try:
            return [findings for found in await asyncio.gather(*comparing) for findings in found]
        except Exception:
            for task in comparing:
                task.cancel()
            await asyncio.wait(comparing)
            raise

    async def _of_memory(
        self, connect: Connect, banks: Sequence[Bank], own: int, reading: Reading, before: list[Candidate]
    ) -> list[list[Finding]]:
        source = reading.source
        findings = await self._within_memory(own, reading)
        statements = {each.claim: each for each in reading.statements}
        for passage in passages_of(source.memory, list(statements)):
            said = [statements[claim] for claim in passage.claims]
            texts = [claim.text for claim in passage.claims]
            nominees = await self._nominees(connect, banks, source, texts, centre(_vectors(said)))
            nominees = replace(nominees, candidates=nominees.candidates + before)
            findings += await self._of_passage(own, source, passage, said, nominees)
        return [findings]

    async def _nominees(
        self, connect: Connect, banks: Sequence[Bank], source: Source, texts: Sequence[str], vector: Vector
    ) -> Nominees:
        async with self._querying, connect() as db:
            found = [
                await nominate(db, bank, source if bank is banks[0] else None, texts, vector)
                for bank in banks
            ]
        candidates = [candidate for each in found for candidate in each.candidates]
        serial = self._stored_before
        if serial is not None:
            candidates = [
                each for each in candidates if each.memory.serial < serial or each.bank != banks[0].id
            ]
        return Nominees(candidates, found[0].rarities if found else {})

    async def _of_passage(
        self, own: int, source: Source, passage: Passage, said: list[Statement], nominees: Nominees
    ) -> list[Finding]:
        by_text = {canonical(each.text): each for each in nominees.candidates[::-1] if each.bank == own}
        twins = {
            each: by_text[canonical(each.claim.text)]
            for each in said
            if canonical(each.claim.text) in by_text
        }
        findings = [_finding(passage, statement, "same", twin) for statement, twin in twins.items()]
        replaced = set(source.replaced)
        news = [each for each in said if each not in twins or twins[each].memory.id not in replaced]
        texts = {canonical(each.claim.text) for each in said}
        others = [
            each
            for each in nominees.candidates
            if canonical(each.text) not in texts and not _stand_together(own, source, each)
        ]
        # What a new version of a document leaves unchanged has been judged before.
        pairs = _nearest_pairs(source, news, others, nominees, self._scale) if news and others else []
        if not await self._judge.is_trained() or not all(claim.readable for claim in passage.claims):
            return findings + await self._by_nearness(source, passage, pairs)
        # Only the beliefs that hold are ranked. One that has ended cannot be retired by mistake.
        places = count()
        ranked = [(next(places) if other.holds else 0, statement, other) for statement, other in pairs]
        judged = await asyncio.gather(*(self._of_pair(own, source, passage, *each) for each in ranked))
        found = sorted((each for pair in judged for each in pair), key=lambda each: -each.chance)
        doubts = [each for each in found if each.relation == "doubts"]
        return findings + [each for each in found if each.relation != "doubts"] + doubts[:MOST_DOUBTS]

    async def _of_pair(
        self, own: int, source: Source, passage: Passage, rank: int, statement: Statement, other: Candidate
    ) -> list[Finding]:
        claim, said_at = statement.claim, source.memory.said_at
        is_own, findings, same = other.bank == own, [], 0.0
        is_later = said_at >= other.said_at or other.memory.id in source.replaced
        # While old verdicts are judged again, a belief that one of them ended may be about to return.
        may_hold = other.holds or self._stored_before is not None
        if is_later:
            ruling = (await self._rule_on(passage.text, other)).at_rank(rank)
            same = ruling.same
            if _reach(source, other) != "retires":
                if may_hold and ruling.outdates > LIKELY:
                    findings.append(_finding(passage, statement, "doubts", other, thresholds.SUSPECTED))
            elif is_own and ruling.retires(other.text, other.kind) and _may_end(claim.kind, other.kind):
                findings.append(_finding(passage, statement, "ends", other, ruling.outdates))
            elif may_hold and ruling.outdates >= thresholds.SUSPECTED:
                chance = ruling.chance(other.text, other.kind)
                findings.append(_finding(passage, statement, "doubts", other, chance))
        # Of two that were said at once, the other is asked about only if this one would end it.
        is_tied = said_at == other.said_at and document_of(other.memory.id) != source.memory.document
        if is_own and (not is_later or (is_tied and findings)):
            ruling = (await self._rule_on(other.text, claim)).at_rank(rank)
            same = max(same, ruling.same)
            if reach(other.memory, source.memory) != "retires":
                if not is_later and ruling.outdates > LIKELY:
                    findings.append(_finding(passage, statement, "is_doubted", other, thresholds.SUSPECTED))
            elif ruling.retires(claim.text, claim.kind) and _may_end(other.kind, claim.kind):
                findings.append(_finding(passage, statement, "is_ended", other, ruling.outdates))
            elif not is_later and ruling.outdates >= thresholds.SUSPECTED:
                findings.append(_finding(passage, statement, "is_doubted", other, ruling.outdates))
        may_restate = (
            is_own
            and same >= thresholds.SAME / 2
            and self._scale.between(statement.vector, other.vector) >= MAY_RESTATE
        )
        is_same_sort = (claim.kind == "todo") == (other.kind == "todo")
        if may_restate and is_same_sort and await self._restates(claim.text, other.text):
            return [_finding(passage, statement, "same", other, same)]
        return findings

    async def _by_nearness(
        self, source: Source, passage: Passage, pairs: Sequence[tuple[Statement, Candidate]]
    ) -> list[Finding]:
        """Where the judge cannot tell, what is very near is doubted, unless another model finds it a repeat."""
        findings = []
        for statement, other in pairs[:MOST_DOUBTS]:
            if not other.holds or self._scale.between(statement.vector, other.vector) < SAME_SUBJECT:
                continue
            is_plain_model = not await self._judge.is_trained()
            if is_plain_model and (await self._rule(passage.text, other.text)).same >= thresholds.SAME:
                continue
            relation: Relation = "doubts" if source.memory.said_at >= other.said_at else "is_doubted"
            findings.append(_finding(passage, statement, relation, other, thresholds.SUSPECTED))
        return findings

    async def _within_memory(self, own: int, reading: Reading) -> list[Finding]:
        """A note may repeat or correct itself in its prose. The items of a list stand side by side."""
        findings, memory = [], reading.source.memory
        for place, statement in enumerate(reading.statements):
            claim = statement.claim
            for earlier in reading.statements[:place][::-1]:
                relation = await self._to_earlier_sentence(statement, earlier)
                if relation == "same" or (relation and reach(memory, memory) == "retires"):
                    other = Candidate.new(own, reading.source, earlier, reading.vector)
                    findings.append(Finding(statement, claim.start, claim.stop, relation, other))
        return findings

    async def _to_earlier_sentence(self, statement: Statement, earlier: Statement) -> Relation | None:
        new, old = statement.claim, earlier.claim
        if canonical(new.text) == canonical(old.text):
            return "same"
        is_comparable = new.scope == old.scope and new.readable and not (new.listed or old.listed)
        leans_on_it = old.text.removeprefix(old.scope) in new.text
        if (
            not is_comparable
            or leans_on_it
            or self._scale.between(statement.vector, earlier.vector) < SAME_SUBJECT
        ):
            return None
        ruling = await self._rule_on(new.text, old)
        if ruling.same >= thresholds.SAME and await self._restates(new.text, old.text):
            return "same"
        return "ends" if ruling.ends >= thresholds.SURE_WITHIN_NOTE else None

    async def _of_evidence(
        self, connect: Connect, banks: Sequence[Bank], parts: Sequence[Reading], before: list[Candidate]
    ) -> list[list[Finding]]:
        """What founds no belief may still echo one, or be shown beside one that it may outdate.

        The parts of one long answer share one look at the bank.
        """
        source, memory = parts[0].source, parts[0].source.memory
        is_said_anew = memory.role not in ("system", "tool") and memory.kind != "handoff"
        if not is_said_anew or not await self._judge.is_trained():
            return [[] for _ in parts]
        whole = centre(np.array([part.vector for part in parts]))
        nominees = await self._nominees(connect, banks, source, [], whole)
        earlier = [
            each for each in nominees.candidates + before if each.holds and each.said_at <= memory.said_at
        ]
        is_long = sum(len(part.source.memory.text) for part in parts) > PASSAGE_LENGTH
        least_share = TERMS_OF_A_LONG_ANSWER if is_long else 0
        return [await self._of_part(part, earlier, least_share) for part in parts]

    async def _of_part(
        self, reading: Reading, earlier: Sequence[Candidate], least_share: float
    ) -> list[Finding]:
        memory = reading.source.memory
        nearest = sorted(earlier, key=lambda each: -float(each.vector @ reading.vector))
        near = [
            each
            for each in nearest[:MOST_BORNE_ON]
            if self._scale.between(each.vector, reading.vector) >= MAY_BEAR_ON
        ]
        sentences = {each: set(terms(each.text)) for each in sentences_of(reading.source)} if near else {}
        findings = []
        for other in near if sentences else []:
            wanted = set(terms(as_judged(other.text)))
            sentence = max(sentences, key=lambda each: len(wanted & sentences[each]))
            if len(wanted & sentences[sentence]) < least_share * len(wanted):
                continue
            ruling = await self._rule_on(memory.text[sentence.start : sentence.stop], other)
            if ruling.same >= thresholds.SAME:
                findings.append(Finding(None, sentence.start, sentence.stop, "same", other))
            elif ruling.outdates > LIKELY:
                findings.append(
                    Finding(None, sentence.start, sentence.stop, "doubts", other, thresholds.SUSPECTED)
                )
        return findings

    async def _restates(self, one: str, other: str) -> bool:
        rulings = await asyncio.gather(self._rule(one, other), self._rule(other, one))
        return all(ruling.same >= thresholds.SAME for ruling in rulings)

    async def _rule_on(self, later: str, earlier: Claim | Candidate) -> Ruling:
        return await self._rule(later, as_earlier(earlier.text, earlier.stop - earlier.start))

    async def _rule(self, later: str, earlier: str) -> Ruling:
        if (later, earlier) not in self._rulings:
            self._rulings[later, earlier] = await self._judge.compare(later, earlier)
        return self._rulings[later, earlier]


def _finding(
    passage: Passage, statement: Statement, relation: Relation, other: Candidate, chance: float = 1.0
) -> Finding:
    return Finding(statement, passage.claims[0].start, passage.claims[-1].stop, relation, other, chance)


def _utterance(reading: Reading) -> object:
    """It is the same for the parts of one turn or text that founds no belief, and for no other neighbours."""
    memory = reading.source.memory
    if reading.source.founds_beliefs or memory.document is None:
        return object()
    return memory.document, memory.version, memory.speaker, memory.role, memory.kind, memory.said_at


def _reach(source: Source, other: Candidate) -> Reach:
    return reach(source.memory, other.memory, is_next_version=other.memory.id in source.replaced)


def _may_end(later: Kind, earlier: Kind) -> bool:
    """What is still to be done has changed nothing yet, so a to-do can end only another to-do."""
    return later != "todo" or earlier == "todo"


def _vectors(statements: Sequence[Statement]) -> Vector:
    return np.array([each.vector for each in statements])


def _stand_together(own: int, source: Source, other: Candidate) -> bool:
    """The passages of a document that was written at once do not outdate each other, as turns do."""
    memory = source.memory
    is_same_document = other.bank == own and document_of(other.memory.id) == memory.document
    is_same_version = other.said_at == memory.said_at and other.memory.id not in source.replaced
    return (is_same_document and is_same_version and not memory.is_turn) or _reach(source, other) == "nothing"


def _nearest_pairs(
    source: Source,
    said: Sequence[Statement],
    others: Sequence[Candidate],
    nominees: Nominees,
    scale: Scale,
) -> list[tuple[Statement, Candidate]]:
    """The candidates to judge, nearest first, each with the statement that most likely bears on it."""
    values = nearness(
        [as_judged(each.claim.text) for each in said],
        _vectors(said),
        [as_judged(each.text) for each in others],
        np.array([in_context(each.vector, each.memory_vector) for each in others]),
        nominees.rarities,
        scale,
    )
    # A guess is not taken for the successor while the passage also states something.
    guesses = np.array([each.claim.hedged for each in said])
    pairs, ended = [], 0
    for row in np.argsort(-values.max(axis=1)).tolist():
        other = others[row]
        has_ended = not other.holds and other.memory.id not in source.replaced
        ended += has_ended
        if values[row].max() >= LEAST_NEARNESS and not (has_ended and ended > MOST_ENDED):
            pairs.append((said[int(np.argmax(values[row] - guesses))], other))
    return pairs[: pairs_for(len(said), source.memory.is_turn)]
