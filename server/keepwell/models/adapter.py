"""Keepwell's adapters for the entailment model and the reranker, how they are merged, and the judge's inputs.

`server/training/` makes the adapters, and feeds them through the same functions as the server does.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Adapter:
    file: Path
    base: str  # the SHA-256 of the weights that it was trained on; it would be noise on any others


ADAPTERS = {
    "entailment": Adapter(
        Path(__file__).with_name("judge.safetensors"),
        "ec9c5b6a08b60d7a01b465c7ed44b496244dfd1bed3274c95875a74cea89ab35",
    ),
    "rerank": Adapter(
        Path(__file__).with_name("reranker.safetensors"),
        "821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae",
    ),
}

# What a later text does to an earlier claim. `partly` ends one of several facts that the claim holds.
RELATIONS = ("apart", "same", "ends", "partly")
KINDS = (
    *("fact", "preference", "decision", "constraint", "failure", "event", "state", "take", "todo"),
    *("request", "chatter", "quoted", "foreign"),
)

START, END = 0, 2  # RoBERTa's special tokens
LATER_TOKENS, EARLIER_TOKENS = 128, 80
WINDOW_TOKENS = 192
GAP_TOKENS = 24  # of the headings, lead-ins and code between two sentences

Tokenize = Callable[[str], list[int]]
Weights = Mapping[str, NDArray[Any]]


def pair_tokens(tokenize: Tokenize, later: str, earlier: str) -> list[int]:
    return [START, *tokenize(later)[:LATER_TOKENS], END, END, *tokenize(earlier)[:EARLIER_TOKENS], END]


def kind_windows(
    tokenize: Tokenize, text: str, spans: Sequence[tuple[int, int]]
) -> Iterator[tuple[list[int], list[tuple[int, int]]]]:
    """The text as runs of tokens, each with the places of its spans. A sentence is read among its neighbours."""
    tokens, places, reached = [START], list[tuple[int, int]](), 0
    for start, stop in spans:
        gap = text[reached:start]
        before = tokenize(gap.rstrip(" ")[-8 * GAP_TOKENS :])[-GAP_TOKENS:]
        words = tokenize(" " * gap.endswith(" ") + text[start:stop])[:EARLIER_TOKENS]
        if len(tokens) + len(before) + len(words) > WINDOW_TOKENS:
            yield [*tokens, END], places
            tokens, places = [START], []
        tokens += before + words
        places.append((len(tokens) - len(words), len(tokens)))
        reached = stop
    if places:
        yield [*tokens, END], places


def merged(weights: Weights, adapter: Weights) -> dict[str, NDArray[Any]]:
    """A tensor named `X.down`, with its `X.up`, is a low-rank change to `X`. Any other replaces its namesake."""
    result = dict(weights)
    for name, tensor in adapter.items():
        target, _, part = name.rpartition(".")
        if part == "down":
            up, down = adapter[f"{target}.up"].astype(np.float32), tensor.astype(np.float32)
            result[target] = weights[target] + up @ down
        elif part != "up":
            result[name] = tensor
    return result
