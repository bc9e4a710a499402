"""The tools, as commands."""

import sys
from contextlib import nullcontext
from typing import Any

import click

from keepwell.cli.options import (
    Command,
    bank_option,
    connected,
    dry_run_option,
    encoding_option,
    json_option,
    say,
    say_erased,
    say_json,
    say_notices,
    with_settings,
)
from keepwell.cli.progress import showing_time, wait_for_jobs
from keepwell.client.http import bank_path, call, segment
from keepwell.settings import Settings
from keepwell.text.decoding import decode

ACTIONS = ("correct", "retract", "confirm", "restore", "pin", "unpin", "supersede", "separate", "done")
PROGRESS_FROM = 50_000  # characters

tag_option = click.option("--tag", "tags", multiple=True, help="A tag; may be repeated.")
budget_option = click.option("--budget", type=click.Choice(["low", "mid", "high"]), help="Default: mid.")
tokens_option = click.option("--max-tokens", type=int, help="Bound on the answer.")


def _ask(settings: Settings, method: str, path: str, **options: Any) -> Any:
    with connected(settings) as http:
        return call(http, method, bank_path(settings.bank, path), **options)


def _say_changes(answer: dict[str, Any]) -> None:
    for field, label in (
        ("superseded", "Superseded"),
        ("conflicts", "Conflicts with"),
        ("may_outdate", "May outdate"),
        ("restored", "Restored"),
    ):
        for belief in answer.get(field, []):
            say(f"{label}: {belief['text']} [{belief['id']}]")
    if answer.get("may_outdate"):
        say("If one no longer holds: keepwell revise ID supersede. If both hold: ID separate.", dim=True)
    say_notices(answer)


@click.command()
@click.argument("content", default="-")
@click.option("--context", help="Where it came from.")
@click.option("--timestamp", help="When it was said. Default: now.")
@tag_option
@click.option("--document-id", help="The document that it belongs to.")
@click.option("--append", is_flag=True, help="Add to the document instead of replacing it.")
@click.option("--kind", help="fact, decision, preference, constraint, failure, event, take, todo or handoff.")
@click.option("--branch", help="For a handoff: the git branch that the work is on.")
@click.option("--replaces", multiple=True, help="Id of what this makes outdated.")
@encoding_option
@click.option("--wait", is_flag=True, help="Return only when the background work is done.")
@bank_option
@json_option
@with_settings
def retain(
    settings: Settings,
    content: str,
    encoding: str | None,
    append: bool,
    wait: bool,
    as_json: bool,
    **item: Any,
) -> None:
    """Save CONTENT, or standard input."""
    item["content"] = _standard_input(encoding) if content == "-" else content
    item["update_mode"] = "append" if append else None
    with connected(settings) as http:
        size = len(item["content"])
        with showing_time(f"Storing {size:,} characters") if size > PROGRESS_FROM else nullcontext():
            answer = call(http, "POST", bank_path(settings.bank, "/memories"), json={"items": [item]})
        if wait:
            wait_for_jobs(http, settings.bank)
    if as_json:
        return say_json(answer)
    say(
        f"{'Stored' if answer['status'] == 'stored' else 'Already stored'}: {', '.join(answer['memory_ids'])}"
    )
    return _say_changes(answer)


def _standard_input(encoding: str | None) -> str:
    decoded = decode(sys.stdin.buffer.read(), "Standard input", encoding)
    if decoded.remark:
        say(decoded.remark, err=True)
    return decoded.text


def _filters(command: Command) -> Command:
    options = (
        click.option(
            "--type", "types", multiple=True, help="world, experience or observation; may be repeated."
        ),
        click.option("--kind", "kinds", multiple=True, help="Only this kind; may be repeated."),
        tag_option,
        click.option("--tags-match", help="any, all, any_strict, all_strict or exact."),
        click.option("--as-of", help="Answer with what held at this time."),
        click.option("--after", help="Only what was said from this time on."),
        click.option("--before", help="Only what was said before this time."),
        click.option("--cursor", help="Go on with a list from where it stopped."),
    )
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@click.argument("query", required=False)
@click.option("--limit", default=10, show_default=True, help="Most results.")
@tokens_option
@budget_option
@_filters
@bank_option
@json_option
@with_settings
def recall(settings: Settings, as_json: bool, **search: Any) -> None:
    """Search for QUERY, or list without one."""
    _say_results(_ask(settings, "POST", "/memories/recall", json=search), as_json)


@click.command("list")
@click.option("--limit", default=20, show_default=True, help="Most results, up to 200.")
@_filters
@bank_option
@json_option
@with_settings
def list_memories(settings: Settings, as_json: bool, **wanted: Any) -> None:
    """List memories, the last said first."""
    _say_results(_ask(settings, "POST", "/memories/recall", json=wanted | {"max_tokens": 10**8}), as_json)


