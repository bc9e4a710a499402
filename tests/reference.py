"""What is generated from the code: docs/reference.md and the list of the public surface. `make reference` writes both."""

import inspect
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path

import click

import keepwell
from keepwell.cli import main
from keepwell.settings import PREFIX, SETTINGS
from keepwell.web.rest import all_endpoints
from keepwell.web.tools import INTENTS

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "docs/reference.md"
SURFACE = ROOT / "tests/surface.txt"
SHARED_OPTIONS = ("env_file", "data_dir")

INTRODUCTION = """\
# Settings and commands

`make reference` generates this page.

## Settings

A flag wins over a `KEEPWELL_*` variable, and that over the settings file: `settings.env` in the user's config folder
(`~/.config/keepwell` on Linux), or the one named by `--env-file`. A file in the working directory is never read.
An unknown setting is refused with the nearest name.

| Setting | Default | Meaning |
|---|---|---|"""


def commands(group: click.Group = main, path: str = "keepwell") -> Iterator[tuple[str, click.Command]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield from (
            commands(command, f"{path} {name}")
            if isinstance(command, click.Group)
            else [(f"{path} {name}", command)]
        )


def _options(command: click.Command) -> list[click.Option]:
    return [option for option in command.params if isinstance(option, click.Option) and not option.hidden]


def _records(command: click.Command) -> list[tuple[str, str]]:
    """The flags and the meaning of each option."""
    context = click.Context(command)
    return [each.get_help_record(context) for each in _options(command) if each.name not in SHARED_OPTIONS]


def _shared(records: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """For each flag, the meaning that most commands give it, if several do."""
    usual: dict[str, tuple[str, str]] = {}
    for record, uses in Counter(records).most_common():
        if uses > 1:
            usual.setdefault(record[0].split()[0], record)
    return list(usual.values())


def _option_line(record: tuple[str, str]) -> str:
    return f"- `{record[0]}` {record[1]}".rstrip()


def reference() -> str:
    lines = [INTRODUCTION]
    for name, field in SETTINGS.items():
        default = (
            "the platform's"
            if field.default is MISSING
            else ""
            if field.default in (None, ())
            else f"`{field.default}`"
        )
        lines.append(f"| `{PREFIX}{name.upper()}` | {default} | {field.metadata['meaning']} |")
    records = {path: _records(command) for path, command in commands()}
    shared = _shared(record for each in records.values() for record in each)
    lines += ["", "## Shared options", "", "Commands that use a store take `--env-file` and `--data-dir`."]
    lines += ["", *map(_option_line, shared), "", "## Commands"]
    for path, command in commands():
        usage = " ".join([path, *command.collect_usage_pieces(click.Context(command))[1:]])
        lines += ["", f"### `{usage}`", "", inspect.cleandoc(command.help).replace("\b\n", "")]
        names = [re.search(r"--[\w-]+", record[0])[0] for record in records[path] if record in shared]
        own = [_option_line(record) for record in records[path] if record not in shared]
        if names:
            lines.append(f"Shared options: {', '.join(f'`{name}`' for name in names)}.")
        if own:
            lines += ["", *own]
    return "\n".join(lines) + "\n"


def _python(name: str, value) -> Iterator[str]:
    yield name
    if is_dataclass(value):
        yield from (f"{name}.{field.name}" for field in fields(value))
    elif inspect.isfunction(value):
        yield from (
            f"{name}({parameter})" for parameter in inspect.signature(value).parameters if parameter != "self"
        )
    elif inspect.isclass(value):
        for member, function in vars(value).items():
            if inspect.isfunction(function) and (member == "__init__" or not member.startswith("_")):
                yield from _python(f"{name}.{member}", function)


def surface() -> list[str]:
    def arguments(model) -> list[str]:
        return [
            (field.alias or name) + "*" * field.is_required() for name, field in model.model_fields.items()
        ]

    lines = [f"setting {PREFIX}{name.upper()}" for name in SETTINGS]
    for intent in INTENTS:
        lines += [f"tool {intent.name} {argument}" for argument in arguments(intent.arguments)]
    for endpoint in all_endpoints():
        route = f"route {endpoint.method} {endpoint.path}"
        lines += [route, *(f"{route} {argument}" for argument in arguments(endpoint.arguments))]
    for path, command in commands():
        lines += [
            path,
            *(
                f"{path} {flag}"
                for option in _options(command)
                for flag in option.opts + option.secondary_opts
            ),
        ]
    lines += [
        f"python {line}" for name in keepwell.__all__ for line in _python(name, getattr(keepwell, name))
    ]
    return sorted(set(lines))


if __name__ == "__main__":
    REFERENCE.write_text(reference())
    # Lines are only ever added, so that taking something away fails the test.
    SURFACE.write_text("\n".join(sorted({*SURFACE.read_text().splitlines(), *surface()})) + "\n")
