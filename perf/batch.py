"""Time and peak memory of `analyze` and `route`, from files to a file, as the input grows tenfold.

python -m perf.batch [--scale 1]
"""

import argparse
import csv
import json
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr
from io import StringIO
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from perf.record import write_result
from utterly.cli import main as utterly
from utterly.examples import example_calls, example_tickets
from utterly_runtime.calls.records import Utterance

_MS_A_WORD = 400


def _calls(count: int) -> Iterator[tuple[int, tuple[Utterance, ...]]]:
    return enumerate(call.utterances for call in islice(cycle(example_calls()), count))


def _rows(count: int) -> Iterator[list[object]]:
    yield ["call_id", "speaker", "text"]
    yield from ([id, own.speaker, own.text] for id, said in _calls(count) for own in said)


def _one_call(minutes: int) -> Iterator[tuple[float, Utterance]]:
    """Each utterance with its start in seconds."""
    start = 0.0
    for said in cycle(own for call in example_calls() for own in call.utterances):
        if start >= 60 * minutes:
            return
        yield start, said
        start += len(said.text.split()) * _MS_A_WORD / 1000


def folder(path: Path, count: int) -> None:
    path.mkdir()
    for id, said in _calls(count):
        turns = [{"ParticipantId": own.speaker, "Content": own.text} for own in said]
        (path / f"{id}.json").write_text(json.dumps({"Transcript": turns}))


def table(path: Path, count: int) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(_rows(count))


def workbook(path: Path, count: int) -> None:
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in _rows(count):
        sheet.append(row)
    book.save(path)


def transcribe(path: Path, minutes: int) -> None:
    items = [
        {
            "start_time": f"{start + index * _MS_A_WORD / 1000:.2f}",
            "channel_label": said.speaker,
            "alternatives": [{"confidence": "1.0", "content": word}],
        }
        for start, said in _one_call(minutes)
        for index, word in enumerate(said.text.split())
    ]
    path.write_text(json.dumps({"results": {"items": items}}))


def captions(path: Path, minutes: int) -> None:
    with path.open("w") as file:
        file.write("WEBVTT\n")
        for start, said in _one_call(minutes):
            stamp = time.strftime("%H:%M:%S.000", time.gmtime(start))
            file.write(f"\n{stamp} --> {stamp}\n<v {said.speaker}>{said.text}</v>\n")


def mailbox(path: Path, count: int) -> None:
    with path.open("w") as file:
        for ticket in islice(cycle(example_tickets()), count):
            subject, _, body = ticket.text.partition("\n")
            file.write(f"From a@example.com Mon Mar  4 09:15:00 2024\nSubject: {subject}\n\n")
            file.write(f"{body}\n\nOn 1 March 2024, Support wrote:\n> Can we help?\n\n")


class Case(NamedTuple):
    command: str
    write: Callable[[Path, int], None]
    usual: int
    unit: str
    output: str


CASES = {
    "A folder of Contact Lens files, to JSON Lines": Case("analyze", folder, 600, "calls", "jsonl"),
    "CSV, to Parquet": Case("analyze", table, 600, "calls", "parquet"),
    "xlsx, to CSV": Case("analyze", workbook, 300, "calls", "csv"),
    "An mbox, to CSV": Case("route", mailbox, 600, "tickets", "csv"),
    "One call of Transcribe's words, to JSON Lines": Case(
        "analyze", transcribe, 60, "minutes", "jsonl"
    ),
    "One call in WebVTT, to a report": Case("analyze", captions, 60, "minutes", "html"),
}


def measure(command: str, warm_up: Path, source: Path, output: Path) -> dict[str, float]:
    """In a fresh process. The time is without the imports, and the memory is all that it holds."""
    for path in (warm_up, source):
        start = time.perf_counter()
        with redirect_stderr(StringIO()) as messages:
            status = utterly([command, str(path), "-o", str(output)])
        assert status == 0, messages.getvalue()
    elapsed = time.perf_counter() - start
    return {"time_ms": 1e3 * elapsed, "peak_mb": peak_mb()}


def peak_mb() -> float:
    (peak_kb,) = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    return int(peak_kb) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="times each usual size")
    args = parser.parse_args()

    figures = {}
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for name, case in CASES.items():
            usual = max(round(args.scale * case.usual), 1)
            with tempfile.TemporaryDirectory() as scratch:
                paths = [Path(scratch, own) for own in ("least", "usual", "tenfold")]
                for path, size in zip(paths, (1, usual, 10 * usual), strict=True):
                    case.write(path, size)
                output = Path(scratch, f"out.{case.output}")
                runs = {
                    path.name: fresh.submit(measure, case.command, paths[0], path, output).result()
                    for path in paths[1:]
                }
            figures[name] = {"size": usual, "unit": case.unit, **runs}
            print(name, figures[name], flush=True)
    print(write_result("batch", figures))


if __name__ == "__main__":
    main()
