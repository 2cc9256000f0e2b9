"""One small table of calls, and the means to save a table as xlsx or Parquet."""

import csv
import io

import openpyxl
import pytest

from utterly_runtime.calls.records import Call, Utterance

CLEAN = 'call_id,speaker,text,start\na,agent,"Hello,\nthere",1.5\na,customer,42,63\nb,customer,,2\n'
ROWS = list(csv.reader(io.StringIO(CLEAN)))
CALLS = [
    Call(
        (
            Utterance("agent", "Hello,\nthere", start_ms=1_500),
            Utterance("customer", "42", start_ms=63_000),
        ),
        "a",
    ),
    Call((Utterance("customer", "", start_ms=2_000),), "b"),
]


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def parquet(rows):
    pyarrow = pytest.importorskip("pyarrow")
    content = io.BytesIO()
    pytest.importorskip("pyarrow.parquet").write_table(pyarrow.Table.from_pylist(rows), content)
    return content.getvalue()
