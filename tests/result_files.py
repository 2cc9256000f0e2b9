"""Reads a file of results as other programs would."""

import csv
import gzip
import json

import openpyxl
import pytest


def rows_of(path):
    if path.suffix == ".parquet":
        table = pytest.importorskip("pyarrow.parquet").read_table(path)
        return table.to_pylist(maps_as_pydicts="strict")
    if path.suffix == ".xlsx":
        sheets = (list(sheet.values) for sheet in openpyxl.load_workbook(path))
        return [dict(zip(header, row, strict=True)) for header, *rows in sheets for row in rows]
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file) if ".csv" in path.name else map(json.loads, file))
