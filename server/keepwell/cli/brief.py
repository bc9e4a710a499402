"""The `brief` command."""

from typing import Any

import click

from keepwell.cli.options import bank_option, connected, json_option, say, say_json, with_settings
from keepwell.client.http import bank_path, call
from keepwell.settings import Settings

TITLES = {
    "warnings": "Warnings",
    "directives": "Directives",
    "constraints": "Constraints",
    "pinned": "Pinned",
    "changes": "What changed",
    "conflicts": "Open conflicts",
    "salient": "Lately",
}


@click.command()
@click.option("--since", help="List what was stored after this time.")
@click.option("--max-tokens", type=int, help="Bound on the answer.")
@bank_option
@json_option
@with_settings
def brief(settings: Settings, as_json: bool, **query: Any) -> None:
    """Show what matters and what changed."""
    with connected(settings) as http:
        answer = call(http, "GET", bank_path(settings.bank, "/brief"), params=query)
    if as_json:
        return say_json(answer)
    for section, title in TITLES.items():
        if section in answer:
            say(title, bold=True)
            say("".join(f"- {_line(entry)}\n" for entry in answer[section]))
    for model in answer.get("mental_models", []):
        say(f"{model['name']}{' (stale)' if model.get('stale') else ''} [{model['id']}]", bold=True)
        say(model.get("text", "Read it for more." if model.get("cut") else "Nothing yet.") + "\n")
    return say(answer["note"], dim=True) if "note" in answer else None


def _line(entry: dict[str, Any] | str) -> str:
    if isinstance(entry, str):
        return entry
    details = ", ".join(entry[field] for field in ("status", "date", "bank") if field in entry)
    line = f"{entry['text']} ({details}) [{entry['id']}]" if details else f"{entry['text']} [{entry['id']}]"
    others = [f"now: {_line(entry['superseded_by'])}"] if "superseded_by" in entry else []
    others += [f"against: {_line(rival)}" for rival in entry.get("conflicts_with", [])]
    others += [f"later: {_line(later)}" for later in entry.get("later", [])]
    return "\n  ".join([line, *others])
