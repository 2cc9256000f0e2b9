"""Counts results by day and by each split, in one pass. Memory grows only with the groups."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import tzinfo
from itertools import chain
from sys import intern

from utterly.overviews.columns import column_named, date_column, no_such_column, split_value
from utterly.overviews.counts import MOST_EXAMPLES, NO_LABEL, UNFAMILIAR, Counts, Subject
from utterly.overviews.dates import Day, day_of, has_a_zone
from utterly.overviews.examples import Examples
from utterly.result_files.reading import ResultBatch
from utterly.result_files.records import StoredResult
from utterly_runtime.bundle import Kind
from utterly_runtime.errors import InputError
from utterly_runtime.text.fields import Fields

MOST_VALUES = 20_000  # of one split

_set = dict.__setitem__  # a Counter's own takes twice as long


class Counting:
    def __init__(
        self,
        date: str | None,
        zone: tzinfo | None,
        by: Sequence[str],
        examples: Examples | None,
        *,
        of_utterances: bool,
    ) -> None:
        self.kind: Kind | None = None
        self.days: dict[Day | None, Counts] = defaultdict(Counts)
        self.splits: dict[str, dict[str | None, Counts]] = {own: defaultdict(Counts) for own in by}
        self.models: dict[str | None, None] = {}
        self.columns: dict[str, None] = {}
        self.date_columns: dict[str, str] = {}  # by file
        self.lacks_zones = False  # a zone was given, and a file's dates cannot be moved to it
        self._date, self._zone, self._examples = date, zone, examples
        self.of_utterances = of_utterances
        self._number = 0

    def add(self, batch: ResultBatch) -> None:
        try:
            self._add(batch)
        except InputError as error:
            raise InputError(f"{batch.place}: {error}") from None

    def finish(self) -> None:
        for flag, name in (("--date", self._date), *(("--by", own) for own in self.splits)):
            if name is not None and column_named(name, self.columns) is None:
                raise no_such_column(flag, name, self.columns)
        if self._date is not None and not any(self.days):
            raise InputError(f"--date: {self._date!r} holds no dates: write them as in 2024-03-04")

    def _add(self, batch: ResultBatch) -> None:
        self.kind = self.kind or batch.results[0].kind
        if any(result.kind != self.kind for result in batch.results):
            raise InputError("the results are of calls and of tickets: give one kind at a time")
        if self.of_utterances and self.kind == "tickets":
            raise InputError("--level utterances is for calls")
        rows = [result.fields for result in batch.results]
        columns = dict.fromkeys(chain.from_iterable(rows))
        self.columns |= columns
        self.models |= dict.fromkeys(result.model for result in batch.results)
        if batch.place not in self.date_columns:
            self._find_dates(batch.place, rows, columns)
        dated = self.date_columns.get(batch.place, "")
        groups = [[self.days[day_of(row.get(dated), self._zone)] for row in rows]]
        for name, values in self.splits.items():
            column = column_named(name, columns) or ""
            groups.append([values[split_value(row.get(column))] for row in rows])
            if len(values) > MOST_VALUES:
                raise InputError(
                    f"--by: {name!r} has over {MOST_VALUES:,} values, as an id has: "
                    "choose a column such as a queue or an agent"
                )
        for result, own in zip(batch.results, zip(*groups, strict=True), strict=True):
            self._count(result, own)

    def _find_dates(self, place: str, rows: Sequence[Fields], columns: Collection[str]) -> None:
        named = self._date
        column = date_column(rows, columns) if named is None else column_named(named, columns)
        if column and (dates := [row[column] for row in rows if day_of(row.get(column))]):
            self.date_columns[place] = column
            self.lacks_zones |= bool(self._zone) and not any(map(has_a_zone, dates))

    def _count(self, result: StoredResult, groups: Sequence[Counts]) -> None:
        self._number += 1
        labels = result.utterance_labels if self.of_utterances else result.labels
        # With one copy of each label, a group's look-up need not fetch its own.
        subjects: tuple[Subject, ...] = tuple(map(intern, labels)) or (NO_LABEL,)
        if result.unfamiliar:
            subjects += (UNFAMILIAR,)
        place, is_judged = None, result.unfamiliar is not None
        for counts in groups:
            counts.total += 1
            counts.judged += is_judged
            given = counts.subjects
            for subject in subjects:
                _set(given, subject, number := given.get(subject, 0) + 1)
                if number <= MOST_EXAMPLES and self._examples:
                    if place is None:
                        place = self._examples.keep(result, self._number)
                    counts.examples[subject] = (*counts.examples.get(subject, ()), place)
