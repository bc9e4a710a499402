"""Counts what the secret scanner finds in text that should hold no secrets, and times it.

python -m bench.secrets --locomo PATH [--source FOLDER] [--show]
"""

import argparse
import json
import statistics
import sysconfig
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from keepwell.secrets.scanner import Scanner

SOURCE_SUFFIXES = {".py", ".pyi", ".js", ".c", ".h", ".sql", ".md", ".rst", ".toml", ".yaml", ".yml"}
CONTEXT = 40


def turns(path: Path) -> Iterator[tuple[str, str]]:
    for sample in json.loads(path.read_text(encoding="utf-8")):
        for session in sample["conversation"].values():
            if isinstance(session, list):
                yield from ((turn["dia_id"], f"{turn['speaker']}: {turn['text']}") for turn in session)


def sources(folder: Path) -> Iterator[tuple[str, str]]:
    for path in sorted(folder.rglob("*")):
        if path.suffix in SOURCE_SUFFIXES and path.is_file():
            yield str(path.relative_to(folder)), path.read_text(encoding="utf-8", errors="replace")


def measure(title: str, scanner: Scanner, texts: Iterable[tuple[str, str]], show: bool) -> None:
    kinds: Counter[str] = Counter()
    seconds, size, touched = [], 0, 0
    for name, text in texts:
        started = time.perf_counter()
        secrets = scanner.find(text)
        seconds.append(time.perf_counter() - started)
        size += len(text.encode())
        touched += bool(secrets)
        kinds.update(secret.kind for secret in secrets)
        for secret in secrets if show else []:
            before = text[max(0, secret.start - CONTEXT) : secret.start]
            print(f"  {name} {secret.kind}: {before!r} > {text[secret.start : secret.end][:CONTEXT]!r}")
    print(f"{title}: {kinds.total()} finds in {touched} of {len(seconds)} texts ({size / 1e6:.1f} MB)")
    print(f"  median {statistics.median(seconds) * 1e6:.0f} µs a text, {size / 1e6 / sum(seconds):.0f} MB/s")
    print(f"  {dict(kinds.most_common())}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", type=Path, required=True)
    parser.add_argument("--source", type=Path, default=sysconfig.get_path("purelib"))
    parser.add_argument("--show", action="store_true", help="print every find")
    arguments = parser.parse_args()
    measure("LoCoMo turns, contacts on", Scanner(contacts=True), turns(arguments.locomo), arguments.show)
    measure("Source files", Scanner(), sources(arguments.source), arguments.show)


if __name__ == "__main__":
    main()
