"""`utterly eval`: scores a bundle on labelled data."""

import argparse
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import utterly
from utterly.cli.input_arguments import FILES_HELP, add_input_arguments, reading_from
from utterly.cli.model_arguments import (
    add_engine_argument,
)
from utterly.cli.shown_scores import show_call_scores, show_ticket_scores
from utterly.evaluation.tickets import with_baselines
from utterly.fetching import shown
from utterly.options import refuse
from utterly.terminal import console, json_line, note


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help=f"labelled {FILES_HELP}"
    )
    parser.add_argument(
        "--model",
        action="append",
        metavar="DIR|URL",
        help="a bundle (default: the starter call model); repeat it to compare ticket models",
    )
    add_engine_argument(parser)
    parser.add_argument("--json", action="store_true", help="write JSON, not tables")
    parser.add_argument("-o", "--output", type=Path, metavar="HTML", help="also write a report")
    add_input_arguments(parser, "calls", "tickets", labelled=True)
    parser.add_argument(
        "--baseline",
        type=Path,
        metavar="TRAIN",
        help="also score TF-IDF with logistic regression, fitted on this labelled data",
    )
    parser.add_argument(
        "--valid", type=Path, metavar="FILE", help="tunes the baseline (default: a tenth of TRAIN)"
    )
    parser.add_argument_group("for tickets").add_argument(
        "--plot", type=Path, metavar="IMAGE", help="draw each topic's recall: .png, .svg or .pdf"
    )


def run(args: argparse.Namespace) -> int:
    models = [utterly.load(path, args.engine) for path in args.model or [None]]
    shared: dict[str, Any] = {
        "baseline": args.baseline,
        "valid": args.valid,
        "report": args.output,
        "reading": reading_from(args),
    }
    if len(models) == 1 and isinstance(models[0], utterly.CallModel):
        refuse("has no use with calls: leave it out", plot=args.plot)
        evaluation = utterly.evaluate(models[0], args.files, **shared)
        if args.json:
            print(json_line(evaluation.to_dict()))
        else:
            console().print(*show_call_scores(evaluation))
        return 0

    named = dict(zip(_names(args.model), models, strict=True))
    scores = with_baselines(utterly.compare(named, args.files, plot=args.plot, **shared))
    if args.json:
        for name, score in scores.items():
            fields = {key: value for key, value in asdict(score).items() if key != "baseline"}
            print(json_line({"model": name, **fields}))
    else:
        console().print(show_ticket_scores(scores))
    if args.plot:
        note(f"Wrote {args.plot}")
    return 0


def _names(sources: Sequence[str]) -> list[str]:
    """The folders' names, or their paths where two have one name."""
    paths = list(map(shown, sources))
    names = [Path(path).resolve().name for path in paths]
    return names if len(set(names)) == len(names) else paths
