"""Which connection a conversation belongs to, where an agent is connected both globally and in projects."""

from pathlib import Path

from keepwell.agents.hooks.connection import Connection
from keepwell.agents.hooks.events import Event
from keepwell.agents.hooks.state import State
from keepwell.agents.private_files import read_json, write_json


def acting_connection(own: Connection, event: Event) -> Connection | None:
    """None where the agent also runs a project's own hook, which is then the one that acts."""
    if own.folder:
        return own
    others = map(Connection.load, sorted(Path(own.path).parent.glob("*-*.json")))
    projects = sorted((each for each in others if each.folder), key=lambda each: each.agent != own.agent)
    folders = [Path(folder).resolve() for folder in event.folders]
    around = [project for project in projects if any(map(project.covers, folders))]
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


def _of_same_repository(projects: list[Connection], folders: list[Path]) -> list[Connection]:
    """The projects of which one of these folders is another worktree or clone."""
    under_git = [f for f in folders if any((parent / ".git").exists() for parent in (f, *f.parents))]
    if not (projects and under_git):
        return []
    from keepwell.agents.repository import bank_for, main_folder_of  # slow, and most hooks do without it

    repositories = {bank_for(folder) for folder in under_git}
    main_folders = {main_folder_of(folder) for folder in under_git}
    return [
        project
        for project in projects
        if Path(project.folder or "") in main_folders
        or (project.repository or bank_for(Path(project.folder or ""))) in repositories
    ]
