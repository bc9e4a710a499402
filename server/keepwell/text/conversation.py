"""Read a conversation written as lines of `Name: text`."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from keepwell.text.dates import WEEKDAY_NAMES
from keepwell.text.lexicon import STOP_WORDS, word_set
from keepwell.text.markdown import fence_spans, matches_outside
from keepwell.text.timestamps import time_or_none

_ROLES = {
    name: role
    for role, names in {
        "user": "user human me customer",
        "assistant": "assistant ai agent bot chatbot model claude chatgpt gpt gemini copilot codex",
        "system": "system developer",
        "tool": "tool function",
    }.items()
    for name in names.split()
}
_ROLE_QUALIFIERS = word_set("a b code desktop result output")
# These name a role in a transcript and a setting anywhere else.
AMBIGUOUS_ROLES = word_set("agent customer developer function model system tool")

_LABELS = word_set("""
    abstract accept account action added address advice agenda aim alert alternative answer api app approach
    approved arg assignee attendee author backend background bcc benefit blocked blocker body branch budget
    bug bugfix build cache category cause caveat cc change changed changelog check choice chore city class
    client closed code command commit company con config constraint contact content context convention
    cookie copyright cost country created critical danger data database date day db deadline debug decided
    default dependency deploy deprecated design detail diff doc done draft due edit effect email endpoint
    env error estimate event example expected fact fail failed failure fatal favorite favourite feat feature
    feedback field file fix fixed fixme flag focus folder followup format framework frontend fyi goal gotcha
    guideline hack header hint history home homepage host hypothesis id idea image impact important incident
    info input insight install issue item job key kind label language learned lesson level library licence
    license limit link list log login maintainer memo memory merge message method metric milestone mode
    module name nb need new next nit note notice number objective old order origin os outage outcome output
    overview owner package param parameter participant password path pattern perf phase phone plan platform
    policy port postmortem pr price pro problem process product progress project proposal ps purpose query
    quote raise rationale re reason recap recipe ref refactor region release reminder removed reply repo
    report repository request resolved resource response result retry return review reviewer risk role
    rollback rule runbook runtime schedule schema scope secret server service setup side size source spec
    stack stage state status step strategy style subject success summary symptom syntax tag takeaway target
    task team test ticket time timeline timeout timezone tip title tl tldr today todo token tomorrow topic
    total trace traceback tradeoff type update updated uri url usage username value verdict version warn
    website wip workaround workflow yesterday yield
