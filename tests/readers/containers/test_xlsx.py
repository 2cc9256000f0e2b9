import io
import re
import zipfile

import pytest
from openpyxl.worksheet.formula import ArrayFormula

from tests.readers.tables import CALLS, ROWS, workbook


def test_a_sheet_can_be_named(calls_in):
    content = workbook(March=ROWS, April=[ROWS[0], ROWS[3]])
    assert calls_in(content, sheet="april") == CALLS[1:]
    assert "there is no sheet 'May'" in calls_in(content, sheet="May")[0]


def with_values(content, *values):
    """As a spreadsheet saves it: each formula with its value, a text or a number."""
    values, result = iter(values), io.BytesIO()

    def cell(found):
        kind = "str" if isinstance(value := next(values), str) else "n"
        return f'<c r="{found[1]}" t="{kind}">{found[2]}<v>{value}</v></c>'

    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result, "w") as new:
        for name in old.namelist():
            formula = r'<c r="(\w+)">(<f>[^<]*</f>)<v ?(?:/|></v)></c>'
            new.writestr(name, re.sub(formula, cell, old.read(name).decode()))
    return result.getvalue()


def test_a_formula_is_read_as_its_saved_value(calls_in, notes):
    rows = [*ROWS[:2], [], ["a", "=LOWER(Z1)", "=6*7", 63], [], ["b", "customer", '=""', 2]]
    assert calls_in(with_values(workbook(Calls=rows), "customer", 42, "")) == CALLS
    assert not notes


@pytest.mark.parametrize("formula", ["=A1", ArrayFormula("C5", "=A1:A2")])
def test_a_formula_with_no_value_is_no_empty_text(calls_in, formula):
    error, *calls = calls_in(workbook(Calls=[*ROWS, ["c", "agent", formula]]))
    assert "row 5: 'text' has a formula with no saved value" in error
    assert calls == CALLS


def test_a_formula_with_no_value_in_another_column_gets_a_note(calls_in, notes):
    rows = [[*ROWS[0], "length"], *([*row, "=LEN(C2)"] for row in [*ROWS[1:], [None] * 4])]
    assert calls_in(workbook(Calls=rows)) == CALLS
    (note,) = notes
    assert "row 2: 'length' is read as empty where it has a formula" in note


def test_a_formula_with_no_value_names_no_column(calls_in):
    (error,) = calls_in(workbook(Calls=[[*ROWS[0][:3], "=A9"], *ROWS[1:]]))
    assert "row 1: the header has a formula with no saved value" in error
