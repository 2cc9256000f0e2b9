"""What `analyze` and `route` share: their flags, and the way from files to results."""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import RenderableType

from utterly import inference
from utterly.archives.encodings import Encoding, check_form, encoding_for
from utterly.archives.journal import Journal
from utterly.archives.progress import progress_bar
from utterly.archives.tally import Tally
from utterly.input_arguments import FILES_HELP, add_input_arguments, input_paths
from utterly.output import check_output, is_a_report, is_a_stream, open_output
from utterly.reports.limits import within_report_limits
from utterly_readers.folders import check_paths, total_bytes
from utterly_readers.reader import Found, Reader
from utterly_runtime.bundle import Kind
from utterly_runtime.errors import InputError

Label = Callable[[list[Any]], Sequence[Any]]


@dataclass(frozen=True)
class Job:
    kind: Kind
    reader: Reader[Any]
    label: Callable[[Any, list[Any]], Sequence[Any]]  # a model's results for some records
    show: Callable[[Any], RenderableType]  # one result, for a terminal
    label_for_report: Callable[[Any, list[Any]], Sequence[Any]]
    report: Callable[[Sequence[Any]], str]
    settings: str = ""  # what else changes the results


def add_arguments(parser: argparse.ArgumentParser, kind: Kind) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help=FILES_HELP)
    inference.add_model_arguments(parser)
    add("--json", action="store_true", help="write JSON Lines, not a table")
    add(
        "-o",
        "--output",
        type=Path,
        metavar="OUT",
        help="a .jsonl, .csv or .parquet file, which the same command resumes, or an .html report",
    )
    add("--restart", action="store_true", help="drop an unfinished run's results for OUT")
    add_input_arguments(parser, kind, labelled=False)


def run(args: argparse.Namespace, job: Job) -> int:
    check_paths(args.files)
    check_form(args)
    tally = Tally(job.kind)
    records = tally.good(job.reader.read(args.files))
    if is_a_report(args.output):
        _write_report(args, job, records, tally)
    else:
        write = _write_stream if is_a_stream(args.output) else _write_archive
        write(args, job, records, tally, encoding_for(args, job.kind, job.show))
    job.reader.finish()
    return tally.finish()


def _write_stream(
    args: argparse.Namespace,
    job: Job,
    records: Iterable[Found[Any]],
    tally: Tally,
    encoding: Encoding,
) -> None:
    with (
        open_output(args.output, ()) as output,
        inference.open_model(args, job.kind) as model,
        _progress(args, job, tally, shown=not output.isatty()),
    ):
        for _, results in _labelled(records, lambda chunk: job.label(model, chunk), tally):
            encoding.print(results, output)


def _write_archive(
    args: argparse.Namespace,
    job: Job,
    records: Iterator[Found[Any]],
    tally: Tally,
    encoding: Encoding,
) -> None:
    bundle = inference.chosen_bundle(args, job.kind)
    model_name = f"{bundle.fingerprint} {args.engine}" if bundle else "a server"
    run_name = f"{model_name} {encoding.name} {job.settings}"
    with (
        inference.open_model(args, job.kind) as model,
        Journal(args.output, input_paths(args), run_name, restart=args.restart) as journal,
        _progress(args, job, tally, shown=True),
    ):
        journal.catch_up(records, tally)
        for chunk, results in _labelled(records, lambda chunk: job.label(model, chunk), tally):
            journal.append(chunk, results, encoding)
        if tally.labelled:
            journal.finish(encoding)


def _write_report(
    args: argparse.Namespace, job: Job, records: Iterable[Found[Any]], tally: Tally
) -> None:
    check_output(args.output, input_paths(args))
    kept = within_report_limits(records, job.kind)
    with (
        inference.open_model(args, job.kind) as model,
        progress_bar(tally, lambda: tally.labelled, lambda: len(kept)),
    ):
        chunks = _labelled(kept, lambda chunk: job.label_for_report(model, chunk), tally)
        results = [result for _, own in chunks for result in own]
    if results:
        with open_output(args.output, ()) as output:
            output.write(job.report(results))


def _progress(
    args: argparse.Namespace, job: Job, tally: Tally, *, shown: bool
) -> AbstractContextManager[None]:
    total = partial(total_bytes, args.files)
    return progress_bar(tally, lambda: job.reader.bytes_read, total, shown=shown)


def _labelled(
    records: Iterable[Found[Any]], label: Label, tally: Tally
) -> Iterator[tuple[list[Found[Any]], Sequence[Any]]]:
    """Chunks of records, each with the results of those that the model did not refuse."""
    for chunk in inference.chunks(records):
        results = _results(chunk, label, tally)
        tally.labelled += len(results)
        yield chunk, results


def _results(chunk: Sequence[Found[Any]], label: Label, tally: Tally) -> Sequence[Any]:
    try:
        return label([found.record for found in chunk])
    except InputError as error:
        if len(chunk) == 1:
            cause = str(error).removeprefix(f"{chunk[0].place}: ")
            tally.skip(InputError(f"{chunk[0].place}: {cause}"))
            return []
    half = len(chunk) // 2
    return [*_results(chunk[:half], label, tally), *_results(chunk[half:], label, tally)]
