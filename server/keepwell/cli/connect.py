"""Commands that plug Keepwell into an agent, and take it out."""

import difflib
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import click

from keepwell.agents import brief_file, homes
from keepwell.agents.connect import changes
from keepwell.agents.connect.catalog import AGENTS, READ_ONLY, Agent, aider_command, aiders_own_commands
from keepwell.agents.connect.claude_memory import memory_folder
from keepwell.agents.connect.ledger import Draft
from keepwell.agents.connect.plan import Choices, Plan, open_ledger, project_at
from keepwell.agents.hermes import install as hermes
from keepwell.agents.hermes.plugin.private_files import read_json
from keepwell.agents.local_server import connection_file, connection_name, ensure_server
from keepwell.agents.stdio import IDLE_SECONDS, try_recall
from keepwell.cli.options import force_option, given_env_file, say, with_settings
from keepwell.client.address import find_server
from keepwell.exceptions import Forbidden, InvalidInput, NotFound, Unavailable
from keepwell.settings import Settings
from keepwell.text.plurals import count

_agents = click.argument("names", metavar="AGENT...", nargs=-1, type=click.Choice([*AGENTS, "all"]))
_everywhere = click.option("--global", "everywhere", is_flag=True, help="For every folder, not this project.")
_dry_run = click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")


@click.command(epilog=f"Agents: {', '.join(AGENTS)}; or `all` for those that are installed.")
@_agents
@click.option("--bank", "-b", "chosen", help="The bank. Default: one named after the repository.")
@click.option(
    "--personal", metavar="BANK", help="Your own bank, which this one also reads. Default: personal."
)
@click.option("--link/--no-link", default=True, help="Whether to link the bank to your own.")
@click.option(
    "--approve/--no-approve", default=None, help="Let the read-only tools run unasked. Default: ask."
)
@click.option(
    "--ingest/--no-ingest",
    default=None,
    help="Take in new commits and changed instruction files when a conversation starts. Default: ask.",
)
@_everywhere
@_dry_run
@force_option
@with_settings
def connect(
    settings: Settings,
    names: tuple[str, ...],
    chosen: str | None,
    personal: str | None,
    link: bool,
    approve: bool | None,
    ingest: bool | None,
    everywhere: bool,
    dry_run: bool,
    force: bool,
) -> None:
    """Give an agent memory in this project. With no agent, list the connections."""
    if not names:
        return _list_connections()
    folder = None if everywhere else project_at(Path.cwd())
    choices = Choices(settings, given_env_file(), folder, chosen, personal, link)
    plans = _approved([Plan(agent, choices) for agent in _wanted(names)], approve, ask=not dry_run)
    plans = _ingesting(plans, ingest, ask=not dry_run)
    drafts = changes.drafts_to_connect(plans)
    if _has_hermes(plans) and not force:
        hermes.protect(homes.hermes())
    if dry_run:
        _describe(plans)
        return _show_changes(drafts, [f"Would install the plugin in {homes.hermes()}"] * _has_hermes(plans))
    if not (settings.url or find_server(settings)):
        say("Starting the server. The first start downloads its models.", dim=True)
    url = ensure_server(settings, IDLE_SECONDS)
    plans = [_linked(plan, url) for plan in plans]
    _describe(plans)
    earlier = set(open_ledger().connections)
    _list_files(changes.connect(plans, url))
    for plan in {plan.bank: plan for plan in plans}.values():
        try_recall(plan.relay, plan.folder or Path.home())
        say(f"Test call: recall answered from bank '{plan.bank}'.", fg="green")
    for plan in plans:
        if not plan.agent.has_mcp:
            brief_file.refresh(connection_file(plan.name), plan.folder or Path.home())
        if plan.agent.name == "claude-code":
            _offer_claudes_notes(plan, ask=plan.name not in earlier and sys.stdin.isatty())
    return _advise(plans, url)


@click.command()
@_agents
@_everywhere
@_dry_run
@click.option("--force", is_flag=True, help="Discard captures that cannot be delivered.")
def disconnect(names: tuple[str, ...], everywhere: bool, dry_run: bool, force: bool) -> None:
    """Undo `connect`. The memories stay."""
    if not names:
        raise click.UsageError("Name an agent, or `all`.")
    folder = None if everywhere else project_at(Path.cwd())
    agents = AGENTS.values() if "all" in names else [AGENTS[name] for name in names]
    wanted = {connection_name(agent.name, folder if agent.has_projects else None) for agent in agents}
    found = wanted & set(open_ledger().connections)
    if not found:
        say("There is no such connection here. `keepwell connect` lists them all.")
    elif dry_run:
        _show_changes(
            changes.drafts_to_disconnect(found), ["Would remove Hermes's plugin"] * ("hermes" in found)
        )
    else:
        waiting = changes.undelivered(found)
        if waiting and not force:
            raise Unavailable(
                f"The server has not taken {count(len(waiting), 'capture')} yet, so nothing was disconnected. "
                "Try again when it answers, or discard what is waiting with --force."
            )
        _list_files(changes.disconnect(found))
        for path in waiting:
            path.unlink(missing_ok=True)
        say("Disconnected. The memories are still in their bank.")


def _wanted(names: tuple[str, ...]) -> list[Agent]:
    agents = [a for a in AGENTS.values() if a.name in names or ("all" in names and a.is_installed())]
    if not agents:
        raise NotFound(f"No installed agent was found. Name one: {', '.join(AGENTS)}.")
    return agents


