"""Tells a file of calls from a file of tickets, for a command that has no model to go by."""

from contextlib import suppress
from pathlib import Path

from utterly_readers.calls.columns import CALL_IDS, SPEAKERS, CallColumns
from utterly_readers.calls.formats import native
from utterly_readers.calls.reader import PAGES, vendor_of
from utterly_readers.containers.delimited import is_a_table
from utterly_readers.containers.json_objects import unwrapped
from utterly_readers.containers.recognition import layout_of
from utterly_readers.containers.rows import rows_of
from utterly_readers.containers.table import Row, usual_columns
from utterly_readers.files import open_source
from utterly_readers.reader import Notes
from utterly_readers.tickets.columns import Columns
from utterly_runtime.bundle import Kind
from utterly_runtime.errors import InputError

_KNOWN = CallColumns().known | Columns().known
_IN_TICKETS_TOO = ("role", "ticketid", "contactid")
_ONLY_IN_CALLS = [
    name
    for name in (*SPEAKERS, *CALL_IDS, "utterance", "transcript")
    if name not in _IN_TICKETS_TOO
]


def kind_of(path: Path, sheet: str | None = None) -> Kind:
    """By its first record. What cannot be read is left to the reader of calls to report."""
    with suppress(InputError), open_source(path) as source:
        layout = layout_of(source)
        if layout in ("eml", "mbox"):
            return "tickets"
        if layout not in ("webvtt", "srt") and (layout or is_a_table(source, _KNOWN)):
            for row in rows_of(source, layout or "csv", _KNOWN, Notes(None), sheet):
                for own in unwrapped(row, PAGES) if isinstance(row, Row) else ():
                    if isinstance(own, Row):
                        return "calls" if _is_of_a_call(own) else "tickets"
    return "calls"


def _is_of_a_call(row: Row) -> bool:
    cells = row.cells
    return bool(
        vendor_of(cells) or native.recognises(cells) or usual_columns(_ONLY_IN_CALLS, cells)
    )
