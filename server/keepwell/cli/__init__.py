"""The `keepwell` command. A command's module is imported only when it runs, as some must start at once."""

import importlib
from pathlib import Path
from typing import Any

import click

from keepwell import __version__
from keepwell.exceptions import KeepwellError

# Command: module in this package, which has a command of that name.
COMMANDS = {
    "serve": "serve",
    "mcp": "serve",
    "retain": "memory",
    "recall": "memory",
    "list": "memory",
    "reflect": "memory",
    "read": "memory",
    "revise": "memory",
    "forget": "memory",
    "brief": "memory",
    "banks": "banks",
    "mental-models": "mental_models",
    "enrich": "maintenance",
    "connect": "connect",
    "disconnect": "connect",
    "service": "service",
    "capture": "capture",
    "ingest": "ingest",
    "digests": "digests",
    "export": "transfer",
    "import": "transfer",
    "merge": "transfer",
    "purge": "banks",
    "scan": "banks",
    "backup": "database",
    "restore": "database",
    "doctor": "maintenance",
    "maintain": "maintenance",
    "reembed": "database",
    "worker": "serve",
    "keys": "database",
    "audit": "database",
    "demo": "banks",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"{__name__}.{COMMANDS[cmd_name]}")
        return next(c for c in vars(module).values() if isinstance(c, click.Command) and c.name == cmd_name)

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
