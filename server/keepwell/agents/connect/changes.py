"""Making and undoing connections."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from keepwell.agents import brief_file, homes
from keepwell.agents.connect.ledger import Draft, Ledger
from keepwell.agents.connect.plan import Plan, open_ledger
from keepwell.agents.hermes import install as hermes
from keepwell.agents.hermes.plugin.private_files import make_folder, write_json
from keepwell.agents.hooks import background
from keepwell.agents.local_server import connection_file, connections_folder, saved_settings
from keepwell.client.http import Http, bank_path, call


def drafts_to_connect(plans: Sequence[Plan]) -> list[Draft]:
    """What would be written. Raises if any file cannot take its change."""
    return _with(open_ledger(), plans).pending()


def drafts_to_disconnect(names: set[str]) -> list[Draft]:
    return _without(open_ledger(), names).pending()


def connect(plans: Sequence[Plan], url: str) -> list[Draft]:
    with _locked() as ledger:
        _with(ledger, plans).save()
        for plan in plans:
            saved_settings(plan.name).unlink(missing_ok=True)
            plan.launch.save()
            write_json(connection_file(plan.name), plan.connection._asdict())
            if plan.agent.name == "hermes":
                hermes.install(
                    homes.hermes(), url=url, bank=plan.bank, data_dir=plan.choices.settings.data_dir
                )
        return ledger.pending()


def disconnect(names: set[str]) -> list[Draft]:
    with _locked() as ledger:
        plugins = _hermes_homes(ledger, names)
        _without(ledger, names)
        for home in plugins:
            hermes.uninstall(home)
            with suppress(OSError):
                (home / "plugins").rmdir()
        ledger.save()
        for name in names:
            connection_file(name).unlink(missing_ok=True)
            saved_settings(name).unlink(missing_ok=True)
            brief_file.path_for(connection_file(name)).unlink(missing_ok=True)
        return ledger.pending()


def undelivered(names: set[str]) -> list[Path]:
    """Deliver what these connections have captured, where that is possible. Gives what still waits."""
    waiting = [path for name in names for path in background.undelivered(connection_file(name))]
    return waiting + [
        path for home in _hermes_homes(open_ledger(), names) for path in hermes.undelivered(home)
    ]


def _hermes_homes(ledger: Ledger, names: set[str]) -> list[Path]:
    plugins = (ledger.connections[name].get("plugin") for name in names)
    return [Path(home) for home in plugins if home]


def link(plan: Plan, url: str) -> None:
    with Http(url, plan.choices.settings.api_key) as http:
        call(http, "PUT", bank_path(plan.bank, f"/links/{plan.linked}"))


@contextmanager
def _locked() -> Iterator[Ledger]:
    make_folder(connections_folder())
    with FileLock(connections_folder() / "ledger.lock"):
        yield open_ledger()


def _with(ledger: Ledger, plans: Sequence[Plan]) -> Ledger:
    for plan in plans:
        ledger.apply(plan.name, plan.edits)
        ledger.connections[plan.name] = {
            "agent": plan.agent.name,
            "folder": str(plan.folder) if plan.folder else None,
            "bank": plan.bank,
            "repository": plan.connection.repository,
            "approve": plan.choices.approve,
            "plugin": str(homes.hermes()) if plan.agent.name == "hermes" else None,
        }
    return ledger


def _without(ledger: Ledger, names: set[str]) -> Ledger:
    ledger.undo(names)
    ledger.connections = {name: details for name, details in ledger.connections.items() if name not in names}
    return ledger
