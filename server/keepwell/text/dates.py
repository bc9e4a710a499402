"""Calendar arithmetic, and the period that each kind of time phrase means."""

from calendar import monthrange
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
WEEKDAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

MONTHS = {form: number for number, name in enumerate(MONTH_NAMES, 1) for form in (name, name[:3])} | {
    "sept": 9
}
WEEKDAYS = {form: number for number, name in enumerate(WEEKDAY_NAMES) for form in (name, name[:3])} | {
    "tues": 1,
    "thur": 3,
    "thurs": 3,
}
# The first month of each meteorological season in the northern hemisphere.
SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}

_FIXED_UNITS = {
    "minute": timedelta(minutes=1),
    "hour": timedelta(hours=1),
    "day": timedelta(days=1),
    "night": timedelta(days=1),
    "week": timedelta(weeks=1),
    "weekend": timedelta(weeks=1),
    "fortnight": timedelta(weeks=2),
}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12, "decade": 120}
UNITS = (*_FIXED_UNITS, *_MONTHS_IN)


@dataclass(frozen=True)
class Period:
    """From `start` up to, and not including, `end`."""

    start: datetime
    end: datetime


def shift(moment: datetime, count: int, unit: str) -> datetime:
    if unit in _FIXED_UNITS:
        return moment + count * _FIXED_UNITS[unit]
    year, month = divmod(moment.year * 12 + moment.month - 1 + count * _MONTHS_IN[unit], 12)
    return moment.replace(year, month + 1, min(moment.day, monthrange(year, month + 1)[1]))


def lasting(start: datetime, count: int, unit: str) -> Period:
    return Period(start, shift(start, count, unit))


def midnight(moment: datetime) -> datetime:
    return moment.replace(hour=0, minute=0, second=0, microsecond=0)


def containing(moment: datetime, unit: str) -> Period:
    """The calendar unit around a moment. Weeks start on Monday, and a weekend is that of the week."""
    day = midnight(moment)
    monday = shift(day, -day.weekday(), "day")
    match unit:
        case "minute" | "hour":
            return lasting(day.replace(hour=moment.hour), 1, "hour")
        case "day" | "night":
            return lasting(day, 1, "day")
        case "weekend":
            return lasting(shift(monday, 5, "day"), 2, "day")
        case "week" | "fortnight":
            return lasting(monday, 1, "week")
    months = day.year * 12 + day.month - 1
    year, month = divmod(months - months % _MONTHS_IN[unit], 12)
    return lasting(day.replace(year, month + 1, 1), 1, unit)


# With no year and no tense, a date means its latest occurrence, unless the next is within this many days.
_IMMINENT_DAYS = 14

NUMBER_WORDS = """
    one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen
"""
TENS = {"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "ninety": 90}
EXACT_COUNTS = {"a": 1, "an": 1} | {word: count for count, word in enumerate(NUMBER_WORDS.split(), 1)} | TENS
VAGUE_COUNTS = {"couple": (2, 3), "few": (2, 5), "several": (3, 7), "some": (2, 7)}
DAY_OFFSETS = {"yesterday": -1, "today": 0, "tonight": 0, "tomorrow": 1}
STEPS = {
    "last": -1,
    "previous": -1,
    "past": -1,
    "this past": -1,
    "this": 0,
    "next": 1,
    "this coming": 1,
    "coming": 1,
}
HOLIDAYS = {
    "christmas eve": (12, 24),
    "christmas": (12, 25),
    "halloween": (10, 31),
    "new year's eve": (12, 31),
    "new year's day": (1, 1),
    "valentine's day": (2, 14),
}
ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "1st": 1, "2nd": 2, "3rd": 3, "4th": 4}


@dataclass(frozen=True)
class Clock:
    """The moment of speaking, and the way that the sentence's verbs point from it."""

    now: datetime
    tense: Literal["past", "future"] | None = None


Fields = dict[str, str]
Resolver = Callable[[Fields, Clock], Period]


def count_range(count: str) -> tuple[int, int]:
    """The least and the most that "3", "twenty-one" or "a few" may mean."""
    words = count.replace("-", " ").split()
    for word in words:
        if word in VAGUE_COUNTS:
            return VAGUE_COUNTS[word]
    number = sum(EXACT_COUNTS.get(word) or int(word) for word in words)
    return number, number


def weekday_near(moment: datetime, name: str, step: int) -> Period:
    """The named day strictly before the moment's day (-1), or strictly after it (1)."""
    distance = (WEEKDAYS[name] - moment.weekday()) * step % 7 or 7
    return containing(shift(moment, distance * step, "day"), "day")


