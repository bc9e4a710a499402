"""Fit what is added to a prompt, after the intents that it reads: `python -m training.prompts`, or `make fit`.

The banks are loaded without being judged, which is quick and is the hard case: no change has been noticed.
Run it again whenever the ranking is refitted, since the ranking's odds are among its features.
"""

import argparse
import asyncio
import json
import random
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from bench import corpora
from keepwell.agents.git_history import new_commits
from keepwell.digests.statements import commit_statements
from keepwell.lookup import require
from keepwell.maintenance.runtime import open_services
from keepwell.models.defaults import EMBEDDING_MODEL
from keepwell.operations.indexing import embed_stored
from keepwell.operations.intake import Item
from keepwell.operations.prompt import PER_PROMPT, PromptRequest, candidates, embeddings_of, is_routine
from keepwell.operations.retain import retain
from keepwell.search import usefulness
from keepwell.search.intents import IntentModel
from keepwell.search.results import CERTAIN
from keepwell.search.routing import Understood, understand
from keepwell.search.usefulness import Features, Usefulness, measure
from keepwell.services import Services
from keepwell.settings import Settings
from keepwell.store import banks, memories, vectors
from keepwell.store.filters import EVERYTHING
from keepwell.vocabulary import COMMIT
from training import intents
from training.timelines import DATA, read_lines

# The thresholds let this share of off-topic prompts be given anything, and give this many notes on average.
STRAY_SHARE = 0.008
NOTES_GIVEN = 3.8
PENALTY = 1e-4
BORROWED = 6  # prompts of others that each timeline is also asked
SMALL_BANKS = (1, 2, 3, 4, 6, 8, 12, 24)  # notes
CONVERSATIONS = 2
EMBEDDERS = (EMBEDDING_MODEL, None)
# How much each sort of prompt counts in deciding whether the bank bears on one.
SHARES = {"timeline": 1.0, "notes": 0.25, "turns": 0.25, "off-topic": 1.0, "foreign": 0.3, "history": 0.3}


@dataclass(frozen=True)
class Prompt:
    text: str
    sort: str
    source: str  # by which its fold of the intents is known
    current: frozenset[str] = frozenset()
    stale: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Bank:
    name: str
    items: list[dict[str, Any]]  # each has its label as `dia_id`
    prompts: list[Prompt]


@dataclass(frozen=True)
class Example:
    prompt: Prompt
    features: Features | None  # None if there is nothing to choose from
    is_current: np.ndarray
    is_stale: np.ndarray


def timeline_banks(folder: str) -> list[Bank]:
    found = []
    for path in sorted((DATA / folder).glob("*.jsonl")):
        lines = read_lines(path)
        origin = {COMMIT: "0"} if path.stem.startswith("commits-") else {}
        items = [
            {
                "content": line["text"],
                "timestamp": line["date"],
                "metadata": {"dia_id": str(line["id"]), **origin},
            }
            for line in lines
            if "text" in line
        ]
        prompts = [Prompt(line["prompt"], "off-topic", path.stem) for line in lines if "prompt" in line]
        for line in (line for line in lines if "query" in line):
            current, stale = frozenset({str(line["current"])}), frozenset(map(str, line["stale"]))
            prompts.append(Prompt(line["query"], "timeline", path.stem, current, stale))
        found.append(Bank(path.stem, items, prompts))
    return found


