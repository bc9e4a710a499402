"""Score the shipped adapter on the validation timelines, on the int8 graph, at a range of thresholds."""

import argparse
import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence

from keepwell.beliefs.claims import Claim, Source, sentences_of
from keepwell.beliefs.judge import Judge, Ruling
from keepwell.beliefs.nearness import LEAST_NEARNESS, pairs_for
from keepwell.models.defaults import EMBEDDING_MODEL, ENTAILMENT_MODEL, default_cache
from keepwell.models.embedder import LocalEmbedder
from keepwell.models.entailment import Entailment
from training.timelines import Note, Pair, labelled_kind, pairs_of, read_timelines

THRESHOLDS = (0, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95)
ENDED = ("ends", "partly")
# These were written apart from the training data and by another brief, so they are scored apart too.
INDEPENDENT = ("consultancy", "data-pipeline", "household", "ios-app")

Ruled = tuple[Pair, Ruling]
Timelines = Mapping[str, Sequence[Note]]


async def rule_on(timelines: Timelines) -> tuple[list[Ruled], Counter[tuple[str, str]]]:
    """The pairs that the server would judge, and how often each labelled kind was read as each."""
    judge = Judge(Entailment(ENTAILMENT_MODEL, default_cache()))
    embedder = LocalEmbedder(EMBEDDING_MODEL, default_cache())
    kinds: Counter[tuple[str, str]] = Counter()

    async def claims(note: Note, source: Source) -> list[Claim]:
        found = await judge.claims(source)
        read = {claim.start: claim.kind for claim in found}
        for sentence in sentences_of(source):
            kinds[labelled_kind(note, source, sentence) or "", read.get(sentence.start, "no claim")] += 1
        return found

    ruled = []
    for name, notes in timelines.items():
        for pair in filter(_is_candidate, await pairs_of(name, notes, claims, embedder)):
            ruling = await judge.compare(*pair.texts)
            ruled.append((pair, ruling.at_rank(pair.rank)))
    return ruled, kinds


def _is_candidate(pair: Pair) -> bool:
    is_near = pair.rank < pairs_for(len(pair.passage.claims)) and pair.nearness >= LEAST_NEARNESS
    return is_near and pair.relation is not None


def print_thresholds(ruled: Sequence[Ruled], timelines: Timelines) -> None:
    """What would come of marking every pair from each threshold. README.md defines the measures."""
    notes = [(name, note) for name, each in timelines.items() for note in each]
    changes = [(name, note["id"], old) for name, note in notes for old, _ in note.get("outdates", [])]
    print(f"\n{', '.join(timelines)}: {len(notes)} notes, {len(changes)} changes")
    print("threshold  rightly  caught   shown  marks a note")
    for threshold in THRESHOLDS:
        marked = [
            pair for pair, ruling in ruled if pair.timeline in timelines and ruling.outdates >= threshold
        ]
        claims = {(pair.timeline, pair.note, pair.earlier): pair.relation for pair in marked}
        right = sum(relation in ENDED for relation in claims.values())
        named = {(pair.timeline, pair.note, pair.earlier_note) for pair in marked}
        caught = {(pair.timeline, pair.note, pair.earlier_note) for pair in marked if pair.relation in ENDED}
        print(
            f"{threshold:9}  {right / max(len(claims), 1):7.1%}  {len(caught) / len(set(changes)):6.1%}  "
            f"{len(named.intersection(changes)) / len(set(changes)):6.1%}  {len(claims) / len(notes):12.2f}"
        )


def print_kinds(kinds: Counter[tuple[str, str]]) -> None:
    print()
    for label in sorted({label for label, _ in kinds if label}):
        own = Counter({read: number for (labelled, read), number in kinds.items() if labelled == label})
        shares = ", ".join(f"{read} {number / own.total():.0%}" for read, number in own.most_common())
        print(f"{label} ({own.total()}) was read as: {shares}")


def print_errors(ruled: Sequence[Ruled], most: int) -> None:
    """The surest false marks, and the most firmly missed changes."""
    in_order = sorted(ruled, key=lambda each: -each[1].outdates)
    false = [each for each in in_order if each[0].relation not in ENDED]
    missed = [each for each in reversed(in_order) if each[0].relation in ENDED]
    for pair, ruling in false[:most] + missed[:most]:
        print(f"\n{ruling.outdates:.2f} for {pair.relation} ({pair.timeline}, note {pair.note})")
        print(f"  earlier: {pair.earlier.text}\n  later: {pair.passage.text}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--errors", type=int, default=0, help="show this many errors of each sort")
    options = parser.parse_args()
    timelines = read_timelines("validation")
    ruled, kinds = asyncio.run(rule_on(timelines))
    print_thresholds(ruled, {name: notes for name, notes in timelines.items() if name in INDEPENDENT})
    print_thresholds(ruled, {name: notes for name, notes in timelines.items() if name not in INDEPENDENT})
    print_kinds(kinds)
    print_errors(ruled, options.errors)


if __name__ == "__main__":
    main()
