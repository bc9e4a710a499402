"""Commands on mental models."""

from typing import Any
from urllib.parse import quote

import click

from keepwell.cli.memory import tag_option
from keepwell.cli.options import (
    bank_option,
    connected,
    json_option,
    say,
    say_json,
    say_notices,
    with_settings,
)
from keepwell.cli.progress import wait_for_jobs
from keepwell.client.http import bank_path, call
from keepwell.settings import Settings


def _path(settings: Settings, name: str, rest: str = "") -> str:
    return bank_path(settings.bank, f"/mental-models/{quote(name, safe='')}{rest}")


def _show(model: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return say_json(model)
    say(f"{model['name']}: {model['source_query']} [{model['id']}]", bold=True)
    if model["content"]:
        say(model["content"])
    return say(model["note"], dim=True) if model["note"] else None


@click.group("mental-models")
def mental_models() -> None:
    """Keep the answers to standing questions current."""


@mental_models.command("list")
@bank_option
@json_option
@with_settings
def list_models(settings: Settings, as_json: bool) -> None:
    """List the mental models."""
    with connected(settings) as http:
        answer = call(http, "GET", bank_path(settings.bank, "/mental-models"))
    if as_json:
        return say_json(answer)
    for model in answer["items"]:
        state = "stale" if model["is_stale"] else f"version {model['version']}"
        say(f"{model['name']} ({state}): {model['source_query']}")
    return None if answer["items"] else say("There are none. Add one with `keepwell mental-models create`.")


@mental_models.command()
@click.argument("name")
@click.argument("question")
@tag_option
@click.option("--max-tokens", type=int, help="Bound on its answer.")
@bank_option
@json_option
@with_settings
def create(settings: Settings, as_json: bool, question: str, **model: Any) -> None:
    """Keep the answer to QUESTION under NAME, and show it."""
    with connected(settings) as http:
        body = model | {"source_query": question}
        made = call(http, "POST", bank_path(settings.bank, "/mental-models"), json=body)
        if not as_json:
            say_notices(made)
        wait_for_jobs(http, settings.bank)
        _show(call(http, "GET", _path(settings, made["id"])), as_json)


@mental_models.command()
@click.argument("name")
@bank_option
@json_option
@with_settings
def show(settings: Settings, name: str, as_json: bool) -> None:
    """Show the latest answer of NAME."""
    with connected(settings) as http:
        _show(call(http, "GET", _path(settings, name)), as_json)


@mental_models.command()
@click.argument("name")
@bank_option
@json_option
@with_settings
def refresh(settings: Settings, name: str, as_json: bool) -> None:
    """Rewrite NAME now, and show it."""
    with connected(settings) as http:
        call(http, "POST", _path(settings, name, "/refresh"))
        wait_for_jobs(http, settings.bank)
        _show(call(http, "GET", _path(settings, name)), as_json)


@mental_models.command()
@click.argument("name")
@bank_option
@json_option
@with_settings
def history(settings: Settings, name: str, as_json: bool) -> None:
    """Show the versions of NAME, newest first."""
    with connected(settings) as http:
        answer = call(http, "GET", _path(settings, name, "/history"))
    if as_json:
        say_json(answer)
    for version in [] if as_json else answer["items"]:
        say(f"Version {version['version']}, {version['created_at'][:16]}, {version['mode']}", bold=True)
        say(version["text"] + "\n")


@mental_models.command()
@click.argument("name")
@bank_option
@with_settings
def delete(settings: Settings, name: str) -> None:
    """Erase NAME and its versions."""
    with connected(settings) as http:
        call(http, "DELETE", _path(settings, name))
    say(f"Erased the mental model '{name}'.")
