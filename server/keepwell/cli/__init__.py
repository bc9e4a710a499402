"""The `keepwell` command. A command's module is imported only when it runs, as some must start at once."""

import importlib
from pathlib import Path
from typing import Any

import click

from keepwell import __version__
from keepwell.exceptions import KeepwellError

# Each command's module in this package, and its line in `keepwell --help`, which imports none of them.
COMMANDS = {
    "serve": ("serve", "Serve MCP, REST and the console."),
    "mcp": ("stdio", "Serve one bank over stdio."),
    "retain": ("memory", "Save a note, a document or a conversation."),
    "recall": ("memory", "Search memories."),
    "list": ("memory", "List memories, the last said first."),
    "reflect": ("memory", "Answer a question from memory, with citations."),
    "read": ("memory", "Print a record, with its evidence and history."),
    "revise": ("memory", "Overrule a belief."),
    "forget": ("memory", "Erase a record and all that was derived from it."),
    "brief": ("memory", "Show where work stood, what matters and what changed."),
    "banks": ("banks", "List, create, rename and delete banks."),
    "mental-models": ("mental_models", "Keep the answers to standing questions current."),
    "enrich": ("maintenance", "Have the LLM read what was stored without it."),
    "connect": ("connect", "Give an agent memory in this project."),
    "disconnect": ("connect", "Undo `connect`."),
    "service": ("service", "Keep one server running across reboots."),
    "capture": ("capture", "Pause, resume or check the capture of conversations."),
    "ingest": ("ingest", "Keep what matters from git history and past conversations."),
    "digests": ("digests", "Review, approve and undo what was kept from conversations."),
    "export": ("transfer", "Write a whole bank to a file."),
    "import": ("transfer", "Import notes, documents, conversations or an export."),
    "merge": ("transfer", "Copy all that one bank holds into another."),
    "purge": ("banks", "Forget every memory that meets all the conditions given."),
    "scan": ("banks", "Mask the secrets that a bank already holds."),
    "backup": ("database", "Copy the embedded database, with all banks and keys."),
    "restore": ("database", "Replace the embedded database with a backup."),
    "doctor": ("maintenance", "Say what is wrong and how to mend it."),
    "maintain": ("maintenance", "Retry, consolidate, relink and refresh now."),
    "reembed": ("database", "Make every vector anew with another embedding model."),
    "worker": ("serve", "Run jobs and maintenance, and serve nothing."),
    "keys": ("database", "Create, list and revoke access keys."),
    "audit": ("database", "Show who wrote, erased and changed keys, newest first."),
    "demo": ("banks", "Fill a bank with an invented project's story."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"{__name__}.{COMMANDS[cmd_name][0]}")
        return next(c for c in vars(module).values() if isinstance(c, click.Command) and c.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeepwellError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, name="keepwell", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="keepwell")
@click.option("--env-file", type=click.Path(path_type=Path), help="Read settings from this file.")
@click.option("--data-dir", type=click.Path(path_type=Path), help="Folder of the embedded database.")
def main(env_file: Path | None, data_dir: Path | None) -> None:
    """Long-term memory for AI agents."""
