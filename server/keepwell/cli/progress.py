"""Showing how far a long command has come."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from keepwell.cli.options import say
from keepwell.client.http import Http, bank_path, call

# Where there is no terminal, work of more steps than this is told in so many lines.
QUIET_STEPS = 1000
LINES = 10
TICK_SECONDS = 0.2


@contextmanager
def showing_progress(doing: str, did: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function of the steps done and of their total. `doing` heads the bar, and `did` each line."""
    told = {0, LINES}

    def tell(done: int, total: int) -> None:
        line = done * LINES // max(total, 1)
        if total > QUIET_STEPS and line not in told:
            told.add(line)
            say(f"{did} {done} of {total}.", err=True)

    def draw(done: int, total: int) -> None:
        bar.total = total
        bar.update(done - bar.n)

    if not sys.stderr.isatty():
        yield tell
        return
    with _bar(doing) as bar:
        yield draw


@contextmanager
def showing_time(doing: str) -> Iterator[None]:
    """For one long call, whose steps only the server knows."""
    ended = threading.Event()

    def tick() -> None:
        while not ended.wait(TICK_SECONDS):
            bar.refresh()

    if not sys.stderr.isatty():
        yield
        return
    with _bar(doing, "{desc}: {elapsed}") as bar, ThreadPoolExecutor() as ticking:
        ticking.submit(tick)
        try:
            yield
        finally:
            ended.set()


def wait_for_jobs(http: Http, bank: str) -> None:
    most = 0
    with showing_progress("Background jobs", "Finished job") as progress:
        while True:
            left = call(http, "GET", bank_path(bank, "/stats"))["pending_operations"]
            if not left:
                return
            most = max(most, left)
            progress(most - left, most)
            time.sleep(TICK_SECONDS)


def _bar(doing: str, layout: str | None = None) -> Any:
    from tqdm import tqdm  # Most commands draw no bar, and would wait for this import.

    return tqdm(desc=doing, leave=False, unit="", miniters=0, bar_format=layout)
