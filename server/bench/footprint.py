"""How long the server takes to start, and how much room it takes."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from bench import corpora, quality
from bench.report import Report
from bench.target import Target, own_server

ROOT = Path(__file__).parents[2]
MB = 1_000_000


def _sizes(folder: Path) -> dict[Path, int]:
    return {
        path: path.stat().st_size for path in folder.rglob("*") if path.is_file() and not path.is_symlink()
    }


def footprint(_: Target, report: Report, options) -> None:
    with TemporaryDirectory() as scratch:
        home, starts = Path(scratch), []
        for _ in range(4):
            start = time.perf_counter()
            with own_server(home) as server:
                Target(server.url)
                starts.append(time.perf_counter() - start)
        with own_server(home) as server:
            notes = corpora.engineering_notes()
            quality.ask(
                Target(server.url),
                [corpora.Corpus(notes.name, notes.items, notes.questions[:20])],
                budget="high",
            )
            resident = psutil.Process(server.process.pid).memory_info().rss
        subprocess.run([sys.executable, "-m", "venv", home / "venv"], check=True)
        empty = _sizes(home / "venv")
        subprocess.run(
            [home / "venv/bin/pip", "install", "--quiet", "-c", ROOT / "requirements.lock", ROOT], check=True
        )
        added = {path: size for path, size in _sizes(home / "venv").items() if path not in empty}
    figures = {
        "warm start s": median(starts[1:]),
        "resident MB, all models": resident / MB,
        "installed MB": sum(added.values()) / MB,
        "of which bytecode": sum(size for path, size in added.items() if path.suffix == ".pyc") / MB,
    }
    report.table("Server process", {"": figures})
