"""Fit the model that tells what a query asks for: `python -m training.intents` rewrites its weights."""

import asyncio
import json
import random
import re
import tomllib
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax

from keepwell.models.defaults import EMBEDDING_MODEL, default_cache
from keepwell.models.embedder import Embedder, LocalEmbedder
from keepwell.search import intents
from keepwell.search.intents import INTENTS, LISTS, Intent, IntentModel, Wording, list_asked, wording_of
from keepwell.text.lexicon import STOP_WORDS
from keepwell.vocabulary import Vector
from training.timelines import DATA, read_lines

NOW = datetime(2026, 7, 15, tzinfo=UTC)
FOLDS = 5
FILLINGS = 3  # of an example that has a blank
PENALTY = 0.2
VECTOR_SCALE = 7.0  # a unit vector's parts are small beside a word's 1, and would be penalised more
LIST_WEIGHT = 2.0  # the lists have few examples beside the timelines' questions
FEWEST_USES = 2
CLITICS = frozenset({"s", "d", "m", "t", "ll", "re", "ve"})
# Any of these after a question for a list makes it a question about that subject.
NARROWINGS = ("about {topic}", "for {topic}", "with {topic}", "on {topic}", "regarding {name}")


@dataclass(frozen=True)
class Example:
    query: str
    intents: tuple[Intent, ...]  # any of these is right
    source: str  # examples from one source are left out together

    @property
    def fold(self) -> int:
        return fold_of(self.source)

    @cached_property
    def wording(self) -> Wording:
        return wording_of(self.query, NOW)


def fold_of(source: str) -> int:
    return zlib.crc32(source.encode()) % FOLDS


def written_examples() -> list[Example]:
    written = tomllib.loads((DATA / "intents.toml").read_text("utf-8"))
    chance = random.Random(0)

    def filled(text: str) -> str:
        return re.sub(r"\{(\w+)\}", lambda blank: chance.choice(written["fillers"][blank[1]]), text)

    examples = []
    for intent, texts in written["examples"].items():
        for text in texts:
            examples += [Example(filled(text), (intent,), text) for _ in range(FILLINGS)]
            if intent in LISTS and intent != "handoff" and intents.STAND_IN not in text:
                narrowed = f"{text.rstrip('?.')} {chance.choice(NARROWINGS)}{'?' * text.endswith('?')}"
                examples.append(Example(filled(narrowed), ("search",), text))
    return list(dict.fromkeys(examples))


def timeline_examples() -> list[Example]:
    examples = []
    for path in sorted((DATA / "train").glob("*.jsonl")):
        for line in read_lines(path):
            if "query" in line:
                examples.append(Example(line["query"], ("search",), path.stem))
            elif "prompt" in line:
                examples.append(Example(line["prompt"], ("routine", "general"), path.stem))
    return examples


def fit(examples: Sequence[Example], vectors: Vector | None) -> IntentModel:
    wordings = [example.wording for example in examples]
    vocabulary = _vocabulary(examples, wordings)
    found = [wording.features(vocabulary) for wording in wordings]
    uses = Counter(feature for features in found for feature in features)
    names = sorted(feature for feature, count in uses.items() if count > FEWEST_USES)
    column = {name: place for place, name in enumerate(names)}
    cells = [(row, column[name]) for row, features in enumerate(found) for name in features & column.keys()]
    words = sparse.csr_array((np.ones(len(cells)), tuple(zip(*cells, strict=True))), dtype=np.float32)
    dense = np.zeros((len(examples), 0), np.float32) if vectors is None else vectors * VECTOR_SCALE
    right = np.array([[intent in example.intents for intent in INTENTS] for example in examples])
    shares = np.array([[LIST_WEIGHT if example.intents[0] in LISTS else 1] for example in examples])

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(-1, len(INTENTS)).astype(np.float32)
        chances = softmax(words @ weights[: len(names)] + dense @ weights[len(names) :], axis=1)
        of_right = (chances * right).sum(axis=1, keepdims=True)
        errors = (shares * (chances - chances * right / of_right)).astype(np.float32)
        slope = np.vstack([words.T @ errors, dense.T @ errors]).ravel()
        return -(shares * np.log(of_right)).sum() + PENALTY * flat @ flat / 2, slope + PENALTY * flat

    start = np.zeros((len(names) + dense.shape[1]) * len(INTENTS))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 120})
    weights = best.x.reshape(-1, len(INTENTS))
    by_feature = dict(zip(names, weights.round(2).tolist(), strict=False))
    by_dimension = None if vectors is None else (weights[len(names) :] * VECTOR_SCALE).round(2)
    return IntentModel(vocabulary, by_feature, by_dimension)


def _vocabulary(examples: Sequence[Example], wordings: Sequence[Wording]) -> frozenset[str]:
    """Stop words, and the words that several subjectless examples share."""
    used = {
        (word, example.source)
        for example, wording in zip(examples, wordings, strict=True)
        if example.intents[0] not in ("search", "general") and "{topic}" not in example.source
        for word in wording.words
    }
    uses = Counter(word for word, _ in used)
    return frozenset(word for word, count in uses.items() if count >= FEWEST_USES) | STOP_WORDS | CLITICS


def fit_without_each_fold(examples: Sequence[Example], vectors: Vector | None) -> list[IntentModel]:
    models = []
    for fold in range(FOLDS):
        kept = [place for place, example in enumerate(examples) if example.fold != fold]
        models.append(fit([examples[place] for place in kept], None if vectors is None else vectors[kept]))
    return models


def report(examples: Sequence[Example], vectors: Vector, models: Sequence[IntentModel]) -> str:
    lists, others = [], []
    for example, vector in zip(examples, vectors, strict=True):
        asked = list_asked(models[example.fold].chances(example.wording, vector))
        if example.intents[0] in LISTS:
            lists.append(asked in example.intents)
        else:
            others.append(asked is not None)
    return f"the right list {np.mean(lists):.1%}, a list where none was asked for {np.mean(others):.1%}"


async def refit(embedder: Embedder) -> dict[str | None, list[IntentModel]]:
    """Write the weights. Returns, for the embedder and for none, the models that each left out a fold."""
    examples = written_examples() + timeline_examples()
    vectors = await embedder.embed([example.wording.text for example in examples])
    whole, words_alone = fit(examples, vectors), fit(examples, None)
    assert whole.by_dimension is not None
    fitted = {
        "embedder": EMBEDDING_MODEL,
        "vocabulary": sorted(whole.vocabulary),
        "words": whole.by_feature,
        "dimensions": whole.by_dimension.tolist(),
        "words_alone": words_alone.by_feature,
    }
    text = json.dumps(fitted, ensure_ascii=False, separators=(",", ":"))
    Path(intents.__file__).with_name(intents.WEIGHTS_FILE).write_text(text + "\n", "utf-8")
    intents.intent_model.cache_clear()
    left_out = {
        EMBEDDING_MODEL: fit_without_each_fold(examples, vectors),
        None: fit_without_each_fold(examples, None),
    }
    for name, models in left_out.items():
        print(f"Intents, left out, with {name or 'words alone'}: {report(examples, vectors, models)}")
    return left_out


if __name__ == "__main__":
    asyncio.run(refit(LocalEmbedder(EMBEDDING_MODEL, default_cache())))
