"""From users' files to records, through `calls.reader` and `tickets.reader`.

Where a new format goes:

- A kind of file that holds rows, as CSV does: a module in `containers/` that yields `Row`s, named
  in `containers/rows.py` and `containers/recognition.py`, with its suffix in `folders.py`. Calls
  and tickets then both read it.
- A vendor's transcript: a module in `calls/formats/` with `recognises` and `read`, listed in
  `DOCUMENTS` in `calls/reader.py`.
- A help desk's export: a module beside `tickets/zendesk.py` with `recognises` and `cells_of`, which
  `tickets/reader.py` calls and lists in `TICKET_FORMATS`.
"""
