"""Fit recall's ranking and rewrite `keepwell/search/weights.py`: `make fit`.

One linear model serves conversations and notes. Its loss is mostly the softmax over each question's candidates,
which orders them, plus a little of the plain logistic loss, which makes its output a log-odds. The judge is not
run, so the weights do not depend on it: each sentence is made a belief, of the kind that its label gives.
"""

import argparse
import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast, get_args

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from bench import corpora
from bench.corpora import Corpus, Question
from keepwell.beliefs.candidates import Statement
from keepwell.beliefs.claims import Claim, Source, as_judged, sentences_of
from keepwell.beliefs.recording import found_belief
from keepwell.maintenance.runtime import open_services
from keepwell.operations.indexing import embed_stored
from keepwell.operations.intake import Item
from keepwell.operations.retain import retain
from keepwell.search import weights
from keepwell.search.find import Search, find
from keepwell.services import Services
from keepwell.settings import Settings
from keepwell.store import banks, memories, observations, vectors
from keepwell.store.filters import EVERYTHING
from keepwell.store.ids import public_id
from keepwell.store.records import Bank, Memory
from keepwell.vocabulary import Kind
from training.timelines import DATA, Note, labelled_kind, read_timelines

FOLDS = 5
# These are set by judgement, because the corpora hardly exercise them.
FIXED = {"identifier": 3.0, "lacks_identifier": -5.5, "alias": 4.0, "assistant": -3.0}
# These describe a memory and may count against it. A match never does.
SIGNED = {"alone", "length", "asks", "specific", "tells_when", "opens", "common"}
# Each corpus's share of the loss, and how many results its questions are scored on.
SHARES = {"turns": 1.0, "observations": 0.15, "timelines": 1.0, "engineering": 0.2, "two-steps": 0.03}
DEPTHS = {"turns": 10, "observations": 10}
TOP = 3
STALE_WORTH = 0.1  # a note with an earlier answer is worth finding too, since its correction comes with it
CALIBRATION = 0.15
PENALTY = 2e-4
NO_CLAIM = ("request", "chatter", "quoted")


@dataclass(frozen=True)
class Example:
    corpus: str
    fold: int
    question: Question
    signals: np.ndarray  # a row for each candidate
    items: list[frozenset[str]]  # the corpus's items that each candidate stands for

    @property
    def worths(self) -> np.ndarray:
        question = self.question
        return np.array(
            [bool(own & question.evidence) or STALE_WORTH * bool(own & question.stale) for own in self.items],
            float,
        )

    def recall(self, model: np.ndarray) -> float:
        top = np.argsort(-(self.signals @ model))[: DEPTHS.get(self.corpus, TOP)]
        found = frozenset().union(*(self.items[place] for place in top))
        return len(found & self.question.evidence) / len(self.question.evidence)


async def load(services: Services, corpus: Corpus, notes: Sequence[Note]) -> tuple[Bank, list[Memory]]:
    """Fill the corpus's bank, unless an earlier run did. `notes` have the labels, where there are any."""
    name = f"bench-{corpus.name}"
    async with services.database.read() as db:
        is_new = await banks.find(db, name) is None
    if is_new:
        await retain(services, name, [Item.parse(item) for item in corpus.items])
    async with services.database.read() as db:
        bank = await banks.find(db, name)
        assert bank is not None
        ids = await memories.matching(db, bank.id, EVERYTHING, bank.memory_count)
        stored = await memories.get(db, bank.id, ids)
        embedded = await vectors.get(db, bank.id, ids)
        believed = await observations.believed_among(db, bank.id, ids)
    await embed_stored(services, bank.id, [number for number in ids if number not in embedded])
    if not believed:
        by_id = {str(note["id"]): note for note in notes}
        claims = [pair for memory in stored for pair in _claims(memory, by_id.get(memory.metadata["dia_id"]))]
        await found_beliefs(services, bank, claims)
    return bank, stored


def _claims(memory: Memory, note: Note | None) -> list[tuple[Memory, Claim, Kind]]:
    source, found = Source(memory), []
    for claim in sentences_of(source) if source.founds_beliefs else []:
        label = labelled_kind(note, source, claim) if note else None
        if label not in NO_CLAIM and not claim.text.endswith("?"):
            found.append((memory, claim, cast(Kind, label if label in get_args(Kind) else "fact")))
    return found


async def found_beliefs(services: Services, bank: Bank, claims: list[tuple[Memory, Claim, Kind]]) -> None:
    embeddings = await services.embedder.embed([as_judged(claim.text) for _, claim, _ in claims])
    async with banks.writing(services.database, bank.id) as writer:
        for (memory, claim, kind), embedding in zip(claims, embeddings, strict=True):
            await found_belief(writer, Source(memory), Statement(replace(claim, kind=kind), embedding))


