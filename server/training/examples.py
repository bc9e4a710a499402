"""What the adapter learns from: pairs of texts with their relation, and sentences with their kinds."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from keepwell.beliefs.claims import Claim, Source, as_judged, sentences_of, words_start
from keepwell.beliefs.judge import as_earlier
from keepwell.models.adapter import KINDS, RELATIONS, Tokenize, kind_windows, pair_tokens
from keepwell.models.embedder import Embedder
from keepwell.text.sentences import sentence_spans
from training.scenes import read_scenes, varied
from training.timelines import (
    DATA,
    Note,
    Pair,
    labelled_kind,
    pairs_of,
    read_lines,
    read_timelines,
    sources_of,
)

# The share of the stages that try an unrelated pair, by its nearness in rank. One that proves hard is kept.
APART_SHARES = (1.0, 0.6, 0.3, 0.2, 0.1, 0.05, 0.05, 0.05)
ASIDE_SHARE = 0.35  # the same for a scene's text and a statement that it was not written about
VARIED_SHARE = 0.7  # for a varied scene
LINE_SHARE = 0.2  # and for a one-line statement, to learn that it lasts
FARTHEST_CHANGE = 20  # in rank. A change that is farther off cannot be told from the two texts alone.
NOT_CLAIMS = ("request", "chatter", "quoted")
LASTING = tuple(kind for kind in KINDS if kind not in (*NOT_CLAIMS, "foreign"))
PAIR_RELATIONS = {"same": "same", "supersedes": "ends", "clash": "ends", "separate": "apart"}
FIRST_PERSON = re.compile(r"(?:I|My)\b")
SPEAKERS = (
    "Ama Bjorn Chen Dalia Emre Farah Goran Hana Ivo Juno Kofi Lior Mina Nils Oona Pilar Ravi Sanne".split()
)


@dataclass(frozen=True)
class Label:
    """The classes that are right for a run of tokens: the first token for a relation, a sentence for a kind."""

    start: int
    stop: int
    classes: tuple[int, ...]


@dataclass(frozen=True)
class Example:
    tokens: tuple[int, ...]
    labels: tuple[Label, ...]
    is_pair: bool
    share: float = field(default=1.0, compare=False)  # of the stages that take it, until it has been tried


async def base_examples(tokenize: Tokenize, embedder: Embedder) -> list[Example]:
    """What every stage learns from."""
    examples = list(_line_examples(tokenize))
    for name, notes in read_timelines("train", "stories").items():
        examples += _chosen(tokenize, await pairs_of(name, notes, _labelled_claims, embedder))
        examples += [example for note in notes for example in _note_kinds(tokenize, note)]
    for line in (DATA / "foreign.txt").read_text(encoding="utf-8").splitlines():
        examples += _kinds(tokenize, line, {span: ["foreign"] for span in sentence_spans(line)})
    return examples


def stage_examples(tokenize: Tokenize, stage: int) -> Iterator[Example]:
    """What was written for this stage, after reading the errors of the one before, whose scenes are varied."""
    for path in sorted(DATA.glob(f"scenes/{stage - 1}-*.txt")):
        for each in varied(list(read_scenes(path)), random.Random(stage)):
            yield _pair(tokenize, each.later, each.earlier, each.relation, VARIED_SHARE)
    yield from scene_examples(tokenize, stage)
    for path in sorted(DATA.glob(f"kinds/{stage}-*.jsonl")):
        for note in read_lines(path):
            yield from _note_kinds(tokenize, note)


def scene_examples(tokenize: Tokenize, stage: int) -> Iterator[Example]:
    for path in sorted(DATA.glob(f"scenes/{stage}-*.txt")):
        for each in read_scenes(path):
            share = 1.0 if each.is_aimed else ASIDE_SHARE
            yield _pair(tokenize, each.later, each.earlier, each.relation, share)
            if each.relation == "same" and len(sentence_spans(each.later)) == 1:
                yield _pair(tokenize, each.earlier, each.later, "same")


def _pair(tokenize: Tokenize, later: str, earlier: str, relation: str, share: float = 1.0) -> Example:
    tokens = pair_tokens(tokenize, as_judged(later), as_judged(earlier))
    return Example(tuple(tokens), (Label(0, 1, (RELATIONS.index(relation),)),), True, share)


async def _labelled_claims(note: Note, source: Source) -> list[Claim]:
    return [each for each in sentences_of(source) if labelled_kind(note, source, each) not in NOT_CLAIMS]


def _chosen(tokenize: Tokenize, pairs: Sequence[Pair]) -> Iterator[Example]:
    """A label names a note. Of a note's several passages, the nearest is taken to be the one that is meant."""
    meant: dict[tuple[int, Claim], Pair] = {}
    apart: defaultdict[tuple[int, str], list[Pair]] = defaultdict(list)
    for pair in sorted(pairs, key=lambda pair: -pair.nearness):
        if pair.relation == "apart":
            apart[pair.note, pair.passage.text].append(pair)
        elif pair.relation and pair.rank < FARTHEST_CHANGE:
            meant.setdefault((pair.note, pair.earlier), pair)
    for pair in meant.values():
        yield _pair(tokenize, *pair.texts, str(pair.relation))
    for near in apart.values():
        for pair, share in zip(near, APART_SHARES, strict=False):
            yield _pair(tokenize, *pair.texts, "apart", share)