""") | frozenset(WEEKDAY_NAMES)
_NAMES_LIKE_WORDS = word_set("will an do he so clement irving sterling florence lawrence clarence terrence")
_NOUN_ENDING = re.compile(r"(?:..[^z]tion|sion|.{3}ment|ness|.{4}ing|.{4}[ae]nce|.{6}ity|error|ology)s?\Z")
_PARTICLES = word_set("al bin da de del der di la le van von")
_NUMBERED = word_set("speaker person user agent guest caller")


def role_of(name: str) -> str | None:
    """The role that a name such as Human, Claude Code or Agent 2 stands for."""
    first, *rest = name.lower().replace("-", " ").split() or [""]
    if all(word in _ROLES or word in _ROLE_QUALIFIERS or not word.isalpha() for word in rest):
        return _ROLES.get(first)
    return None


def could_be_speaker(name: str) -> bool:
    words = name.split()
    if len(words) == 1 and name.lower() in _ROLES:
        return True
    if len(words) == 2 and words[0].lower() in _NUMBERED and len(words[1]) <= 2:
        return True
    if len(words) > 1 and not all(word[0].isupper() or word in _PARTICLES for word in words):
        return False
    if name[-1].isdigit() and not name.islower():
        return False
    return not any(map(_is_label, re.split(r"[- _]", name.lower())))


def _is_label(word: str) -> bool:
    if word in _NAMES_LIKE_WORDS:
        return False
    singulars = {word, word.removesuffix("s"), word.removesuffix("es"), word.removesuffix("ies") + "y"}
    return word in STOP_WORDS or not _LABELS.isdisjoint(singulars) or bool(_NOUN_ENDING.search(word))


_NAME = r"[^\W\d_][\w.'’-]{0,29}+(?: \w[\w.'’-]{0,29}+){0,2}"
_PREFIX = re.compile(
    r"^(?:\[(?P<time>[^\]\n]{4,60}+)\][ \t]*+)?"
    rf"(?:\*\*)?(?P<name>{_NAME})(?: \((?P<aside>[^)\n]{{1,40}}+)\))?(?:\*\*)?"
    r"(?::(?:\*\*)?(?:[ \t]++|$)|：[ \t]*+)",
    re.MULTILINE,
)
_SPEECH = re.compile(
    r"[.!?。！？…][\"'”)]?(?:\s|\Z)|\b(?:i|we|you|my|our|it|hi|hello|hey|yes|no|ok|okay|sure|thanks|is|are)\b",
    re.IGNORECASE,
)
_MARKDOWN_HEADING = re.compile(r"^#{1,6} ", re.MULTILINE)


@dataclass(frozen=True)
class TurnSpan:
    """The turn starts at `start`, and what was said runs from `words` to `end`."""

    speaker: str
    role: str | None
    said_at: datetime | None
    start: int
    words: int
    end: int


def speaker_prefix(text: str) -> tuple[str | None, int]:
    """The speaker that the text starts with and the offset of their words, or (None, 0)."""
    words = text.lstrip()
    prefix = _PREFIX.match(words)
    if not prefix or not could_be_speaker(prefix["name"]) or not _speaks_alone(prefix):
        return None, 0
    return prefix["name"], len(text) - len(words) + prefix.end()


def find_turns(text: str) -> list[TurnSpan]:
    """The turns, if the text is one turn or a conversation. A preamble may come before the first."""
    indent = len(text) - len(text.lstrip())
    text = text[indent:]
    prefixes = _speaking(text)
    ends = [prefix.start() for prefix in prefixes[1:]] + [len(text)]
    return [
        TurnSpan(
            speaker=prefix["name"],
            role=role_of(prefix["name"]) or role_of(prefix["aside"] or ""),
            said_at=time_or_none(prefix["time"] or prefix["aside"]),
            start=indent + prefix.start(),
            words=indent + prefix.end(),
            end=indent + end,
        )
        for prefix, end in zip(prefixes, ends, strict=False)
    ]


def _speaking(text: str) -> list[re.Match[str]]:
    """The prefixes that start turns."""
    labelled = list(matches_outside(_PREFIX, text, fence_spans(text)))
    counts = Counter(prefix["name"] for prefix in labelled)
    names = set(filter(could_be_speaker, counts))
    if {"user", "assistant"} <= set(map(role_of, names)):
        # An assistant's answer is full of one-off labels.
        names = {name for name in names if role_of(name) or counts[name] > 1}
    elif any(name[0].isupper() for name in names):
        names = {name for name in names if not name.islower() or counts[name] > 1 or role_of(name)}
    prefixes = [prefix for prefix in labelled if prefix["name"] in names]
    if len(prefixes) > 1:
        return prefixes if _is_conversation(text, prefixes, len(labelled) - len(prefixes)) else []
    if prefixes and prefixes[0].start() == 0 and _speaks_alone(prefixes[0]):
        return prefixes if len(labelled) == 1 or _sounds_spoken(prefixes[0]) else []
    return []


def _speaks_alone(prefix: re.Match[str]) -> bool:
    name = prefix["name"]
    if name.lower() in AMBIGUOUS_ROLES:
        return _sounds_spoken(prefix)
    return not name.islower() or bool(role_of(name) or _is_timed(prefix))


def _is_conversation(text: str, prefixes: list[re.Match[str]], labels: int) -> bool:
    """Whether these are turns, and not the fields of a form, a header block, a glossary or YAML."""
    names = {prefix["name"] for prefix in prefixes}
    opens = prefixes[0].start() == 0
    recurs = len(names) < len(prefixes)
    spoken = sum(map(_sounds_spoken, prefixes)) / len(prefixes)
    if not opens and _is_document(text, prefixes[0].start()):
        return False
    if all(map(_is_timed, prefixes)):
        return True
    if {"user", "assistant"} <= {role_of(name) for name in names if name.lower() not in AMBIGUOUS_ROLES}:
        return True
    if labels >= len(prefixes):
        return False
    if any(name.islower() and not role_of(name) for name in names):
        return opens and spoken >= 0.5 and (recurs or not labels)
    return (opens and (recurs or spoken > 0)) or (recurs and spoken >= 0.5)


def _is_document(text: str, first_turn: int) -> bool:
    """Whether the turns are only an excerpt: they start late, or more sections follow."""
    return first_turn > max(200, len(text) // 3) or bool(_MARKDOWN_HEADING.search(text, first_turn))


def _is_timed(prefix: re.Match[str]) -> bool:
    return bool(prefix["time"]) and any(map(str.isdigit, prefix["time"]))


def _sounds_spoken(prefix: re.Match[str]) -> bool:
    first_line = prefix.string[prefix.end() : prefix.end() + 300].lstrip().partition("\n")[0]
    return bool(_SPEECH.search(first_line))
