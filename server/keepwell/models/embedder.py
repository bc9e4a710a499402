"""Turns texts into unit vectors."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from keepwell.models.cache import load_network
from keepwell.models.network import Pooling
from keepwell.models.threads import background_pool, foreground_pool

Vector = NDArray[np.float32]

POOLERS: dict[Pooling, Callable[[Vector], Vector]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
    "lasttoken": lambda tokens: tokens[-1],
}

# Texts handed to a thread at once: few, so that the threads finish together and cancelling is prompt.
BULK_SHARE = 4


class Embedder(Protocol):
    name: str
    dimensions: int

    async def embed(self, texts: Sequence[str]) -> Vector:
        """One unit row for each text, for a caller who is waiting."""

    async def embed_bulk(self, texts: Sequence[str]) -> Vector:
        """The same rows, as background work that gives way to everything else."""


class LocalEmbedder:
    """Runs a hub model or a local folder. Creating one blocks while it downloads, builds and loads."""

    def __init__(self, model: str, cache: Path) -> None:
        self._network = load_network("embedding", model, cache)
        self._foreground = foreground_pool("embed")
        self._background = background_pool("embed-bulk")
        self.name = self._network.manifest.name
        self.dimensions = len(self._vector(""))

    async def embed(self, texts: Sequence[str]) -> Vector:
        return await asyncio.get_running_loop().run_in_executor(self._foreground, self._vectors, texts)

    async def embed_bulk(self, texts: Sequence[str]) -> Vector:
        loop = asyncio.get_running_loop()
        shares = (texts[start : start + BULK_SHARE] for start in range(0, len(texts), BULK_SHARE))
        jobs = [loop.run_in_executor(self._background, self._vectors, share) for share in shares]
        return np.concatenate(await asyncio.gather(*jobs)) if jobs else self._vectors([])

    def _vectors(self, texts: Sequence[str]) -> Vector:
        return np.array([self._vector(text) for text in texts], np.float32).reshape(-1, self.dimensions)

    def _vector(self, text: str) -> Vector:
        output = self._network.run(text)
        pooled = POOLERS[self._network.manifest.pooling](output) if output.ndim > 1 else output
        return pooled / np.linalg.norm(pooled)
