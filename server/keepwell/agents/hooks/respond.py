"""What a hook does at each moment of a conversation."""

import json
import os
import sys
import time
from pathlib import Path

from keepwell.agents.hermes.plugin.capture import Pauses
from keepwell.agents.hermes.plugin.injection import as_data
from keepwell.agents.hermes.plugin.private_files import read_json, write_json
from keepwell.agents.hermes.plugin.rest import CallFailed, TimedOut
from keepwell.agents.hooks import memories
from keepwell.agents.hooks.connection import Connection, State
from keepwell.agents.hooks.events import Event
from keepwell.agents.hooks.memories import Bank
from keepwell.text.plurals import count
from keepwell.text.tokens import estimate_tokens

BACKGROUND = "keepwell.agents.hooks.background"
CATCH_UP = "keepwell.agents.hooks.catch_up"
NOT_FOUND = 404  # Another program has taken the local port.
PAUSED = "Capture is paused until `keepwell capture resume`."
# A conversation that starts while another is being captured waits this long, to begin with all of it.
CAPTURE_WAIT_SECONDS = 1.5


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
        self._pauses = Pauses(Path(connection.data_dir))
        self._file = self._state.file_of(connection.agent, event.conversation, "given")
        saved = read_json(self._file)
        self._is_new = not saved
        self._given: set[str] = set(saved.get("given", []))
        self._spent: int = saved.get("spent", 0)
        self._briefed: bool = saved.get("briefed", False)
        self._warned: bool = saved.get("warned", False)
        self._private: bool = saved.get("private", False)  # A prompt came during a pause.
        self._first_byte: int = saved.get("first_byte", 0)
        self._prompted_at: float | None = saved.get("prompted_at")
        self._brief_is_early: bool = saved.get("brief_is_early", False)  # A capture was still on its way.
        self._document = f"{connection.agent}:{event.conversation}"

    def save(self) -> None:
        saved = {
            "given": sorted(self._given),
            "spent": self._spent,
            "briefed": self._briefed,
            "warned": self._warned,
            "private": self._private,
            "first_byte": self._first_byte,
            "prompted_at": self._prompted_at,
            "brief_is_early": self._brief_is_early,
        }
        write_json(self._file, saved)

    def start(self) -> tuple[str, list[str]]:
        transcript = Path(self._event.transcript)
        if self._event.resumed and self._is_new and transcript.is_file():
            self._first_byte = transcript.stat().st_size  # This is a copy of another conversation.
        self._briefed = self._briefed and self._event.resumed
        self._prompted_at = self._prompted_at or time.time()
        is_early = not self._briefed and not self._wait_for_captures()
        notices, waiting = self._state.take_notices(), len(self._state.waiting())
        if waiting:
            notices.append(f"Holding {count(waiting, 'capture')} on disk until the server takes delivery.")
        if self._pauses.is_paused():
            notices.append(PAUSED)
        if self._connection.ingest:
            folders = [str(Path(folder).absolute()) for folder in self._event.folders]
            self._start(CATCH_UP, self._connection.path, *folders)
        try:
            memory = self._brief(Bank(self._connection))
        except CallFailed as error:
            self._warned = True
            return "", [*notices, self._trouble(error)]
        self._brief_is_early = is_early or bool(waiting)
        if waiting:
            self._start_background()
        if self._connection.agent == "cursor":  # Some versions drop this answer, and others that to a prompt.
            self._briefed = False
        return memory, notices

    def prompt(self) -> tuple[str, list[str]]:
        self._private |= self._pauses.is_paused()
        self._prompted_at = time.time()
        brief = ""
        try:
            bank = Bank(self._connection)
            brief = self._brief(bank)
            return "\n".join([brief, *self._recall(bank)]).strip(), []
        except CallFailed as error:
            notice = self._trouble(error)
            notices = [] if self._warned else [notice]
            self._warned = True
            return brief, notices

    def capture(self) -> tuple[str, list[str]]:
        transcript = self._event.transcript
        order = {
            "conversation": self._event.conversation,
            "transcript": transcript and str(Path(transcript).expanduser().absolute()),
            "first_byte": self._first_byte,
            "private": self._private or self._pauses.is_paused(),
            "folder": next((str(Path(folder).absolute()) for folder in self._event.folders), ""),
            "prompted_at": self._prompted_at,
        }
        write_json(self._state.file_of(self._connection.agent, self._event.conversation, "capturing"), {})
        self._start_background(json.dumps(order))
        if self._event.moment == "compact":
            self._briefed = False
        else:
            self._private = False
        return "", []

    def _brief(self, bank: Bank) -> str:
        """It is given once, and a second time only if a late capture has brought a new handoff or rule."""
        if self._briefed and not self._brief_is_early:
            return ""
        brief = bank.brief(self._place())
        news = memories.marks_in([brief.get("handoff"), brief.get("constraints")]) - self._given
        is_wanted = bool(news) or not self._briefed
        self._briefed, self._brief_is_early = True, False
        if not is_wanted:
            return ""
        self._given |= memories.marks_in(brief)
        return str(brief.get("text", ""))

    def _place(self) -> dict[str, str]:
        from keepwell.agents.repository import bank_for, branch_of  # Most hooks do without this slow import.

        place = {"conversation": self._document}
        for folder in map(Path, self._event.folders[:1]):
            place |= {"project": bank_for(folder), "branch": branch_of(folder) or ""}
        return place

    def _wait_for_captures(self) -> bool:
        """Whether all that earlier hooks have set out to capture has been sent."""
        deadline = time.monotonic() + CAPTURE_WAIT_SECONDS
        while self._state.is_capturing():
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
        return True

    def _recall(self, bank: Bank) -> list[str]:
        room = memories.CONVERSATION_TOKENS - self._spent
        if room <= 0:
            return []
        lines = bank.lines_for(self._event.prompt, self._document, self._given, room)
        self._spent += sum(map(estimate_tokens, lines))
        return lines

    def _trouble(self, error: CallFailed) -> str:
        if isinstance(error, TimedOut):
            cause = f"its server did not answer in {memories.PATIENCE_SECONDS} s"
        elif not self._connection.url and error.status in (None, NOT_FOUND):
            self._start_background()
            return "The server is being started; memory follows with a later prompt."
        elif error.status:
            cause = f"its server answered {error.status}: {error}".rstrip(". ")
        else:
            cause = f"no server answered at {self._connection.url}"
        return f"No memory for now, as {cause}. `keepwell doctor` checks it."

    def _start_background(self, *order: str) -> None:
        self._start(BACKGROUND, self._connection.path, self._connection.agent, *order)

    def _start(self, module: str, *arguments: str) -> None:
        """The process outlives the hook, and holds none of the pipes that the agent waits on."""
        command = [sys.executable, "-E", "-P", "-m", module, *arguments]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("KEEPWELL_")}
        if sys.platform == "win32":
            import subprocess  # It is slow to import, and other systems do without it.

            quiet = subprocess.DEVNULL
            flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
            subprocess.Popen(
                command, env=environment, stdin=quiet, stdout=quiet, stderr=quiet, creationflags=flags
            )
        else:
            quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in range(3)]
            os.posix_spawn(command[0], command, environment, file_actions=quiet, setsid=True)
