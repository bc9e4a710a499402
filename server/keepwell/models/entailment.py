"""The entailment model, which with Keepwell's adapter compares statements and tells their kinds."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from keepwell.models.adapter import KINDS, RELATIONS, kind_windows, pair_tokens
from keepwell.models.cache import LazyNetwork
from keepwell.models.network import Network
from keepwell.models.threads import background_pool, foreground_pool, unhurried, usable_cores

T = TypeVar("T")
Chances = dict[str, float]


class Entailment:
    def __init__(self, model: str, cache: Path) -> None:
        self._network = LazyNetwork("entailment", model, cache)
        self._foreground = foreground_pool("entailment", usable_cores())
        self._background = background_pool("entailment-bulk")

    async def is_adapted(self) -> bool:
        """Whether this is the model that the adapter was trained for. The first call loads it."""
        return _is_adapted(await self._network.get())

    async def compare(self, pairs: Sequence[tuple[str, str]]) -> list[Chances]:
        """For each (later, earlier), the chance of each of `RELATIONS`, or of a plain model's own labels."""
        return await asyncio.gather(*(self._run(_compare, later, earlier) for later, earlier in pairs))

    async def kinds(self, text: str, spans: Sequence[tuple[int, int]]) -> list[Chances]:
        """For each span of the text, the chance of each of `KINDS`. Only the adapted model can tell."""
        network = await self._network.get()
        windows = kind_windows(network.tokens, text, spans)
        found = await asyncio.gather(*(self._run(_kinds, *window) for window in windows))
        return [chances for window in found for chances in window]

    async def _run(self, work: Callable[..., T], *arguments: object) -> T:
        network = await self._network.get()
        threads = self._background if unhurried.get() else self._foreground
        return await asyncio.get_running_loop().run_in_executor(threads, work, network, *arguments)


def _is_adapted(network: Network) -> bool:
    return network.manifest.labels == [*RELATIONS, *KINDS]


def _compare(network: Network, later: str, earlier: str) -> Chances:
    if not _is_adapted(network):
        return _chances(network.manifest.labels, network.run(later, earlier))
    logits = network.run_rows(pair_tokens(network.tokens, later, earlier), [0])
    return _chances(RELATIONS, logits[0, : len(RELATIONS)])


def _kinds(network: Network, tokens: list[int], spans: list[tuple[int, int]]) -> list[Chances]:
    logits = network.run_rows(tokens, range(len(tokens)))[:, len(RELATIONS) :]
    return [_chances(KINDS, logits[start:stop].mean(axis=0)) for start, stop in spans]


def _chances(labels: Sequence[str], logits: NDArray[np.float32]) -> Chances:
    odds = np.exp(logits - logits.max())
    return dict(zip(labels, (odds / odds.sum()).tolist(), strict=True))
