"""Commands that move memories out of a bank and into one."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any, get_args

import click

from keepwell.caller import LOCAL
from keepwell.cli.options import (
    bank_option,
    connected,
    encoding_option,
    force_option,
    json_option,
    protect,
    say,
    say_json,
    with_project_bank,
    with_settings,
    yes_option,
)
from keepwell.cli.progress import showing_progress, wait_for_jobs
from keepwell.client.http import bank_path, call, with_query
from keepwell.exceptions import InvalidInput, Unavailable
from keepwell.files import atomic_write
from keepwell.maintenance.runtime import open_database, open_services
from keepwell.settings import Settings
from keepwell.text.bank_names import check_bank_name
from keepwell.text.plurals import count
from keepwell.transfer.export import Format, export, is_markdown_export
from keepwell.transfer.load import import_export
from keepwell.transfer.note import NoteSource
from keepwell.transfer.notes import Emptied, import_notes
from keepwell.transfer.reader import is_export
from keepwell.transfer.sources import Export, open_sources
from keepwell.transfer.state import Progress, Report

ADDED = {
    "memories": "memory",
    "documents": "document",
    "beliefs": "belief",
    "mental_models": "mental model",
    "directives": "directive",
    "digests": "digest",
}
OTHER_COUNTS = {
    "joined": "Beliefs that both banks held",
    "replaced": "Documents with a new version",
    "unchanged": "Imported before",
    "forgotten": "Left out because they were forgotten",
}
NOTES_SHOWN = 20

dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would be added, and change nothing.")


@click.command("export")
@click.argument("file", default="-", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@click.option(
    "--format",
    "form",
    type=click.Choice(get_args(Format)),
    help="Default: markdown for a .md file, else jsonl.",
)
@force_option
@bank_option
@with_settings
def export_bank(settings: Settings, file: Path, form: Format | None, force: bool) -> None:
    """Write a whole bank to FILE, or to standard output."""
    form = form or ("markdown" if file.suffix.lower() in (".md", ".markdown") else "jsonl")
    if not force and str(file) != "-":
        protect(file, _is_earlier_export, "an earlier export")
    with _output(file) as target:
        if settings.url:
            _download(settings, form, target)
        else:
            asyncio.run(_export(settings, form, target))
    if str(file) != "-":
        say(f"Exported '{settings.bank}' to {file}.")


def _is_earlier_export(path: Path) -> bool:
    with path.open("rb") as file:
        return is_markdown_export(file) or is_export(file)


@contextmanager
def _output(file: Path) -> Iterator[IO[bytes]]:
    """A file appears only once it is complete."""
    if str(file) == "-":
        yield sys.stdout.buffer
        return
    try:
        with ExitStack() as stack:
            is_device = file.exists() and not file.is_file()
            yield stack.enter_context(
                (file if is_device else stack.enter_context(atomic_write(file.resolve()))).open("wb")
            )
    except OSError as error:
        raise Unavailable(f"{file} cannot be written: {error.strerror}. Choose another place.") from error


async def _export(settings: Settings, form: Format, target: IO[bytes]) -> None:
    async with open_database(settings) as database:
        await export(database, LOCAL, settings.bank, form, target)


def _download(settings: Settings, form: Format, target: IO[bytes]) -> None:
    with connected(settings) as http:
        target.writelines(http.download(with_query(bank_path(settings.bank, "/export"), {"format": form})))


@click.command("import")
@click.argument(
    "paths", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True, path_type=Path)
)
@click.option(
    "--bank",
    "-b",
    help="The bank. Default: KEEPWELL_BANK, the one that an export names, this project's, or `default`.",
)
@encoding_option
@click.option("--wait", is_flag=True, help="Return only when the background work is done.")
@yes_option
@dry_run_option
@json_option
@with_settings
def import_paths(
    settings: Settings,
    paths: tuple[Path, ...],
    encoding: str | None,
    wait: bool,
    yes: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Import notes, documents, conversations, another memory system's data, or an export."""
    if settings.url:
        raise InvalidInput(
            f"`import` writes to the database itself, but KEEPWELL_URL names the server {settings.url}. "
            "Unset it, and run this on that server's machine or with its KEEPWELL_DATABASE_URL."
        )
    check_bank_name(settings.bank)
    with ExitStack() as stack:
        source = open_sources(paths, encoding, stack)
        if isinstance(source, list):  # An export is not poured into another bank unasked.
            settings = with_project_bank(settings)
        try:
            with showing_progress("Importing", "Read") as progress:
                report = asyncio.run(_import(settings, source, dry_run, yes, progress))
        except Emptied as error:
            _confirm_retiring(error)
            source = open_sources(paths, encoding, stack)
            report = asyncio.run(
                _import(
                    settings,
                    source,
                    dry_run,
                    True,
                    stack.enter_context(showing_progress("Importing", "Read")),
                )
            )
    if wait and not dry_run:
        with connected(settings) as http:
            wait_for_jobs(http, report.bank)
    elif report.memories and not dry_run:
        report.notes.append("Found by keyword now; the rest follows in the background while a server runs.")
    _say_report(asdict(report), as_json)


