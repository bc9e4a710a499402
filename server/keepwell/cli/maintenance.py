"""Commands that check banks and bring them up to date: `doctor`, `maintain` and `enrich`."""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import click

from keepwell.cli.options import bank_option, connected, json_option, say, say_json, with_settings
from keepwell.cli.progress import wait_for_jobs
from keepwell.client.address import find_server
from keepwell.client.http import Http, bank_path, call
from keepwell.exceptions import KeepwellError, Unavailable
from keepwell.settings import Settings
from keepwell.text.bank_names import check_bank_name
from keepwell.text.plurals import count

COLOURS = {"ok": "green", "unknown": "cyan", "warning": "yellow", "failure": "red"}
HEADINGS = {"plumbing": "Plumbing", "corpus": "Corpus quality"}

POLL_SECONDS = 0.2
STALL_SECONDS = 45  # just over a failing job's whole backoff
BANKS_PER_PAGE = 1000


@click.command()
@click.option("--bank", "-b", "only", help="Only this bank. Default: all.")
@click.option("--strict", is_flag=True, help="Exit with 1 on a warning or an unknown too.")
@json_option
@with_settings
def doctor(settings: Settings, only: str | None, strict: bool, as_json: bool) -> None:
    """Say what is wrong and how to mend it. Exits with 1 if anything has failed."""
    diagnosis = _diagnose(settings, only and check_bank_name(only))
    if as_json:
        say_json(diagnosis)
    else:
        _show_findings(diagnosis["findings"])
    if diagnosis["state"] == "failure" or (strict and diagnosis["state"] != "ok"):
        raise SystemExit(1)


def _diagnose(settings: Settings, only: str | None) -> Any:
    """A running server knows best what it uses. Without one, this process looks for itself."""
    url = settings.url or find_server(settings)
    if url:
        try:
            with Http(url, settings.api_key) as http:
                return call(http, "GET", bank_path(only, "/doctor") if only else "/v1/default/doctor")
        except KeepwellError:
            if settings.url:
                raise
    from keepwell.maintenance.doctor.offline import examine_offline

    return asyncio.run(examine_offline(settings, only)).as_json()


def _show_findings(findings: list[dict[str, Any]]) -> None:
    for area, group in groupby(findings, lambda finding: finding["area"]):
        say(HEADINGS[area], bold=True)
        for finding in group:
            say(f"  {finding['state']:8}", fg=COLOURS[finding["state"]], nl=False)
            bank = f"[{finding['bank']}] " if finding["bank"] else ""
            say(f" {finding['check']:20} {bank}{finding['message']}")
            if finding["fix"]:
                say(f"{'':31} Fix: {finding['fix']}")


@click.command()
@click.option("--bank", "-b", "only", help="Only this bank. Default: all.")
@click.option("--wait/--no-wait", default=True, help="Whether to wait for the jobs that are queued.")
@json_option
@with_settings
def maintain(settings: Settings, only: str | None, wait: bool, as_json: bool) -> None:
    """Retry, consolidate, relink and refresh now, and leave a dated report."""
    with connected(replace(settings, worker=True)) as http:
        names = [only] if only else list(_bank_names(http))
        reports = [call(http, "POST", bank_path(name, "/maintain")) for name in names]
        for report in reports:
            report |= _jobs_left(http, report["bank_id"], STALL_SECONDS * wait)
    if as_json:
        say_json({"reports": reports})
    else:
        say("\n".join(map(_report_line, reports)) or "There are no banks to maintain.")
    if any(None in report["steps"].values() or report["failed_operations"] for report in reports):
        raise click.ClickException("Some of it failed. Run `keepwell doctor` to see why.")


def _bank_names(http: Http) -> Iterator[str]:
    offset = 0
    while True:
        page = {"limit": BANKS_PER_PAGE, "offset": offset}
        banks = call(http, "GET", "/v1/default/banks", params=page)["banks"]
        if not banks:
            return
        yield from (bank["bank_id"] for bank in banks)
        offset += len(banks)


def _jobs_left(http: Http, bank: str, patience: float) -> dict[str, int]:
    """Waits for as long as the queue keeps getting shorter."""

    def total(state: str) -> int:
        return int(call(http, "GET", bank_path(bank, "/jobs"), params={"state": state, "limit": 0})["total"])

    fewest, since = total("pending"), time.monotonic()
    while fewest and time.monotonic() - since < patience:
        time.sleep(POLL_SECONDS)
        pending = total("pending")
        if pending < fewest:
            fewest, since = pending, time.monotonic()
    return {"pending_operations": fewest, "failed_operations": total("failed")}


def _report_line(report: dict[str, Any]) -> str:
    steps = ", ".join(
        f"{step} {'FAILED' if done is None else done}" for step, done in report["steps"].items()
    )
    pending = report["pending_operations"]
    return f"{report['bank_id']}: {steps}" + (f"; {count(pending, 'job')} still waiting" if pending else "")


@click.command()
@click.option("--no-wait", is_flag=True, help="Queue the work, and leave it to the server.")
@bank_option
@json_option
@with_settings
def enrich(settings: Settings, no_wait: bool, as_json: bool) -> None:
    """Have the LLM read what was stored without it."""
    with connected(settings) as http:
        queued = call(http, "POST", bank_path(settings.bank, "/enrich"))
        if not as_json:
            say(
                f"Queued {count(queued['memories'], 'memory')}, {count(queued['conflicts'], 'conflict')} "
                f"and {count(queued['mental_models'], 'mental model')}."
            )
        if not no_wait:
            wait_for_jobs(http, settings.bank)
        usage = call(http, "GET", bank_path(settings.bank, "/stats"))["llm"]
    if as_json:
        say_json({"queued": queued, "llm": usage})
    if usage["last_error"] and any(queued.values()) and not no_wait:
        raise Unavailable(f"The LLM did not finish. {usage['last_error']}")
    if not (as_json or no_wait):
        say(
            f"Done. This bank has used {usage['today']['input_tokens'] + usage['today']['output_tokens']} tokens today."
        )
