from datetime import date
from zoneinfo import ZoneInfo

import pytest

from utterly.overviews.dates import day_of, settled

WRITTEN = [
    *("2024-03-14", "2024-03-14T23:30:00.123Z", "2024-03-14 23:30:00 UTC", "2024/3/14 9:05"),
    *("2024-03-14T23:30:00.000-0800", "2024-03-14 23:30:00 +0100", " 14.03.2024 23:30", "14.3.24"),
    *("14/03/2024", "14-03-24 11:30 pm", "14/Mar/24 11:30 PM", "14-MAR-2024", "14th of March 2024"),
    *("Mar 14, 2024, 11:30:00 PM EST", "Thursday, March 14, 2024 at 9:00 a.m.", "2024-Mar-14"),
    *(
        "Thu, 14 Mar 2024 23:30:00 -0500",
        "Thu Mar 14 23:30:00 UTC 2024",
        "Thu Mar 14 23:30:00 2024",
    ),
    "Thu Mar 14 2024 23:30:00 GMT+0100 (Central European Standard Time)",
    *(20240314, "20240314", "20240314233000", 45365.98, "45365,98"),
    *(1710459000, "1710459000123", 1710459000123456789),
]


def test_dates_as_exports_write_them():
    days = {value: settled(day_of(value), "day-first") for value in WRITTEN}
    assert days == dict.fromkeys(WRITTEN, date(2024, 3, 14))


def test_what_is_no_date():
    values = [None, "", True, 0, 1e300, "10:30", "31/31/2024", "1970-01-01", "9999-12-31", "a b 3"]
    assert [value for value in values if day_of(value) is not None] == []


@pytest.mark.parametrize(
    ("value", "day"),
    [
        ("2024-03-14T15:00:00Z", 15),
        ("2024-03-14T14:59:00Z", 14),
        ("2024-03-14T23:30:00", 14),  # with no zone, it is as written
        ("3/14/2024 3:00 PM UTC", 15),
        ("3/14/2024 12:10 AM +10:00", 13),
        ("Thu, 14 Mar 2024 10:30:00 -0430", 15),
        (1710459000, 15),
    ],
)
def test_a_time_with_a_zone_moves_to_the_one_asked_for(value, day):
    assert settled(day_of(value, ZoneInfo("Asia/Tokyo")), "month-first") == date(2024, 3, day)
