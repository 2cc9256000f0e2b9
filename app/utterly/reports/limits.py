"""The most that one page holds, as a browser lays it all out at once."""

from collections.abc import Iterable
from typing import Any

from utterly_readers.reader import Found
from utterly_runtime.calls.records import Call
from utterly_runtime.errors import InputError

MOST_RECORDS = 5_000
MOST_UTTERANCES = 100_000
MOST_CHARACTERS = 20_000_000


def within_report_limits(records: Iterable[Found[Any]], noun: str) -> list[Found[Any]]:
    """Refuses too many before any is scored."""
    kept, utterances, characters = [], 0, 0
    for found in records:
        kept.append(found)
        parts = found.record.utterances if isinstance(found.record, Call) else [found.record]
        utterances += len(parts)
        characters += sum(len(part.text) for part in parts)
        if len(kept) > MOST_RECORDS or utterances > MOST_UTTERANCES or characters > MOST_CHARACTERS:
            raise InputError(
                f"a report holds up to {MOST_RECORDS:,} {noun}, {MOST_UTTERANCES:,} utterances and "
                f"{MOST_CHARACTERS:,} characters: write .jsonl, .csv or .parquet instead"
            )
    return kept
