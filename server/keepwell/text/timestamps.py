"""Read the time at which something was said."""

import re
from datetime import UTC, datetime, timedelta, timezone

from dateutil import parser

from keepwell.exceptions import InvalidInput

_ACCEPTED = (
    "Write it as 2025-06-15, 2025-06-15 10:00, 2025-06-15T10:00:00Z (or with an offset such as +02:00), "
    "15 June 2025 or June 15, 2025."
)
_LONGEST = 80
# The zone names of RFC 2822. Others, such as IST, mean different things in different countries.
_ZONE_HOURS = {
    "UT": 0,
    "EST": -5,
    "EDT": -4,
    "CST": -6,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
}
# dateutil refuses a remark in brackets and a few words, and reads UTC+3 as three hours behind UTC.
_IGNORED = re.compile(r"\([A-Z ]+\)|\b(?:THE|ON|AT|OF|TUES|THURS?)\b|(?:UTC|GMT) ?(?=[+-]\d)")
_DOTTED_HALF_DAY = re.compile(r"([AP])\.M\b\.?")
_YEAR_FIRST = re.compile(r"(?<![\d:+])\d{4}[-/. ]+\d\d?[-/. ]+\d\d?(?![\d:])|^\d{8}")
# dateutil fills what a text leaves out from a default. These two differ in year, month and day.
_ONE_DEFAULT, _OTHER_DEFAULT = datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 9, tzinfo=UTC)
# Counted in seconds this is the year 5138, and in milliseconds it is 1973.
_FIRST_MILLISECOND_TIME = 1e11


def parse_timestamp(text: str) -> datetime:
    """An aware time that keeps the offset it was given with, or is in UTC if it had none."""
    given = " ".join(text.split())
    words = _IGNORED.sub(" ", given.upper())
    words = _DOTTED_HALF_DAY.sub(r"\1M", words)
    try:
        moment = _parse(words, _ONE_DEFAULT)
        is_complete = moment == _parse(words, _OTHER_DEFAULT) and f"{moment.year:04}" in words
        if not is_complete:
            raise ValueError("The year, the month or the day is missing.")
        is_ambiguous = not _YEAR_FIRST.search(words) and moment != _parse(words, _ONE_DEFAULT, day_first=True)
    except (ValueError, ArithmeticError):
        raise InvalidInput(f"The timestamp {given[:_LONGEST]!r} is not a date. {_ACCEPTED}") from None
    if is_ambiguous:
        raise InvalidInput(
            f"The timestamp {given!r} is ambiguous: the day or the month may be first. {_ACCEPTED}"
        )
    return moment


def time_or_none(value: object) -> datetime | None:
    """The time that a text or a count of Unix seconds or milliseconds gives, if it gives one."""
    try:
        if isinstance(value, str):
            return parse_timestamp(value)
        if isinstance(value, bool) or not isinstance(value, int | float) or value <= 0:
            return None
        return datetime.fromtimestamp(value / 1000 if value >= _FIRST_MILLISECOND_TIME else value, UTC)
    except (InvalidInput, ValueError, OverflowError, OSError):
        return None


def offset_of(moment: datetime) -> int:
    """Its minutes ahead of UTC."""
    return int((moment.utcoffset() or timedelta()) / timedelta(minutes=1))


def in_offset(moment: datetime, minutes: int) -> datetime:
    return moment.astimezone(timezone(timedelta(minutes=minutes)))


def in_likely_offset(moment: datetime, minutes: int) -> datetime:
    """For a time whose own offset is not at hand. A bare date is kept as midnight in UTC, and stays that day."""
    return moment if moment.astimezone(UTC).time() == datetime.min.time() else in_offset(moment, minutes)


def _parse(words: str, default: datetime, *, day_first: bool = False) -> datetime:
    if len(words) > _LONGEST:
        raise ValueError("It is too long.")
    moment = parser.parse(words, default=default, dayfirst=day_first, tzinfos=_zone)
    moment.astimezone(UTC)  # This overflows at the ends of the calendar.
    return moment


def _zone(name: str | None, offset_seconds: int | None) -> timezone:
    if offset_seconds is not None:
        return timezone(timedelta(seconds=offset_seconds))
    if name is None:
        return UTC
    if name not in _ZONE_HOURS:
        raise ValueError("The zone is not known.")
    return timezone(timedelta(hours=_ZONE_HOURS[name]))
