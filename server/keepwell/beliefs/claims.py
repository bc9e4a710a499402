"""The claims that a memory makes. A claim is an exact quote, shown and judged with its scope."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from pathlib import PurePosixPath
from typing import Literal

from keepwell.store.records import Memory, Trait
from keepwell.text.conversation import role_of
from keepwell.text.file_names import INSTRUCTION_FILE, SUFFIXES
from keepwell.text.markdown import HEADING_SEPARATOR
from keepwell.text.periods import find_period, without_period
from keepwell.text.quotes import Quote, find_quotes
from keepwell.text.terms import terms
from keepwell.vocabulary import Kind, Origin

USER = "User"
# About three sentences: a change is often told across two or three.
PASSAGE_LENGTH = 450
WRITTEN_TOGETHER = timedelta(days=1)

Reach = Literal["retires", "doubts", "nothing"]

# The statuses of a decision record that no longer holds, or never did.
_VOID_STATUSES = ("superseded", "superceded", "deprecated", "rejected")
_UNTIL = re.compile(r"\b(?:until|till)\b ((?:[^,;:()]|, (?=\d{4})){3,40})", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """A memory, with what its document adds to it."""

    memory: Memory
    document_name: str | None = None
    replaced: Sequence[int] = ()  # the memories of the document's version before

    @property
    def founds_beliefs(self) -> bool:
        """An assistant's turn, a program's output, a stranger's commit and a handoff are evidence and no more."""
        memory = self.memory
        if memory.kind == "handoff":
            return False
        status = str(memory.metadata.get("status")).lower()
        if memory.origin == "imported" and status.startswith(_VOID_STATUSES):
            return False
        is_strangers_commit = memory.origin == "captured" and "commit" in memory.metadata
        return memory.role == "user" or (memory.role is None and not is_strangers_commit)

    @property
    def founds_rules(self) -> bool:
        memory = self.memory
        is_instruction_file = memory.origin == "imported" and INSTRUCTION_FILE.search(
            self.document_name or ""
        )
        return is_users_word(memory.origin, memory.role, memory.is_turn) or bool(is_instruction_file)

    @property
    def is_one_claim(self) -> bool:
        """Whatever a caller files under a kind is one claim, however it is worded."""
        memory = self.memory
        return bool(memory.traits & Trait.KIND_GIVEN) and not memory.heading and not memory.is_turn


def _is_reference(memory: Memory) -> bool:
    """A section of a document that has no day of its own, such as a manual. It describes, and reports no change."""
    is_section = memory.heading is not None or (memory.origin == "imported" and memory.text.startswith("#"))
    return is_section and not memory.is_turn and memory.said_locally.time() != time.min


def reach(later: Memory, earlier: Memory, is_next_version: bool = False) -> Reach:
    """The most that one memory's words may do to a belief of another, in whichever order the two arrive.

    The judge is too often wrong about what a manual's section does to a belief, or a commit to a manual.
    The pages of one manual do nothing to each other, as their times are those of a checkout or a copy.
    """
    if not _is_reference(later):
        return "doubts" if _is_reference(earlier) and "commit" in later.metadata else "retires"
    if is_next_version:
        return "retires"
    is_same_manual = _is_reference(earlier) and abs(later.said_at - earlier.said_at) < WRITTEN_TOGETHER
    return "nothing" if is_same_manual else "doubts"


def is_users_word(origin: Origin, role: str | None, is_turn: bool) -> bool:
    """Said by the user, or saved on purpose and not as another speaker's turn in a conversation."""
    return role == "user" or (origin == "retained" and role is None and not is_turn)


@dataclass(frozen=True)
class Claim:
    """`memory.text[start:stop]` is the quote, and `text` is the quote with its scope."""

    start: int
    stop: int
    text: str
    kind: Kind = "fact"
    scope: str = ""
    listed: bool = False
    hedged: bool = False  # a guess or hearsay
    passing: bool = False  # true for days rather than months
    readable: bool = True  # in a language that the judge knows
    ends_at: datetime | None = None


@dataclass(frozen=True)
class Passage:
    """Neighbouring claims, which the judge reads together as the later text."""

    text: str
    claims: tuple[Claim, ...]


def sentences_of(source: Source) -> list[Claim]:
    """Everything that could be a claim. The judge tells which are, and of what kind."""
    text, offset = source.memory.text, words_start(source.memory)
    quotes = find_quotes(text[offset:], _headings(source))
    return [_claim(source, offset, quote) for quote in quotes]