def _yearly(fields: Fields, clock: Clock, month: int, day: int, count: int, unit: str) -> Period:
    """One occurrence of a period that comes every year: the one that the phrase or the tense picks."""
    now = clock.now

    def in_year(year: int) -> Period:
        return lasting(midnight(now).replace(year, month, day), count, unit)

    if "year" in fields:
        return in_year(int(fields["year"]))
    if "year_step" in fields:
        return in_year(now.year + STEPS[fields["year_step"]])
    leap_day = (month, day) == (2, 29)
    years = [year for year in range(now.year - 4, now.year + 5) if not leap_day or year % 4 == 0]
    return _pick([in_year(year) for year in years], STEPS.get(fields.get("step", "")), clock)


def _pick(periods: list[Period], step: int | None, clock: Clock) -> Period:
    now = clock.now
    if step == -1:
        return [period for period in periods if period.end <= now][-1]
    if step == 1:
        return next(period for period in periods if period.start > now)
    if clock.tense == "future":
        return next(period for period in periods if period.end > now)
    if step == 0 and clock.tense is None:
        return min(periods, key=lambda period: max(period.start - now, now - period.end))
    horizon = now if clock.tense else shift(now, _IMMINENT_DAYS, "day")
    return [period for period in periods if period.start <= horizon][-1]


def _month_number(fields: Fields) -> int:
    return MONTHS.get(fields["month"]) or int(fields["month"])


def date(fields: Fields, clock: Clock) -> Period:
    first = _yearly(fields, clock, _month_number(fields), int(fields["day"]), 1, "day")
    last = first.start.replace(day=int(fields.get("last_day", fields["day"])))
    return Period(first.start, shift(last, 1, "day"))


def year_last_date(fields: Fields, clock: Clock) -> Period:
    month, day = sorted((int(fields["first"]), int(fields["second"])))
    if month < day <= 12:
        raise ValueError("The day or the month may be first.")
    return _yearly(fields, clock, month, day, 1, "day")


def holiday(fields: Fields, clock: Clock) -> Period:
    month, day = HOLIDAYS[fields["holiday"]]
    return _yearly(fields, clock, month, day, 1, "day")


def month(fields: Fields, clock: Clock) -> Period:
    return _yearly(fields, clock, _month_number(fields), 1, 1, "month")


def season(fields: Fields, clock: Clock) -> Period:
    period = _yearly(fields, clock, SEASONS[fields["season"]], 1, 3, "month")
    if period.start > clock.now and "year" in fields and fields["season"] == "winter":
        earlier = lasting(shift(period.start, -1, "year"), 3, "month")
        return period if clock.tense == "future" or earlier.start > clock.now else earlier
    return period


def quarter(fields: Fields, clock: Clock) -> Period:
    number = ORDINALS.get(fields["number"]) or int(fields["number"])
    months = 6 if "half" in fields else 3
    return _yearly(fields, clock, (number - 1) * months + 1, 1, months, "month")


def year(fields: Fields, clock: Clock) -> Period:
    return _yearly(fields, clock, 1, 1, 10 if "decade" in fields else 1, "year")


def named_day(fields: Fields, clock: Clock) -> Period:
    return containing(shift(clock.now, DAY_OFFSETS[fields.get("name", "today")], "day"), "day")


def last_night(_: Fields, clock: Clock) -> Period:
    return lasting(shift(midnight(clock.now), -6, "hour"), 12, "hour")


def other_day(_: Fields, clock: Clock) -> Period:
    return lasting(shift(midnight(clock.now), -7, "day"), 7, "day")


def weekday(fields: Fields, clock: Clock) -> Period:
    name = fields["weekday"]
    if "week_step" in fields:
        monday = containing(shift(clock.now, STEPS[fields["week_step"]], "week"), "week").start
        return containing(shift(monday, WEEKDAYS[name], "day"), "day")
    step = STEPS.get(fields.get("step", ""))
    if step:
        return weekday_near(clock.now, name, step)
    if WEEKDAYS[name] == clock.now.weekday():
        return containing(clock.now, "day")
    return weekday_near(clock.now, name, -1 if clock.tense == "past" else 1)


def calendar_unit(fields: Fields, clock: Clock) -> Period:
    unit = fields["unit"]
    step = -2 if "before_last" in fields else STEPS[fields.get("step", "this")]
    period = containing(shift(clock.now, step, unit), unit)
    if period.start > clock.now and step == 0 and clock.tense == "past":
        return containing(shift(clock.now, -1, unit), unit)
    return period


def distant(fields: Fields, clock: Clock) -> Period:
    unit = fields["unit"]
    sign = -1 if "ago" in fields else 1
    first, last = sorted(shift(clock.now, sign * count, unit) for count in count_range(fields["count"]))
    return Period(containing(first, unit).start, containing(last, unit).end)


def rolling(fields: Fields, clock: Clock) -> Period:
    unit = fields["unit"]
    ahead = fields["way"] in ("next", "coming")
    _, count = count_range(fields.get("count", "few" if "plural" in fields else "1"))
    first, last = sorted((clock.now, shift(clock.now, count if ahead else -count, unit)))
    grain = "hour" if unit in ("minute", "hour") else "day"
    return Period(containing(first, grain).start, containing(last, grain).end)
