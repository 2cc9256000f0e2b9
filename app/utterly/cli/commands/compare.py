"""`utterly compare`: shows how two models differ on the same records."""

import argparse
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

from rich.console import RenderableType

import utterly
from utterly.cli.input_arguments import FILES_HELP, add_input_arguments, reading_from
from utterly.cli.model_arguments import (
    add_connection_arguments,
    add_engine_argument,
    connect,
    refuse_connection,
)
from utterly.comparison.results import Comparison, Level, LevelComparison
from utterly.comparison.wording import interval, label_cells, label_headers, verdicts
from utterly.terminal import console, json_line, note, plain, table
from utterly_runtime.errors import InputError

_FAILED = 3  # 1 is an error, and 2 a wrong flag
_MOST_LABELS, _MOST_CHANGES = 15, 5
_SERVED = re.compile(r"(\w[\w-]*)(?:@(\w+))?")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"The exit status is {_FAILED} if the gate fails."
    add = parser.add_argument
    add(
        "old", metavar="OLD", help="a bundle or, with --url, NAME@VERSION; NAME is the live version"
    )
    add("new", metavar="NEW", help="likewise; with --url, write a folder as ./DIR")
    add("files", nargs="+", type=Path, metavar="FILE", help=f"labelled or not: {FILES_HELP}")
    add("--url", metavar="HOST:PORT", help="a Triton Server's gRPC address")
    add_engine_argument(parser)
    add("--json", action="store_true", help="write JSON with every change, not tables")
    add("-o", "--output", type=Path, metavar="HTML", help="also write a page")
    add = parser.add_argument_group(
        "gate", "By default NEW fails only where its macro-F1 is lower beyond chance."
    ).add_argument
    add("--max-loss", type=float, metavar="POINTS", help="fail if it may be lower by more")
    add("--min-agreement", type=float, metavar="PERCENT", help="fail if the models agree on less")
    add_input_arguments(parser, "calls", "tickets", labelled=True)
    add_connection_arguments(parser)


def run(args: argparse.Namespace) -> int:
    served = sum(bool(_SERVED.fullmatch(name)) for name in (args.old, args.new))
    if args.url is None:
        refuse_connection(args)
    elif not served:
        raise InputError("--url has no use with two bundles: leave it out, or name a served model")
    elif served == 2 and args.engine != "auto":
        raise InputError("a server runs its own engine: leave out --engine or --url")
    with ExitStack() as held:
        old, new = (_opened(name, args, held) for name in (args.old, args.new))
        comparison = utterly.compare_models(
            old,
            new,
            args.files,
            max_loss=args.max_loss,
            min_agreement=args.min_agreement,
            report=args.output,
            reading=reading_from(args),
        )
    if args.json:
        print(json_line(comparison.to_dict()))
    else:
        console().print(*_shown(comparison), sep="\n")
    if args.output:
        note(f"Wrote {args.output}")
    return 0 if comparison.passed else _FAILED


def _opened(name: str, args: argparse.Namespace, held: ExitStack) -> Any:
    if args.url and (served := _SERVED.fullmatch(name)):
        return held.enter_context(connect(args, *served.groups()))
    return utterly.load(name, args.engine)


def _shown(comparison: Comparison) -> Iterator[RenderableType]:
    yield plain(f"Old: {comparison.old}. New: {comparison.new}.")
    for level, found in comparison.levels.items():
        yield from ("", *_shown_level(level, found))
    yield ""
    yield from (plain(f"Fails: {failure}.", "bold red") for failure in comparison.failures)
    if comparison.passed:
        yield plain(f"Passes. {verdicts(comparison)}", "bold")


def _shown_level(level: Level, found: LevelComparison) -> Iterator[RenderableType]:
    yield plain(f"The models agree on {found.agreement:.1f}% of {found.count:,} {level}.", "bold")
    for name, f1 in (("Macro-F1", found.macro_f1), ("Micro-F1", found.micro_f1)):
        if f1:
            moved = f"{f1.difference:+z.1f}, {interval(f1)}"
            yield plain(f"{name}: from {f1.old:.1f} to {f1.new:.1f} ({moved}).")
    if not found.changes:
        return
    labels = table("Most changed labels", numbers=label_headers(found))
    for name, own in islice(found.labels.items(), _MOST_LABELS):
        if own.gained or own.lost:
            labels.add_row(plain(name), *label_cells(found, own))
    counts = Counter(change.verdict for change in found.changes)
    judged = f" ({counts['worse']:,} worse, {counts['better']:,} better)" * bool(found.macro_f1)
    changes = table(f"Of {len(found.changes):,} changed{judged}", "Old", "New", "")
    for change in sorted(found.changes, key=lambda own: own.verdict != "worse")[:_MOST_CHANGES]:
        given = (", ".join(own) or "no label" for own in (change.old, change.new))
        changes.add_row(*map(plain, (change.name, *given, change.verdict if judged else "")))
    yield from ("", labels, "", changes)
