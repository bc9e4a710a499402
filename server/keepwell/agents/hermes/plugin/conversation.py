"""What the provider does for a Hermes conversation: recall before each turn, and save each message once."""

import threading
from concurrent.futures import Future, wait
from typing import Any, NamedTuple

from .capture import Pauses, mark_of, text_of
from .injection import SPARE_RESULTS, TOKENS_ASKED, block_of, lines_of, query_of
from .link import Link, log
from .rest import CallFailed
from .settings import Settings

SUMMARY = "[CONTEXT COMPACTION"
# How messages start that Hermes writes itself: summaries, reminders and the bodies of skills.
WRITTEN_BY_HERMES = (SUMMARY, "[CONTEXT SUMMARY", "[System", "[SYSTEM", "[IMPORTANT:", "[Your active task")
# Compression carries messages over into a new session, so private prompts are recorded for all together.
EVERY_SESSION = "hermes"

Results = list[dict[str, Any]]


def document_of(session: str) -> str:
    return f"hermes:{session}"


class Prefetch:
    """Recalls for a turn with its own prompt, or ahead of time with the prompt before it."""

    def __init__(self, link: Link, settings: Settings) -> None:
        self._link = link
        self._settings = settings
        self._ahead: dict[str, Future[Results]] = {}

    def start(self, session: str, prompt: str) -> None:
        if self._settings.prefetch == "background":
            found = self._ahead[session] = Future()
            threading.Thread(target=lambda: found.set_result(self._recall(prompt)), daemon=True).start()

    def take(self, session: str, prompt: Any, in_view: str | None) -> str:
        """The block to inject. The model can still see the document `in_view`, so that is left out."""
        if self._settings.prefetch == "off":
            return ""
        ahead = self._ahead.pop(session, None)
        if ahead:
            results = ahead.result() if wait([ahead], self._settings.timeout).done else []
        else:
            results = self._recall(prompt)
        kept = [
            result
            for result in results
            if result["score"] >= self._settings.threshold
            and (not in_view or result.get("document_id") != in_view)
        ]
        return block_of(lines_of(kept, self._settings.limit, self._settings.max_tokens))

    def discard(self, session: str) -> None:
        self._ahead.pop(session, None)

    def _recall(self, prompt: Any) -> Results:
        settings, text = self._settings, text_of(prompt)
        if not text:
            return []
        size = {"limit": settings.limit + SPARE_RESULTS, "max_tokens": TOKENS_ASKED}
        body = {**size, "budget": settings.budget, **query_of(text)}
        try:
            answer = self._link.call(
                "POST", settings.bank, "memories", "recall", body=body, timeout=settings.timeout
            )
        except CallFailed as error:
            log.warning("This turn goes without memory. %s", error)
            return []
        return list(answer.get("results", ()))


class Said(NamedTuple):
    role: str
    text: str

    @property
    def is_speech(self) -> bool:
        has_words = bool(self.text) and not self.text.startswith(WRITTEN_BY_HERMES)
        return self.role in ("user", "assistant") and has_words


class Capture:
    """Saves what is said. An exchange is left out if capture was paused at its prompt or at its end."""

    def __init__(self, link: Link, settings: Settings, user_name: str | None) -> None:
        self._link = link
        self._bank = settings.bank
        self._pauses = Pauses(settings.data_dir)
        self._user_name = user_name
        self._seen: set[int] = set()
        self._saved_early: Said | None = None  # The prompt of a turn that was compressed while under way.
        self._private_prompts: set[Said] = set()  # Those of the turns under way that began in a pause.

    def prompted(self, prompt: Any) -> None:
        if self._pauses.is_paused():
            asked = Said("user", text_of(prompt))
            self._private_prompts.add(asked)
            self._keep_private(asked)

    def turn(self, session: str, prompt: Any, reply: Any) -> None:
        asked = Said("user", text_of(prompt))
        said = [asked, Said("assistant", text_of(reply))]
        said = [each for each in said if each != self._saved_early and each.is_speech]
        self._saved_early = None
        self._seen.update(map(hash, said))
        if asked in self._private_prompts:
            self._private_prompts.discard(asked)
        elif self._pauses.is_paused():
            self._keep_private(asked)
        else:
            self._save(session, said)

    def remainder(self, session: str, messages: list[dict[str, Any]]) -> None:
        """Save what no completed turn has: interrupted turns, the one under way, and older history."""
        if self._pauses.is_paused():
            return
        said = [Said(message.get("role", ""), text_of(message.get("content"))) for message in messages]
        speech = self._without_private([each for each in said if each.is_speech])
        new = [each for each in speech if hash(each) not in self._seen]
        self._seen.update(map(hash, new))
        self._saved_early = next((each for each in reversed(new) if each.role == "user"), self._saved_early)
        # A resumed conversation was saved by an earlier process, which only the server remembers.
        self._save(session, new, unless_stored=True)

    def _without_private(self, said: list[Said]) -> list[Said]:
        """Leaves out each prompt of a pause, and the assistant's answers to it."""
        private = set(self._pauses.private_turns(EVERY_SESSION))
        kept, is_private = [], False
        for each in said:
            if each.role == "user":
                is_private = mark_of(*each) in private
            if not is_private:
                kept.append(each)
        return kept

    def _keep_private(self, prompt: Said) -> None:
        try:
            self._pauses.keep_private(EVERY_SESSION, [mark_of(*prompt)])
        except OSError as error:
            log.warning("Keepwell could not record that this turn is private: %s", error)

    def _save(self, session: str, said: list[Said], unless_stored: bool = False) -> None:
        names = {"user": {"name": self._user_name}} if self._user_name else {}
        messages = [{"role": role, "content": text, **names.get(role, {})} for role, text in said]
        self._link.save(self._bank, document_of(session), messages, unless_stored=unless_stored)
