"""Finds the columns that hold the date and the splits, among the user's own."""

import re
from collections.abc import Collection, Sequence
from itertools import islice

from utterly.overviews.dates import day_of
from utterly_runtime.errors import InputError
from utterly_runtime.text.columns import column_name
from utterly_runtime.text.fields import Fields, FieldValue

_SAMPLED = 20
_OF_A_START = re.compile(r"start|begin|creat|open|receiv|initiat|submit|(^|call_)(date|time|day)")
_OF_ANOTHER_TIME = re.compile(r"birth|dob|due|expir|renew|since|sign_?up|join|order|purchas")
_OF_A_TIME = re.compile(r"date|timestamp|epoch|created|(^|_)(at|ts)$|start_?time")
_WITH_A_YEAR = re.compile(r".*\d{4}|.*[-/ ]|\d\d\.\d\d\.\d\d$")  # unlike a version, as in 1.2.10


def column_named(name: str, columns: Collection[str]) -> str | None:
    """In any spelling, and `queue` for `metadata.queue`."""
    wanted = column_name(name)
    found = (
        [own for own in columns if own == name]
        or [own for own in columns if column_name(own) == wanted]
        or [own for own in columns if column_name(own.rpartition(".")[2]) == wanted]
    )
    if len(found) > 1:
        raise InputError(f"{name!r} could be any of {', '.join(found)}: give its whole name")
    return found[0] if found else None


def no_such_column(flag: str, name: str, columns: Collection[str]) -> InputError:
    others = f"they have {', '.join(columns)}" if columns else "they have none of your own"
    return InputError(f"{flag}: the results have no column {name!r}: {others}")


def date_column(rows: Sequence[Fields], columns: Collection[str]) -> str | None:
    """The one column of dates, or of several the one that is named as a record's start."""
    dated = [
        name
        for name in columns
        if not _OF_ANOTHER_TIME.search(name.lower()) and _holds_dates(name, rows)
    ]
    starts = [name for name in dated if _OF_A_START.search(name.lower())]
    if "started_at" in dated and len(starts) == 2:  # the readers add it, from the utterances' times
        starts.remove("started_at")
    if len(found := starts or dated) > 1:
        raise InputError(f"dates are in {' and in '.join(found)}: choose one with --date")
    return found[0] if found else None


def split_value(value: FieldValue) -> str | None:
    """One spelling, whichever form of file it came from."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if value is None else str(value).strip() or None


def _holds_dates(name: str, rows: Sequence[Fields]) -> bool:
    """A number may be anything, so it needs the name of a time."""
    values = list(islice(filter(None, (row.get(name) for row in rows)), _SAMPLED))
    if not _OF_A_TIME.search(name.lower()):
        texts = (str(own) for own in values)
        if not all(
            _WITH_A_YEAR.match(own) and own.strip("0123456789") not in ".," for own in texts
        ):
            return False
    return 2 * sum(day_of(own) is not None for own in values) > len(values)
