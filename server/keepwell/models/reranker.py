"""Scores how well texts answer a query, with a cross-encoder."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from keepwell.models.cache import LazyNetwork
from keepwell.models.threads import foreground_pool, usable_cores


class Reranker:
    def __init__(self, model: str, cache: Path) -> None:
        self._network = LazyNetwork("rerank", model, cache)
        self._threads = foreground_pool("rerank", usable_cores())

    async def load(self) -> None:
        await self._network.get()

    async def score(self, query: str, texts: Sequence[str], seconds: float) -> list[float]:
        """The logits of as many leading texts as `seconds` allow. Waiting for the model to load counts."""
        scores: list[float] = []
        if texts and seconds > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._score_into(scores, query, texts)
        return scores

    async def _score_into(self, scores: list[float], query: str, texts: Sequence[str]) -> None:
        network = await self._network.get()
        loop = asyncio.get_running_loop()
        jobs = [loop.run_in_executor(self._threads, network.run, query, text) for text in texts]
        try:
            for job in jobs:
                scores.append((await job).item())
        finally:
            for job in jobs:
                job.cancel()
