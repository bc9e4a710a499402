"""A connection as `keepwell connect` records it, the files that its hooks keep, and which connection acts."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from keepwell.agents.hermes.plugin.outbox import Outbox, outboxes_in
from keepwell.agents.hermes.plugin.private_files import make_folder, read_json, write, write_json
from keepwell.agents.hooks.events import Event

LONGEST_CAPTURE_SECONDS = 60  # A capture that has not ended by then has died.


# This is no dataclass, because importing that module would take a quarter of a hook's time.
class Connection(NamedTuple):
    """All that a hook knows. It reads no other settings."""

    path: str
    agent: str
    bank: str
    folder: str | None  # None where the agent is connected in every folder.
    data_dir: str
    env_file: str | None
    address_file: str
    store: str
    url: str | None
    key: str | None
    repository: str | None = None  # This is the same in every worktree and clone of `folder`.
    ingest: bool = False  # New commits and changed instruction files are taken in at each start.

    @classmethod
    def load(cls, path: Path) -> "Connection":
        return cls(**json.loads(path.read_bytes()))

    def covers(self, folder: Path) -> bool:
        return self.folder is not None and folder.is_relative_to(self.folder)


class State:
    """What hooks keep between their runs, under the data folder."""

    def __init__(self, data_dir: Path) -> None:
        self.folder = data_dir / "hooks"
        self.conversations = self.folder / "conversations"
        self.outbox_folder = self.folder / "outbox"
        self._notices = self.folder / "notices"

    def file_of(self, agent: str, conversation: str, part: str) -> Path:
        """The hook and its background process each write a part of their own, and so need no lock."""
        return self.conversations / f"{agent}-{quote(conversation, safe='', errors='replace')[:180]}.{part}"

    def is_capturing(self) -> bool:
        """A hook leaves a file when it orders a capture, and the background process removes it."""
        for path in self.conversations.glob("*.capturing"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime > time.time() - LONGEST_CAPTURE_SECONDS:
                    return True
        return False

    def outbox(self, connection_file: Path) -> Outbox:
        """Each connection has an outbox, which is named after its file."""
        return Outbox(self.outbox_folder / connection_file.stem)

    def outboxes(self) -> list[Outbox]:
        self._adopt_released_captures()
        return outboxes_in(self.outbox_folder)

    def waiting(self) -> list[Path]:
        return [path for outbox in self.outboxes() for path in outbox.waiting()]

    def note(self, topic: str, text: str) -> None:
        """Keep this for the next start, in place of what was noted on the same topic."""
        write(self._notices / topic, text.encode(errors="replace"))

    def notices(self) -> dict[str, str]:
        return {path.name: path.read_text("utf-8") for path in sorted(self._notices.glob("[a-z]*"))}

    def take_notices(self) -> list[str]:
        notices = self.notices()
        for topic in notices:
            (self._notices / topic).unlink(missing_ok=True)
        return list(notices.values())

    def _adopt_released_captures(self) -> None:
        """Release 0.1.0 kept the captures of all connections in one folder."""
        for path in Outbox(self.folder / "spool").waiting():
            with suppress(KeyError, FileNotFoundError):  # Another hook has moved it.
                folder = self.outbox(Path(read_json(path)["connection"])).folder
                make_folder(folder)
                path.replace(folder / path.name)


def acting_connection(own: Connection, event: Event) -> Connection | None:
    """The connection that a conversation belongs to, or None if a project's own hook acts for it."""
    if own.folder:
        return own
    projects = _projects(own)
    folders = [Path(folder).resolve() for folder in event.folders]
    around = _around(projects, folders)
    # The choice is kept, since a worktree may be gone by the time that its conversation ends.
    choice = State(Path(own.data_dir)).file_of(own.agent, event.conversation, "project")
    chosen = read_json(choice).get("connection")
    found = [each for each in projects if each.path == chosen]
    if not found and around and around[0].agent == own.agent:
        # A worktree inside the project's folder has none of the files that hold the project's hooks.
        connected = {each.folder for each in around if each.agent == own.agent}
        worktrees = [f for f in folders if str(f) not in connected and (f / ".git").is_file()]
        found = _of_same_repository(around, worktrees)
        if not found:
            return None
    found = found or around or _of_same_repository(projects, folders)
    if not found:
        return own
    write_json(choice, {"connection": found[0].path})
    return found[0]._replace(agent=own.agent)


def project_connection(own: Connection, folder: Path) -> Connection | None:
    """The connection of the project that holds this folder, or of which it is a worktree or a clone."""
    projects, folders = _projects(own), [folder.resolve()]
    found = _around(projects, folders) or _of_same_repository(projects, folders)
    return found[0] if found else None


def connection_at(folder: Path, connections: Path, store: str, url: str | None) -> Connection | None:
    """The same for a command, which belongs to no agent. Only connections to its own server count."""
    every = map(Connection.load, sorted(connections.glob("*-*.json")))
    projects = [each for each in every if each.folder and each.url == url and (url or each.store == store)]
    folders = [folder.resolve()]
    found = _around(projects, folders) or _of_same_repository(projects, folders)
    return max(found, key=lambda each: len(each.folder or ""), default=None)


def _projects(own: Connection) -> list[Connection]:
    """The connections to a project. Those of the same agent come first."""
    every = map(Connection.load, sorted(Path(own.path).parent.glob("*-*.json")))
    return sorted((each for each in every if each.folder), key=lambda each: each.agent != own.agent)


def _around(projects: list[Connection], folders: list[Path]) -> list[Connection]:
    return [project for project in projects if any(map(project.covers, folders))]


def _of_same_repository(projects: list[Connection], folders: list[Path]) -> list[Connection]:
    """The projects of which one of these folders is another worktree or clone."""
    under_git = [f for f in folders if any((parent / ".git").exists() for parent in (f, *f.parents))]
    if not (projects and under_git):
        return []
    from keepwell.agents.repository import bank_for, main_folder_of  # Most hooks do without this slow import.

    repositories = {bank_for(folder) for folder in under_git}
    main_folders = {main_folder_of(folder) for folder in under_git}
    return [
        project
        for project in projects
        if Path(project.folder or "") in main_folders
        or (project.repository or bank_for(Path(project.folder or ""))) in repositories
    ]
