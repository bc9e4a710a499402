"""The server under test, through the REST routes that Keepwell and Hindsight share."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2

from bench.corpora import Corpus, Question
from tests.harness import Server

BATCH = 200


class WritesFailed(Exception):
    """Not everything was stored, so a score would mean nothing."""


class Target:
    def __init__(self, url: str, prefix: str = "bench"):
        self.url = url.rstrip("/")
        self.http = httpx2.Client(base_url=self.url, timeout=3600, trust_env=False)
        self.prefix = prefix
        self.is_keepwell = "store" in self.http.get("/health").json()

    def call(self, method: str, bank: str, path: str, **options) -> dict:
        response = self.http.request(method, f"/v1/default/banks/{self.prefix}-{bank}{path}", **options)
        if not response.is_success:
            raise httpx2.HTTPError(f"{method} {path}: {response.status_code} {response.text[:300]}")
        return response.json()

    def load(self, corpus: Corpus) -> None:
        """Fill the corpus's bank, unless an earlier run did, and wait until its work is done."""
        if self.count(corpus.name) < len(corpus.items):
            self.http.delete(f"/v1/default/banks/{self.prefix}-{corpus.name}")
            self.retain(corpus.name, corpus.items)
        self.wait(corpus.name)
        if (stored := self.count(corpus.name)) < len(corpus.items):
            raise WritesFailed(f"{stored} of {len(corpus.items)} items were stored")

    def retain(self, bank: str, items: list[dict]) -> None:
        if not self.is_keepwell:  # Hindsight makes one memory of a document's turns
            items = [item | {"document_id": f"turn-{n}", "update_mode": None} for n, item in enumerate(items)]
        try:
            for start in range(0, len(items), BATCH):
                self.call("POST", bank, "/memories", json={"items": items[start : start + BATCH]})
        except httpx2.HTTPError as error:
            raise WritesFailed(str(error)) from error

    def wait(self, bank: str) -> None:
        while (stats := self.call("GET", bank, "/stats"))["pending_operations"]:
            time.sleep(0.1 + min(stats["pending_operations"] / 50, 5))
        if stats["failed_operations"]:
            raise WritesFailed(f"{stats['failed_operations']} background operations failed")

    def count(self, bank: str, **filters: str) -> int:
        try:
            return self.call("GET", bank, "/memories/list", params={"limit": 1, **filters})["total"]
        except httpx2.HTTPError:
            return 0

    def recall(self, bank: str, question: Question, **options) -> tuple[dict, float]:
        """The answer, and the milliseconds that it took."""
        request = {
            "query": question.text,
            "types": ["world", "experience"],
            "query_timestamp": question.asked_at,
        }
        start = time.perf_counter()
        answer = self.call("POST", bank, "/memories/recall", json=request | options)
        return answer, (time.perf_counter() - start) * 1000


@contextmanager
def own_server(home: Path | None = None, **settings) -> Iterator[Server]:
    """A server for the run. Its banks last only if it is given a `home`."""
    with (
        TemporaryDirectory() as scratch,
        Server(home or Path(scratch), maintenance_hours=0, **settings) as server,
    ):
        yield server
