"""Commands that fill a bank from a repository's history and from agents' transcripts."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import click

from keepwell.agents.connect.plan import chosen_bank
from keepwell.agents.hermes.plugin.capture import Pauses
from keepwell.agents.ingestion import Ingestion
from keepwell.agents.repository import bank_for, root_of
from keepwell.agents.transcripts import (
    PRODUCTS,
    Product,
    Transcript,
    find_transcripts,
    read_turns,
    transcripts_in,
)
from keepwell.cli.options import connected, json_option, say, say_json, with_settings
from keepwell.cli.progress import showing_progress
from keepwell.exceptions import InvalidInput, NotFound
from keepwell.settings import Settings
from keepwell.text.plurals import count
from keepwell.text.timestamps import parse_timestamp

TRANSCRIPT_SUFFIXES = (".jsonl", ".jsonl.zst", ".txt", ".db")

repository_bank_option = click.option(
    "--bank", "-b", help="The bank. Default: KEEPWELL_BANK, or the one that `connect` gives this repository."
)
since_option = click.option("--since", help="Leave out what is older than this date.")
reread_option = click.option("--reread", is_flag=True, help="Also read what earlier runs read or skipped.")


def named_bank(settings: Settings) -> str | None:
    return settings.bank if "bank" in settings.given else None


@click.group()
def ingest() -> None:
    """Keep what matters from git history and past conversations."""


@ingest.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path), default=".")
@repository_bank_option
@since_option
@reread_option
@json_option
@with_settings
def git(settings: Settings, folder: Path, since: str | None, reread: bool, as_json: bool) -> None:
    """Digest the new commits of the repository in FOLDER (default: this one)."""
    start = parse_timestamp(since) if since else None
    with connected(settings) as http, showing_progress("Reading commits", "Read") as progress:
        run = Ingestion(http, named_bank(settings) or chosen_bank(bank_for(folder)), reread, start)
        run.add_history(folder, progress)
    _report([run], "commit", as_json)


@ingest.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--agent", "agents", multiple=True, type=click.Choice(PRODUCTS), help="Default: every one.")
@click.option("--all", "everywhere", is_flag=True, help="Every project's conversations, each into its bank.")
@repository_bank_option
@since_option
@reread_option
@json_option
@with_settings
def transcripts(
    settings: Settings,
    paths: Sequence[Path],
    agents: Sequence[Product],
    everywhere: bool,
    since: str | None,
    reread: bool,
    as_json: bool,
) -> None:
    """Digest what is new in this repository's conversations, or in the files and folders at PATHS."""
    start, products = parse_timestamp(since) if since else None, agents or PRODUCTS
    found = _given(paths, products) if paths else _installed(products)
    projects = _by_project(found, settings.bank) if everywhere else _of_this_project(found, bool(paths))
    runs: dict[str, Ingestion] = {}
    pauses = Pauses(settings.data_dir)
    done, total = 0, sum(map(len, projects.values()))
    with connected(settings) as http, showing_progress("Reading conversations", "Read") as progress:
        for project, conversations in projects.items():
            bank = named_bank(settings) or chosen_bank(project)
            run = runs[bank] = runs.get(bank) or Ingestion(http, bank, reread, start, pauses)
            for transcript in conversations:
                run.add_transcript(transcript)
                done += 1
                progress(done, total)
    if found or as_json:
        _report(list(runs.values()), "conversation", as_json)
    else:
        say(f"Found no transcripts of {', '.join(products)}. Name their files or folder.")
    others = len(found) - total
    if others and not as_json:
        say(f"Left out {count(others, 'conversation')} held outside this project; --all takes them too.")


def _installed(products: Sequence[Product]) -> list[Transcript]:
    return [found for product in products for found in find_transcripts(product)]


def _given(paths: Sequence[Path], products: Sequence[Product]) -> list[Transcript]:
    files = [path for path in paths if not path.is_dir()]
    for folder in filter(Path.is_dir, paths):
        files += sorted(p for p in folder.rglob("*") if p.name.endswith(TRANSCRIPT_SUFFIXES) and p.is_file())
    if not files:
        raise NotFound(f"{paths[0]} holds no {', '.join(TRANSCRIPT_SUFFIXES)} file. Name a transcript.")
    found = [transcript for file in files for transcript in _recognised(file, products)]
    if not found:
        raise InvalidInput(f"Found no conversation in the formats of {', '.join(products)}. Check the path.")
    return found


def _recognised(file: Path, products: Sequence[Product]) -> list[Transcript]:
    """The file's conversations, as the first product that finds a turn in it reads them."""
    readings = ([t for t in transcripts_in(product, file) if read_turns(t).turns] for product in products)
    return next(filter(None, readings), [])


def _of_this_project(found: Sequence[Transcript], chosen: bool) -> dict[str, list[Transcript]]:
    here = bank_for(Path.cwd())
    return {here: list(found) if chosen else _by_project(found, "")[here]}


def _by_project(found: Sequence[Transcript], otherwise: str) -> defaultdict[str, list[Transcript]]:
    bank_of, here = cache(bank_for), root_of(Path.cwd()) or Path.cwd()
    projects = defaultdict(list)
    for transcript in found:
        folder = transcript.folder or (here if _is_filed_under(transcript.path, here) else None)
        projects[bank_of(folder) if folder else otherwise].append(transcript)
    return projects


def _is_filed_under(transcript: Path, project: Path) -> bool:
    """Cursor records no folder, but names a transcript's directory after the project's path."""
    return any(
        re.findall(r"[^\W_]+", part) == re.findall(r"[^\W_]+", str(project)) for part in transcript.parts
    )


def _report(runs: Sequence[Ingestion], unit: str, as_json: bool) -> None:
    if as_json:
        shown = ("bank", "read", "kept", "digest", "status")
        return say_json({"banks": [{name: getattr(run, name) for name in shown} for run in runs]})
    for run in runs:
        if not run.digest:
            say(f"Nothing new for bank '{run.bank}'" + (f" in {count(run.read, unit)}." if run.read else "."))
            continue
        outcome = "held for approval in" if run.status == "held" else "kept in"
        say(f"Read {count(run.read, unit)}: {count(run.kept, 'statement')} {outcome} bank '{run.bank}'.")
        say(f"Review with: keepwell digests show {run.digest} --bank {run.bank}")
    return None
