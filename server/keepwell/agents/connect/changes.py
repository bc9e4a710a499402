"""Making and undoing connections."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from keepwell.agents.connect import places
from keepwell.agents.connect.files import Draft
from keepwell.agents.connect.ledger import Ledger
from keepwell.agents.connect.plan import Plan, hook_file
from keepwell.agents.hermes import install as hermes
from keepwell.agents.hooks.events import MOMENTS
from keepwell.agents.launch import connections_folder, saved_settings
from keepwell.agents.private_files import make_folder, write_json
from keepwell.agents.repository import bank_for
from keepwell.client.http import bank_path, call, http_client


def open_ledger() -> Ledger:
    return Ledger(connections_folder() / "ledger.json")


def chosen_bank(repository: str) -> str:
    """The bank that a repository is connected to. `repository` is the name that its bank has by default."""
    projects = (each for each in open_ledger().connections.values() if each["folder"])
    return next(
        (each["bank"] for each in projects if bank_for(Path(each["folder"])) == repository), repository
    )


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
            if plan.agent.name in MOMENTS:
                write_json(hook_file(plan.name), plan.connection._asdict())
            if plan.agent.name == "hermes":
                hermes.install(places.hermes(), url=url, bank=plan.bank)
        return ledger.pending()


def disconnect(names: set[str]) -> list[Draft]:
    with _locked() as ledger:
        homes = [Path(home) for name in names if (home := ledger.connections[name].get("plugin"))]
        _without(ledger, names)
        for home in homes:
            hermes.uninstall(home)
            with suppress(OSError):
                (home / "plugins").rmdir()
        ledger.save()
        for name in names:
            hook_file(name).unlink(missing_ok=True)
            saved_settings(name).unlink(missing_ok=True)
        return ledger.pending()


def link(plan: Plan, url: str) -> None:
    with http_client(url, plan.choices.settings.key) as http:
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
            "approve": plan.choices.approve,
            "plugin": str(places.hermes()) if plan.agent.name == "hermes" else None,
        }
    return ledger


def _without(ledger: Ledger, names: set[str]) -> Ledger:
    ledger.undo(names)
    ledger.connections = {name: details for name, details in ledger.connections.items() if name not in names}
    return ledger
