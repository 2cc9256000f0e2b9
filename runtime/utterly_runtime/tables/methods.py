"""The table methods, which a model and a client share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Literal, TypeVar

from utterly_runtime.calls.joined import JoinedUtterances
from utterly_runtime.calls.scores import CallPredictions
from utterly_runtime.errors import InputError
from utterly_runtime.extras import require
from utterly_runtime.tickets.records import Ticket, TicketResult

Table = TypeVar("Table")


class AnalyzesTables(ABC):
    @abstractmethod
    def predict_joined(
        self, calls: Iterable[JoinedUtterances], /
    ) -> Iterable[CallPredictions | InputError]:
        """In order and from one bundle, with a refused call's error in its place."""

    def analyze_table(
        self,
        table: Table,
        *,
        rows: Literal["calls", "utterances"] = "calls",
        call_id: str = "call_id",
        speaker: str | None = "speaker",
        text: str = "text",
        order: str | None = None,
        utterances: str = "utterances",
        keep: Sequence[str] | None = None,
        redact: bool = False,
    ) -> Table:
        """Labels a pyarrow, pandas, Polars or DuckDB table, and returns one of the same kind.

        `table` has a row for each utterance, or for each call with a list of `utterances`.
        rows: what the result has a row for. A row with no labels says why in `error`.
        order: the column that sorts a call's utterances. By default, they stay as they stand.
        keep: which of the table's other columns come out beside the labels.
        redact: masks personal numbers and addresses in the result.
        """
        _require_tables()
        from utterly_runtime.tables.calls import analyze_table
        from utterly_runtime.tables.grouping import CallColumns

        columns = CallColumns(call_id, speaker, text, order, utterances)
        result: Table = analyze_table(self.predict_joined, table, columns, rows, keep, redact)
        return result


class RoutesTables(ABC):
    @abstractmethod
    def route_each(self, tickets: Iterable[Ticket], /) -> Iterable[TicketResult | InputError]:
        """In order and from one bundle, with a refused ticket's error in its place."""

    def route_table(
        self,
        table: Table,
        *,
        text: str | Sequence[str] = "text",
        keep: Sequence[str] | None = None,
        redact: bool = False,
    ) -> Table:
        """Routes a pyarrow, pandas, Polars or DuckDB table, row for row, into one of the same kind.

        text: the column of the text, or those of its lines, as in `["subject", "body"]`.
            The other columns are the features. A row with no topics says why in `error`.
        keep: which of the other columns come out beside the topics. By default, all do.
        redact: withholds what is personal in them, and masks spoken numbers in the text too.
        """
        _require_tables()
        from utterly_runtime.tables.tickets import route_table

        result: Table = route_table(self.route_each, table, text, keep, redact)
        return result


def _require_tables() -> None:
    for module in ("pyarrow", "narwhals"):
        require(module, extra="tables", purpose="a table")
