"""Masks a table's text, and withholds what is personal in its other columns."""

from itertools import pairwise, starmap

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from utterly_runtime.arrays import Bool
from utterly_runtime.redaction.digits import lowered, runs_in, spells_a_number
from utterly_runtime.redaction.texts import masked, spans_to_mask
from utterly_runtime.tables.columns import as_text, decoded, is_null, is_text, places_of, take
from utterly_runtime.tables.grouping import CallColumns, Grouping
from utterly_runtime.text.masking import Span
from utterly_runtime.text.personal import is_harmless, is_personal_column
from utterly_runtime.text.roles import UNKNOWN


def redacted_utterances(grouping: Grouping, columns: CallColumns) -> pa.Table:
    """Where another column repeats what is masked, as a second transcript does, it is null."""
    table, spans = grouping.utterances, _spans_by_row(grouping)
    rows = np.array(sorted(spans), np.intp)
    found = [(grouping.texts[row].as_py(), spans[row]) for row in rows.tolist()]
    secrets = [[_gist(text[span.start : span.end]) for span in own] for text, own in found]
    for at, field in enumerate(table.schema):
        if field.name == columns.text:
            texts = pa.array(starmap(masked, found), pa.large_string())
            is_masked = places_of(rows, len(table)) >= 0
            texts = pc.replace_with_mask(grouping.texts, is_masked, texts)
            table = table.set_column(at, field.name, texts)
        elif field.name != columns.call_id and is_text(decoded(table[at][:0]).type):
            cells, _ = as_text(take(table[at], rows), field.name)
            pairs = zip(cells.fill_null("").to_pylist(), secrets, strict=True)
            repeats = [any(secret in _gist(cell) for secret in own) for cell, own in pairs]
            if any(repeats):
                table = _withheld(table, at, places_of(rows[repeats], len(table)) < 0)
    return table


def _spans_by_row(grouping: Grouping) -> dict[int, list[Span]]:
    """Call by call, as a number may be split over utterances. Rows left out are masked too."""
    rows = grouping.in_order[~is_null(grouping.texts)[grouping.in_order]]
    speakers, texts = grouping.speakers.fill_null(UNKNOWN).take(rows), grouping.texts.take(rows)
    spans: dict[int, list[Span]] = {}
    for start, end in pairwise([0, *grouping.counts(rows).cumsum().tolist()]):
        found = spans_to_mask(speakers[start:end].to_pylist(), texts[start:end].to_pylist())
        spans |= {int(rows[start + index]): own for index, own in found.items()}
    return spans


def _gist(text: str) -> str:
    """The same for "Four, one" and 41."""
    text, pieces, done = lowered(text), [], 0
    for run in runs_in(text):
        pieces += [text[done : run.start], run.digits]
        done = run.end
    return "".join(filter(str.isalnum, "".join([*pieces, text[done:]])))


def screened_columns(table: pa.Table, *spared: str | None) -> pa.Table:
    for at, field in enumerate(table.schema):
        if field.name in spared:
            continue
        column = table[at]
        if pa.types.is_dictionary(field.type):  # a category may be personal though no row has it
            categories = pa.chunked_array(
                [c.dictionary for c in column.chunks], field.type.value_type
            )
            if np.all(_are_harmless(field.name, categories)):
                continue
        table = _withheld(table, at, _are_harmless(field.name, decoded(column)))
    return table


def _withheld(table: pa.Table, at: int, stays: Bool | bool) -> pa.Table:
    """What is withheld is null, which every type can hold. It stays in no list of categories."""
    field = table.field(at)
    field = field.remove_metadata() if pa.types.is_dictionary(field.type) else field
    column = take(decoded(table[at]), np.where(stays, np.arange(len(table)), -1))
    return table.set_column(at, field.with_type(column.type), column)


def _are_harmless(name: str, column: pa.ChunkedArray) -> Bool | bool:
    column = column.cast(getattr(column.type, "storage_type", column.type))
    if pa.types.is_nested(column.type):
        return False
    if pa.types.is_temporal(column.type) or pa.types.is_null(column.type):
        return not is_personal_column(name)
    column = column.cast(pa.float64()) if pa.types.is_floating(column.type) else column
    values = column.unique()
    harmless = [is_harmless(name, own) and not spells_a_number(own) for own in values.to_pylist()]
    return np.asarray(pc.is_in(column, values.filter(pa.array(harmless, pa.bool_()))), bool)
