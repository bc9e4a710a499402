"""`python -m keepwell.agents.brief_file CONNECTION`: the brief in a file, for an agent that has no MCP."""

import sys
from pathlib import Path

from keepwell.agents.hermes.plugin.injection import as_data
from keepwell.agents.hermes.plugin.private_files import write
from keepwell.agents.hooks.connection import Connection, project_connection
from keepwell.agents.hooks.memories import BRIEF_TOKENS
from keepwell.agents.local_server import ensure_server, settings_of
from keepwell.agents.repository import bank_for, branch_of
from keepwell.client.http import Http, bank_path, call
from keepwell.exceptions import KeepwellError


def path_for(connection_file: Path) -> Path:
    """It lies outside the project, so that no memory can be committed."""
    return connection_file.with_suffix(".md")


def refresh(connection_file: Path, folder: Path) -> None:
    """Write the brief for work in this folder. A global connection gives way to that of the project."""
    own = Connection.load(connection_file)
    # The old brief may hold what has since been forgotten, or another project's memories.
    write(path_for(connection_file), b"")
    connection = own if own.folder else project_connection(own, folder) or own
    settings = settings_of(connection)
    query = {"as_text": "true", "max_tokens": BRIEF_TOKENS, "project": bank_for(folder)}
    query["branch"] = branch_of(folder) or ""
    with Http(ensure_server(settings), settings.api_key) as http:
        brief = call(http, "GET", bank_path(connection.bank, "/brief"), params=query)
    text = as_data(brief.get("text") or "Nothing is stored yet.")
    write(path_for(connection_file), f"{text}\n".encode())


if __name__ == "__main__":
    try:
        refresh(Path(sys.argv[1]), Path.cwd())
    except (KeepwellError, OSError) as error:
        # Aider would put the output of a command that fails into the chat, so this one does not fail.
        print(f"Keepwell has no brief for this chat. {error}")
