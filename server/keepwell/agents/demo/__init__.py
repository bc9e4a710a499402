"""Filling a bank with an example. It is told through REST, as any client would, so no belief is planted."""

import time
import tomllib
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from typing import Any

from keepwell.client.http import Http, bank_path, call
from keepwell.exceptions import Conflict, NotFound, Unavailable

STORY = tomllib.loads((files(__name__) / "story.toml").read_text(encoding="utf-8"))
POLL_SECONDS = 0.1
PATIENCE_SECONDS = 300  # The first conflict downloads the entailment model.


def holds_example(http: Http, bank: str) -> bool:
    """False if there is no such bank. Any other bank is refused, so that no real one is touched."""
    try:
        profile = call(http, "GET", bank_path(bank))
    except NotFound:
        return False
    if profile["mission"] != STORY["bank"]["mission"]:
        raise Conflict(f"Bank '{bank}' exists and is not the example. Choose another name with --bank.")
    return True


def tell_story(http: Http, bank: str) -> dict[str, Any]:
    """Gives the bank's stats at the end."""
    settings = dict(STORY["bank"])
    # The standing questions come with the first chapter, so that their first answers are not empty.
    questions = {"mental_models": settings.pop("mental_models")}
    call(http, "PUT", bank_path(bank), json=settings)
    for place, chapter in enumerate(STORY["chapters"]):
        items = [_dated(memory) | {"metadata": {"example": True}} for memory in chapter["memories"]]
        call(http, "POST", bank_path(bank, "/memories"), json={"items": items})
        if place == 0:
            call(http, "PUT", bank_path(bank), json=questions)
        _stats_once_idle(http, bank)
    commits = list(map(_dated, STORY["commits"]))
    call(http, "POST", bank_path(bank, "/ingest"), json={"source": "git", "commits": commits})
    call(http, "POST", bank_path(bank, "/maintain"))
    return _stats_once_idle(http, bank)


def _dated(entry: dict[str, Any]) -> dict[str, Any]:
    entry = dict(entry)
    said_at = datetime.now(UTC) - timedelta(days=entry.pop("days_ago"))
    return entry | {"timestamp": said_at.isoformat()}


def _stats_once_idle(http: Http, bank: str) -> dict[str, Any]:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        stats = call(http, "GET", bank_path(bank, "/stats"))
        if not stats["pending_operations"]:
            break
        if time.monotonic() > deadline:
            raise Unavailable(
                "The server's background work is not moving. Run `keepwell doctor`, then `keepwell demo --reset`."
            )
        time.sleep(POLL_SECONDS)
    if stats["failed_operations"]:
        raise Unavailable("A background job failed. Run `keepwell doctor`, then `keepwell demo --reset`.")
    return dict(stats)
