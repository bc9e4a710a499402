from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from email.utils import format_datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keepwell.exceptions import InvalidInput
from keepwell.text.timestamps import parse_timestamp

seeded = settings(derandomize=True, deadline=None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2025-06-15", "2025-06-15T00:00:00+00:00"),
        (" 2025-06-15 10:00 ", "2025-06-15T10:00:00+00:00"),
        ("2025-06-15T10:00:00.250Z", "2025-06-15T10:00:00.250000+00:00"),
        ("2025-06-15T10:00:00-07:00", "2025-06-15T10:00:00-07:00"),
        ("2025-06-15 10:00:00 UTC", "2025-06-15T10:00:00+00:00"),
        ("2025-06-15 9:30 +0530", "2025-06-15T09:30:00+05:30"),
        ("2023/05/20 (Sat) 02:21", "2023-05-20T02:21:00+00:00"),
        ("15 June 2025", "2025-06-15T00:00:00+00:00"),
        ("June 15th, 2025 at 12 a.m.", "2025-06-15T00:00:00+00:00"),
        ("1:56 pm on 8 May, 2023", "2023-05-08T13:56:00+00:00"),
        ("Sun, 15 Jun 2025 10:00:00 EDT", "2025-06-15T10:00:00-04:00"),
        ("Sun Jun 15 10:00:00 2025 +0200", "2025-06-15T10:00:00+02:00"),
        ("Tuesday, Jul 21, 2026, 1:11 PM UTC+3", "2026-07-21T13:11:00+03:00"),
        ("Sun Jun 15 2025 10:00:00 GMT+0200 (Central European Summer Time)", "2025-06-15T10:00:00+02:00"),
        ("2025/03/04", "2025-03-04T00:00:00+00:00"),
        ("15/06/2025", "2025-06-15T00:00:00+00:00"),
    ],
)
def test_common_spellings_are_read(text, expected):
    assert parse_timestamp(text).isoformat() == expected


def test_a_date_that_reads_two_ways_is_refused():
    with pytest.raises(InvalidInput, match="ambiguous"):
        parse_timestamp("03/04/2025")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "soon",
        "2025",
        "June 15",
        "June 2025",
        "15/06/25",
        "2025-02-30",
        "2025-06-15 25:00",
        "0001-01-01T00:00+14:00",
        "1 May 2025 10:00 XYZ",
    ],
)
def test_a_refusal_says_what_is_accepted(text):
    with pytest.raises(InvalidInput, match="15 June 2025"):
        parse_timestamp(text)


@seeded
@given(
    st.datetimes(datetime.fromisoformat("1900-01-01"), datetime.fromisoformat("2200-01-01")),
    st.integers(-48, 56),
)
def test_iso_and_mail_formats_come_back_with_their_offset(naive, quarters):
    moment = naive.replace(microsecond=0, tzinfo=timezone(timedelta(minutes=15 * quarters)))
    for text in (moment.isoformat(), format_datetime(moment)):
        assert parse_timestamp(text).isoformat() == moment.isoformat()


@seeded
@given(
    st.lists(st.sampled_from(["2025", "06", "99", "0", "-", ":", " ", "T", "Z", "+", "May", "pm", "²"])).map(
        "".join
    )
)
def test_anything_is_read_or_refused(text):
    with suppress(InvalidInput):
        assert parse_timestamp(text).astimezone(UTC)
