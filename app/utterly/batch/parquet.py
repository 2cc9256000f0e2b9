"""Results as Parquet, nested as in JSON, with a column for each of the records' own fields.

A Parquet file is unreadable until its footer is written, so chunks are kept as Arrow streams, which
can be appended, and converted at the end.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from utterly.batch.columns import Type, typed, types_of
from utterly_runtime.bundle import Kind
from utterly_runtime.text.columns import headers_for
from utterly_runtime.text.fields import Fields

_ROW_GROUP_BYTES = 16 * 2**20


def encode(results: Sequence[Any], kind: Kind) -> bytes:
    import pyarrow

    rows = [
        _with_text_ids(result.to_dict()) | {"fields": msgspec.json.encode(dict(result.fields))}
        for result in results
    ]
    sink = pyarrow.BufferOutputStream()
    options = pyarrow.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pyarrow.ipc.new_stream(sink, _schema(kind), options=options) as stream:
        stream.write_table(pyarrow.Table.from_pylist(rows, _schema(kind)))
    return bytes(sink.getvalue())


def convert(streams: Path, target: Path) -> None:
    import pyarrow.parquet

    types = types_of(row for table in _row_groups(streams) for row in _fields(table))
    tables = (_with_columns(table, types) for table in _row_groups(streams))
    first = next(tables)
    with (
        target.open("wb") as sink,
        pyarrow.parquet.ParquetWriter(sink, first.schema, compression="zstd") as writer,
    ):
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _row_groups(streams: Path) -> Iterator[Any]:
    import pyarrow

    with streams.open("rb") as source:
        group, size = [], 0
        while source.peek(1):
            group.append(pyarrow.ipc.open_stream(source).read_all())
            size += group[-1].nbytes
            if size > _ROW_GROUP_BYTES or not source.peek(1):
                yield pyarrow.concat_tables(group)
                group, size = [], 0


def _fields(table: Any) -> list[Fields]:
    return list(map(msgspec.json.decode, table["fields"].to_pylist()))


def _with_columns(table: Any, types: dict[str, Type]) -> Any:
    from pyarrow import array, bool_, date32, float64, int64, string, timestamp

    numbers = {"bool": bool_(), "int": int64(), "float": float64()}
    in_arrow = numbers | {"date": date32(), "time": timestamp("us"), "utc": timestamp("us", "UTC")}
    rows, table = _fields(table), table.drop_columns("fields")
    for name, header in headers_for(types, table.column_names).items():
        values = [typed(row.get(name), types[name]) for row in rows]
        table = table.append_column(header, array(values, in_arrow.get(types[name], string())))
    return table


def _with_text_ids(result: dict[str, Any]) -> dict[str, Any]:
    """A column has one type, and an id may be a string or a number."""
    for own in (result, *result.get("utterances", ())):
        if own.get("id") is not None:
            own["id"] = str(own["id"])
        for name in own.keys() & {"start_ms", "end_ms"}:
            own[name] = float(own[name])
    return result


def _schema(kind: Kind) -> Any:
    from pyarrow import bool_, float32, float64, int64, list_, map_, schema, string, struct

    last = {"unfamiliar": bool_(), "model": string(), "fields": string()}
    if kind == "tickets":
        articles = list_(struct({"title": string(), "url": string()}))
        topics = list_(struct({"label": string(), "score": float32(), "articles": articles}))
        return schema(
            {
                "id": string(),
                "text": string(),
                "topics": topics,
                "keywords": list_(string()),
                **last,
            }
        )
    prediction = {"labels": list_(string()), "scores": map_(string(), float32())}
    times = {"start_ms": float64(), "end_ms": float64()}
    said = struct({"speaker": string(), "text": string(), **prediction, "id": string(), **times})
    return schema(
        {
            "id": string(),
            "tokens": int64(),
            **prediction,
            "utterances": list_(said),
            **last,
        }
    )