def _approved(plans: list[Plan], approve: bool | None, ask: bool) -> list[Plan]:
    """Without an answer, each connection keeps what was chosen for it before."""
    earlier = open_ledger().connections
    before = {plan.name: earlier.get(plan.name, {}).get("approve", False) for plan in plans}
    undecided = any(plan.agent.asks_first and not before[plan.name] for plan in plans)
    if approve is None and undecided and ask and sys.stdin.isatty():
        approve = click.confirm(f"Let the read-only tools ({', '.join(READ_ONLY)}) run without asking?", True)
    return [
        Plan(plan.agent, replace(plan.choices, approve=before[plan.name] if approve is None else approve))
        for plan in plans
    ]


def _ingesting(plans: list[Plan], ingest: bool | None, ask: bool) -> list[Plan]:
    """Without an answer, each connection keeps what was chosen for it before."""
    able = [plan for plan in plans if plan.can_ingest]
    if ingest and not able:
        raise InvalidInput(
            "--ingest needs Claude Code, Codex or Cursor, connected in a git repository without --global. "
            "Leave it out, and run `keepwell ingest git` when you want."
        )
    before = {plan.name: read_json(connection_file(plan.name)).get("ingest", False) for plan in plans}
    if ingest is None and not all(before[plan.name] for plan in able) and ask and sys.stdin.isatty():
        ingest = click.confirm(
            "Keep the bank up to date with this repository's commits and instruction files?", True
        )
    return [
        Plan(plan.agent, replace(plan.choices, ingest=before[plan.name] if ingest is None else ingest))
        for plan in plans
    ]


def _linked(plan: Plan, url: str) -> Plan:
    try:
        if plan.linked:
            changes.link(plan, url)
    except (Forbidden, InvalidInput) as error:
        say(f"Bank '{plan.bank}' was not linked to '{plan.linked}'. {error}", fg="yellow")
        return Plan(plan.agent, replace(plan.choices, link=False))
    return plan


def _offer_claudes_notes(plan: Plan, ask: bool) -> None:
    notes = memory_folder(plan.folder) if plan.folder else None
    if not notes:
        return
    arguments = ("import", str(notes), "--bank", plan.bank)
    is_local = not plan.choices.settings.url
    say("Claude Code has notes of its own about this project.")
    if ask and is_local and click.confirm(f"Import {notes}?", default=True):
        subprocess.run(plan.launch.command(*arguments), check=False)
    else:
        place = "" if is_local else " where the server's database can be reached"
        say(f"  To bring them in, run this{place}: {shlex.join(['keepwell', *arguments])}")


def _has_hermes(plans: list[Plan]) -> bool:
    return any(plan.agent.name == "hermes" for plan in plans)


def _describe(plans: list[Plan]) -> None:
    earlier = open_ledger().connections
    for plan in plans:
        link = f", which also reads '{plan.linked}'" if plan.linked else ""
        say(f"{plan.agent.title} in {plan.folder or 'every folder'}: bank '{plan.bank}'{link}", bold=True)
        before = earlier.get(plan.name, {}).get("bank", plan.bank)
        if before != plan.bank:
            say(f"  It was '{before}', whose memories `keepwell merge` can bring over.", fg="yellow")
        for path in plan.tracked:
            say(f"  Git tracks {path}, which gets paths of this machine. Do not commit those.", fg="yellow")


def _advise(plans: list[Plan], url: str) -> None:
    for plan in plans:
        say(f"{plan.agent.title}: {plan.agent.advice}")
        own_commands = plan.agent.name == "aider" and aiders_own_commands(plan.folder)
        if own_commands:
            say(
                f"  Aider loads your {own_commands}. Add this line to it, or the brief is never renewed:",
                fg="yellow",
            )
            say(f"  {aider_command(connection_file(plan.name))}")
    if any(plan.agent.asks_first and not plan.choices.approve for plan in plans):
        say("To let the read-only tools run without asking, run this again with --approve.")
    if any(plan.connection.ingest for plan in plans):
        say("New commits and changed instruction files are taken in when a conversation starts.")
    elif any(plan.can_ingest for plan in plans):
        say("To have commits and instruction files taken in as well, run this again with --ingest.")
    launch = plans[0].launch
    if launch.saved is not None and launch.env_file:
        say(f"Your KEEPWELL_ variables were saved for the agent in {launch.env_file.parent}.")
    if _has_hermes(plans) and not plans[0].choices.settings.url:
        fixed = url.endswith(f":{plans[0].choices.settings.port}")
        remedy = "" if fixed else " That port may change: set KEEPWELL_PORT to a free one, and connect again."
        say(f"Hermes's plugin calls {url}.{remedy}", fg=None if fixed else "yellow")


def _list_connections() -> None:
    connections = open_ledger().connections.values()
    for each in connections:
        say(f"{each['agent']:12} {each['bank']:28} {each['folder'] or 'every folder'}")
    if not connections:
        say(f"Nothing is connected. Name an agent ({', '.join(AGENTS)}), or `all`.")


def _list_files(drafts: list[Draft]) -> None:
    for draft in drafts:
        verb = "removed" if not draft.exists else "created" if draft.original is None else "changed"
        say(f"  {verb} {draft.path}")


def _show_changes(drafts: list[Draft], others: list[str]) -> None:
    for draft in drafts:
        say(f"Would {'write' if draft.exists else 'remove'} {draft.path}", bold=True)
        if draft.path.name != ".env":  # It holds keys.
            before = Draft.open(draft.path).text.splitlines()
            for line in list(difflib.unified_diff(before, draft.text.splitlines(), n=0, lineterm=""))[2:]:
                say(f"  {line}", fg={"+": "green", "-": "red"}.get(line[0]))
    say("\n".join([*others, "Nothing was changed."]))
