"""`utterly replay`: plays a transcript as a live call, and shows the labels as they change."""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from time import sleep

from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from utterly.cli.arguments import positive_number
from utterly.cli.batch_arguments import add_redaction_arguments
from utterly.cli.input_arguments import FILES_HELP, add_input_arguments, reading_from
from utterly.cli.model_arguments import add_model_arguments, open_model
from utterly.redaction import Redaction
from utterly.reports.clock import speaking_ms
from utterly.reports.shown_results import show_labels, show_model
from utterly.terminal import console, json_line, plain
from utterly_runtime.calls.records import Call, CallResult, Utterance, UtteranceResult
from utterly_runtime.errors import InputError
from utterly_runtime.live.call import LiveCall
from utterly_runtime.live.records import LabelChange

_SPEED_IN_A_TERMINAL = 4.0
_LONGEST_PAUSE = 20.0  # seconds of the call: nobody wants to watch a hold


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help=FILES_HELP)
    parser.add_argument("--call", metavar="ID", help="play this call only (default: each in turn)")
    parser.add_argument(
        "--speed",
        type=positive_number,
        metavar="X",
        help=f"times the pace of speech (default: {_SPEED_IN_A_TERMINAL:g} in a terminal, "
        "and no pauses elsewhere)",
    )
    parser.add_argument(
        "--json", action="store_true", help="write a line for each utterance, then the result"
    )
    add_redaction_arguments(parser)
    add_model_arguments(parser)
    add_input_arguments(parser, "calls", labelled=False)


def run(args: argparse.Namespace) -> int:
    speed = args.speed or (_SPEED_IN_A_TERMINAL if sys.stdout.isatty() else None)
    report = _as_json if args.json else _for_people
    (reading := reading_from(args)).check_files(args.files)
    redaction = Redaction.of(args.redact, args.redact_names)
    with open_model(args, "calls") as model:
        for call in _chosen(reading.call_reader().records(args.files), args.call):
            report(call, _to_show(call, redaction), model.live(), speed)
    return 0


def _chosen(calls: Iterator[Call], id: str | None) -> Iterator[Call]:
    for call in calls:
        if id is None:
            yield call
        elif str(call.id) == id:
            yield call
            return
    if id is not None:
        raise InputError("the input has no call with the id given to --call")


def _to_show(call: Call, redaction: Redaction) -> CallResult:
    """The whole call is masked before it starts, as a number's first digits do not give it away."""
    said = tuple(UtteranceResult.of(own, (), {}) for own in call.utterances)
    return redaction([CallResult(call.id, 0, (), {}, said, fields=call.fields)])[0]


def _play(
    call: Call, live: LiveCall, speed: float | None
) -> Iterator[tuple[int, list[LabelChange]]]:
    """Segments are numbered from 1."""
    for number, utterance in enumerate(call.utterances, 1):
        if speed and number > 1:
            sleep(_seconds_between(call.utterances[number - 2], utterance) / speed)
        changes = live.update(id=number, speaker=utterance.speaker, text=utterance.text)
        yield number, changes


def _seconds_between(earlier: Utterance, later: Utterance) -> float:
    if earlier.start_ms is None or later.start_ms is None:
        return speaking_ms(later.text) / 1_000
    return min(max(later.start_ms - earlier.start_ms, 0) / 1_000, _LONGEST_PAUSE)


def _as_json(call: Call, shown: CallResult, live: LiveCall, speed: float | None) -> None:
    for number, changes in _play(call, live, speed):
        _print_json({"id": call.id, "heard": number, "changes": [c.to_dict() for c in changes]})
    result = live.result()
    # With the file's own ids and times, as `analyze` gives them.
    pairs = zip(shown.utterances, result.utterances, strict=True)
    utterances = tuple(replace(said, labels=got.labels, scores=got.scores) for said, got in pairs)
    _print_json(replace(result, id=call.id, utterances=utterances, fields=shown.fields).to_dict())


def _print_json(value: object) -> None:
    print(json_line(value), flush=True)


def _for_people(call: Call, shown: CallResult, live: LiveCall, speed: float | None) -> None:
    screen = console()
    screen.print(plain("Call" if call.id is None else f"Call {call.id}", "bold"))
    for number, changes in _play(call, live, speed):
        screen.print(_show_update(number, shown.utterances[number - 1], changes))
    if (result := live.result()).scores:
        screen.print(Text("At the end: ", "bold") + (show_labels(result) or Text("no label")))
    screen.print(show_model(result.model) if result.model else "")


def _show_update(
    number: int, utterance: UtteranceResult, changes: list[LabelChange]
) -> RenderableType:
    grid = Table.grid(
        Column(min_width=4, justify="right", style="dim"),
        Column(width=10, overflow="fold"),
        Column(overflow="fold"),
        padding=(0, 1),
    )
    grid.add_row(str(number), plain(utterance.speaker), plain(utterance.text))
    for change in changes:
        subject = Text("call:" if change.id is None else f"#{change.id}:", "dim")
        added = [plain(f"+{label}", "green") for label in change.added]
        removed = [plain(f"-{label}", "red") for label in change.removed]
        grid.add_row("", "", Text(" ").join([subject, *added, *removed]))
    return grid