def training_banks(repository: Path, locomo: Path | None) -> list[Bank]:
    chance = random.Random(0)
    timelines = timeline_banks("train")
    written = [each for each in intents.written_examples() if each.intents[0] in ("routine", "general")]
    asides = [Prompt(each.query, "off-topic", each.source) for each in written]
    asides += [prompt for bank in timelines for prompt in bank.prompts if not prompt.current]

    def borrowed(name: str, count: int) -> list[Prompt]:
        """Prompts with no subject, and questions about somebody else's life or project."""
        foreign = [each for bank in timelines if bank.name != name for each in bank.prompts if each.current]
        questions = [Prompt(each.text, "foreign", each.source) for each in chance.sample(foreign, count // 2)]
        return chance.sample(asides, count) + questions

    found = [replace(bank, prompts=bank.prompts + borrowed(bank.name, BORROWED)) for bank in timelines]
    notes = corpora.engineering_notes()
    others = [("notes", notes.name, notes.items, notes.questions)]
    start = 0
    for size in SMALL_BANKS:
        others.append(("notes", f"notes-{size}", notes.items[start : start + size], notes.questions))
        start += size
    for corpus in corpora.locomo(locomo)[:CONVERSATIONS] if locomo else []:
        others.append(("turns", corpus.name, corpus.items, corpus.questions))
    for sort, name, items, questions in others:
        labels = {item["metadata"]["dia_id"] for item in items}
        own = [Prompt(each.text, sort, name, each.evidence) for each in questions if each.evidence & labels]
        found.append(Bank(name, items, own + borrowed(name, 4 * BORROWED)))
    history = [replace(each, sort="history") for each in borrowed("history", 200)]
    return [*found, Bank("history", _commits(repository), history)]


def _commits(repository: Path) -> list[dict[str, Any]]:
    return [
        {"content": text, "timestamp": commit.written_at, "metadata": {"dia_id": "", COMMIT: commit.hash}}
        for commit in new_commits(repository)
        for text, _ in commit_statements(commit.message)
    ]


async def load(services: Services, bank: Bank) -> None:
    async with services.database.read() as db:
        stored = await banks.find(db, bank.name)
    if stored is None:
        await retain(services, bank.name, [Item.parse(item) for item in bank.items])
    async with services.database.read() as db:
        stored = await require(services, db, bank.name)
        ids = await memories.matching(db, stored.id, EVERYTHING, stored.memory_count)
        embedded = await vectors.get(db, stored.id, ids)
    await embed_stored(services, stored.id, [memory for memory in ids if memory not in embedded])


async def collect(
    services: Services, bank: Bank, left_out: dict[str | None, list[IntentModel]]
) -> dict[str | None, list[Example]]:
    """Each prompt's intent is told by a model that has not seen it, as a user's will be."""
    await load(services, bank)
    examples: dict[str | None, list[Example]] = {embedder: [] for embedder in EMBEDDERS}
    for prompt in bank.prompts:
        request = PromptRequest(query=prompt.text)
        understood = await understand(services, request)
        found = await candidates(services, bank.name, request, understood)
        results = [result for result in found.results if result.odds < CERTAIN]
        labels = [set(result.memory.metadata["dia_id"].split()) for result in results]
        is_current = np.array([bool(each & prompt.current) for each in labels], bool)
        is_stale = np.array([bool(each & prompt.stale) for each in labels], bool)
        embeddings = await embeddings_of(services, prompt.text, understood, results) if results else None
        for embedder in EMBEDDERS:
            model = left_out[embedder][intents.fold_of(prompt.source)]
            unseen = _as_told_by(model, understood) if understood else None
            features = None
            if results and not (unseen and is_routine(unseen)):
                chances = unseen.chances if unseen else None
                size = found.searched[0].memory_count
                features = measure(prompt.text, chances, results, size, embeddings if embedder else None)
            examples[embedder].append(Example(prompt, features, is_current, is_stale))
    return examples


def _as_told_by(model: IntentModel, understood: Understood) -> Understood:
    wording = understood.wording
    chances = model.chances(wording, understood.embedded[wording.text])
    return replace(understood, chances=chances, subject=frozenset(wording.words) - model.vocabulary)


def fit(examples: Sequence[Example]) -> Usefulness:
    offered = [(example, example.features) for example in examples if example.features]
    model = Usefulness(_fit_bearing(offered), _fit_shares(offered), 0, 0)
    off_topic = [example.features for example in examples if example.prompt.sort == "off-topic"]
    strays = [model.bearing(features) if features else -np.inf for features in off_topic]
    bears_from = round(float(np.quantile(strays, 1 - STRAY_SHARE, method="higher")), 2)
    questions = [features for example, features in offered if example.prompt.sort == "timeline"]
    passed = [features for features in questions if model.bearing(features) >= bears_from]
    shares = np.sort(np.concatenate([np.sort(model.shares(features))[-PER_PROMPT:] for features in passed]))
    least_share = round(float(shares[-min(int(NOTES_GIVEN * len(passed)), len(shares))]), 3)
    return replace(model, bears_from=bears_from, least_share=least_share)


def _fit_bearing(offered: Sequence[tuple[Example, Features]]) -> dict[str, float]:
    """A question counts only if its answer is among the first results. One that was missed is no lesson."""
    offered = [
        (e, features) for e, features in offered if not e.prompt.current or e.is_current[:PER_PROMPT].any()
    ]
    examples = [example for example, _ in offered]
    names = list(offered[0][1].of_prompt)
    values = np.array([[features.of_prompt[name] for name in names] for _, features in offered])
    bears = np.array([bool(e.prompt.current) for e in examples])
    sorts = [e.prompt.sort for e in examples]
    counts = {sort: sorts.count(sort) for sort in SHARES}
    shares = np.array([SHARES[sort] / counts[sort] for sort in sorts])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = values @ weights
        missed = -shares @ log_expit(np.where(bears, odds, -odds))
        slope = values.T @ (shares * (expit(odds) - bears))
        return missed + PENALTY * weights @ weights / 2, slope + PENALTY * weights

    return _minimised(loss, names)


def _fit_shares(offered: Sequence[tuple[Example, Features]]) -> dict[str, float]:
    offered = [(example, features) for example, features in offered if example.is_current.any()]
    examples = [example for example, _ in offered]
    names = list(offered[0][1].of_results)
    values = np.concatenate(
        [np.column_stack([each.of_results[name] for name in names]) for _, each in offered]
    )
    wanted = np.concatenate([e.is_current / e.is_current.sum() for e in examples])
    owner = np.repeat(np.arange(len(examples)), [len(e.is_current) for e in examples])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        chances = np.exp(values @ weights)
        chances /= np.bincount(owner, chances)[owner]
        missed = -wanted @ np.log(chances) / len(examples)
        slope = values.T @ (chances - wanted) / len(examples)
        return missed + PENALTY * weights @ weights / 2, slope + PENALTY * weights

    return _minimised(loss, names)


def _minimised(loss: Callable[[np.ndarray], tuple[float, np.ndarray]], names: list[str]) -> dict[str, float]:
    best = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B")
    return dict(zip(names, best.x.round(2).tolist(), strict=True))


def report(model: Usefulness, examples: Sequence[Example]) -> str:
    rows: dict[str, list[bool]] = {}
    for example in examples:
        chosen = model.chosen(example.features)[:PER_PROMPT] if example.features else []
        is_given = bool(example.is_current[chosen].any()) if example.prompt.current else bool(chosen)
        rows.setdefault(example.prompt.sort, []).append(is_given)
        if example.prompt.stale:
            rows.setdefault("only stale", []).append(bool(example.is_stale[chosen].any()) and not is_given)
    return ", ".join(f"{sort} {np.mean(given):.1%}" for sort, given in sorted(rows.items()))


async def gather(home: Path, groups: list[list[Bank]]) -> list[dict[str | None, list[Example]]]:
    gathered = []
    async with open_services(Settings(data_dir=home / "data"), work=False) as services:
        left_out = await intents.refit(services.embedder)
        for group in groups:
            found = [await collect(services, bank, left_out) for bank in group]
            gathered.append({name: [e for each in found for e in each[name]] for name in EMBEDDERS})
    return gathered


def write(training: dict[str | None, list[Example]], validation: dict[str | None, list[Example]]) -> None:
    entries = []
    for embedder in EMBEDDERS:
        model = fit(training[embedder])
        print(f"Given, with {embedder or 'no vectors'}")
        print(f"  fitted:     {report(model, training[embedder])}")
        print(f"  validation: {report(model, validation[embedder])}")
        entries.append({"embedder": embedder, "model": asdict(model)})
    Path(usefulness.__file__).with_name(usefulness.WEIGHTS_FILE).write_text(
        json.dumps(entries, indent=1) + "\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--locomo", type=Path, help="conversations to fit on too, in the format of locomo10.json"
    )
    parser.add_argument(
        "--repository", type=Path, default=DATA, help="whose history to fit on; default: this one"
    )
    parser.add_argument(
        "--home", type=Path, help="keep the banks here, so that the next run need not load them"
    )
    options = parser.parse_args()
    groups = [training_banks(options.repository, options.locomo), timeline_banks("validation")]
    with TemporaryDirectory() as scratch:
        write(*asyncio.run(gather(options.home or Path(scratch), groups)))


if __name__ == "__main__":
    main()
