"""Time stamps in milliseconds: from the recording's start, or from 1970 for a date and time."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from statistics import median

from utterly_runtime.calls.records import Utterance
from utterly_runtime.errors import InputError
from utterly_runtime.text.numbers import readings

UNITS = {"s": 1000, "ms": 1, "us": 1e-3, "ticks": 1e-4}  # in milliseconds

_CLOCK = re.compile(
    r"(?:(\d{1,4}):)?(\d{1,4}):(\d\d(?:[.,]\d{1,9})?)(?:\s?([AP])\.?M\.?)?", re.IGNORECASE
)
_NUMBER = re.compile(r"-?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?")
_DATE_FIRST = re.compile(r"(.{6,24}?),?[ T]{1,2}(\d\d?:\d\d.{0,16})")
_DATES = ("%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y")
_EITHER_WAY = [
    f"{a}{mark}{b}{mark}{year}"
    for a, b in (("%d", "%m"), ("%m", "%d"))
    for mark in "/-"
    for year in ("%Y", "%y")
]
_LARGEST = 2**53  # JSON readers hold numbers as doubles
FIRST_DATE_MS = 5e11  # in 1985; less is counted from the start of a recording
_SLOWEST_WORD_MS = 60_000


def milliseconds(value: float | None, unit_ms: float = 1) -> int | None:
    if value is None:
        return None
    if not abs(value) < _LARGEST / unit_ms:
        raise InputError("a time is out of range")
    return round(value * unit_ms)


def typed_time(value: object, unit_ms: float = 1000) -> int | None:
    """12.5, 1:02, 00:01:02,500, 3:15 PM or a date and time. None if in doubt, as for 01/02/24."""
    if isinstance(value, int | float):
        return _from_number(value, unit_ms)
    if not value:
        return None
    text = str(value).strip()
    number = text.removesuffix("s").removesuffix("m") if text.endswith("s") else text
    if found := readings(number).values():
        unit_ms = 1 if text.endswith("ms") else 1000 if text.endswith("s") else unit_ms
        # 1,234 is a whole number of milliseconds, or else seconds with a fraction.
        return _from_number(max(found) if unit_ms == 1 else min(found), unit_ms)
    return _from_clock(text) if _CLOCK.fullmatch(text) else _from_date(text.removesuffix(" UTC"))


def stated_time(value: object, unit_ms: float) -> int | None:
    """As `typed_time`, for a format whose unit is known, so that a number's size tells nothing."""
    if type(value) is int and unit_ms == 1 and abs(value) < _LARGEST:  # as most are
        return value
    if isinstance(value, int | float):
        return milliseconds(value, unit_ms)
    if isinstance(value, dict) and value.keys() <= {"seconds", "nanos"}:  # a protobuf Duration
        parts = (stated_time(value.get(n), u) for n, u in (("seconds", 1000), ("nanos", 1e-6)))
        return sum(filter(None, parts))
    if value in (None, ""):
        return None
    if _NUMBER.fullmatch(text := str(value)):
        return milliseconds(float(text), unit_ms)
    if (time := _from_date(text) or typed_time(text, unit_ms)) is None:
        raise InputError("a time is neither a number nor a date that is beyond doubt")
    return time


def is_too_slow(said: Sequence[Utterance]) -> bool:
    """A minute a word is no talk, so numbers that were taken for seconds are something smaller."""
    paces = [
        (end - own.start_ms) / len(own.text.split() if own.text.isascii() else own.text)
        for own, following in zip(said, [*(u.start_ms for u in said[1:]), None], strict=False)
        if own.start_ms is not None and own.start_ms < FIRST_DATE_MS and own.text.strip()
        if (end := own.end_ms or following) is not None
    ]
    return bool(paces) and median(map(abs, paces)) > _SLOWEST_WORD_MS


def check_seconds(said: Sequence[Utterance], mend: str = "--time-unit") -> None:
    if is_too_slow(said):
        raise InputError(
            "as seconds, the times give each word over a minute, so they may be milliseconds: "
            f"give their unit with {mend}"
        )


def has_two_parts(value: object) -> bool:
    """As 23:59 has. It is read as m:ss, though it could be h:mm."""
    clock = _CLOCK.fullmatch(str(value).strip())
    return clock is not None and clock[1] is None and clock[4] is None


def _from_clock(text: str) -> int | None:
    if clock := _CLOCK.fullmatch(text):
        hours, minutes, seconds = (float((n or "0").replace(",", ".")) for n in clock.groups()[:3])
        if half := clock[4]:
            if clock[1] is None:
                hours, minutes, seconds = minutes, seconds, 0
            hours = hours % 12 + 12 * (half.upper() == "P")
        return milliseconds(3600 * hours + 60 * minutes + seconds, 1000)
    return None


def _from_date(text: str) -> int | None:
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        return round(1000 * (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())
    if not (parts := _DATE_FIRST.fullmatch(text)) or (day := _day(parts[1])) is None:
        return None
    has_seconds_or_half = parts[2].count(":") > 1 or parts[2].upper().endswith("M")
    time = _from_clock(parts[2] if has_seconds_or_half else f"{parts[2]}:00")
    return None if time is None else day + time


@lru_cache(64)
def _day(text: str) -> int | None:
    days = set()
    for form in (*_DATES, *_EITHER_WAY):
        with suppress(ValueError):
            days.add(datetime.strptime(text, form).replace(tzinfo=UTC))
    return milliseconds(days.pop().timestamp(), 1000) if len(days) == 1 else None


def _from_number(value: float, unit_ms: float) -> int | None:
    """A time from 1970 tells its unit by its size."""
    for least, unit in ((1e17, 1e-6), (1e14, 1e-3), (1e11, 1)):
        if value >= least:
            unit_ms = unit
            break
    return milliseconds(value, unit_ms) if abs(value) < _LARGEST / unit_ms else None
