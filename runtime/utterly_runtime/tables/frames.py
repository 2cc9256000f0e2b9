"""From a user's kind of table to Arrow, and back with the results beside their own columns."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals as nw
import pyarrow as pa

from utterly_runtime.errors import InputError
from utterly_runtime.tables.columns import column_of, decoded, names_in
from utterly_runtime.text.columns import headers_for

_ONE_NAME = "two of the table's columns have one name: rename one"
_DUCKDB_TYPE = b"duckdb"  # in a field's metadata, as Arrow loses the types UUID, ENUM and JSON


class Frame:
    def __init__(self, table: Any) -> None:
        self._given = table
        try:
            frame = nw.from_native(table, pass_through=True)
            is_known = isinstance(frame, nw.DataFrame | nw.LazyFrame)
            self._library: Any = frame.implementation if is_known else nw.Implementation.PYARROW
            arrow = _exported(frame) if isinstance(frame, nw.DataFrame) else self._streamed(frame)
        except nw.exceptions.DuplicateError:
            raise InputError(_ONE_NAME) from None
        except UnicodeEncodeError:
            raise InputError("the table is not valid Unicode: it has a lone surrogate") from None
        except OverflowError:
            raise InputError("a column has integers of over 64 bits: make it text") from None
        except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
            if len(error.args) < 2:
                raise
            raise InputError(  # the first argument quotes a cell
                f'{error.args[1]}: give its values one type, as .astype("string") does'
            ) from None
        if len(set(arrow.column_names)) < arrow.num_columns:
            raise InputError(_ONE_NAME)
        fields = [field.with_type(_without_views(field.type)) for field in arrow.schema]
        if self._library.is_duckdb():
            pairs = zip(fields, table.types, strict=True)
            fields = [field.with_metadata({_DUCKDB_TYPE: str(own)}) for field, own in pairs]
        self.arrow = arrow.cast(pa.schema(fields, arrow.schema.metadata))

    def _streamed(self, frame: Any) -> pa.Table:
        if isinstance(frame, nw.LazyFrame) and not self._library.is_duckdb():
            raise InputError("the table is lazy: collect it first, or for Spark use utterly.spark")
        is_a_column = isinstance(
            nw.from_native(frame, allow_series=True, pass_through=True), nw.Series
        )
        if is_a_column or not hasattr(self._given, "__arrow_c_stream__"):
            raise InputError(
                f"a {type(self._given).__name__} is no table: "
                "give one of pyarrow, pandas, Polars or DuckDB"
            )
        return pa.table(self._given)

    def kept(self, table: pa.Table, keep: Sequence[str] | None, *always: str | None) -> pa.Table:
        """The columns to `keep`, and pandas' index."""
        if keep is None:
            return table
        for name in names_in(keep):
            column_of(table, name, "keep")
        index = (self.arrow.schema.pandas_metadata or {}).get("index_columns", [])
        wanted = [*names_in(keep), *always, *index]
        return table.select([name for name in table.column_names if name in wanted])

    def with_results(self, own: pa.Table, results: pa.Table) -> Any:
        """`own` has columns of the user's, and the rows of `results`."""
        names = headers_for(own.column_names, results.column_names)
        fields = [field.with_name(names[field.name]).with_nullable(True) for field in own.schema]
        schema = pa.schema([*fields, *results.schema], self._pandas_types(names))
        table = pa.table([*own.columns, *results.columns], schema=schema)
        if self._library.is_duckdb():
            return self._as_relation(table)
        if self._library.is_pandas():
            return _as_pandas(table)
        return nw.from_arrow(table, backend=self._library).to_native()

    def _pandas_types(self, names: Mapping[str, str]) -> dict[str, str] | None:
        """pandas finds its index and dtypes by name, so no result may stand under an old one."""
        if not (stored := self.arrow.schema.pandas_metadata):
            return None
        columns = [
            column | {"field_name": names[name]} | ({"name": names[name]} if column["name"] else {})
            for column in stored["columns"]
            if (name := column["field_name"]) in names
        ]
        index = [names.get(own) if isinstance(own, str) else own for own in stored["index_columns"]]
        changed = {"columns": columns, "index_columns": list(filter(None, index))}
        return {"pandas": json.dumps(stored | changed | {"column_indexes": []})}

    def _as_relation(self, utterly_results: pa.Table) -> Any:
        """On the user's own connection, so that it can be joined and stored there."""
        columns = ", ".join(map(_selected, utterly_results.schema))
        # DuckDB finds the results by the name of their variable.
        return self._given.query("utterly_input", f"select {columns} from utterly_results")


def _exported(frame: nw.DataFrame[Any]) -> pa.Table:
    """Polars would export an object as its address."""
    for name, type in frame.schema.items() if frame.implementation.is_polars() else ():
        if type in (nw.Object, nw.Int128, nw.UInt128):
            raise InputError(f"Arrow has no type for the {type} column {name!r}: make it text")
    return frame.to_arrow()


def _selected(field: pa.Field) -> str:
    name = '"{}"'.format(field.name.replace('"', '""'))
    type = (field.metadata or {}).get(_DUCKDB_TYPE)
    return f"{name}::{type.decode()} as {name}" if type else name


def _as_pandas(table: pa.Table) -> Any:
    """pyarrow alone gives a UUID as bytes and an id beside a null as a float, and fails on bins."""
    for at, field in enumerate(table.schema):
        if isinstance(getattr(field.type, "value_type", None), pa.BaseExtensionType):
            table = table.set_column(at, field.name, decoded(table[at]))
    frame = table.to_pandas(integer_object_nulls=True)
    for name in set(frame.columns) & set(table.column_names):
        if table[name].type == pa.uuid():
            frame[name] = table[name].to_pylist()
        elif pa.types.is_integer(table[name].type) and frame[name].dtype == object:
            frame[name] = frame[name].astype(str(table[name].type).title().replace("Ui", "UI"))
    return frame


def _without_views(type: pa.DataType) -> pa.DataType:
    """pyarrow cannot take rows from a string view, which is how Polars exports text."""
    if pa.types.is_string_view(type):
        return pa.large_string()
    if pa.types.is_binary_view(type):
        return pa.large_binary()
    if pa.types.is_dictionary(type):
        return pa.dictionary(type.index_type, _without_views(type.value_type), type.ordered)
    if pa.types.is_struct(type):
        return pa.struct([field.with_type(_without_views(field.type)) for field in type])
    if pa.types.is_list(type) or pa.types.is_large_list(type):
        list_of = pa.list_ if pa.types.is_list(type) else pa.large_list
        return list_of(type.value_field.with_type(_without_views(type.value_type)))
    return type
