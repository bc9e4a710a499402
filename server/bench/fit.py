"""Fit the ranking weights and rewrite `keepwell/search/weights.py`: `make fit`.

One logistic model serves conversations and notes. Its loss is mostly the softmax over each question's
candidates, which orders them, plus a little of the plain logistic loss, which makes a score a probability.
"""

import argparse
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import corpora
from bench.target import Target, own_server
from keepwell.search import weights

FOLDS = 5
# Set by judgement, because the corpora hardly exercise them.
FIXED = {"identifier": 3.0, "lacks_identifier": -4.5, "alias": 4.0}
# These describe a memory and may count against it. A match never does.
SIGNED = {"alone", "length", "asks", "specific", "tells_when", "opens"}
SHARES = {"turns": 1.0, "observations": 0.7, "engineering": 0.2, "two-steps": 0.03}  # of the loss
CALIBRATION = 0.15
PENALTY = 2e-4
LONGEST_STEP = 2.0


@dataclass(frozen=True)
class Example:
    corpus: str
    fold: int
    signals: np.ndarray  # a row for each candidate
    covers: list[frozenset]  # the evidence that each candidate is
    evidence: frozenset

    def recall(self, model: np.ndarray, depth: int) -> float:
        top = np.argsort(-(self.signals @ model))[:depth]
        return len(frozenset().union(*(self.covers[place] for place in top))) / len(self.evidence)


def collect(target: Target, locomo: Path, names: list[str]) -> list[Example]:
    sets = {
        "turns": corpora.locomo(locomo),
        "observations": corpora.locomo_observations(locomo),
        "engineering": [corpora.engineering_notes()],
        "two-steps": [corpora.two_steps()],
    }
    examples = []
    for kind, found in sets.items():
        for number, corpus in enumerate(found):
            target.load(corpus)
            listed = target.call("GET", corpus.name, "/memories/list", params={"limit": 1000})["items"]
            turns = {item["id"]: frozenset(item["metadata"]["dia_id"].split()) for item in listed}
            for index, question in enumerate(q for q in corpus.questions if q.evidence):
                candidates = target.recall(corpus.name, question, limit=10, trace=True)[0]["trace"][
                    "candidates"
                ]
                signals = np.array([[c["signals"].get(name, 0) for name in names] + [1] for c in candidates])
                covers = [turns[candidate["id"]] & question.evidence for candidate in candidates]
                fold = (number if len(found) > 1 else index // 4) % FOLDS
                examples.append(Example(kind, fold, signals, covers, question.evidence))
    return examples


def fit(examples: list[Example], names: list[str]) -> np.ndarray:
    """Newton's method, holding at zero any weight of a match that would go below it."""
    examples = [example for example in examples if any(example.covers)]
    counts = {kind: sum(example.corpus == kind for example in examples) for kind in SHARES}
    signals = np.concatenate([example.signals for example in examples])
    sizes = [len(example.covers) for example in examples]
    starts, owner = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(examples)), sizes)
    right = np.array([bool(covers) for example in examples for covers in example.covers], float)
    wanted = right / np.add.reduceat(right, starts)[owner]
    share = np.array([SHARES[example.corpus] / counts[example.corpus] for example in examples])

    model = np.array([FIXED.get(name, 0.0) for name in names] + [-5.0])
    free = np.array([name not in FIXED for name in names] + [True])
    bounded = np.array([name not in SIGNED for name in names] + [False]) & free
    penalty = PENALTY * np.array([1.0] * len(names) + [0])
    for _ in range(16):
        odds = signals @ model
        softmax = np.exp(odds - np.maximum.reduceat(odds, starts)[owner])
        softmax /= np.add.reduceat(softmax, starts)[owner]
        chance = 1 / (1 + np.exp(-odds))
        slope = (
            signals.T @ (share[owner] * (softmax - wanted + CALIBRATION * (chance - right))) + penalty * model
        )
        means = np.add.reduceat(signals * softmax[:, None], starts)
        spread = share[owner] * (softmax + CALIBRATION * chance * (1 - chance))
        curve = (signals.T * spread) @ signals - (means.T * share) @ means + np.diag(penalty)
        moving = free & ~(bounded & (model <= 0) & (slope > 0))
        move = np.linalg.solve(curve[np.ix_(moving, moving)], slope[moving])
        model[moving] -= move * min(1, LONGEST_STEP / np.abs(move).max())
        model[bounded] = model[bounded].clip(0)
    return model


def report(examples: list[Example], names: list[str]) -> np.ndarray:
    model = fit(examples, names)
    without = [fit([example for example in examples if example.fold != fold], names) for fold in range(FOLDS)]
    for kind in SHARES:
        own, depth = (
            [example for example in examples if example.corpus == kind],
            10 if SHARES[kind] > 0.3 else 3,
        )
        fitted = np.mean([example.recall(model, depth) for example in own])
        left_out = np.mean([example.recall(without[example.fold], depth) for example in own])
        ceiling = np.mean([example.recall(model, 10_000) for example in own])
        print(
            f"{kind:13} recall@{depth:<2}  fitted {fitted:.3f}  left out {left_out:.3f}  all candidates {ceiling:.3f}"
        )
    return model


def write(model: np.ndarray, names: list[str]) -> None:
    lines = "".join(f'    "{name}": {weight:.2f},\n' for name, weight in zip(names, model, strict=False))
    Path(weights.__file__).write_text(
        f'"""{weights.__doc__}"""\n\nBIAS = {model[-1]:.2f}\nWEIGHTS = {{\n{lines}}}\n'
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", type=Path, required=True)
    parser.add_argument("--url", help="a running Keepwell, instead of one started for the purpose")
    options = parser.parse_args()
    names = list(weights.WEIGHTS)
    with ExitStack() as stack:
        examples = collect(
            Target(options.url or stack.enter_context(own_server()).url), options.locomo, names
        )
    write(report(examples, names), names)


if __name__ == "__main__":
    main()
