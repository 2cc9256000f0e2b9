"""Labels a Spark DataFrame, with a model in each Python worker or through a server.

A task only maps rows to rows, so Spark may run it again, and its own writers commit it once.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from utterly_client import Client
from utterly_runtime.errors import InputError, UtterlyError
from utterly_runtime.extras import require
from utterly_runtime.tables.methods import AnalyzesTables, RoutesTables

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql import DataFrame

require("pyspark", extra="spark", purpose="Spark")


def analyze(model: AnalyzesTables, frame: "DataFrame", **options: Any) -> "DataFrame":
    """As `analyze_table`, with its options. `model` is a `CallModel` or a `Client`.

    A row for each utterance needs `order`, and is shuffled to its call's task.
    """
    from utterly_runtime.tables.grouping import has_nested_utterances

    if not isinstance(model, AnalyzesTables):
        raise InputError("analyze takes a model for calls or a Client, and then the DataFrame")
    model = model.pinned("calls") if isinstance(model, Client) else model
    empty = _without_rows(frame)

    def label(own: AnalyzesTables, table: "pa.Table") -> "pa.Table":
        return own.analyze_table(table, **options)

    text = options.get("text", "text")
    if has_nested_utterances(empty.schema, options.get("utterances", "utterances"), text):
        return _mapped(model, frame, label, label(model, empty).schema)

    call_id, order = options.get("call_id", "call_id"), options.get("order")
    said = [options.get("speaker", "speaker"), text]
    if options.get("keep") is None and options.get("rows", "calls") == "calls":
        # Spark needs the columns before it has seen which of them change within calls.
        options["keep"] = empty.column_names
    schema = label(model, empty).schema
    if order is None:
        raise InputError(
            "Spark's rows have no order: give order= the column that sorts a call's utterances"
        )
    # The speaker and the text settle a tie, so that a task that runs again gives the same rows.
    keys = [frame[_quoted(name)] for name in (call_id, order, *said) if name is not None]
    by_call = frame.repartition(keys[0]).sortWithinPartitions(*keys)
    return _mapped(model, by_call, label, schema, call_id)


def route(model: RoutesTables, frame: "DataFrame", **options: Any) -> "DataFrame":
    """As `route_table`, with its options. `model` is a `TicketModel` or a `Client`."""
    if not isinstance(model, RoutesTables):
        raise InputError("route takes a model for tickets or a Client, and then the DataFrame")
    model = model.pinned("tickets") if isinstance(model, Client) else model

    def label(own: RoutesTables, table: "pa.Table") -> "pa.Table":
        return own.route_table(table, **options)

    return _mapped(model, frame, label, label(model, _without_rows(frame)).schema)


def _mapped(
    model: object,
    frame: "DataFrame",
    label: Callable[[Any, "pa.Table"], "pa.Table"],
    schema: "pa.Schema",
    call_id: str | None = None,
) -> "DataFrame":
    import pyarrow as pa
    from pyspark.sql.pandas.types import from_arrow_schema

    names = frame.columns  # mapInArrow takes a dot in a name for a path, so they go by place

    def answers(own: object, table: pa.Table) -> list[pa.RecordBatch]:
        results = label(own, table)
        if results.column_names != schema.names:  # Spark would match them by place
            raise UtterlyError("the served model has other labels than when the job began")
        # Copies, as Spark holds on to some, and a column of the input keeps all its text alive.
        return [pa.concat_batches([batch]) for batch in results.to_batches()]

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        tables = (pa.table(batch.columns, names) for batch in batches)
        with _in_this_task(model) as own:
            for table in tables if call_id is None else whole_calls(tables, call_id):
                yield from answers(own, table)

    by_place = frame.toDF(*map(str, range(len(names))))
    return by_place.mapInArrow(task, from_arrow_schema(schema, prefer_timestamp_ntz=True))


def whole_calls(tables: Iterable["pa.Table"], call_id: str) -> Iterator["pa.Table"]:
    """Spark cuts its batches anywhere, so the last call of each waits for the next."""
    import pyarrow as pa
    import pyarrow.compute as pc

    waiting: list[pa.Table] = []
    for table in filter(len, tables):
        last = table[call_id][-1]
        start = pc.index(table[call_id], last).as_py()  # -1 for a null, which is no call
        if start or not waiting or waiting[-1][call_id][-1] != last:
            cut = len(table) if start < 0 else start
            if len(whole := pa.concat_tables([*waiting, table[:cut]])):
                yield whole
            waiting, table = [], table[cut:]
        waiting += filter(len, [table])
    if waiting:
        yield pa.concat_tables(waiting)


def _in_this_task(model: Any) -> AbstractContextManager[Any]:
    """A model stays loaded in the worker between its tasks. A client is closed."""
    from pyspark import TaskContext

    task = TaskContext.get()
    assert task
    return model if isinstance(model, Client) else nullcontext(model.with_threads(task.cpus()))


def _without_rows(frame: "DataFrame") -> "pa.Table":
    """Labelling it checks the options on the driver, and gives the result's schema."""
    return frame.sparkSession.createDataFrame([], frame.schema).limit(0).toArrow()


def _quoted(name: str) -> str:
    return "`{}`".format(name.replace("`", "``"))
