"""Train the judge's adapter: `make train`. README.md in this folder gives the method."""

import argparse
import asyncio
import random
import time
from collections.abc import Sequence
from pathlib import Path

import huggingface_hub
import safetensors.torch
import torch
from tokenizers import Tokenizer
from torch.nn import functional

from keepwell.models.adapter import ADAPTER_FILE
from keepwell.models.defaults import EMBEDDING_MODEL, ENTAILMENT_MODEL, default_cache
from keepwell.models.embedder import LocalEmbedder
from training.examples import Example, training_examples
from training.network import AdaptedModel

BATCH = 32
LEARNING_RATE = 6e-4
WARM_UP = 0.03  # of the run
KIND_WEIGHT = 0.5
# An example whose loss was under this is known. Each later epoch sees only a share of the known ones.
KNOWN_LOSS, KNOWN_SHARE = 0.03, 0.25
CHECKPOINT_SECONDS = 120


def batches(examples: Sequence[Example], chosen: list[int], chance: random.Random) -> list[list[int]]:
    """Examples of one task and of like length go together, so that little is padding."""
    result = []
    for is_pair in (True, False):
        own = [at for at in chosen if examples[at].is_pair == is_pair]
        own.sort(key=lambda at: len(examples[at].tokens) + 6 * chance.random())
        result += [own[start : start + BATCH] for start in range(0, len(own), BATCH)]
    chance.shuffle(result)
    return result


def train(
    model: AdaptedModel, examples: Sequence[Example], epochs: int, out: Path, chance: random.Random
) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE, weight_decay=0.01, fused=True)
    losses = [KNOWN_LOSS] * len(examples)
    saved_at = started = time.monotonic()
    for epoch in range(epochs):
        chosen = [at for at, loss in enumerate(losses) if loss >= KNOWN_LOSS or chance.random() < KNOWN_SHARE]
        planned = batches(examples, chosen, chance)
        for step, places in enumerate(planned):
            progress = (epoch + (step + 1) / len(planned)) / epochs
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(progress / WARM_UP, 1.02 - progress)
            for at, loss in zip(
                places, _step(model, optimizer, [examples[at] for at in places]), strict=True
            ):
                losses[at] = loss
            if time.monotonic() - saved_at > CHECKPOINT_SECONDS or step + 1 == len(planned):
                safetensors.torch.save_file(model.adapter(), out)
                saved_at = time.monotonic()
                recent = [losses[at] for batch in planned[max(step - 50, 0) : step + 1] for at in batch]
                print(
                    f"{saved_at - started:5.0f} s, epoch {epoch + 1}, batch {step + 1} of {len(planned)}, "
                    f"loss {sum(recent) / len(recent):.3f}",
                    flush=True,
                )


def _step(model: AdaptedModel, optimizer: torch.optim.Optimizer, batch: Sequence[Example]) -> list[float]:
    """Learn from one batch, and give each example's worst loss."""
    classes = torch.tensor([label for each in batch for *_, label in each.labels])
    losses = functional.cross_entropy(model(batch), classes, reduction="none")
    (losses.mean() * (1 if batch[0].is_pair else KIND_WEIGHT)).backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
    return [float(own.max()) for own in losses.detach().split([len(each.labels) for each in batch])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--out", type=Path, default=ADAPTER_FILE, help="written every two minutes")
    options = parser.parse_args()
    torch.manual_seed(0)
    chance = random.Random(0)
    tokenizer = Tokenizer.from_file(huggingface_hub.hf_hub_download(ENTAILMENT_MODEL, "tokenizer.json"))
    tokenizer.padding = None
    compiled = tokenizer.compile()

    def tokenize(text: str) -> list[int]:
        return list(compiled.encode(text, add_special_tokens=False, encode_special_tokens=True).ids)

    examples = asyncio.run(
        training_examples(tokenize, LocalEmbedder(EMBEDDING_MODEL, default_cache()), chance)
    )
    print(f"{sum(each.is_pair for each in examples)} pairs among {len(examples)} examples", flush=True)
    weights = safetensors.torch.load_file(
        huggingface_hub.hf_hub_download(ENTAILMENT_MODEL, "model.safetensors")
    )
    train(AdaptedModel(weights), examples, options.epochs, options.out, chance)


if __name__ == "__main__":
    main()
