"""`python -m keepwell.agents.hooks CONNECTION`: one event on standard input, the reply on standard output."""

import json
import os
import sys
from pathlib import Path

from keepwell.agents.hooks.connection import Connection, acting_connection
from keepwell.agents.hooks.events import read_event, reply_to
from keepwell.agents.hooks.respond import respond


def main() -> None:
    # PowerShell puts a byte order mark first.
    payload = json.loads(sys.stdin.buffer.read().removeprefix(b"\xef\xbb\xbf").decode(errors="replace"))
    own = Connection.load(Path(sys.argv[1]))
    event = read_event(own.agent, payload)
    connection = acting_connection(own, event) if event else None
    if event and connection:
        print(json.dumps(reply_to(connection.agent, event, *respond(connection, event))), flush=True)


try:
    main()
except Exception as error:  # noqa: BLE001 - Whatever is wrong here, the agent must go on.
    print(f"Keepwell's hook did nothing: {error!r}. Run `keepwell connect` again.", file=sys.stderr)
os._exit(0)  # This spares the agent the interpreter's tidying up.
