"""Commands on whole banks: `banks`, `purge`, `scan` and `demo`."""

import json
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import click

from keepwell.agents.demo import holds_example, tell_story
from keepwell.cli.options import (
    bank_option,
    connected,
    dry_run_option,
    json_option,
    say,
    say_erased,
    say_json,
    say_notices,
    with_settings,
    yes_option,
)
from keepwell.client.address import find_server
from keepwell.client.http import Http, bank_path, call
from keepwell.exceptions import InvalidInput, NotFound
from keepwell.settings import Settings
from keepwell.text.bank_names import check_bank_name
from keepwell.text.decoding import decode
from keepwell.text.plurals import count
from keepwell.vocabulary import Origin

PAGE = 1000


@click.group()
def banks() -> None:
    """List, create, rename and delete banks."""


@banks.command("list")
@json_option
@with_settings
def list_banks(settings: Settings, as_json: bool) -> None:
    """List the banks."""
    with connected(settings) as http:
        answer = call(http, "GET", "/v1/default/banks", params={"limit": PAGE})
        for offset in range(PAGE, answer["total"], PAGE):
            answer["banks"] += call(
                http, "GET", "/v1/default/banks", params={"limit": PAGE, "offset": offset}
            )["banks"]
    if as_json:
        return say_json({"banks": answer["banks"], "total": answer["total"]})
    width = max((len(bank["bank_id"]) for bank in answer["banks"]), default=0)
    for bank in answer["banks"]:
        written = (bank["last_write_at"] or bank["created_at"])[:10]
        say(f"{bank['bank_id']:{width}}  {count(bank['fact_count'], 'memory'):>16}  last written {written}")
    return None if answer["banks"] else say("There are no banks yet. The first retain creates one.")


@banks.command()
@click.argument("name")
@click.option("--template", help="One that `keepwell banks templates` lists, or a TOML file.")
@click.option("--mission", help="What the bank is for.")
@click.option(
    "--defense", type=click.Choice(["off", "warn", "redact", "block"]), help="What to do about secrets."
)
@json_option
@with_settings
def create(
    settings: Settings,
    name: str,
    template: str | None,
    mission: str | None,
    defense: str | None,
    as_json: bool,
) -> None:
    """Create the bank NAME, or apply a template, a mission or a defense to it."""
    body = _template(template)
    if defense:
        body["policy"] = body.get("policy", {}) | {"defense": defense}
    with connected(settings) as http:
        keeps_mission = bool(template) and not mission and _has_own_mission(http, name)
        if mission:
            body["mission"] = mission
        withheld = body.pop("mission", None) if keeps_mission else None
        answer = call(http, "PUT", bank_path(name), json=body)
    if as_json:
        return say_json(answer)
    say_notices(answer)
    if keeps_mission and withheld != answer["mission"]:
        say("The bank keeps its own mission. --mission replaces it.", fg="yellow")
    return say(
        f"{'Created' if answer['created'] else 'Updated'} bank '{answer['bank_id']}', served at /mcp/{name}/."
    )


def _has_own_mission(http: Http, name: str) -> bool:
    try:
        mission = call(http, "GET", bank_path(name))["mission"]
    except NotFound:
        return False
    shipped = call(http, "GET", "/v1/default/templates")["templates"].values()
    return bool(mission) and mission.strip() not in {table["mission"].strip() for table in shipped}


def _template(given: str | None) -> dict[str, Any]:
    if given is None or (Path(given).name == given and not Path(given).suffix):
        return {"template": given}
    try:
        table = tomllib.loads(decode(Path(given).read_bytes(), given).text)
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise InvalidInput(f"The template {given} could not be read: {error}.") from None
    return dict(json.loads(json.dumps(table, default=str)))  # TOML has dates, and JSON has none


@banks.command()
@json_option
@with_settings
def templates(settings: Settings, as_json: bool) -> None:
    """List the templates for `create --template`."""
    with connected(settings) as http:
        answer = call(http, "GET", "/v1/default/templates")
    if as_json:
        say_json(answer)
    for name, template in ({} if as_json else answer["templates"]).items():
        say(name, bold=True)
        say(f"  {template['mission']}")


@banks.command()
@click.argument("name")
@click.argument("new_name")
@json_option
@with_settings
def rename(settings: Settings, name: str, new_name: str, as_json: bool) -> None:
    """Rename the bank NAME."""
    with connected(settings) as http:
        answer = call(http, "POST", bank_path(name, "/rename"), json={"bank_id": new_name})
    if as_json:
        return say_json(answer)
    return say(f"Renamed '{name}' to '{new_name}'. Point its clients at /mcp/{new_name}/.")


@banks.command()
@click.argument("name")
@yes_option
@json_option
@with_settings
def delete(settings: Settings, name: str, yes: bool, as_json: bool) -> None:
    """Erase the bank NAME and all that it holds."""
    with connected(settings) as http:
        held = count(call(http, "GET", bank_path(name))["fact_count"], "memory")
        if not yes:
            click.confirm(f"Erase '{name}' and its {held} for good (--yes skips this)?", abort=True, err=True)
        answer = call(http, "DELETE", bank_path(name))
    return say_json(answer) if as_json else say(f"Erased '{name}' and its {held}.")


@banks.command()
@click.argument("name")
@click.argument("other")
@click.option("--undo", is_flag=True, help="Remove the link.")
@with_settings
def link(settings: Settings, name: str, other: str, undo: bool) -> None:
    """Have the bank NAME also read the bank OTHER."""
    with connected(settings) as http:
        answer = call(http, "DELETE" if undo else "PUT", bank_path(name, f"/links/{check_bank_name(other)}"))
    say(f"'{name}' also reads: {', '.join(answer['links']) or 'no other bank'}.")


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
            rehearsal = call(http, "POST", path, json=body | {"dry_run": True}, patient=True)
            if dry_run or not rehearsal[affected]:
                return rehearsal
            show(rehearsal, err=True)
            click.confirm(f"Change '{settings.bank}' for good (--yes skips this)?", abort=True, err=True)
        return call(http, "POST", path, json=body, patient=True)


def _say_purged(answer: dict[str, Any], err: bool = False) -> None:
    if not answer["memories"]:
        return say("No memory matches.", err=err)
    for example in answer["examples"]:
        say(f"{example['id']}  {' '.join(example['text'].split())}", dim=True, err=err)
    return say_erased(answer, answer["dry_run"], err=err)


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


@click.command()
@click.option("--bank", "-b", "name", default="demo", show_default=True, help="The bank to create.")
@click.option("--reset", is_flag=True, help="Erase the example, with your changes to it, and fill it again.")
@with_settings
def demo(settings: Settings, name: str, reset: bool) -> None:
    """Fill a bank with an invented project's story, to look at in the console."""
    with connected(replace(settings, worker=True)) as http:
        exists = holds_example(http, name)
        if exists and not reset:
            say(f"Bank '{name}' already holds the example. `--reset` fills it again.")
        else:
            if exists:
                call(http, "DELETE", bank_path(name))
            say(f"Filling bank '{name}' with an example...", err=True)
            stats = tell_story(http, name)
            memories, beliefs = stats["total_nodes"], stats["total_observations"]
            say(
                f"Bank '{name}' holds {count(memories, 'memory')} and {count(beliefs, 'belief')}, all invented."
            )
    url = settings.url or find_server(settings)
    if url:
        say(f"Open {url.rstrip('/')}/ui/banks/{name}")
    else:
        say(f"Run `keepwell serve`, and open /ui/banks/{name} at the address that it prints.")
    say(f"`keepwell banks delete {name}` removes it.")
