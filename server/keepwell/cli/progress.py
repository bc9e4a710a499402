"""Showing how far a long command has come."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from keepwell.cli.options import say

# Where there is no terminal, work of more steps than this is told in so many lines.
QUIET_STEPS = 1000
LINES = 10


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
    with tqdm(desc=doing, leave=False, unit="") as bar:
        yield draw
