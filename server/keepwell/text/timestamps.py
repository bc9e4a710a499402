"""Read the time at which something was said."""

import re
from datetime import UTC, datetime, timedelta, timezone

from keepwell.exceptions import InvalidInput
from keepwell.text.dates import MONTHS, WEEKDAYS

_ACCEPTED = (
    "Write it as 2025-06-15, 2025-06-15 10:00, 2025-06-15T10:00:00Z (or with an offset such as +02:00), "
    "15 June 2025 or June 15, 2025."
)
_LONGEST = 80
# The zone names of RFC 2822.
_ZONE_HOURS = {"z": 0, "ut": 0, "utc": 0, "gmt": 0} | {
    name: hours
    for zone, standard in {"e": -5, "c": -6, "m": -7, "p": -8}.items()
    for name, hours in ((f"{zone}st", standard), (f"{zone}dt", standard + 1))
}

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d.*)?|\d{8}(?:T.+)?")
_CLOCK = re.compile(
    r"(?<![\d:])(?P<hour>\d\d?)(?=:| ?[ap]\.?m\b)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?)?"
    r" ?(?:(?P<half>[ap])\.?m\b\.?)?"
    rf" ?(?P<zone>(?:{'|'.join(_ZONE_HOURS)})\b)?"
    r" ?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>[0-5]\d)?\b)?(?: \([a-z ]+\))?"
)
_FILLER = re.compile(rf"\b(?:on|at|of|the|{'|'.join(WEEKDAYS)})\b|(?<=\d)(?:st|nd|rd|th)\b|[-,./()]")
_DATES = (
    re.compile(r"(?P<year>\d{4}) (?P<month>\d\d?|[a-z]+) (?P<day>\d\d?)"),
    re.compile(r"(?P<day>\d\d?) (?P<month>[a-z]+) (?P<year>\d{4})"),
    re.compile(r"(?P<month>[a-z]+) (?P<day>\d\d?) (?P<year>\d{4})"),
)
# As git prints it, the year comes between the time and the offset.
_YEAR_AFTER_CLOCK = re.compile(r"(\d\d:\d\d:\d\d) (\d{4})(?= [+-])")
_YEAR_LAST = re.compile(r"(\d\d?) (\d\d?) (\d{4})")


def parse_timestamp(text: str) -> datetime:
    """An aware time that keeps the offset it was given with; UTC if it had none."""
    words = " ".join(text.split())
    try:
        moment = _read(words)
        moment.astimezone(UTC)  # overflows at the ends of the calendar
    except (ValueError, OverflowError):
        raise InvalidInput(f"The timestamp {words[:_LONGEST]!r} is not a date. {_ACCEPTED}") from None
    return moment


def _read(text: str) -> datetime:
    if len(text) > _LONGEST:
        raise ValueError
    if _ISO.fullmatch(text.upper()):
        try:
            moment = datetime.fromisoformat(text.upper())
        except ValueError:
            return _read_words(text)
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return _read_words(text)


def _read_words(text: str) -> datetime:
    words = _YEAR_AFTER_CLOCK.sub(r"\2 \1", text.lower())
    clock = _CLOCK.search(words)
    date = " ".join(_FILLER.sub(" ", _CLOCK.sub(" ", words, count=1)).split())
    day = datetime(*_year_month_day(date, text), tzinfo=UTC)
    if not clock:
        return day
    minute, second = int(clock["minute"] or 0), int(clock["second"] or 0)
    return day.replace(hour=_hour(clock), minute=minute, second=second, tzinfo=_zone(clock))


def _year_month_day(date: str, given: str) -> tuple[int, int, int]:
    for pattern in _DATES:
        if found := pattern.fullmatch(date):
            return int(found["year"]), MONTHS.get(found["month"]) or int(found["month"]), int(found["day"])
    if not (found := _YEAR_LAST.fullmatch(date)):
        raise ValueError
    month, day = sorted((int(found[1]), int(found[2])))
    if 0 < month < day <= 12:
        raise InvalidInput(
            f"The timestamp {given!r} is ambiguous: the day or the month may be first. {_ACCEPTED}"
        )
    return int(found[3]), month, day


def _hour(clock: re.Match[str]) -> int:
    hour = int(clock["hour"])
    if not clock["half"]:
        return hour
    if not 1 <= hour <= 12:
        raise ValueError
    return hour % 12 + (12 if clock["half"] == "p" else 0)


def _zone(clock: re.Match[str]) -> timezone:
    if not clock["sign"]:
        return timezone(timedelta(hours=_ZONE_HOURS[clock["zone"] or "utc"]))
    offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
    return timezone(-offset if clock["sign"] == "-" else offset)
