"""One agent's connection: its bank, and the changes that make it."""

import getpass
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from keepwell.agents.connect.catalog import Agent, Wiring
from keepwell.agents.connect.ledger import Edit, Ledger
from keepwell.agents.hooks.connection import Connection
from keepwell.agents.hooks.events import MOMENTS
from keepwell.agents.local_server import (
    Launch,
    connection_file,
    connection_name,
    connections_folder,
    launch_for,
)
from keepwell.agents.repository import bank_for, bank_without_remote, git, is_tracked, root_of
from keepwell.client.address import address_file
from keepwell.exceptions import InvalidInput
from keepwell.settings import Settings
from keepwell.text.bank_names import check_bank_name

PERSONAL = "personal"


@dataclass(frozen=True)
class Choices:
    settings: Settings
    env_file: Path | None
    folder: Path | None
    bank: str | None = None
    personal: str | None = None
    link: bool = True
    approve: bool = False
    ingest: bool = False


def project_at(folder: Path) -> Path | None:
    """The repository, or else the folder itself. The home folder is no project, even under git."""
    home, folder = Path.home().resolve(), folder.resolve()
    root = root_of(folder)
    project = root if root and root != home else folder
    return None if home.is_relative_to(project) else project


@dataclass(frozen=True)
class Plan:
    agent: Agent
    choices: Choices

    @property
    def folder(self) -> Path | None:
        return self.choices.folder if self.agent.has_projects else None

    @property
    def name(self) -> str:
        return connection_name(self.agent.name, self.folder)

    @cached_property
    def bank(self) -> str:
        return check_bank_name(self.choices.bank or self._usual_bank())

    @property
    def linked(self) -> str | None:
        # Others may use the same bank on a server that is named by URL, and would read through the link.
        wanted = self.choices.link and (self.choices.personal or not self.choices.settings.url)
        return self._personal if wanted and self._personal.lower() != self.bank.lower() else None

    @cached_property
    def launch(self) -> Launch:
        return launch_for(self.choices.settings, self.choices.env_file, self.name)

    @property
    def relay(self) -> list[str]:
        follows_project = self.folder is None and self.agent.starts_in_project
        connection = ["--connection", str(connection_file(self.name))] if follows_project else []
        return self.launch.command("mcp", "--bank", self.bank, *connection)

    @cached_property
    def edits(self) -> list[Edit]:
        key, approve = self.choices.settings.api_key, self.choices.approve
        edits = list(
            self.agent.edits(
                Wiring(self.folder, self.linked, self.relay, connection_file(self.name), key, approve)
            )
        )
        return edits + list(self._exclusions(edits))

    @property
    def tracked(self) -> list[Path]:
        """Files under git that get this machine's paths."""
        paths = self._in_project(self.edits)
        return [path for path in paths if path.suffix not in (".md", ".mdc") and self._is_tracked(path)]

    @property
    def connection(self) -> Connection:
        settings, env_file = self.choices.settings, self.launch.env_file
        return Connection(
            path=str(connection_file(self.name)),
            agent=self.agent.name,
            bank=self.bank,
            folder=str(self.folder) if self.folder else None,
            data_dir=str(settings.data_dir),
            env_file=str(env_file) if env_file else None,
            address_file=str(address_file(settings)),
            store=settings.store_id,
            url=settings.url,
            key=settings.api_key,
            repository=bank_for(self.folder) if self.folder else None,
            ingest=self.choices.ingest and self.can_ingest,
        )

    @property
    def can_ingest(self) -> bool:
        """It takes a repository, and a hook that runs at the start of a conversation."""
        return bool(self.folder and self.agent.name in MOMENTS and root_of(self.folder))

    @property
    def _personal(self) -> str:
        if self.choices.personal or not self.choices.settings.url:
            return check_bank_name(self.choices.personal or PERSONAL)
        return _personal_on_shared_server()

    def _usual_bank(self) -> str:
        """Connecting again keeps the bank, unless the folder now holds another repository."""
        connections = open_ledger().connections
        earlier = connections.get(self.name)
        if not self.folder:
            # The default personal bank is not kept, since its name depends on whether the server is shared.
            bank: str = earlier["bank"] if earlier else PERSONAL
            is_default = bank in (PERSONAL, _personal_on_shared_server())
            return self._personal if is_default or self.choices.personal else bank
        repository = bank_for(self.folder)
        if earlier and earlier.get("repository") in (None, repository, bank_without_remote(self.folder)):
            return str(earlier["bank"])
        # The repository may have been connected elsewhere before it had a remote.
        for other in connections.values():
            folder = other["folder"] and Path(other["folder"])
            if folder and other["bank"] == bank_without_remote(folder) and bank_for(folder) == repository:
                return str(other["bank"])
        return repository

    def _in_project(self, edits: list[Edit]) -> list[Path]:
        paths = dict.fromkeys(edit.path for edit in edits)
        return [path for path in paths if self.folder and path.is_relative_to(self.folder)]

    def _exclusions(self, edits: list[Edit]) -> Iterator[Edit]:
        """Keeps what is written into a repository out of its commits."""
        folder = self.folder
        if not folder:
            return
        exclude = root_of(folder) == folder and git(folder, "rev-parse", "--git-path", "info/exclude")
        for path in self._in_project(edits):
            if not path.resolve().is_relative_to(folder):
                raise InvalidInput(
                    f"{path} is a link that leads out of the project. Remove it, or use --global."
                )
            if exclude and not self._is_tracked(path):
                yield Edit((folder / exclude).resolve(), (f"/{path.relative_to(folder).as_posix()}",), True)

    def _is_tracked(self, path: Path) -> bool:
        return bool(self.folder and is_tracked(self.folder, path))


def _personal_on_shared_server() -> str:
    return f"{PERSONAL}-{re.sub(r'[^A-Za-z0-9._@-]', '-', getpass.getuser())}"


def open_ledger() -> Ledger:
    return Ledger(connections_folder() / "ledger.json")


def chosen_bank(repository: str) -> str:
    """The bank that a repository is connected to. `repository` is the name that its bank has by default."""
    projects = (each for each in open_ledger().connections.values() if each["folder"])
    return next(
        (each["bank"] for each in projects if bank_for(Path(each["folder"])) == repository), repository
    )
