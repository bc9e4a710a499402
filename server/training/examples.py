"""What the adapter learns from: pairs of texts with their relation, and sentences with their kinds."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from keepwell.beliefs.claims import Claim, Source, as_judged, sentences_of, words_start
from keepwell.models.adapter import KINDS, RELATIONS, Tokenize, kind_windows, pair_tokens
from keepwell.models.embedder import Embedder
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

NEAREST_APART = 3  # unrelated earlier claims for each passage; one more is drawn from the next nearest
FARTHEST_APART = 12
NOT_CLAIMS = ("request", "chatter", "quoted")
PAIR_RELATIONS = {"same": "same", "supersedes": "ends", "clash": "ends", "separate": "apart"}
FIRST_PERSON = re.compile(r"(?:I|My)\b")
SPEAKERS = (
    "Ama Bjorn Chen Dalia Emre Farah Goran Hana Ivo Juno Kofi Lior Mina Nils Oona Pilar Ravi Sanne".split()
)


@dataclass(frozen=True)
class Example:
    """Each label is the class of a run of tokens: the first token for a relation, a sentence for a kind."""

    tokens: list[int]
    labels: list[tuple[int, int, int]]
    is_pair: bool


async def training_examples(tokenize: Tokenize, embedder: Embedder, chance: random.Random) -> list[Example]:
    texts = list(_line_pairs(chance))
    examples = []
    for name, notes in read_timelines("train", "stories").items():
        texts += _chosen(await pairs_of(name, notes, _labelled_claims, embedder), chance)
        examples += [example for note in notes for example in _kinds(tokenize, note)]
    for later, earlier, relation in dict.fromkeys(texts):
        tokens = pair_tokens(tokenize, as_judged(later), as_judged(earlier))
        examples.append(Example(tokens, [(0, 1, RELATIONS.index(relation))], is_pair=True))
    return examples


async def _labelled_claims(note: Note, source: Source) -> list[Claim]:
    return [each for each in sentences_of(source) if labelled_kind(note, source, each) not in NOT_CLAIMS]


def _chosen(pairs: Sequence[Pair], chance: random.Random) -> Iterator[tuple[str, str, str]]:
    """A label names a note. Of a note's several passages, the nearest is taken to be the one that is meant."""
    meant: dict[tuple[int, Claim], Pair] = {}
    apart: defaultdict[tuple[int, str], list[Pair]] = defaultdict(list)
    for pair in sorted(pairs, key=lambda pair: -pair.nearness):
        if pair.relation == "apart":
            apart[pair.note, pair.passage.text].append(pair)
        elif pair.relation:
            meant.setdefault((pair.note, pair.earlier), pair)
    chosen = list(meant.values())
    for near in apart.values():
        farther = near[NEAREST_APART:FARTHEST_APART]
        chosen += near[:NEAREST_APART] + chance.sample(farther, min(len(farther), 1))
    for pair in chosen:
        yield pair.passage.text, pair.earlier.text, str(pair.relation)


def _line_pairs(chance: random.Random) -> Iterator[tuple[str, str, str]]:
    """One-line pairs. Those in the first person are also given speakers, the same or two."""
    for pair in read_lines(DATA / "pairs.jsonl"):
        earlier, later, relation = pair["first"], pair["second"], PAIR_RELATIONS[pair["expect"]]
        if "target" in pair:
            earlier = _in_paragraph(pair["first"], pair["target"])
        yield later, earlier, relation
        if pair["expect"] == "same" and "target" not in pair:
            yield earlier, later, relation
        if FIRST_PERSON.match(earlier) and FIRST_PERSON.search(later):
            one, other = chance.sample(SPEAKERS, 2)
            yield f"{one}: {later}", f"{one}: {earlier}", relation
            yield f"{other}: {later}", f"{one}: {earlier}", "apart"


def _in_paragraph(paragraph: str, target: str) -> str:
    sources = sources_of({"text": paragraph, "date": "2025-01-01"})
    claims = [claim.text for source in sources for claim in sentences_of(source)]
    return next((text for text in claims if text.endswith(target)), target)


def _kinds(tokenize: Tokenize, note: Note) -> Iterator[Example]:
    for source in sources_of(note):
        offset, sentences = words_start(source.memory), sentences_of(source)
        kinds = iter([labelled_kind(note, source, each) for each in sentences])
        spans = [(each.start - offset, each.stop - offset) for each in sentences]
        for tokens, places in kind_windows(tokenize, source.memory.text[offset:], spans):
            labels = [(*place, KINDS.index(kind)) for place, kind in zip(places, kinds, strict=False) if kind]
            if labels:
                yield Example(tokens, labels, is_pair=False)