def whole_claim(source: Source) -> Claim:
    memory, offset = source.memory, words_start(source.memory)
    quote = Quote(0, len(memory.text) - offset, _headings(source), 0, listed=False)
    return replace(_claim(source, offset, quote), kind=memory.kind, hedged=memory.kind == "take")


def _claim(source: Source, offset: int, quote: Quote) -> Claim:
    memory = source.memory
    start, stop = offset + quote.start, offset + quote.stop
    scope = "".join(f"{part}: " for part in (speaker_of(memory), *quote.scope) if part)
    words = " ".join(memory.text[offset + quote.shown_from : stop].split())
    ends_at = _end_date(memory.text[start:stop], memory.said_locally)
    return Claim(start, stop, scope + words, scope=scope, listed=quote.listed, ends_at=ends_at)


def words_start(memory: Memory) -> int:
    """Where the words begin, after the speaker's name."""
    name = (
        re.match(r"(?:\[[^\]\n]*\]\s*)?[^:：\n]*[:：](?:\*\*)?\s*", memory.text) if memory.speaker else None
    )
    return name.end() if name and name.end() < len(memory.text) else 0


def speaker_of(memory: Memory) -> str | None:
    """Who "I" is, where the memory tells."""
    if memory.speaker and role_of(memory.speaker) != "user":
        return memory.speaker
    for tag in memory.tags:
        name = tag.removeprefix("user:")
        if name and name != tag:
            return name[0].upper() + name[1:]
    return USER if memory.speaker else None


def heading_of(source: Source) -> str | None:
    """A file is about what its title or its name says, even where its sentences do not repeat that."""
    memory, path = source.memory, PurePosixPath(source.document_name or "")
    if path.suffix.lower() not in SUFFIXES or INSTRUCTION_FILE.search(str(path)) or memory.speaker:
        return memory.heading
    title = memory.metadata.get("title")
    title = title if isinstance(title, str) else path.stem
    own_title = memory.heading or (memory.text.partition("\n")[0] if memory.text.startswith("#") else "")
    # A date is no title, and nor is a name such as README.
    says_more = terms(title) and not set(terms(title)) <= set(terms(own_title)) and title != title.upper()
    is_uncased = not title.isascii() and title.upper() == title.lower() and title not in own_title
    return (
        HEADING_SEPARATOR.join(filter(None, (title, memory.heading)))
        if says_more or is_uncased
        else memory.heading
    )


def _headings(source: Source) -> tuple[str, ...]:
    heading = heading_of(source)
    return tuple(heading.split(HEADING_SEPARATOR)) if heading else ()


def _end_date(quote: str, said_at: datetime) -> datetime | None:
    """The date must follow "until" at once: "until the review on Friday is done" has no end date."""
    found = _UNTIL.search(quote)
    if found is None:
        return None
    phrase = f"will last until {found[1]}"
    period = find_period(phrase, said_at)
    first_word = found[1].removeprefix("the ").split()[:1]
    is_at_once = without_period(phrase, said_at).replace(" the", "").split()[2:4] != ["until", *first_word]
    return period.end if period and is_at_once and period.end > said_at else None


def passages_of(memory: Memory, claims: Sequence[Claim]) -> list[Passage]:
    """A scope is given once for the claims that share it. What is no claim is left out."""
    passages: list[Passage] = []
    for claim in claims:
        last = passages[-1] if passages else None
        if last is None or len(last.text) + claim.stop - claim.start > PASSAGE_LENGTH:
            passages.append(Passage(as_judged(claim.text), (claim,)))
            continue
        quote = " ".join(memory.text[claim.start : claim.stop].split())
        words = quote if claim.scope == last.claims[-1].scope else as_judged(claim.scope + quote)
        joint = " " if last.text.endswith((".", "!", "?")) else ". "
        passages[-1] = Passage(last.text + joint + words, (*last.claims, claim))
    return passages


def as_judged(text: str) -> str:
    """The user is the speaker wherever no other is named."""
    return text.removeprefix(f"{USER}: ")


def canonical(text: str) -> str:
    """Claims that differ only in case, spacing or their full stop are identical."""
    return " ".join(as_judged(text).split()).strip(".!。").casefold()
