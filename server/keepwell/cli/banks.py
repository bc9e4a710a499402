"""Commands on whole banks."""

import json
import tomllib
from pathlib import Path
from typing import Any

import click
import httpx2

from keepwell.cli.options import connected, json_option, say, say_json, say_notices, with_settings
from keepwell.client.http import bank_path, call
from keepwell.exceptions import InvalidInput, NotFound
from keepwell.settings import Settings
from keepwell.text.bank_names import check_bank_name
from keepwell.text.decoding import decode
from keepwell.text.plurals import count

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


def _has_own_mission(http: httpx2.Client, name: str) -> bool:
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
        table = tomllib.loads(decode(Path(given).read_bytes(), given))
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
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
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
