"""How long the server takes to start, and how much room it takes."""

import shutil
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
from keepwell.models.onnx_file import WEIGHTS_FILE
from tests.harness import Server, environment

ROOT = Path(__file__).parents[2]
MB = 1_000_000
MODELS = 3


def _sizes(folder: Path) -> dict[Path, int]:
    return {
        path: path.stat().st_size for path in folder.rglob("*") if path.is_file() and not path.is_symlink()
    }


def _added(folder: Path, before: dict[Path, int]) -> dict[str, float]:
    added = {path: size for path, size in _sizes(folder).items() if path not in before}
    bytecode = sum(size for path, size in added.items() if path.suffix == ".pyc")
    return {"installed MB": sum(added.values()) / MB, "of which bytecode": bytecode / MB}


def _installed_by_pip(venv: Path) -> dict[str, float]:
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    empty = _sizes(venv)
    subprocess.run(
        [venv / "bin/pip", "install", "--quiet", "-c", ROOT / "requirements.lock", ROOT], check=True
    )
    return _added(venv, empty)


def _installed_by_make(clone: Path, home: Path) -> dict[str, float]:
    """The package counts although it stays in the clone, and so does the bytecode that a first use adds."""
    clone.mkdir()
    for name in ("Makefile", "pyproject.toml", "requirements.lock", "README.md"):
        shutil.copy(ROOT / name, clone)
    make = ["make", "--silent", "--directory", clone, f"PYTHON={sys.executable}"]
    subprocess.run([*make, ".venv/pyvenv.cfg"], check=True, stdout=subprocess.DEVNULL)
    empty = _sizes(clone)
    for name in ("server/keepwell", "banks"):
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    subprocess.run([*make, "install"], check=True, stdout=subprocess.DEVNULL)
    for command in ("demo", "doctor"):
        words = [clone / ".venv/bin/python", "-E", "-m", "keepwell", command]
        subprocess.run(words, cwd=clone, env=environment(home), check=True, stdout=subprocess.DEVNULL)
    return _added(clone, empty)


def _resident(server: Server) -> int:
    """After the notes were stored and judged, and 20 questions reranked."""
    notes = corpora.engineering_notes()
    corpus = corpora.Corpus(notes.name, notes.items, notes.questions[:20])
    quality.ask(Target(server.url), [corpus], budget="high")
    process = psutil.Process(server.process.pid)
    if sys.platform == "linux":
        loaded = [each.path for each in process.memory_maps() if each.path.endswith(WEIGHTS_FILE)]
        if len(loaded) != MODELS:
            raise RuntimeError(f"The server has loaded {len(loaded)} of its {MODELS} models: {loaded}")
    return process.memory_info().rss


def footprint(_: Target, report: Report, options) -> None:
    with TemporaryDirectory() as scratch:
        home, starts = Path(scratch), []
        for _ in range(4):
            start = time.perf_counter()
            with own_server(home) as server:
                Target(server.url)
                starts.append(time.perf_counter() - start)
        with own_server(home) as server:
            resident = _resident(server)
        installed = {
            "make install": _installed_by_make(home / "clone", home / "first use"),
            "pip install .": _installed_by_pip(home / "venv"),
        }
    figures = {"warm start s": median(starts[1:]), "resident MB, all models": resident / MB}
    report.table("Server process", {"": figures})
    report.table("Installation", installed)
