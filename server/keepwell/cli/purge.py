"""Commands that take things out of a bank in bulk."""

from typing import Any, get_args

import click

from keepwell.cli.options import bank_option, connected, json_option, say, say_json, with_settings
from keepwell.client.http import bank_path, call
from keepwell.settings import Settings
from keepwell.text.plurals import count
from keepwell.vocabulary import Origin

dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask.")


@click.command()
@click.option("--tag", "tags", multiple=True, help="Memories with this tag; may be repeated.")
@click.option(
    "--tags-match", type=click.Choice(["all", "any"]), help="Whether one tag is enough. Default: all."
)
@click.option("--source", help="Memories of documents with this name; * stands for anything.")
@click.option("--origin", type=click.Choice(get_args(Origin)), help="Memories that came in this way.")
@click.option("--since", help="Memories said at this time or later.")
@click.option("--before", help="Memories said before this time.")
@dry_run_option
@yes_option
@bank_option
@json_option
@with_settings
def purge(settings: Settings, dry_run: bool, yes: bool, as_json: bool, **chosen: Any) -> None:
    """Forget every memory that meets all the conditions given."""
    answer = _confirmed(settings, "/purge", chosen, dry_run, yes)
    return say_json(answer) if as_json else _say_purged(answer)


@click.command()
@dry_run_option
@yes_option
@bank_option
@json_option
@with_settings
def scan(settings: Settings, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Mask the secrets that a bank already holds."""
    answer = _confirmed(settings, "/scan", {}, dry_run, yes)
    return say_json(answer) if as_json else _say_scanned(answer)


def _confirmed(settings: Settings, route: str, body: dict[str, Any], dry_run: bool, yes: bool) -> Any:
    """Unless told not to ask, show a dry run first."""
    path = bank_path(settings.bank, route)
    show, affected = (_say_purged, "memories") if route == "/purge" else (_say_scanned, "records")
    with connected(settings) as http:
        if dry_run or not yes:
            rehearsal = call(http, "POST", path, json=body | {"dry_run": True}, timeout=None)
            if dry_run or not rehearsal[affected]:
                return rehearsal
            show(rehearsal, err=True)
            click.confirm(f"Change '{settings.bank}' for good (--yes skips this)?", abort=True, err=True)
        return call(http, "POST", path, json=body, timeout=None)


def _say_purged(answer: dict[str, Any], err: bool = False) -> None:
    if not answer["memories"]:
        return say("No memory matches.", err=err)
    for example in answer["examples"]:
        say(f"{example['id']}  {' '.join(example['text'].split())}", dim=True, err=err)
    return say_erased(answer, answer["dry_run"], err=err)


def say_erased(answer: dict[str, Any], dry_run: bool, err: bool = False) -> None:
    """What any erasure took, or would take."""
    erased = f"{count(answer['memories'], 'memory')} and {count(answer['beliefs'], 'belief')}"
    say(f"{'Would erase' if dry_run else 'Erased'} {erased}.", err=err)
    if answer.get("copies"):
        say(f"That includes the same words in {', '.join(answer['copies'])}.", err=err)
    for belief in answer.get("restored", []):
        say(f"{'Would restore' if dry_run else 'Restored'}: {belief['text']} [{belief['id']}]", err=err)
    if answer.get("remains_in"):
        say(f"{answer['note']} See {', '.join(answer['remains_in'])}.", err=err)


def _say_scanned(answer: dict[str, Any], err: bool = False) -> None:
    if not answer["records"]:
        return say(f"No secrets found in {count(answer['memories_read'], 'memory')}.", err=err)
    for found in answer["findings"]:
        say(
            f"{found['record']}  {', '.join(found['kinds'])}  in {', '.join(found['fields'])}",
            dim=True,
            err=err,
        )
    say(
        f"{'Would mask' if answer['dry_run'] else 'Masked'} secrets in {count(answer['records'], 'record')}.",
        err=err,
    )
    return say(answer["note"], err=err) if answer["note"] else None
