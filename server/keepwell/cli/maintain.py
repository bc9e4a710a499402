"""The `maintain` command."""

import time
from collections.abc import Iterator
from typing import Any

import click
import httpx2

from keepwell.cli.options import connected, json_option, say, say_json, with_settings
from keepwell.client.http import bank_path, call
from keepwell.settings import Settings
from keepwell.text.plurals import count

POLL_SECONDS = 0.2
STALL_SECONDS = 45  # just over a failing job's whole backoff
BANKS_PER_PAGE = 1000


@click.command()
@click.option("--bank", "-b", "only", help="Only this bank. Default: all.")
@click.option("--wait/--no-wait", default=True, help="Whether to wait for the jobs that are queued.")
@json_option
@with_settings
def maintain(settings: Settings, only: str | None, wait: bool, as_json: bool) -> None:
    """Retry, consolidate, relink, fade and refresh now, and leave a dated report."""
    with connected(settings.model_copy(update={"worker": True})) as http:
        names = [only] if only else list(_bank_names(http))
        reports = [call(http, "POST", bank_path(name, "/maintain")) for name in names]
        for report in reports:
            report |= _jobs_left(http, report["bank_id"], STALL_SECONDS * wait)
    if as_json:
        say_json({"reports": reports})
    else:
        say("\n".join(map(_line, reports)) or "There are no banks to maintain.")
    if any(None in report["steps"].values() or report["failed_operations"] for report in reports):
        raise click.ClickException("Some of it failed. Run `keepwell doctor` to see why.")


def _bank_names(http: httpx2.Client) -> Iterator[str]:
    offset = 0
    while banks := call(http, "GET", "/v1/default/banks", params={"limit": BANKS_PER_PAGE, "offset": offset})[
        "banks"
    ]:
        yield from (bank["bank_id"] for bank in banks)
        offset += len(banks)


def _jobs_left(http: httpx2.Client, bank: str, patience: float) -> dict[str, int]:
    """Waits for as long as the queue keeps getting shorter."""

    def total(state: str) -> int:
        return int(call(http, "GET", bank_path(bank, "/jobs"), params={"state": state, "limit": 0})["total"])

    fewest, since = total("pending"), time.monotonic()
    while fewest and time.monotonic() - since < patience:
        time.sleep(POLL_SECONDS)
        if (pending := total("pending")) < fewest:
            fewest, since = pending, time.monotonic()
    return {"pending_operations": fewest, "failed_operations": total("failed")}


def _line(report: dict[str, Any]) -> str:
    steps = ", ".join(
        f"{step} {'FAILED' if done is None else done}" for step, done in report["steps"].items()
    )
    pending = report["pending_operations"]
    return f"{report['bank_id']}: {steps}" + (f"; {count(pending, 'job')} still waiting" if pending else "")
