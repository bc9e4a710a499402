"""The phrases that name a period, and the words before them that narrow or move it.

The patterns read lower-case text.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from keepwell.text import dates as meaning
from keepwell.text.dates import (
    DAY_OFFSETS,
    EXACT_COUNTS,
    HOLIDAYS,
    MONTHS,
    NUMBER_WORDS,
    ORDINALS,
    SEASONS,
    STEPS,
    TENS,
    UNITS,
    VAGUE_COUNTS,
    WEEKDAY_NAMES,
    WEEKDAYS,
    Clock,
    Fields,
    Period,
    Resolver,
    containing,
    count_range,
    lasting,
    midnight,
    shift,
    weekday_near,
)

# The way in which a phrase, standing bare, may mean something other than a period.
Ambiguity = Literal["year", "name", "date", "weekday", "unit", "duration"]


def any_of(words: Iterable[str]) -> str:
    return f"(?:{'|'.join(sorted(words, key=len, reverse=True))})"


COUNT = (
    rf"(?:(?<![.,])\d{{1,9}}|{any_of(TENS)}[- ]{any_of(NUMBER_WORDS.split()[:9])}"
    rf"|{any_of(EXACT_COUNTS)}|(?:a )?{any_of(VAGUE_COUNTS)}(?: of)?)"
)
UNIT = any_of(UNITS)
WEEKDAY = any_of(WEEKDAY_NAMES)
_MONTH = rf"(?P<month>{any_of(MONTHS)})\b(?:(?<=\b\w{{3}})\.(?= \d))?"
_DAY = r"(?P<day>\d\d?)(?P<ordinal>st|nd|rd|th)?"
_DAY_NAME = rf"(?:{any_of(WEEKDAYS)},? )?"
_STEP = rf"(?P<step>{any_of(STEPS)})"
_YEAR = r"(?:,? ?(?:of )?(?P<year>\d{4})|,? (?:of )?(?P<year_step>last|this|next) year)"
_TIME_OF_DAY = "(?:morning|afternoon|evening|night)"


@dataclass(frozen=True)
class TimeRule:
    """A rule is tried only on text that has one of its `triggers`: a word, or "0" for a digit."""

    triggers: frozenset[str]
    pattern: re.Pattern[str]
    resolve: Resolver
    ambiguity: Ambiguity | None


def _rule(
    triggers: Iterable[str], pattern: str, resolve: Resolver, ambiguity: Ambiguity | None = None
) -> TimeRule:
    return TimeRule(frozenset(triggers), re.compile(rf"\b(?:{pattern})(?![^\W_])"), resolve, ambiguity)


_UNIT_WORDS = (*UNITS, *(f"{unit}s" for unit in UNITS))
_CALENDAR_UNIT = "(?P<unit>weekend|week|month|quarter|year)"
_THROUGH_DAY = r"(?:(?: ?[-–] ?| to | through | and )(?P<last_day>\d\d?)(?:st|nd|rd|th)?)?"
_WAY = "(?P<way>past|last|previous|next|coming)"

RULES = (
    _rule("0", r"(?P<year>\d{4})([-/])(?P<month>\d\d?)\2(?P<day>\d\d?)(?:t[\d:.+-]{5,21}z?)?", meaning.date),
    _rule("0", r"(?P<first>\d\d?)([-/.])(?P<second>\d\d?)\2(?P<year>\d{4})", meaning.year_last_date),
    _rule("0", r"(?P<year>(?:19|20)\d\d)-(?P<month>0[1-9]|1[0-2])", meaning.month, "name"),
    _rule("0", r"(?:the )?(?P<year>(?:19|20)\d\d)(?P<decade>(?<=0)s)?", meaning.year, "year"),
    _rule(
        MONTHS,
        rf"{_DAY_NAME}(?:the )?{_DAY}{_THROUGH_DAY}[ -](?:of )?{_MONTH}(?:-(?=\d{{4}}))?{_YEAR}?",
        meaning.date,
        "date",
    ),
    _rule(
        MONTHS,
        rf"{_DAY_NAME}{_MONTH} (?:the )?{_DAY}(?!\d){_THROUGH_DAY}(?!\d){_YEAR}?",
        meaning.date,
        "date",
    ),
    _rule(MONTHS, rf"(?:{_STEP} )?{_MONTH}{_YEAR}?", meaning.month, "name"),
    _rule(MONTHS, rf"(?P<year_step>last|this|next) year,? in {_MONTH}", meaning.month),
    _rule(SEASONS, rf"(?:{_STEP} |the )?(?P<season>{any_of(SEASONS)}){_YEAR}?", meaning.season, "name"),
    _rule(["q", "h"], rf"(?:q|(?P<half>h)(?=[12] \d))(?P<number>[1-4]){_YEAR}?", meaning.quarter, "name"),
    _rule(["q"], r"(?P<year>\d{4})[ -]?q(?P<number>[1-4])", meaning.quarter),
    _rule(["quarter"], rf"(?:the )?(?P<number>{any_of(ORDINALS)}) quarter{_YEAR}?", meaning.quarter, "name"),
    _rule(
        ["christmas", "halloween", "year", "valentine"],
        rf"(?:{_STEP} )?(?P<holiday>{any_of(HOLIDAYS)}){_YEAR}?",
        meaning.holiday,
        "name",
    ),
    _rule(DAY_OFFSETS, rf"(?P<name>{any_of(DAY_OFFSETS)})(?: {_TIME_OF_DAY})?", meaning.named_day),
    _rule(["morning", "afternoon", "evening"], "this (?:morning|afternoon|evening)", meaning.named_day),
    _rule(["night", "evening"], "last (?:night|evening)", meaning.last_night),
    _rule(["other"], "the other (?:day|night)", meaning.other_day),
    _rule(WEEKDAYS, rf"{_STEP} (?P<weekday>{any_of(WEEKDAYS)})(?: {_TIME_OF_DAY})?", meaning.weekday),
    _rule(
        WEEKDAY_NAMES,
        rf"(?P<weekday>{WEEKDAY})(?:,? (?:of )?(?P<week_step>last|this|next) week)?",
        meaning.weekday,
        "weekday",
    ),
    _rule(WEEKDAY_NAMES, rf"(?P<week_step>last|this|next) week,? on (?P<weekday>{WEEKDAY})", meaning.weekday),
    _rule(UNITS, rf"(?!past (?!weekend)){_STEP} {_CALENDAR_UNIT}", meaning.calendar_unit),
    _rule(UNITS, rf"the {_CALENDAR_UNIT}(?P<before_last> before last)?", meaning.calendar_unit, "unit"),
    _rule(
        _UNIT_WORDS, rf"(?P<count>{COUNT}) (?P<unit>{UNIT})s? (?:(?P<ago>ago|back)|from now)", meaning.distant
    ),
    _rule(_UNIT_WORDS, rf"in (?:about )?(?P<count>{COUNT}) (?P<unit>{UNIT})s?", meaning.distant, "duration"),
    _rule(_UNIT_WORDS, rf"(?:the |these )?{_WAY} (?P<count>{COUNT}) (?P<unit>{UNIT})s?", meaning.rolling),
    _rule(
        _UNIT_WORDS,
        rf"(?:the |(?=past)){_WAY} (?P<unit>(?!weekend|night){UNIT})(?P<plural>s)?",
        meaning.rolling,
    ),
)


EARLIEST_YEAR = 1900

Modifier = Callable[[Fields, Period, Clock], Period]

_THIRDS = {"early": 0, "start": 0, "beginning": 0, "mid": 1, "middle": 1, "late": 2, "end": 2}
_LONGEST_MONTH = timedelta(days=31)


def _share(period: Period, index: int, shares: int) -> Period:
    """One of equal shares, in whole months if the period divides so, and otherwise in whole days."""
    length = period.end - period.start
    months = round(length / _LONGEST_MONTH)
    if months >= shares and months % shares == 0:
        return lasting(shift(period.start, index * months // shares, "month"), months // shares, "month")
    if length.days < shares:
        return period
    first, last = (round(length.days * edge / shares) for edge in (index, index + 1))
    return Period(shift(period.start, first, "day"), shift(period.start, last, "day"))


def _third(fields: Fields, period: Period, _: Clock) -> Period:
    return _share(period, _THIRDS[fields["third"]], 3)


def _half(fields: Fields, period: Period, _: Clock) -> Period:
    return _share(period, 0 if fields["half"] == "first" else 1, 2)


def _counted_within(fields: Fields, period: Period, _: Clock) -> Period:
    """As in the first week of, the last two days of, or the second Friday of."""
    number = ORDINALS.get(fields["ordinal"])
    unit = fields.get("unit", "weekend")
    if unit == "weekend":
        day, days = (fields["weekday"], 1) if "weekday" in fields else ("saturday", 2)
        if number is None:
            return lasting(weekday_near(period.end, day, -1).start, days, "day")
        first = weekday_near(shift(period.start, -1, "day"), day, 1).start
        return lasting(shift(first, number - 1, "week"), days, "day")
    count = count_range(fields.get("count", "1"))[1]
    start = shift(period.start, (number - 1) * count, unit) if number else shift(period.end, -count, unit)
    return lasting(start, count, unit)


def _around(fields: Fields, period: Period, _: Clock) -> Period:
    return containing(period.start, fields["unit"]) if (period.end - period.start).days <= 1 else period


def _offset(fields: Fields, period: Period, _: Clock) -> Period:
    """As in the week before, two days after, or the Friday before."""
    step = -1 if fields["way"] in ("before", "prior to") else 1
    edge = period.start if step < 0 else shift(period.end, -1, "day")
    if "weekday" in fields:
        return weekday_near(edge, fields["weekday"], step)
    unit = fields["unit"]
    least, most = count_range(fields.get("count", "1"))
    if unit == "weekend":
        sunday = weekday_near(edge, "sunday" if step < 0 else "saturday", step).start
        return containing(shift(sunday, step * (most - 1), "week"), unit)
    if unit in ("minute", "hour"):
        return period
    if step < 0:
        return Period(shift(period.start, -most, unit), shift(period.start, 1 - least, unit))
    return Period(shift(period.end, least - 1, unit), shift(period.end, most, unit))


def _since(_: Fields, period: Period, clock: Clock) -> Period:
    return Period(period.start, max(period.end, containing(clock.now, "day").end))


def _before(_: Fields, period: Period, clock: Clock) -> Period:
    """A deadline runs from today; a time in the past has everything earlier before it."""
    today = midnight(clock.now)
    return Period(today if today < period.start else today.replace(EARLIEST_YEAR, 1, 1), period.start)


def _after(_: Fields, period: Period, clock: Clock) -> Period:
    """Up to today, or for a year if it has not come yet."""
    tonight = containing(clock.now, "day").end
    return Period(period.end, tonight if period.end < tonight else shift(period.end, 1, "year"))


def _modifier(pattern: str, modify: Modifier) -> tuple[re.Pattern[str], Modifier]:
    return re.compile(rf"\b(?:the )?(?:{pattern})[ -]\Z"), modify


_WHAT = rf"(?:(?P<count>{COUNT}) )?(?:(?P<unit>{UNIT})s?|(?P<weekday>{WEEKDAY}))"

MODIFIERS = (
    _modifier(rf"(?P<ordinal>{any_of([*ORDINALS, 'last', 'final'])}) {_WHAT} (?:of|in)", _counted_within),
    _modifier(rf"(?:last )?{_WHAT} (?P<way>before|after|prior to|following)", _offset),
    _modifier("(?P<unit>weekend|week|month) of", _around),
    _modifier(rf"(?P<third>{any_of(_THIRDS)})(?: of| in)?", _third),
    _modifier("(?P<half>first|second|latter|last) half of", _half),
    _modifier("(?:ever )?since", _since),
    _modifier("before|prior to", _before),
    _modifier("after", _after),
)
