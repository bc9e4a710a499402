"""What a hook does at each moment of a conversation."""

import os
import sys
from pathlib import Path

from keepwell.agents.hooks import memories
from keepwell.agents.hooks.connection import Connection
from keepwell.agents.hooks.events import Event
from keepwell.agents.hooks.state import State
from keepwell.agents.hooks.wire import Down, Server
from keepwell.agents.injection import as_data
from keepwell.agents.private_files import read_json, write_json
from keepwell.exceptions import KeepwellError
from keepwell.text.plurals import count
from keepwell.text.tokens import estimate_tokens

COURIER = "keepwell.agents.hooks.courier"
PAUSED = "Capture is paused until `keepwell capture resume`."


def respond(connection: Connection, event: Event) -> tuple[str, str]:
    """Memory for the model, and a notice for the user. Either may be empty."""
    conversation = _Conversation(connection, event)
    if event.moment == "start":
        memory, notices = conversation.start()
    elif event.moment == "prompt":
        memory, notices = conversation.prompt()
    else:
        memory, notices = conversation.capture()
    conversation.save()
    return memory and as_data(memory), " ".join(["Keepwell:", *notices]) if notices else ""


class _Conversation:
    def __init__(self, connection: Connection, event: Event) -> None:
        self._connection, self._event = connection, event
        self._state = State(Path(connection.data_dir))
        self._file = self._state.file_of(connection.agent, event.conversation, "given")
        saved = read_json(self._file)
        self._is_new = not saved
        self._given: set[str] = set(saved.get("given", []))
        self._spent: int = saved.get("spent", 0)
        self._briefed: bool = saved.get("briefed", False)
        self._warned: bool = saved.get("warned", False)
        self._private: bool = saved.get("private", False)  # a prompt came during a pause
        self._first_byte: int = saved.get("first_byte", 0)

    def save(self) -> None:
        saved = {
            "given": sorted(self._given),
            "spent": self._spent,
            "briefed": self._briefed,
            "warned": self._warned,
            "private": self._private,
            "first_byte": self._first_byte,
        }
        write_json(self._file, saved)

    def start(self) -> tuple[str, list[str]]:
        transcript = Path(self._event.transcript)
        if self._event.resumed and self._is_new and transcript.is_file():
            self._first_byte = transcript.stat().st_size  # a copy of another conversation
        self._briefed = self._briefed and self._event.resumed
        notices, waiting = self._state.take_notices(), len(self._state.waiting())
        if waiting:
            notices.append(f"Holding {count(waiting, 'capture')} on disk until the server takes delivery.")
        if self._state.paused_since():
            notices.append(PAUSED)
        try:
            memory = self._brief(Server(self._connection))
        except KeepwellError as error:
            self._warned = True
            return "", [*notices, self._trouble(error)]
        if waiting:
            self._send_courier()
        return memory, notices

    def prompt(self) -> tuple[str, list[str]]:
        self._private |= self._state.paused_since() is not None
        brief = ""
        try:
            server = Server(self._connection)
            brief = self._brief(server)
            return "\n".join([brief, *self._recall(server)]).strip(), []
        except KeepwellError as error:
            notice, warned, self._warned = self._trouble(error), self._warned, True
            return brief, [] if warned else [notice]

    def capture(self) -> tuple[str, list[str]]:
        private = self._private or self._state.paused_since() is not None
        self._send_courier(
            self._event.conversation, self._event.transcript, str(self._first_byte), "private" * private
        )
        if self._event.moment == "compact":
            self._briefed = False
        else:
            self._private = False
        return "", []

    def _brief(self, server: Server) -> str:
        if self._briefed:
            return ""
        text = memories.brief(server, self._given)
        self._briefed = True
        return text

    def _recall(self, server: Server) -> list[str]:
        document = f"{self._connection.agent}:{self._event.conversation}"
        lines = memories.recalled(server, self._event.prompt, document, self._given, self._spent)
        self._spent += sum(map(estimate_tokens, lines))
        return lines

    def _trouble(self, error: KeepwellError) -> str:
        if isinstance(error, Down) and not self._connection.url:
            self._send_courier()
            return "The server is being started; memory follows with a later prompt."
        return f"No memory for now, as {error}. `keepwell doctor` checks it."

    def _send_courier(self, *order: str) -> None:
        """It outlives the hook, and holds none of the pipes that the agent waits on."""
        command = [
            sys.executable,
            "-E",
            "-P",
            "-m",
            COURIER,
            self._connection.path,
            self._connection.agent,
            *order,
        ]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("KEEPWELL_")}
        if sys.platform == "win32":
            import subprocess  # slow, and other systems do without it

            quiet, flags = (
                subprocess.DEVNULL,
                subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP,
            )
            subprocess.Popen(
                command, env=environment, stdin=quiet, stdout=quiet, stderr=quiet, creationflags=flags
            )
        else:
            quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in range(3)]
            os.posix_spawn(command[0], command, environment, file_actions=quiet, setsid=True)
