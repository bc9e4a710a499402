"""Commands that review digests."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from keepwell.agents.connect.plan import chosen_bank
from keepwell.agents.repository import bank_for
from keepwell.cli.ingest import named_bank, repository_bank_option
from keepwell.cli.options import (
    connected,
    dry_run_option,
    json_option,
    say,
    say_erased,
    say_json,
    with_settings,
)
from keepwell.client.http import Http, bank_path, call
from keepwell.exceptions import NotFound
from keepwell.settings import Settings
from keepwell.text.plurals import count

digest_argument = click.argument("digest")
items_option = click.option(
    "--item", "-i", "items", type=int, multiple=True, help="Only the item with this number. Repeatable."
)


@click.group()
def digests() -> None:
    """Review, approve and undo what was kept from conversations and commits."""


@digests.command("list")
@click.option("--held", is_flag=True, help="Only those that wait for approval.")
@click.option("--limit", default=30, show_default=True, help="How many to show.")
@repository_bank_option
@json_option
@with_settings
def list_digests(settings: Settings, held: bool, limit: int, as_json: bool) -> None:
    """List the digests, newest first."""
    with connected(settings) as http:
        bank, query = _bank(http, settings), {"limit": limit, "status": "held" if held else ""}
        answer = call(http, "GET", bank_path(bank, "/digests"), params=query)
    if as_json:
        return say_json(answer)
    for digest in answer["items"]:
        say(_heading(digest))
    older = answer["total"] - len(answer["items"])
    if older:
        say(f"... and {older} older; raise --limit to see them.")
    return None if answer["total"] else say(f"Bank '{bank}' has no {'held ' * held}digests.")


@digests.command()
@digest_argument
@repository_bank_option
@json_option
@with_settings
def show(settings: Settings, digest: str, as_json: bool) -> None:
    """Show what DIGEST kept, by the day on which it was said."""
    page = _call(settings, "GET", digest)
    if as_json:
        return say_json(page)
    say(_heading(page), bold=True)
    in_order = sorted(page["items"], key=lambda item: item["said_at"])
    for day, items in groupby(in_order, lambda item: item["said_at"][:10]):
        say(f"\n{day}", bold=True)
        for item in items:
            commit = f" ({item['details']['commit']})" if "commit" in item["details"] else ""
            say(f"{item['position']:>4}  {item['kind']:10}  {item['text']}{commit}")
    return None


@digests.command()
@digest_argument
@repository_bank_option
@json_option
@with_settings
def approve(settings: Settings, digest: str, as_json: bool) -> None:
    """Put a held DIGEST into memory."""
    _report(_call(settings, "POST", digest, "/approve"), as_json)


@digests.command()
@digest_argument
@items_option
@repository_bank_option
@json_option
@with_settings
def reject(settings: Settings, digest: str, items: Sequence[int], as_json: bool) -> None:
    """Discard a held DIGEST. No later digest keeps its statements."""
    _report(_call(settings, "POST", digest, "/reject", json={"items": items}), as_json)


@digests.command()
@digest_argument
@items_option
@dry_run_option
@repository_bank_option
@json_option
@with_settings
def undo(settings: Settings, digest: str, items: Sequence[int], dry_run: bool, as_json: bool) -> None:
    """Erase what DIGEST added. No later digest keeps its statements."""
    page = _call(settings, "POST", digest, "/undo", json={"items": items, "dry_run": dry_run})
    _report(page, as_json)
    if not as_json:
        say_erased(page["erased"], dry_run)


def _bank(http: Http, settings: Settings) -> str:
    """The one named, or this repository's if that exists, or the default."""
    named = named_bank(settings)
    if named:
        return named
    try:
        return str(call(http, "GET", bank_path(chosen_bank(bank_for(Path.cwd()))))["bank_id"])
    except NotFound:
        return settings.bank


def _call(settings: Settings, method: str, digest: str, action: str = "", **options: Any) -> Any:
    with connected(settings) as http:
        path = bank_path(_bank(http, settings), f"/digests/{quote(digest, safe='')}{action}")
        return call(http, method, path, **options)


def _heading(digest: dict[str, Any]) -> str:
    kept = f"{count(digest['kept'], 'statement')} of {digest['considered']} read"
    return f"{digest['id']:12}  {digest['day']}  {digest['source']:11}  {digest['status']:8}  {kept}"


def _report(page: dict[str, Any], as_json: bool) -> None:
    return say_json(page) if as_json else say(_heading(page))
