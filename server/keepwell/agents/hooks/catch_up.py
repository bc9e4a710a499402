"""Taking in a repository's new commits and changed instruction files, while a conversation starts."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from keepwell.agents.hermes.plugin.private_files import make_folder, read_json, write_json
from keepwell.agents.hooks.connection import Connection, State
from keepwell.agents.ingestion import Ingestion
from keepwell.agents.local_server import Launch, ensure_server, settings_of
from keepwell.agents.repository import bank_for
from keepwell.client.http import Http, bank_path, call
from keepwell.exceptions import Unavailable
from keepwell.text.decoding import decode

INSTRUCTION_FILES = (
    "AGENTS.md",
    "CLAUDE.md",
    "CLAUDE.local.md",
    "GEMINI.md",
    ".claude/CLAUDE.md",
    ".claude/rules/**/*.md",
    ".cursor/rules/**/*.mdc",
    ".github/copilot-instructions.md",
)
OWN_RULE = "keepwell"  # `connect` writes a file of this name, which tells nothing about the project.


def main(connection_file: str, *folders: str) -> None:
    connection = Connection.load(Path(connection_file))
    state = State(Path(connection.data_dir))
    make_folder(state.folder)
    os.chdir(state.folder)
    try:
        with FileLock(state.folder / f"{Path(connection_file).stem}.catch-up.lock"):
            catch_up(state, connection, [Path(folder) for folder in folders])
    except Exception as error:  # noqa: BLE001 - Nobody sees this process, so the next start must say it.
        state.note(
            "catch-up", f"The commits or instruction files of {connection.folder} were not taken in: {error}"
        )


def catch_up(state: State, connection: Connection, folders: list[Path]) -> None:
    """The commits are those of the conversation's own worktree. The files are the connected folder's."""
    project = Path(connection.folder or "")
    worktree = next((folder for folder in folders if bank_for(folder) == bank_for(project)), project)
    settings = settings_of(connection)
    with Http(ensure_server(settings), settings.api_key) as http:
        try:
            _take_in_files(state, connection, project, http)
        finally:  # A file that cannot be read does not keep the commits out.
            Ingestion(http, connection.bank).add_history(worktree)


def instruction_files(project: Path) -> list[Path]:
    """Each file once, however many links name it. A link that leads out of the project is not followed."""
    found = (path.resolve() for pattern in INSTRUCTION_FILES for path in sorted(project.glob(pattern)))
    inside = (path for path in found if path.is_relative_to(project) and path.suffix in (".md", ".mdc"))
    return [path for path in dict.fromkeys(inside) if path.stem != OWN_RULE and path.is_file()]


def _take_in_files(state: State, connection: Connection, project: Path, http: Http) -> None:
    record = state.folder / f"{Path(connection.path).stem}.files.json"
    taken = read_json(record)
    for path in instruction_files(project):
        content = path.read_bytes()
        mark = hashlib.sha256(connection.bank.encode() + content).hexdigest()
        if not content.strip() or taken.get(str(path)) == mark:
            continue
        if connection.url:  # Only a server's own machine can import.
            name = path.relative_to(project.parent).as_posix()
            item = {"content": decode(content, str(path), None).text, "document_id": name}
            call(http, "POST", bank_path(connection.bank, "/memories"), json={"items": [item]})
        else:
            _import(connection, path)
        taken[str(path)] = mark
        write_json(record, taken)


def _import(connection: Connection, path: Path) -> None:
    """By the user's own command, so that a file which they have imported stays one document."""
    launch = Launch(Path(connection.data_dir), Path(connection.env_file) if connection.env_file else None)
    command = launch.command("import", str(path), "--bank", connection.bank)
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Unavailable(done.stderr.strip().rpartition("Error: ")[2])


if __name__ == "__main__":
    main(*sys.argv[1:])