def _line_examples(tokenize: Tokenize) -> Iterator[Example]:
    """One-line pairs. Those in the first person are also given speakers, the same or two."""
    chance = random.Random(0)
    for pair in read_lines(DATA / "pairs.jsonl"):
        earlier, later, relation = pair["first"], pair["second"], PAIR_RELATIONS[pair["expect"]]
        if "target" in pair:
            # A note that is retained with a kind is one claim, however many sentences it has.
            yield _pair(tokenize, later, earlier, "partly" if relation == "ends" else "apart")
            earlier = _in_paragraph(earlier, pair["target"])
        yield _pair(tokenize, later, earlier, relation)
        if relation == "same" and "target" not in pair:
            yield _pair(tokenize, earlier, later, relation)
        if FIRST_PERSON.match(earlier) and FIRST_PERSON.search(later):
            one, other = chance.sample(SPEAKERS, 2)
            yield _pair(tokenize, f"{one}: {later}", f"{one}: {earlier}", relation)
            yield _pair(tokenize, f"{other}: {later}", f"{one}: {earlier}", "apart")
        for text in (earlier,) if relation == "apart" else (earlier, later):
            spans = sentence_spans(text)
            if len(spans) == 1:
                yield from _kinds(tokenize, text, {spans[0]: LASTING}, LINE_SHARE)


def _in_paragraph(paragraph: str, target: str) -> str:
    sources = sources_of({"text": paragraph, "date": "2025-01-01"})
    claims = [claim for source in sources for claim in sentences_of(source) if claim.text.endswith(target)]
    return as_earlier(claims[0].text, len(target)) if claims else target


def _note_kinds(tokenize: Tokenize, note: Note) -> Iterator[Example]:
    for source in sources_of(note):
        offset, kinds = words_start(source.memory), {}
        for each in sentences_of(source):
            kind = labelled_kind(note, source, each)
            kinds[each.start - offset, each.stop - offset] = [kind] if kind else []
        yield from _kinds(tokenize, source.memory.text[offset:], kinds)


def _kinds(
    tokenize: Tokenize, text: str, kinds: Mapping[tuple[int, int], Sequence[str]], share: float = 1.0
) -> Iterator[Example]:
    """`kinds` has the right kinds for each sentence's span, or none if it has no label."""
    classes = (tuple(map(KINDS.index, right)) for right in kinds.values())
    for tokens, places in kind_windows(tokenize, text, list(kinds)):
        labels = tuple(Label(*place, right) for place, right in zip(places, classes, strict=False) if right)
        if labels:
            yield Example(tuple(tokens), labels, False, share)
