"""Train the judge's adapter: `make train`. README.md in this folder gives the method."""

import argparse
import asyncio
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import huggingface_hub
import safetensors.torch
import torch
from tokenizers import Tokenizer

from keepwell.models.adapter import ADAPTERS, Tokenize
from keepwell.models.defaults import EMBEDDING_MODEL, ENTAILMENT_MODEL, default_cache
from keepwell.models.embedder import LocalEmbedder
from training.examples import Example, base_examples, scene_examples, stage_examples
from training.network import AdaptedJudge


@dataclass(frozen=True)
class Stage:
    """One pass over the data that there was by then, with a falling learning rate."""

    first_rate: float
    last_rate: float
    share: float = 1.0  # that is taken of the examples that are due
    repeats: int = 0  # of the stage's own scenes, on top of those


STAGES = (
    Stage(7e-4, 6e-4),
    Stage(6e-4, 4e-4),
    Stage(4e-4, 2e-4),
    Stage(2e-4, 0),
    Stage(1.2e-4, 0, share=0.3, repeats=4),
)
PAIR_BATCH, KIND_BATCH = 32, 20
WARM_UP = 25  # steps of each stage
HEAD_SPEED = 3  # times the learning rate, for the last layer, most of which starts from nothing
KIND_WEIGHT = 0.7
SMOOTHING = 0.02  # Some labels are wrong, and a model that is never certain ranks its marks better.
# An example whose loss was under this is known. Each later stage sees only a share of the known ones.
KNOWN_LOSS, KNOWN_SHARE = 0.08, 0.2
REPORT_STEPS = 100

# The loss of each example when it was last tried, by the hash of its tokens.
Losses = dict[int, float]


def is_due(example: Example, losses: Losses, chance: random.Random) -> bool:
    loss = losses.get(hash(example.tokens))
    if loss is None:
        return chance.random() < example.share
    return loss >= KNOWN_LOSS or chance.random() < KNOWN_SHARE * example.share


def batches(examples: Sequence[Example], chance: random.Random) -> list[list[Example]]:
    """Examples of one task and of like length go together, so that little is padding."""
    result = []
    for is_pair, size in ((True, PAIR_BATCH), (False, KIND_BATCH)):
        own = [each for each in examples if each.is_pair == is_pair]
        own.sort(key=lambda each: len(each.tokens) + 6 * chance.random())
        result += [own[start : start + size] for start in range(0, len(own), size)]
    chance.shuffle(result)
    return result


def train(
    model: AdaptedJudge, examples: Sequence[Example], own: list[Example], number: int, losses: Losses
) -> None:
    torch.manual_seed(number)
    stage, chance = STAGES[number - 1], random.Random(number)
    body = [*model.linears.parameters(), *model.dense.parameters()]
    optimizer = torch.optim.AdamW([{"params": body}, {"params": model.out.parameters()}], fused=True)
    due = [each for each in examples if is_due(each, losses, chance)]
    if stage.share < 1:
        due = chance.sample(due, int(stage.share * len(due)))
    planned = batches(due + own * stage.repeats, chance)
    first, last = stage.first_rate, stage.last_rate
    started = time.monotonic()
    recent: list[float] = []
    for step, batch in enumerate(planned, 1):
        rate = (first + (last - first) * step / len(planned)) * min(step / WARM_UP, 1)
        optimizer.param_groups[0]["lr"], optimizer.param_groups[1]["lr"] = rate, rate * HEAD_SPEED
        found = _step(model, optimizer, batch)
        losses |= {hash(each.tokens): loss for each, loss in zip(batch, found, strict=True)}
        recent += found
        if step % REPORT_STEPS == 0 or step == len(planned):
            seconds = time.monotonic() - started
            print(f"{seconds:5.0f} s, batch {step} of {len(planned)}, loss {mean(recent):.3f}", flush=True)
            recent = []


def _step(model: AdaptedJudge, optimizer: torch.optim.Optimizer, batch: Sequence[Example]) -> list[float]:
    """Learn from one batch, and give each example's worst loss."""
    logs = model(batch).log_softmax(dim=1)
    labels = [label for each in batch for label in each.labels]
    is_wrong = torch.tensor([[at not in label.classes for at in range(logs.shape[1])] for label in labels])
    losses = -logs.masked_fill(is_wrong, -torch.inf).logsumexp(dim=1)
    smoothed = (1 - SMOOTHING) * losses.mean() - SMOOTHING * logs.mean()
    torch.autograd.backward(smoothed * (1 if batch[0].is_pair else KIND_WEIGHT))
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
    return [float(own.max()) for own in losses.detach().split([len(each.labels) for each in batch])]


def _tokenizer() -> Tokenize:
    tokenizer = Tokenizer.from_file(huggingface_hub.hf_hub_download(ENTAILMENT_MODEL, "tokenizer.json"))
    tokenizer.padding = None
    compiled = tokenizer.compile()
    return lambda text: list(compiled.encode(text, add_special_tokens=False, encode_special_tokens=True).ids)


def main() -> None:
    numbers = range(1, len(STAGES) + 1)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--stages", type=int, nargs="+", choices=numbers, default=numbers, help="run only these"
    )
    parser.add_argument("--checkpoints", type=Path, default=Path("build/training"), help="one for each stage")
    parser.add_argument(
        "--out", type=Path, default=ADAPTERS["entailment"].file, help="written after each stage"
    )
    options = parser.parse_args()
    options.checkpoints.mkdir(parents=True, exist_ok=True)

    tokenize = _tokenizer()
    base = asyncio.run(base_examples(tokenize, LocalEmbedder(EMBEDDING_MODEL, default_cache())))
    torch.manual_seed(0)
    weights = huggingface_hub.hf_hub_download(ENTAILMENT_MODEL, "model.safetensors")
    model = AdaptedJudge(safetensors.torch.load_file(weights))
    for number in options.stages:
        losses: Losses = {}
        if number > 1:
            parameters, losses = torch.load(options.checkpoints / f"stage-{number - 1}.pt")
            model.load_state_dict(parameters)
        added = [each for stage in range(1, number + 1) for each in stage_examples(tokenize, stage)]
        examples = list(dict.fromkeys(base + added))
        print(f"Stage {number}: {sum(each.is_pair for each in examples)} pairs in {len(examples)} examples")
        train(model, examples, list(scene_examples(tokenize, number)), number, losses)
        torch.save((model.state_dict(), losses), options.checkpoints / f"stage-{number}.pt")
        safetensors.torch.save_file(model.adapter(), options.out)


if __name__ == "__main__":
    main()
