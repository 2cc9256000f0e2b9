"""The day of a result, from dates as exports write them."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Literal, NamedTuple

from utterly_runtime.errors import InputError
from utterly_runtime.text.fields import FieldValue

Order = Literal["day-first", "month-first"]

_YEARS = range(1985, 2100)  # outside them, a date stands for "never" or "not known"
_EXCEL_ZERO = date(1899, 12, 30)
_EXCEL_DAYS = 100_000  # a larger number is a date as in 20240304, or a time from 1970
_LONGEST = 80

_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_CLOCK = re.compile(
    r"""(?:(?<=\d)T|(?<![\d:])) (?P<hour>\d\d?) : (?P<minute>\d\d) (?::\d\d(?:[.,:]\d+)?)?
    (?: \s* (?P<half>[AaPp])\.?[Mm]\b\.? )?
    (?: \s* (?P<name>[A-Z]{1,5}\b) )?
    (?: \s* (?P<sign>[-+]) (?P<hours>\d\d?) (?::?(?P<minutes>\d\d))? )?""",
    re.VERBOSE,
)
_IDLE = re.compile(
    r"\b(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|at|of|utc)\b|(?<=\d)(?:st|nd|rd|th)\b|\(.*\)"
)
_MONTHS = "january february march april may june july august september october november december"
_PARTS = re.compile(r"\d+|[^\W\d]+")


class EitherWay(NamedTuple):
    """A date such as 03/04/2024, which only the other dates can settle."""

    day_first: date | None
    month_first: date | None


Day = date | EitherWay


def day_of(value: FieldValue, zone: tzinfo | None = None) -> Day | None:
    """A time with a zone is moved to `zone`. Any other is taken as it is written."""
    if value is None or len(text := str(value).strip()) > _LONGEST:
        return None
    try:
        if "-" not in text and _NUMBER.fullmatch(text):
            return _from_number(float(text.replace(",", ".")), zone)
        try:
            return _local_day(datetime.fromisoformat(text), zone)
        except ValueError:
            return _from_words(text, zone)
    except InputError:
        raise
    except (ValueError, OverflowError):
        return None


def has_a_zone(value: FieldValue) -> bool:
    """These two zones are never on the same day."""
    east, west = (timezone(timedelta(hours=hours)) for hours in (12, -12))
    return day_of(value, east) != day_of(value, west)


def order_of(days: Collection[Day | None]) -> Order:
    doubtful = [day for day in days if isinstance(day, EitherWay)]
    day_first = all(own.day_first for own in doubtful)
    month_first = all(own.month_first for own in doubtful)
    if day_first == month_first and any(own.day_first != own.month_first for own in doubtful):
        cause = (
            "dates such as 03/04/2024 could have the day or the month first"
            if day_first
            else "some dates have the day first, and others the month"
        )
        raise InputError(f"{cause}: give --date-order day-first or month-first")
    return "day-first" if day_first else "month-first"


def settled(day: Day | None, order: Order) -> date | None:
    if isinstance(day, EitherWay):
        return day.day_first if order == "day-first" else day.month_first
    return day


def _local_day(moment: datetime, zone: tzinfo | None) -> date | None:
    day = (moment.astimezone(zone) if zone and moment.tzinfo else moment).date()
    return day if day.year in _YEARS else None


def _from_number(number: float, zone: tzinfo | None) -> date | None:
    if number < _EXCEL_DAYS:
        day = _EXCEL_ZERO + timedelta(int(number))
        return day if day.year in _YEARS else None
    if number < 1e8:
        return _local_day(datetime.fromisoformat(str(int(number))), zone)
    if 1.9e13 < number < 2.1e13:  # as in 20240304093000
        return _from_number(number // 1e6, None)
    while number >= 1e11:  # milliseconds, or less
        number /= 1000
    return _local_day(datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=number), zone)


def _from_words(text: str, zone: tzinfo | None) -> Day | None:
    clock = _CLOCK.search(text)
    day = _calendar_day(f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text)
    if not (day and zone and clock and (clock["name"] or clock["sign"])):
        return day
    if clock["name"] not in (None, "Z", "UTC", "GMT") and not clock["sign"]:
        raise InputError(
            "a time zone written as letters, such as CST, may mean several: "
            "write an offset such as -06:00, or leave out --timezone"
        )
    hour = int(clock["hour"])
    if half := clock["half"]:
        hour = hour % 12 + 12 * (half.lower() == "p")
    offset = timedelta(hours=int(clock["hours"] or 0), minutes=int(clock["minutes"] or 0))
    written = timezone(-offset if clock["sign"] == "-" else offset)

    def moved(own: date | None) -> date | None:
        return own and _local_day(
            datetime(own.year, own.month, own.day, hour, int(clock["minute"]), tzinfo=written), zone
        )

    return EitherWay(*map(moved, day)) if isinstance(day, EitherWay) else moved(day)


@lru_cache(4096)
def _calendar_day(text: str) -> Day | None:
    parts = _PARTS.findall(_IDLE.sub(" ", text.lower()))
    numbers = [part for part in parts if part.isdecimal()]
    if len(parts) != 3 or len(numbers) < 2:
        return None
    if len(numbers) == 2:
        (name,) = (part for part in parts if not part.isdecimal())
        months = [n for n, own in enumerate(_MONTHS.split(), 1) if own.startswith(name)]
        day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
        return _date(year, str(months[0]), day) if months and len(name) >= 3 else None
    first, second, third = numbers
    if len(first) == 4:
        return _date(first, second, third)
    if "." in text:  # nobody puts the month first with dots
        return _date(third, second, first)
    either = EitherWay(_date(third, second, first), _date(third, first, second))
    return either if any(either) else None


def _date(year: str, month: str, day: str) -> date | None:
    with suppress(ValueError):
        found = date(int(f"20{year}" if len(year) == 2 else year), int(month), int(day))
        return found if found.year in _YEARS else None
    return None
