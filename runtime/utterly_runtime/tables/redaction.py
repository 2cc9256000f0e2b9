"""Masks a table's text, and withholds what is personal in its other columns."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from utterly_runtime.arrays import Bool
from utterly_runtime.redaction.texts import redact_texts
from utterly_runtime.tables.columns import decoded, is_null, places_of, take
from utterly_runtime.tables.grouping import Grouping
from utterly_runtime.text.personal import is_harmless, is_personal_column
from utterly_runtime.text.roles import UNKNOWN


def redacted_texts(grouping: Grouping) -> pa.Array:
    """Call by call, as a number may be split over utterances. Rows left out are masked too."""
    rows = grouping.in_order[~is_null(grouping.texts)[grouping.in_order]]
    speakers, texts = grouping.speakers.fill_null(UNKNOWN).take(rows), grouping.texts.take(rows)
    masked = (
        text
        for start, end in pairwise([0, *grouping.counts(rows).cumsum().tolist()])
        for text in redact_texts(speakers[start:end].to_pylist(), texts[start:end].to_pylist())
    )
    in_order = pa.array(masked, pa.large_string(), size=len(rows))
    return take(in_order, places_of(rows, len(grouping.texts)))


def screened_columns(table: pa.Table, *spared: str | None) -> pa.Table:
    """What is withheld is null, which every type can hold."""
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
            column = decoded(column)
        rows = np.where(_are_harmless(field.name, column), np.arange(len(table)), -1)
        table = table.set_column(at, field.name, take(column, rows))
    return table


def _are_harmless(name: str, column: pa.ChunkedArray) -> Bool | bool:
    column = column.cast(getattr(column.type, "storage_type", column.type))
    if pa.types.is_nested(column.type):
        return False
    if pa.types.is_temporal(column.type) or pa.types.is_null(column.type):
        return not is_personal_column(name)
    column = column.cast(pa.float64()) if pa.types.is_floating(column.type) else column
    values = column.unique()
    harmless = pa.array([is_harmless(name, value) for value in values.to_pylist()], pa.bool_())
    return np.asarray(pc.is_in(column, values.filter(harmless)), bool)
