"""The words in an agent's message that somebody said, without what its product put around them."""

import re

from keepwell.agents.hermes.plugin.injection import without_injected

# What the products put into a message that nobody said.
_MACHINE_TAGS = """
    system-reminder system_reminder command-name command-message command-args local-command-stdout
    local-command-stderr local-command-caveat bash-input bash-stdout bash-stderr user-prompt-submit-hook
    task-notification teammate-message ide_opened_file ide_selection ide_diagnostics environment_context
    user_instructions user_shell_command turn_aborted subagent_notification skill attached_files user_info
    additional_data memory-context think thinking cross-session-message agent-message agent-notification
    recommended_plugins codex_delegation realtime_delegation codex_internal_context heartbeat hook_prompt
    user_action send_user_message_question_reply oai-mem-citation
""".split()
_MACHINE_OPENINGS = (
    "[Request interrupted by user",
    "Caveat: The messages below were generated",
    "This session is being continued from a previous conversation",
    "# AGENTS.md instructions",
    "<image name=",
    "</image>",
    "[CONTEXT COMPACTION",
    "[CONTEXT SUMMARY]",
    "[SYSTEM:",
    "[System:",
)
_TEXT_BLOCKS = ("text", "input_text", "output_text")

_MACHINE_TAG = re.compile(rf"<({'|'.join(_MACHINE_TAGS)}|channel(?= source=))(?: [^<>]*)?>")
_USER_QUERY = re.compile(r"<user_query>(.*)</user_query>", re.DOTALL)
# All of such a message is left out, since a note follows the envelope, and its sender could close it early.
_FROM_OTHERS = re.compile(
    r"(?:(?:Another Claude session sent a message|A message arrived from)[^\n<]*\s*)?"
    r"<(?:cross-session-message|agent-message|teammate-message|channel)[ >]"
)
_COMMAND = re.compile(r"<command-(?:name|message)>.*?<command-args>(.*)</command-args>", re.DOTALL)
_ONE_OPTION = re.compile(r"\s*[!-~]*\s*")  # As in `/model opus`, this is a setting and no statement.


def spoken(content: object) -> str:
    """The words of a message's content, which is a string or a list of blocks."""
    return "\n\n".join(filter(None, map(_without_machine_text, texts_of(content))))


def texts_of(content: object) -> list[str]:
    return [_text_of(block) for block in (content if isinstance(content, list) else [content])]


def _text_of(block: object) -> str:
    match block:
        case str():
            return block
        case {"type": kind, "text": str(text)} if kind in _TEXT_BLOCKS:
            return text
    return ""


def _without_machine_text(text: str) -> str:
    text = without_injected(text).strip()
    if _FROM_OTHERS.match(text):
        return ""
    query = _USER_QUERY.search(text)
    if query:
        text = query[1]
    command = _COMMAND.match(text)
    if command and not _ONE_OPTION.fullmatch(command[1]):
        text = command[1]
    text = without_machine_tags(text).strip()
    return "" if text.startswith(_MACHINE_OPENINGS) or _FROM_OTHERS.match(text) else text


def without_machine_tags(text: str) -> str:
    opening = _MACHINE_TAG.search(text)
    while opening:
        _, closed, rest = text[opening.end() :].partition(f"</{opening[1]}>")
        if closed or not text[: opening.start()].strip():
            text, position = text[: opening.start()] + rest, opening.start()
        else:  # The sentence only mentions the tag.
            position = opening.end()
        opening = _MACHINE_TAG.search(text, position)
    return text
