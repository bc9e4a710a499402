"""Score the shipped adapter on the validation timelines, on the int8 graph, at a range of thresholds."""

import argparse
import asyncio
from collections import Counter
from collections.abc import Sequence

from keepwell.beliefs.claims import Claim, Source, sentences_of
from keepwell.beliefs.judge import Judge, Ruling
from keepwell.beliefs.nearness import LEAST_NEARNESS, pairs_for
from keepwell.models.defaults import EMBEDDING_MODEL, ENTAILMENT_MODEL, default_cache
from keepwell.models.embedder import LocalEmbedder
from keepwell.models.entailment import Entailment
from training.timelines import Note, Pair, labelled_kind, pairs_of, read_timelines

THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
ENDED = ("ends", "partly")

Ruled = tuple[Pair, Ruling]


async def rule_on(folder: str) -> tuple[list[Ruled], list[Note], Counter[tuple[str, str]]]:
    """The pairs that the server would judge, the notes, and how often each labelled kind was read as each."""
    judge = Judge(Entailment(ENTAILMENT_MODEL, default_cache()))
    embedder = LocalEmbedder(EMBEDDING_MODEL, default_cache())
    kinds: Counter[tuple[str, str]] = Counter()

    async def claims(note: Note, source: Source) -> list[Claim]:
        found = await judge.claims(source)
        read = {claim.start: claim.kind for claim in found}
        for sentence in sentences_of(source):
            kinds[labelled_kind(note, source, sentence) or "", read.get(sentence.start, "no claim")] += 1
        return found

    timelines, pairs = read_timelines(folder), []
    for name, notes in timelines.items():
        pairs += filter(_is_candidate, await pairs_of(name, notes, claims, embedder))
    rulings = await asyncio.gather(*(judge.compare(*pair.texts) for pair in pairs))
    return (
        list(zip(pairs, rulings, strict=True)),
        [note for each in timelines.values() for note in each],
        kinds,
    )


def _is_candidate(pair: Pair) -> bool:
    is_near = pair.rank < pairs_for(len(pair.passage.claims)) and pair.nearness >= LEAST_NEARNESS
    return is_near and pair.relation is not None


def print_thresholds(ruled: Sequence[Ruled], notes: Sequence[Note]) -> None:
    changes = sum(len(note.get("outdates", [])) for note in notes)
    print(f"{len(notes)} notes, {changes} changes, {len(ruled)} pairs judged")
    print("threshold  caught  rightly  marks a note")
    for threshold in (0, *THRESHOLDS):
        marked = {
            (p.timeline, p.note, p.earlier): p.relation for p, ruling in ruled if ruling.outdates >= threshold
        }
        right = sum(relation in ENDED for relation in marked.values())
        print(
            f"{threshold:9}  {right / changes:6.1%}  {right / max(len(marked), 1):7.1%}  {len(marked) / len(notes):12.2f}"
        )


def print_kinds(kinds: Counter[tuple[str, str]]) -> None:
    for label in sorted({label for label, _ in kinds if label}):
        own = Counter({read: number for (labelled, read), number in kinds.items() if labelled == label})
        shares = ", ".join(f"{read} {number / own.total():.0%}" for read, number in own.most_common(4))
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
    ruled, notes, kinds = asyncio.run(rule_on("validation"))
    print_thresholds(ruled, notes)
    print_kinds(kinds)
    print_errors(ruled, options.errors)


if __name__ == "__main__":
    main()
