"""The `doctor` command."""

import asyncio
from itertools import groupby
from typing import Any

import click

from keepwell.cli.options import json_option, say, say_json, with_settings
from keepwell.client.address import find_server
from keepwell.client.http import bank_path, call, http_client
from keepwell.exceptions import KeepwellError
from keepwell.settings import Settings
from keepwell.text.bank_names import check_bank_name

COLOURS = {"ok": "green", "unknown": "cyan", "warning": "yellow", "failure": "red"}
HEADINGS = {"plumbing": "Plumbing", "corpus": "Corpus quality"}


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
        _show(diagnosis["findings"])
    if diagnosis["state"] == "failure" or (strict and diagnosis["state"] != "ok"):
        raise SystemExit(1)


def _diagnose(settings: Settings, only: str | None) -> Any:
    """A running server knows best what it uses. Without one, this process looks for itself."""
    if url := settings.url or find_server(settings):
        try:
            with http_client(url, settings.key) as http:
                return call(http, "GET", bank_path(only, "/doctor") if only else "/v1/default/doctor")
        except KeepwellError:
            if settings.url:
                raise
    from keepwell.maintenance.doctor.offline import examine_offline

    return asyncio.run(examine_offline(settings, only)).as_json()


def _show(findings: list[dict[str, Any]]) -> None:
    for area, group in groupby(findings, lambda finding: finding["area"]):
        say(HEADINGS[area], bold=True)
        for finding in group:
            say(f"  {finding['state']:8}", fg=COLOURS[finding["state"]], nl=False)
            bank = f"[{finding['bank']}] " if finding["bank"] else ""
            say(f" {finding['check']:20} {bank}{finding['message']}")
            if finding["fix"]:
                say(f"{'':31} Fix: {finding['fix']}")
