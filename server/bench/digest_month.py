"""A model-labelled month of coding conversations, and how a selection from it is scored."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

DATA = Path(__file__).parent / "data"
BINDING = ("decision", "constraint")


def load(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text().splitlines() if line.strip()]


def overlaps(sentence: str, quote: str) -> bool:
    one, other = (" ".join(text.replace("**", "").lower().split()) for text in (sentence, quote))
    return one in other or other in one


@dataclass(frozen=True)
class Score:
    kept: int
    worth_keeping: int
    binding: int  # decisions and constraints that are not repeats
    binding_kept: int
    labelled: int
    labelled_kept: int

    def __str__(self) -> str:
        shares = {
            "precision": (self.worth_keeping, self.kept),
            "decisions and constraints kept": (self.binding_kept, self.binding),
            "everything labelled kept": (self.labelled_kept, self.labelled),
        }
        return "; ".join(f"{name} {n / max(of, 1):.3f} ({n}/{of})" for name, (n, of) in shares.items())


def score(selections: Iterable[tuple[dict, list[str]]]) -> Score:
    """Each conversation comes with the sentences that were kept from it."""
    worth, found = [], []
    for conversation, kept in selections:
        labels = [label for turn in conversation["turns"] for label in turn.get("keep", [])]
        worth += [any(overlaps(sentence, label["quote"]) for label in labels) for sentence in kept]
        found += [
            (label["kind"], any(overlaps(sentence, label["quote"]) for sentence in kept))
            for label in labels
            if not label.get("repeat")
        ]
    binding = [hit for kind, hit in found if kind in BINDING]
    return Score(len(worth), sum(worth), len(binding), sum(binding), len(found), sum(hit for _, hit in found))
