"""From files of results, in any form that is written, to batches of records."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from utterly.reading import ReadOptions
from utterly.result_files.json_lines import json_results
from utterly.result_files.parquet import parquet_results
from utterly.result_files.records import StoredResult, Wanted
from utterly.result_files.sheets import csv_results, xlsx_results
from utterly.terminal import note
from utterly_readers.containers.recognition import layout_of
from utterly_readers.files import Source, open_source, place
from utterly_readers.folders import check_paths, walk
from utterly_readers.reader import Notes
from utterly_runtime.errors import InputError

_RESULTS_AT_ONCE = 128  # few enough to stay in the CPU's cache


class ResultBatch(NamedTuple):
    place: str  # its file, as a message names it
    results: list[StoredResult]  # never empty


def read_results(
    paths: Sequence[Path],
    wanted: Wanted,
    *,
    labels: Collection[str] = (),
    encoding: str | None = None,
) -> Iterator[ResultBatch]:
    """Reads files, folders or `-`. A row that cannot be read is an error, as is finding none.

    The model's `labels` help with a spreadsheet whose columns have moved, or whose names hold "; ".
    """
    check_paths(paths)
    codec = ReadOptions(encoding=encoding)._codec
    is_empty = True
    for file in walk(paths, Notes(note).pass_over):
        if isinstance(file, InputError):
            raise file
        with open_source(file.path, codec) as source:
            results = _results(source, labels, wanted)
            while batch := list(islice(results, _RESULTS_AT_ONCE)):
                is_empty = False
                yield ResultBatch(place(file.path), batch)
    if is_empty:
        raise InputError(f"there are no results in {', '.join(map(place, paths))}")


def _results(source: Source, labels: Collection[str], wanted: Wanted) -> Iterator[StoredResult]:
    layout = layout_of(source)
    if layout == "parquet":
        return parquet_results(source, transcripts=wanted.utterances)
    if layout == "xlsx":
        return xlsx_results(source, labels, transcripts=wanted.utterances)
    if source.head_text.lstrip()[:1] in ("", "{"):
        return json_results(source, wanted)
    return csv_results(source, labels, transcripts=wanted.utterances)
