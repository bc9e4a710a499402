"""How well a digest selects from a month of conversations: `python -m bench.digest [FILE...]`.

It prints totals alone, so that a month stays unseen by whoever tunes the selection.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.digest_month import DATA, load, score
from keepwell.client.http import Http, bank_path, call
from tests.harness import Server


def selections(http: Http, bank: str, month: list[dict]) -> Iterator[tuple[dict, list[str]]]:
    for conversation in month:
        turns = [{"role": turn["role"], "content": turn["content"]} for turn in conversation["turns"]]
        request = {"conversations": [{"timestamp": conversation["date"], "turns": turns}]}
        digest = call(http, "POST", bank_path(bank, "/ingest"), json=request)["digest"]
        items = call(http, "GET", bank_path(bank, f"/digests/{digest}"))["items"] if digest else []
        yield conversation, [item["text"].partition(": ")[2] for item in items]


def main(paths: list[Path]) -> None:
    with (
        tempfile.TemporaryDirectory() as home,
        Server(Path(home)) as server,
        Http(server.url, None) as http,
    ):
        for path in paths:
            print(f"{path.name}: {score(selections(http, path.stem, load(path)))}")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]] or [DATA / "month-unseen.jsonl"])