def _say_results(answer: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return say_json(answer)
    for result in answer["results"]:
        status = result.get("todo") or result.get("status", "active")
        say(result["text"] if status == "active" else f"({status}) {result['text']}")
        proofs = f"{result['proof_count']} proofs" if result.get("proof_count", 0) > 1 else None
        is_listed = result["why"] == "listed"
        details = (
            result["id"],
            result["date"],
            result["kind"] if is_listed else f"score {result['score']:.2f}",
            proofs,
            None if is_listed else result["why"],
            result.get("hint"),
        )
        say("  " + " | ".join(filter(None, details)), dim=True)
        for claim in result.get("outdated", []):
            say(f"  No longer true: {claim}")
        for later in result.get("later", []):
            say(f"  Later ({later['date']}): {later['text']} [{later['id']}]")
    if "next_cursor" in answer:
        return say(f"More follow: repeat this with --cursor {answer['next_cursor']}", dim=True)
    return _say_changes(answer)


@click.command()
@click.argument("query")
@click.option("--context", help="Why you ask.")
@tokens_option
@budget_option
@tag_option
@bank_option
@json_option
@with_settings
def reflect(settings: Settings, as_json: bool, **request: Any) -> None:
    """Answer QUERY from memory, with citations."""
    answer = _ask(settings, "POST", "/reflect", json=request)
    if as_json:
        return say_json(answer)
    say(answer["text"])
    return _say_changes(answer)


@click.command()
@click.argument("record", metavar="ID")
@bank_option
@with_settings
def read(settings: Settings, record: str) -> None:
    """Print a record, with its evidence and history, as JSON."""
    say_json(_ask(settings, "GET", f"/records/{segment(record)}", params={"max_tokens": 10**8}))


@click.command()
@click.argument("id")
@click.argument("action", type=click.Choice(ACTIONS))
@click.argument("content", required=False)
@click.option("--other", metavar="ID", help="The later note, where there are several to choose from.")
@click.option("--reason", help="Why; kept in the history.")
@bank_option
@json_option
@with_settings
def revise(settings: Settings, as_json: bool, **request: Any) -> None:
    """Overrule a belief. `correct` takes the right statement as CONTENT.

    `supersede` ends it in favour of a later note, and `separate` says that both hold.
    `done` closes a to-do.
    """
    given = {name: value for name, value in request.items() if value is not None}
    answer = _ask(settings, "POST", "/revise", json=given)
    if as_json:
        return say_json(answer)
    if "status" in answer:
        state = answer.get("todo", answer["status"]) + ", pinned" * answer.get("pinned", False)
        say(f"Now {state}: {answer['text']} [{answer['id']}]")
    return _say_changes(answer)


@click.command()
@click.argument("record", metavar="ID")
@dry_run_option
@bank_option
@json_option
@with_settings
def forget(settings: Settings, record: str, dry_run: bool, as_json: bool) -> None:
    """Erase a record and all that was derived from it."""
    answer = _ask(settings, "DELETE", f"/memories/{segment(record)}", params={"dry_run": dry_run})
    return say_json(answer) if as_json else say_erased(answer, dry_run)


BRIEF_TITLES = {
    "warnings": "Warnings",
    "handoff": "Where work stood",
    "constraints": "Constraints",
    "pinned": "Pinned",
    "directives": "Directives",
    "todos": "Open to-dos",
    "changes": "What changed",
    "conflicts": "Open conflicts",
    "salient": "Lately",
}


@click.command()
@click.option("--since", help="List what was stored after this time.")
@click.option("--branch", help="The git branch whose handoff leads. Default: that of the newest.")
@click.option("--max-tokens", type=int, help="Bound on the answer.")
@bank_option
@json_option
@with_settings
def brief(settings: Settings, as_json: bool, **query: Any) -> None:
    """Show where work stood, what matters and what changed."""
    with connected(settings) as http:
        answer = call(http, "GET", bank_path(settings.bank, "/brief"), params=query)
    if as_json:
        return say_json(answer)
    for section, title in BRIEF_TITLES.items():
        if section in answer:
            say(title, bold=True)
            say("".join(f"- {_brief_line(entry)}\n" for entry in answer[section]))
    for model in answer.get("mental_models", []):
        say(f"{model['name']}{' (stale)' if model.get('stale') else ''} [{model['id']}]", bold=True)
        say(model.get("text", "Read it for more." if model.get("cut") else "Nothing yet.") + "\n")
    return say(answer["note"], dim=True) if "note" in answer else None


def _brief_line(entry: dict[str, Any] | str) -> str:
    if isinstance(entry, str):
        return entry
    details = ", ".join(
        entry[field] for field in ("status", "todo", "date", "branch", "agent", "bank") if field in entry
    )
    text = entry["text"].replace("\n", "\n  ")
    line = f"{text} ({details}) [{entry['id']}]" if details else f"{text} [{entry['id']}]"
    others = [f"now: {_brief_line(entry['superseded_by'])}"] if "superseded_by" in entry else []
    others += [f"against: {_brief_line(rival)}" for rival in entry.get("conflicts_with", [])]
    others += [f"later: {_brief_line(later)}" for later in entry.get("later", [])]
    return "\n  ".join([line, *others])