def _confirm_retiring(error: Emptied) -> None:
    if not sys.stdin.isatty():
        raise Emptied(f"{error} Nothing was changed. If you emptied it, retire them with --yes.") from None
    say(str(error), err=True)
    click.confirm("Retire them?", abort=True, err=True)


async def _import(
    settings: Settings, source: Export | list[NoteSource], dry_run: bool, retire_all: bool, progress: Progress
) -> Report:
    async with open_services(settings, work=False) as services:
        if isinstance(source, list):
            return await import_notes(
                services, settings.bank, source, dry_run=dry_run, progress=progress, retire_all=retire_all
            )
        name = settings.bank if "bank" in settings.given else None
        return await import_export(
            services, name, source.file, source.what, dry_run=dry_run, progress=progress
        )


@click.command()
@click.argument("source")
@click.argument("target")
@dry_run_option
@json_option
@with_settings
def merge(settings: Settings, source: str, target: str, dry_run: bool, as_json: bool) -> None:
    """Copy all that the bank SOURCE holds into the bank TARGET."""
    with connected(settings) as http:
        body = {"source": source, "dry_run": dry_run}
        report = call(http, "POST", bank_path(target, "/merge"), json=body, patient=True)
    if not dry_run:
        report["notes"].append(f"'{source}' is unchanged. Remove it with `keepwell banks delete {source}`.")
    _say_report(report, as_json)


def _say_report(report: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return say_json(report)
    added = ", ".join(count(report[field], noun) for field, noun in ADDED.items() if report[field])
    say(f"{'Would add' if report['dry_run'] else 'Added'} {added or 'nothing'} to '{report['bank']}'.")
    for field, label in OTHER_COUNTS.items():
        if report[field]:
            say(f"{label}: {report[field]}.")
    changes = {
        "rename": [f"'{old}' to '{new}'." for old, new in report.get("renamed_documents", {}).items()],
        "replace": [f"'{name}'; its earlier version is kept." for name in report["replaced_documents"]],
        "retire": [
            f"'{name}', which is gone; it is kept as history." for name in report.get("retired_documents", [])
        ],
    }
    for verb, lines in changes.items():
        for line in lines[:NOTES_SHOWN]:
            say(f"Would {verb} {line}" if report["dry_run"] else f"{verb.capitalize()}d {line}")
        if len(lines) > NOTES_SHOWN:
            say(f"And {len(lines) - NOTES_SHOWN} more, which --json names.")
    if report["redacted"]:
        say(f"Masked: {', '.join(report['redacted'])}.")
    for note in report["notes"][-NOTES_SHOWN:]:
        say(note, dim=True)
    hidden = len(report["notes"]) - NOTES_SHOWN
    return say(f"And {count(hidden, 'more note')}, which --json shows.", dim=True) if hidden > 0 else None
