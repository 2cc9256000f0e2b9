"""From a table of tickets to a table of their topics, row for row."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa

from utterly_runtime.errors import InputError
from utterly_runtime.redaction import results as masking
from utterly_runtime.tables.answers import error_column, gather
from utterly_runtime.tables.columns import (
    as_text,
    column_of,
    decoded,
    is_text,
    names_in,
    places_of,
    take_rows,
)
from utterly_runtime.tables.frames import Frame
from utterly_runtime.tables.redaction import screened_columns
from utterly_runtime.tickets.model import TOP_TOPICS
from utterly_runtime.tickets.records import (
    FeatureValue,
    Ticket,
    TicketResult,
    feature_values,
    is_nested,
)

Route = Callable[[Iterable[Ticket]], Iterable[TicketResult | InputError]]

_ROWS_AT_ONCE = 1024
_ARTICLE = pa.struct(dict.fromkeys(("topic", "title", "url"), pa.string()))


def route_table(
    route: Route, table: Any, text: str | Sequence[str], keep: Sequence[str] | None, redact: bool
) -> Any:
    frame, names = Frame(table), names_in(text)
    arrow = frame.arrow
    lines = {name: as_text(column_of(arrow, name, "text"), name) for name in names}
    others = arrow.drop_columns(list(lines))
    own = frame.kept(others, keep)

    errors = {
        row: "the text is not valid UTF-8"
        for _, invalid in lines.values()
        for row in np.flatnonzero(invalid).tolist()
    }
    texts = pa.table({name: strings for name, (strings, _) in lines.items()})
    cells = zip(range(len(arrow)), _rows(texts), _rows(_features(others)), strict=False)

    def tickets() -> Iterator[Ticket]:
        for row, parts, features in cells:
            try:
                ticket = Ticket("\n".join(filter(None, parts.values())), _values(features))
            except InputError as error:
                errors[row] = str(error)
            if row not in errors:
                yield ticket

    blocks, refusals = gather(route(tickets()), _redacted_block if redact else _block)
    sent = np.delete(np.arange(len(arrow)), list(errors))
    errors |= {int(sent[place]): cause for place, cause in refusals.items()}
    answered = places_of(np.delete(sent, list(refusals)), len(arrow))
    results = take_rows(pa.concat_tables(blocks or [_block([])]), answered)
    results = results.append_column("error", error_column(errors, len(arrow)))
    return frame.with_results(screened_columns(own) if redact else own, results)


def _features(table: pa.Table) -> pa.Table:
    """A value that is not UTF-8 is no category that a model knows, and so counts as missing."""
    columns = {name: _dates_as_text(decoded(table[name])) for name in table.column_names}
    return pa.table(
        {
            name: as_text(column, name)[0] if is_text(column.type) else column
            for name, column in columns.items()
            if name == "features" or not pa.types.is_nested(column.type)
        }
    )


def _dates_as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Python has no date for a database's `infinity`."""
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp(column.type.unit)).cast(pa.string())
    return column.cast(pa.string()) if pa.types.is_date(column.type) else column


def _rows(table: pa.Table) -> Iterator[dict[str, Any]]:
    if not table.num_columns:
        yield from repeat({})
    for batch in table.to_batches(_ROWS_AT_ONCE):
        yield from batch.to_pylist(maps_as_pydicts="lossy")


def _values(cells: Mapping[str, Any]) -> dict[str, FeatureValue]:
    """As in a dict that `route` is given, `features` may hold them all."""
    cells = cells["features"] if isinstance(cells.get("features"), dict) else cells
    return {name: own for name, own in feature_values(cells).items() if not is_nested(own)}


def _redacted_block(results: list[TicketResult]) -> pa.Table:
    return _block(masking.redact(results))


def _block(results: list[TicketResult]) -> pa.Table:
    columns = {"text": pa.array([own.text for own in results], pa.string())}
    for rank in range(TOP_TOPICS):
        topics = [own.topics[rank] if rank < len(own.topics) else None for own in results]
        columns[f"topic_{rank + 1}"] = pa.array([own and own.label for own in topics], pa.string())
        columns[f"score_{rank + 1}"] = pa.array([own and own.score for own in topics], pa.float32())
    articles = [
        [(topic.label, own.title, own.url) for topic in result.topics for own in topic.articles]
        for result in results
    ]
    return pa.table(
        {
            **columns,
            "keywords": pa.array([own.keywords for own in results], pa.list_(pa.string())),
            "articles": pa.array(articles, pa.list_(_ARTICLE)),
            "unfamiliar": pa.array([own.unfamiliar for own in results], pa.bool_()),
            "model": pa.array([own.model for own in results], pa.string()),
        }
    )
