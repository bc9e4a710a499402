"""Find the period that a memory or a query is about."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timezone
from itertools import islice, pairwise
from typing import Literal

from keepwell.text.dates import UNITS, Clock, Fields, Period, Resolver, shift
from keepwell.text.lexicon import IRREGULAR_PASTS, STOP_WORDS, word_set
from keepwell.text.time_phrases import (
    COUNT,
    EARLIEST_YEAR,
    MODIFIERS,
    RULES,
    UNIT,
    WEEKDAY,
    Ambiguity,
    TimeRule,
)

_REACH = 120
_PINNING_FIELDS = {"year", "year_step", "step", "week_step", "before_last"}
_ALSO_WORDS_OR_NAMES = word_set("jan mar march april may jun june aug august sep dec")
_MEASURES = word_set("""
    ms s sec min kb mb gb tb kib mib gib k m px bit byte token char line row item rpm rps qps hz mhz km kg
    usd eur percent people different more other concurrent parallel x
""") | frozenset(UNITS)
_AFTER_A_MONTH = word_set("and i we you he she they it the at in on with for to when because but so")
_PAST_WORDS = word_set("was were did didn't had wasn't weren't ago") | frozenset(IRREGULAR_PASTS)

_PART = "early|mid|late|(?:start|beginning|middle|end|half|week|weekend|month|summer|spring|as) of"
_LEADS_TO_TIME = re.compile(rf"\b(?:in|during|since|until|till|throughout|before|after|{_PART})[ -]\Z")
_LEADS_TO_NAME = re.compile(r"\b(?:on|at|over|for|by|from|around|through)\s\Z")
_LEADS_TO_DAY = re.compile(r"\b(?:on|since|by|until|till|before|after|due)\s\Z")
_LEADS_TO_UNIT = re.compile(r"\b(?:over|during|(?:start|beginning|middle|end) of)\s\Z")
_LEADS_TO_YEAR = re.compile(r"\b(?:year|circa|class of)\s\Z")
_RECURS = re.compile(
    r"\b(?:every|each)\s(?:\w+\s){0,2}(?:of |in |on )?\Z|\b(?:annually|yearly|usually)\b[^,;]*\Z"
)
_RECURS_AFTER = re.compile(r"\s(?:of\s)?(?:every|each)\s(?:year|week|month)")
_OCCASION = re.compile(r"(?:^|\b(?:is|i|we|me|us)\b.*|'s )\Z")
_HABIT = re.compile(r"\b(?:is|are|always|usually|now|weekly|every|each)\b")
_FUTURE = re.compile(
    r"\b(?:will|won't|shall|gonna|going to|plans?|planning|(?:planned|scheduled|booked|set) (?:for|to)"
    r"|due(?! to)|deadline|upcoming|expires|can't wait|looking forward"
    r"|hoping|hope to|intends?|see you)\b|'ll\b"
)
_PRESENT_PROGRESSIVE = re.compile(r"(?:'m|'re|\bam|\bis|\bare) \w+ing\b")
_GLUED_BEFORE = re.compile(r"(?:[$€£#=@_/\\]|\w[-.:]|\d,|\b(?:version|port|ticket|issue|half) )\Z")
_GLUED_AFTER = re.compile(r"[%_=]|[-./:,]\d|[./]\w")
_ORDINAL_USE = re.compile(r"\b(?:my|your|his|her|its|our|their|\w+'s)\s\Z")
_NEXT_WORD = re.compile(r"[ -]([a-z]+)")
_SENTENCE_STOP = re.compile(r"[.!?;]\s|\n")
_LOWER_WORD = re.compile(r"[a-z']+")
_LOWER = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ’\t\xa0", "abcdefghijklmnopqrstuvwxyz'  ")


def lower(text: str) -> str:
    """Lower case that leaves every offset where it was."""
    return text.translate(_LOWER)


@dataclass(frozen=True)
class Context:
    """A phrase as written, and the rest of its sentence in lower case."""

    before: str
    phrase: str
    after: str

    @classmethod
    def around(cls, text: str, start: int, end: int) -> "Context":
        before = _SENTENCE_STOP.split(lower(text[max(0, start - _REACH) : start]))[-1]
        after = _SENTENCE_STOP.split(lower(text[end : end + _REACH]), maxsplit=1)[0]
        return cls(before, text[start:end], after)

    @property
    def next_word(self) -> str:
        word = _NEXT_WORD.match(self.after)
        return word[1] if word else ""

    @property
    def tense(self) -> Literal["past", "future"] | None:
        if self.before.endswith("since "):
            return "past"
        for words in (self.before, self.after):
            if _FUTURE.search(words):
                return "future"
            if any(map(_is_past, _LOWER_WORD.findall(words))):
                return "past"
            if _PRESENT_PROGRESSIVE.search(words):
                return "future"
        return None


def is_other_use(fields: Fields, context: Context) -> bool:
    """Whether the phrase is part of a path, a version or a quantity, or is about no one time."""
    before = context.before
    if _GLUED_BEFORE.search(before[-12:]) and not before.endswith(("mid-", "early-", "late-")):
        return True
    if _GLUED_AFTER.match(context.after):
        return True
    if "step" in fields or "way" in fields:
        counted_within = context.next_word == "of" and ("way" in fields or before.endswith("the "))
        return counted_within or bool(_ORDINAL_USE.search(before)) or _is_verb(fields, context)
    return "year" not in fields and bool(_RECURS.search(before) or _RECURS_AFTER.match(context.after))


def is_quantity(context: Context) -> bool:
    word = context.next_word
    plural = word.endswith("s") and not word.endswith("ss") and word not in STOP_WORDS
    return word in _MEASURES or (plural and context.before not in ("in ", "since ", "during "))


def is_certain(ambiguity: Ambiguity | None, fields: Fields, context: Context) -> bool:
    """Whether the phrase names a period even outside a range."""
    before = context.before[-24:]
    if ambiguity == "year":
        origin = before.endswith("from ") and not context.next_word
        return origin or bool(_LEADS_TO_TIME.search(before) or _LEADS_TO_YEAR.search(before))
    if ambiguity is None or not _PINNING_FIELDS.isdisjoint(fields):
        return True
    match ambiguity:
        case "date" if before.endswith("in ") and is_quantity(context):
            return False  # in March 15 people joined
        case "date":
            return "ordinal" in fields or bool(_LEADS_TO_DAY.search(before)) or not _is_verb(fields, context)
        case "name":
            return _name_is_certain(fields, context)
        case "weekday":
            habit = _HABIT.search(context.before) and context.tense != "future" and "since" not in before
            return bool(_LEADS_TO_DAY.search(before) and context.tense and not habit)
        case "unit":
            pointed = bool(context.tense) and context.next_word not in ("of", "before", "after")
            return pointed and bool(_LEADS_TO_UNIT.search(before))
        case "duration":
            soon = fields["unit"] not in ("minute", "hour") and _OCCASION.search(context.before)
            return context.tense == "future" or (context.tense is None and bool(soon))


def _name_is_certain(fields: Fields, context: Context) -> bool:
    before = context.before[-24:]
    if _is_verb(fields, context) or context.after.startswith("'s"):
        return False
    if "month" not in fields:
        modifies_a_noun = context.next_word == "of" or not _ends_phrase(context)
        is_title = "season" in fields and context.phrase.istitle()
        led = _LEADS_TO_TIME.search(before) or _LEADS_TO_NAME.search(before)
        return bool(led) and not is_title and ("number" in fields or not modifies_a_noun)
    return bool(_LEADS_TO_TIME.search(before)) or (
        fields["month"] not in _ALSO_WORDS_OR_NAMES and bool(_LEADS_TO_NAME.search(before))
    )


def _ends_phrase(context: Context) -> bool:
    return not context.next_word or context.next_word in STOP_WORDS


def _is_verb(fields: Fields, context: Context) -> bool:
    """As in "this may fail", "all 3 may fail" and "the last sat down"."""
    word = fields.get("month") or fields.get("weekday")
    if word not in ("may", "march", "mar", "sat", "sun", "wed") or word not in context.phrase:
        return False
    if not lower(context.phrase).endswith(word):
        return False
    return bool(context.next_word) and context.next_word not in _AFTER_A_MONTH


def _is_past(word: str) -> bool:
    return word in _PAST_WORDS or (len(word) > 3 and word.endswith("ed") and not word.endswith("eed"))


_LATEST_YEAR = 2200
# Further ahead than this, a bare number such as 2048 is more likely a size than a year.
_BARE_YEARS_AHEAD = 15
_MOST_CHARACTERS = 32_768
_MOST_MATCHES_OF_A_RULE = 32
_MOST_MODIFIERS = 3
_MODIFIER_REACH = 48
_ANY_DAY = datetime(2030, 1, 1, tzinfo=UTC)

_TRIGGER = re.compile(r"[a-z]+")
_DIGIT = re.compile(r"\d")
_RANGE_OPENER = re.compile(r"\b(between|from) \Z")
_RANGE_LINK = re.compile(r",? (and|to|through|thru|until|till) | ?[-–] ?")
_PREPOSITION = re.compile(r"\b(?:back in|in|on|at|during|over|within|for|from|by|around|as of|until) \Z")
_ASKS_WHEN = re.compile(
    r"(?:^|[.!?,:;]\s|\b(?:and|so|but|since|until|know|remember|recall|me)\s)\W{0,3}when\b(?!\s(?:\w+ing|in|on)\b)"
    r"(?:\s(?:did|do|does|is|are|was|were|will|would|has|have|had|should|can)\b|'s|[^,]{0,200}+\Z)"
    r"|\b(?:what|which)(?:'s| is| was)?(?: the)? (?:date|day|time|week|month|year|season)\b(?! zone)"
    r"|\bhow (?:long|recently|soon)\b|\bhow many (?:hours|days|weeks|months|years)\b"
)
_VAGUE_TIME = re.compile(
    rf"\b(?:(?:{COUNT}|for|every|each|all)[ -](?:{UNIT}|second|min|hr)s?|{WEEKDAY}s?|ago|recently|lately"
    r"|(?:hour|dai|night|week|month|quarter|year)ly|noon|midnight|\d\d?:\d\d|\d\d? ?[ap]\.?m"
    r"|january|february|july|september|october|november|december)\b"
)


@dataclass(frozen=True)
class _Phrase:
    start: int
    end: int
    period: Period
    certain: bool
    fields: Fields
    resolve: Resolver


def find_period(text: str, now: datetime) -> Period | None:
    """The shortest period that the text names, as seen from `now` and in its offset."""
    phrase = _best_phrase(text, now)
    return phrase.period if phrase else None


def without_period(text: str, now: datetime) -> str:
    """The text less the phrase that `find_period` reads."""
    phrase = _best_phrase(text, now)
    if not phrase:
        return text
    before, after = text[: phrase.start], text[phrase.end :].removeprefix("'s").removeprefix("’s")
    preposition = _PREPOSITION.search(lower(before), max(0, len(before) - _MODIFIER_REACH))
    if preposition:
        before = before[: preposition.start()]
    return (before.rstrip() + after).strip()


def asks_when(query: str) -> bool:
    """Whether the answer to the query is a time or a duration."""
    return bool(_ASKS_WHEN.search(lower(query[:_MOST_CHARACTERS]).strip()))


def mentions_time(text: str) -> bool:
    """Whether the text holds any time expression: a period, a duration, a time of day or a frequency."""
    return bool(_VAGUE_TIME.search(lower(text[:_MOST_CHARACTERS])) or find_period(text, _ANY_DAY))


def _best_phrase(text: str, now: datetime) -> _Phrase | None:
    offset = now.utcoffset()
    now = now.replace(tzinfo=timezone(offset) if offset else UTC)
    text = text[:_MOST_CHARACTERS]
    lowered = lower(text)
    phrases = list(_phrases(text, lowered, now))
    joined = (_range(lowered, first, second) for first, second in pairwise(phrases))
    ranges = [phrase for phrase in joined if phrase]
    alone = [p for p in phrases if p.certain and not any(r.start <= p.start < r.end for r in ranges)]
    return min(ranges + alone, key=lambda phrase: phrase.period.end - phrase.period.start, default=None)


def _phrases(text: str, lowered: str, now: datetime) -> Iterator[_Phrase]:
    """The phrases in order. Of overlapping ones the longest counts, even if it names no real date."""
    reached = 0
    for rule, match in sorted(_matches(lowered), key=lambda found: (found[1].start(), -found[1].end())):
        if match.start() < reached:
            continue
        fields = _fields(match)
        context = Context.around(text, *match.span())
        if is_other_use(fields, context) or _is_number(rule, fields, context, now):
            continue
        certain = is_certain(rule.ambiguity, fields, context)
        if certain:
            reached = match.end()
        clock = Clock(now, context.tense)
        try:
            phrase = _Phrase(*match.span(), rule.resolve(fields, clock), certain, fields, rule.resolve)
            phrase = _modified(lowered, phrase, clock)
        except (ValueError, OverflowError):
            continue
        if _is_sound(phrase.period):
            yield phrase


def _matches(lowered: str) -> Iterator[tuple[TimeRule, re.Match[str]]]:
    present = set(_TRIGGER.findall(lowered))
    if _DIGIT.search(lowered):
        present.add("0")
    for rule in RULES:
        if not rule.triggers.isdisjoint(present):
            for match in islice(rule.pattern.finditer(lowered), _MOST_MATCHES_OF_A_RULE):
                yield rule, match


def _fields(match: re.Match[str]) -> Fields:
    return {name: value for name, value in match.groupdict().items() if value}


def _is_number(rule: TimeRule, fields: Fields, context: Context, now: datetime) -> bool:
    return rule.ambiguity == "year" and (
        is_quantity(context) or int(fields["year"]) > now.year + _BARE_YEARS_AHEAD
    )


def _modified(lowered: str, phrase: _Phrase, clock: Clock) -> _Phrase:
    for _ in range(_MOST_MODIFIERS):
        for pattern, modify in MODIFIERS:
            match = pattern.search(lowered, max(0, phrase.start - _MODIFIER_REACH), phrase.start)
            if match:
                phrase = replace(
                    phrase, start=match.start(), period=modify(_fields(match), phrase.period, clock)
                )
                break
        else:
            break
    return phrase


def _range(lowered: str, first: _Phrase, second: _Phrase) -> _Phrase | None:
    link = _RANGE_LINK.fullmatch(lowered, first.end, second.start)
    opener = _RANGE_OPENER.search(lowered, max(0, first.start - _MODIFIER_REACH), first.start)
    if not link or (link[1] == "and") != bool(opener and opener[1] == "between"):
        return None
    if not (first.certain or second.certain or (opener and "weekday" not in first.fields)):
        return None
    try:
        period = _spanning(first, second)
    except (ValueError, OverflowError):
        return None
    start = opener.start() if opener else first.start
    return replace(second, start=start, period=period, certain=True) if _is_sound(period) else None


def _spanning(first: _Phrase, second: _Phrase) -> Period:
    """An end that has no year of its own takes the occurrence next to the other end."""
    start, end = first.period.start, second.period.end
    if _floats(second) and not _floats(first):
        end = second.resolve(second.fields, Clock(start, "future")).end
    elif _floats(first) and (start >= end or shift(start, 1, "year") < end):
        start = first.resolve(first.fields, Clock(second.period.start, "past")).start
    return Period(start, end)


def _floats(phrase: _Phrase) -> bool:
    names = phrase.fields.keys()
    return bool(names & {"month", "season", "weekday", "number"}) and not names & {
        "year",
        "year_step",
        "step",
    }


def _is_sound(period: Period) -> bool:
    return (
        period.start < period.end and period.start.year >= EARLIEST_YEAR and period.end.year <= _LATEST_YEAR
    )
