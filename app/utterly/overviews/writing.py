"""From files of results to a page for a manager, and to the same counts in a spreadsheet."""

from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from utterly.batch.sheets import SHEET_SUFFIXES, write_csv, write_xlsx
from utterly.options import check_choice, names_in, refuse
from utterly.output import check_output, is_a_report, open_output, staged_output
from utterly.overviews.counting import Counting
from utterly.overviews.dates import Order
from utterly.overviews.examples import Examples
from utterly.overviews.page import overview_page
from utterly.overviews.periods import Unit
from utterly.overviews.summary import HEADER, Overview, summarise
from utterly.reading import Files, paths_in
from utterly.result_files.reading import read_results
from utterly.result_files.records import Wanted
from utterly_runtime.errors import InputError
from utterly_runtime.redaction.texts import CARDS, EVERY_KIND

Level = Literal["calls", "utterances"]


def overview(
    results: Files,
    output: Files | None = None,
    *,
    by: str | Collection[str] = (),
    date: str | None = None,
    date_order: Order | None = None,
    timezone: str | None = None,
    period: Unit | None = None,
    level: Level = "calls",
    redact: bool = False,
    encoding: str | None = None,
) -> Overview:
    """Counts the labels in files that `analyze` or `route` wrote.

    `output` is one path or several: an .html page, or the counts as .csv or .xlsx.
    """
    paths, outputs = paths_in(results), [] if output is None else paths_in(output)
    choices = {"date order": (date_order, Order), "period": (period, Unit), "level": (level, Level)}
    for name, (value, allowed) in choices.items():
        if value is not None:
            check_choice(name, value, get_args(allowed))
    for path in outputs:
        if not (is_a_report(path) or path.suffix.lower() in SHEET_SUFFIXES):
            raise InputError(f"cannot write {path}: end it in .html, .csv or .xlsx")
        check_output(path, paths)
    zone, quotes = _zone(timezone), any(map(is_a_report, outputs))
    masked, of_utterances = EVERY_KIND if redact else CARDS, level == "utterances"

    with TemporaryFile(buffering=2**16) as spool:
        examples = Examples(spool, masked)
        kept = examples if quotes else None
        counting = Counting(date, zone, names_in(by), kept, of_utterances=of_utterances)
        wanted = Wanted(score=False, utterance_labels=of_utterances, utterances=quotes)
        for batch in read_results(paths, wanted, encoding=encoding):
            counting.add(batch)
        counting.finish()
        summary = summarise(counting, date_order, period, masked)
        if not summary.periods:
            reason = "needs dates, and none were found: name their column with --date"
            refuse(reason, period=period, timezone=timezone, date_order=date_order)
        for path in outputs:
            _write(summary, examples, path, paths)
    return summary


def _zone(name: str | None) -> ZoneInfo | None:
    try:
        return None if name is None else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"there is no time zone {name!r}: name one as in Europe/Paris") from None


def _write(summary: Overview, examples: Examples, path: Path, inputs: list[Path]) -> None:
    if is_a_report(path):
        with open_output(path, inputs) as file:
            file.write(overview_page(summary, examples))
        return
    rows = (list(row.values()) for row in summary.rows())
    with staged_output(path, inputs) as staged:
        if path.suffix.lower() == ".xlsx":
            write_xlsx(staged, HEADER, rows)
        else:
            write_csv(staged, HEADER, rows, gzipped=False)
