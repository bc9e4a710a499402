"""Saying where a conversation left its work, in exact quotes of its turns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from keepwell.beliefs.claims import words_start
from keepwell.store.records import Memory
from keepwell.text.erasing import is_small_talk, sentences_in
from keepwell.text.excerpts import both_ends
from keepwell.text.tokens import estimate_tokens

LAST_PROMPTS = 3
EARLIER_DECISIONS = 2
MOST_PATHS = 12
# These are in tokens. A brief shortens the lines further where it must.
PROMPT_TOKENS = 90
REPORT_TOKENS = 260
SHORTEST_REPORT = 8
FULL_REPORT = 40  # with fewer, an answer to "thanks" or "go on" is taken for a courtesy
LONGEST_CHOICE = 60  # of a prompt in which a number is taken to name an option

_OPENS_MESSAGE = re.compile(r'\W*role":')
_OPTION = re.compile(r"(?<!\S)[*_#]*(?:[Oo]ption ([1-9A-H])\b|\(?([1-9A-Ha-h])[.):][*_]*\s)")
_AFTER_OPTIONS = re.compile(r"\n\s*\n(?=\S)")
_NAMED_OPTION = re.compile(r"(?<![\w.])([1-9]|[B-H]|A(?! \w))(?!\w|\.\w)|(?i:option ([a-h])\b)")
_ORDINALS = ("first", "second", "third", "fourth", "fifth")


@dataclass(frozen=True)
class Turn:
    """One message, which may have been stored as several memories."""

    parts: list[Memory]

    @property
    def is_prompt(self) -> bool:
        return self.parts[0].role == "user"

    @property
    def text(self) -> str:
        return "\n\n".join(part.text[words_start(part) :] for part in self.parts)

    @property
    def says_something(self) -> bool:
        return not all(map(is_small_talk, sentences_in(self.text)))


@dataclass(frozen=True)
class Recap:
    text: str
    said_at: datetime  # when the user last set work going; a handoff that the agent wrote since is newer
    quoted: list[Memory]


def recap(parts: Sequence[Memory], paths: Sequence[str]) -> Recap | None:
    """None if no work was done: no file changed, and there was at most one question or unanswered remark."""
    turns = _turns(parts)
    prompts = [place for place, turn in enumerate(turns) if turn.is_prompt and turn.says_something]
    if not prompts:
        return None
    report = _last_report(turns)
    if len(prompts) == 1 and not paths and (report is None or turns[prompts[0]].text.endswith(("?", "？"))):
        return None
    decisions = [place for place in prompts[1:-LAST_PROMPTS] if _decides(turns[place])]
    shown = [prompts[0], *decisions[-EARLIER_DECISIONS:], *prompts[-LAST_PROMPTS:]]
    quotes = {place: both_ends(turns[place].text, PROMPT_TOKENS) for place in shown}
    if report is not None:
        quotes[report] = both_ends(turns[report].text, REPORT_TOKENS)
    # "Go with 2" means nothing without the option, and the options that were not taken would mislead.
    for place in shown:
        offer = turns[place - 1]
        chosen = _chosen(offer.text, turns[place].text) if place and not offer.is_prompt else None
        if chosen:
            quotes[place - 1] = both_ends(chosen, PROMPT_TOKENS)
    lines = []
    for place in sorted(quotes):
        label = "Asked" if place == prompts[0] else "User" if turns[place].is_prompt else "Assistant"
        lines.append(f"{label}: {' '.join(quotes[place].split())}")
    if paths:
        more = f", and {len(paths) - MOST_PATHS} more" if len(paths) > MOST_PATHS else ""
        lines.append(f"Changed: {', '.join(paths[-MOST_PATHS:])}{more}")
    last_prompt = max(place for place in range(max(quotes) + 1) if turns[place].is_prompt)
    quoted = [part for place in sorted(quotes) for part in turns[place].parts]
    return Recap("\n".join(lines), turns[last_prompt].parts[0].said_at, quoted)


def _turns(parts: Sequence[Memory]) -> list[Turn]:
    turns: list[Turn] = []
    for part in parts:
        if part.role not in ("user", "assistant"):
            continue
        continues = turns and turns[-1].parts[-1].role == part.role
        if continues and not _OPENS_MESSAGE.match(part.source or ""):
            turns[-1].parts.append(part)
        else:
            turns.append(Turn([part]))
    return turns


def _decides(turn: Turn) -> bool:
    return any(part.kind == "decision" for part in turn.parts)


def _last_report(turns: Sequence[Turn]) -> int | None:
    """The assistant's last substantial turn. Of one answer's messages, a full one beats a later remark."""
    short = None
    for place in reversed(range(len(turns))):
        turn = turns[place]
        if turn.is_prompt:
            if short is not None and turn.says_something:
                return short
            short = None
            continue
        tokens = estimate_tokens(turn.text)
        if tokens >= FULL_REPORT:
            return place
        if short is None and tokens >= SHORTEST_REPORT and turn.says_something:
            short = place
    return short


def _chosen(offer: str, answer: str) -> str | None:
    """Those of the offer's numbered or lettered options that a short answer names."""
    if estimate_tokens(answer) > LONGEST_CHOICE:
        return None
    named = {_rank(match[1] or match[2]) for match in _NAMED_OPTION.finditer(answer)}
    named |= {rank for rank, word in enumerate(_ORDINALS) if re.search(rf"(?i)\bthe {word}\b", answer)}
    return " ".join(option for rank, option in enumerate(_options(offer)) if rank in named) or None


def _options(offer: str) -> list[str]:
    """The items of the text's last list that counts up from 1 or A."""
    lists: list[list[int]] = []
    for marker in _OPTION.finditer(offer):
        rank = _rank(marker[1] or marker[2])
        if rank == 0:
            lists.append([marker.start()])
        elif lists and rank == len(lists[-1]):
            lists[-1].append(marker.start())
    starts = next((each for each in reversed(lists) if len(each) > 1), [])
    if not starts:
        return []
    after = _AFTER_OPTIONS.search(offer, starts[-1])
    stops = [*starts[1:], after.start() if after else len(offer)]
    return [offer[start:stop].strip() for start, stop in zip(starts, stops, strict=True)]


def _rank(label: str) -> int:
    return int(label) - 1 if label.isdigit() else ord(label.lower()) - ord("a")