async def collect(services: Services, locomo: Path) -> list[Example]:
    """Every question with its candidates' signals. The shortlists are those that the present weights give."""
    sets = {
        "turns": corpora.locomo(locomo),
        "observations": corpora.locomo_observations(locomo),
        "timelines": corpora.timelines(DATA / "train"),
        "validation": corpora.timelines(DATA / "validation"),
        "engineering": [corpora.engineering_notes()],
        "two-steps": [corpora.two_steps()],
    }
    labelled = read_timelines("train", "validation")
    examples = []
    for kind, found in sets.items():
        for number, corpus in enumerate(found):
            bank, stored = await load(
                services, corpus, labelled.get(corpus.name.removeprefix("timeline-"), [])
            )
            items = {public_id(bank, "mem", m.id): frozenset(m.metadata["dia_id"].split()) for m in stored}
            for index, question in enumerate(each for each in corpus.questions if each.evidence):
                traced = (await find(services, bank.name, Search(query=question.text), 1, trace=True)).trace
                assert traced is not None
                candidates = traced["candidates"]
                signals = [[*(c["signals"].get(name, 0) for name in weights.WEIGHTS), 1] for c in candidates]
                fold = (number if len(found) > 1 else index // 4) % FOLDS
                own = [items[candidate["id"]] for candidate in candidates]
                examples.append(Example(kind, fold, question, np.array(signals, np.float32), own))
    return examples


def fit(examples: list[Example], start: np.ndarray) -> np.ndarray:
    """The weights in the order of `weights.WEIGHTS`, and then the bias."""
    examples = [example for example in examples if example.corpus in SHARES and example.worths.any()]
    counts = Counter(example.corpus for example in examples)
    signals = np.concatenate([example.signals for example in examples]).astype(float)
    sizes = [len(example.items) for example in examples]
    starts, owner = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(examples)), sizes)
    worths = np.concatenate([example.worths for example in examples])
    wanted = worths / np.add.reduceat(worths, starts)[owner]
    share = np.array([SHARES[example.corpus] / counts[example.corpus] for example in examples])[owner]
    penalty = PENALTY * np.array([1.0] * len(weights.WEIGHTS) + [0])

    def loss_and_slope(model: np.ndarray) -> tuple[float, np.ndarray]:
        odds = signals @ model
        shifted = odds - np.maximum.reduceat(odds, starts)[owner]
        log_softmax = shifted - np.log(np.add.reduceat(np.exp(shifted), starts))[owner]
        losses = -wanted * log_softmax + CALIBRATION * (np.logaddexp(0, odds) - worths * odds)
        errors = np.exp(log_softmax) - wanted + CALIBRATION * (expit(odds) - worths)
        return share @ losses + penalty @ model**2 / 2, (share * errors) @ signals + penalty * model

    bounds = [*map(_bounds, weights.WEIGHTS), (None, None)]
    fitted = minimize(loss_and_slope, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7)
    return np.asarray(fitted.x)


def _bounds(name: str) -> tuple[float | None, float | None]:
    if name in FIXED:
        return FIXED[name], FIXED[name]
    return None if name in SIGNED else 0, None


def report(examples: list[Example], model: np.ndarray) -> None:
    """Each corpus's recall, and the same with each question's fold left out of the fit."""
    without = [fit([each for each in examples if each.fold != fold], model) for fold in range(FOLDS)]
    for corpus in dict.fromkeys(example.corpus for example in examples):
        own = [example for example in examples if example.corpus == corpus]
        fitted = np.mean([example.recall(model) for example in own])
        left_out = np.mean([example.recall(without[example.fold]) for example in own])
        print(
            f"{corpus:13} recall@{DEPTHS.get(corpus, TOP):<2}  fitted {fitted:.3f}  left out {left_out:.3f}"
        )


def write(model: np.ndarray) -> None:
    pairs = zip(weights.WEIGHTS, model[:-1], strict=True)
    lines = "".join(f'    "{name}": {weight:.2f},\n' for name, weight in pairs)
    Path(weights.__file__).write_text(
        f'"""{weights.__doc__}"""\n\nBIAS = {model[-1]:.2f}\nWEIGHTS = {{\n{lines}}}\n'
    )


async def collect_in(data_dir: Path, locomo: Path) -> list[Example]:
    async with open_services(Settings(data_dir=data_dir, database_url=None), work=False) as services:
        return await collect(services, locomo)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", type=Path, required=True)
    parser.add_argument(
        "--home", type=Path, help="keep the banks here, so that the next run need not load them"
    )
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        examples = asyncio.run(collect_in((options.home or Path(scratch)) / "data", options.locomo))
    model = fit(examples, np.array([*weights.WEIGHTS.values(), weights.BIAS]))
    write(model)
    report(examples, model)


if __name__ == "__main__":
    main()
