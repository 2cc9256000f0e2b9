"""The way from files to results, for calls and tickets alike."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import RenderableType

from utterly.batch.chunks import chunks
from utterly.batch.destination import Output
from utterly.batch.journal import Journal
from utterly.batch.progress import progress_bar
from utterly.batch.tally import Tally
from utterly.output import check_output, is_a_report, is_a_stream, open_output
from utterly.redaction import Redaction
from utterly.reports.limits import within_report_limits
from utterly_readers.folders import check_paths, total_bytes
from utterly_readers.reader import Found, Reader
from utterly_runtime.bundle import Kind
from utterly_runtime.errors import InputError
from utterly_runtime.redaction.results import without_cards

Label = Callable[[list[Any]], Sequence[Any]]  # the results for some records

_FIRST_OF_A_LIST = re.compile(r"^\S+\[0\]: ")


@dataclass(frozen=True)
class Job:
    kind: Kind
    paths: Sequence[Path]
    tables: Sequence[Path]  # that go with them
    model_files: Sequence[Path]  # which the output must not replace either
    reader: Reader[Any]
    label: Label
    redaction: Redaction
    show: Callable[[Any], RenderableType]  # one result, for a terminal
    report: Callable[[Sequence[Any]], str]
    settings: str  # all that changes the results, which a resumed run must share

    @property
    def inputs(self) -> list[Path]:
        return [*self.paths, *self.tables]


def label_files(job: Job, output: Output) -> Tally:
    check_paths(job.paths)
    check_output(output.path, [*job.inputs, *job.model_files])
    tally = Tally(job.kind)
    records = tally.good(job.reader.read(job.paths))
    if output.path is None:
        _write_stream(job, records, tally, output)
    elif is_a_report(output.path):
        _write_report(job, records, tally, output.path)
    elif is_a_stream(output.path):
        _write_stream(job, records, tally, output)
    else:
        _write_file(job, records, tally, output, output.path)
    job.reader.finish()
    return tally


def _write_stream(job: Job, records: Iterable[Found[Any]], tally: Tally, output: Output) -> None:
    encoding = output.encoding(job.kind, job.show)
    with open_output(output.path, ()) as stream, _progress(job, tally, shown=not stream.isatty()):
        for _, results in _labelled(records, job, tally):
            encoding.print(results, stream)


def _write_file(
    job: Job, records: Iterator[Found[Any]], tally: Tally, output: Output, path: Path
) -> None:
    encoding = output.encoding(job.kind, job.show)
    run = f"{job.settings} {encoding.name} {job.redaction} {output.evidence}"
    with (
        Journal(path, job.inputs, run, restart=output.restart) as journal,
        _progress(job, tally, shown=True),
    ):
        journal.catch_up(records, tally)
        for chunk, results in _labelled(records, job, tally, journal.model):
            journal.append(chunk, results, encoding)
        if tally.labelled:
            journal.finish(encoding)


def _write_report(job: Job, records: Iterable[Found[Any]], tally: Tally, path: Path) -> None:
    kept = within_report_limits(records, job.kind)
    with progress_bar(tally, lambda: tally.labelled, lambda: len(kept)):
        labelled = _labelled(kept, job, tally)
        results = [result for _, own in labelled for result in own]
    if results:
        page = job.report(without_cards(results))
        with open_output(path, job.inputs) as stream:
            stream.write(page)


def _progress(job: Job, tally: Tally, *, shown: bool) -> AbstractContextManager[None]:
    total = partial(total_bytes, job.paths)
    return progress_bar(tally, lambda: job.reader.bytes_read, total, shown=shown)


def _labelled(
    records: Iterable[Found[Any]], job: Job, tally: Tally, model: str | None = None
) -> Iterator[tuple[list[Found[Any]], Sequence[Any]]]:
    """Chunks of records, each with the results of those that the model did not refuse.

    `model` made the results that are already written.
    """
    for chunk in chunks(records):
        results = job.redaction(_results(chunk, job.label, tally))
        for result in results:
            if (own := result.model) != (model := model or own):
                raise InputError(
                    f"the model has changed from {model} to {own}, and one run's results come "
                    "from one model: serve the first again, or start anew with --restart"
                )
        tally.labelled += len(results)
        yield chunk, results


def _results(chunk: Sequence[Found[Any]], label: Label, tally: Tally) -> Sequence[Any]:
    try:
        return label([found.record for found in chunk])
    except InputError as error:
        if len(chunk) == 1:
            cause = _FIRST_OF_A_LIST.sub("", str(error).removeprefix(f"{chunk[0].place}: "))
            tally.skip(InputError(f"{chunk[0].place}: {cause}"))
            return []
    half = len(chunk) // 2
    return [*_results(chunk[:half], label, tally), *_results(chunk[half:], label, tally)]
