"""`utterly eval` for one or more ticket models."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from rich.console import Group

from utterly import load
from utterly.baseline_arguments import BASELINE, baseline_data
from utterly.inference import results_of
from utterly.input_arguments import read_splits, ticket_reader
from utterly.recall_plot import check_plot_path, plot_recall
from utterly.reports.evaluation import ticket_section, write_evaluation
from utterly.terminal import console, json_line, note, plain, table
from utterly_models.tickets.evaluation import TicketScore, evaluate, supports
from utterly_readers.files import STDIN
from utterly_runtime.bundle import Bundle
from utterly_runtime.errors import InputError
from utterly_runtime.tickets.model import TicketModel
from utterly_runtime.tickets.records import Ticket


def add_arguments(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--plot", type=Path, metavar="IMAGE", help="draw each topic's recall: .png, .svg or .pdf"
    )


def run(args: argparse.Namespace, bundles: Sequence[Bundle]) -> int:
    if args.plot:
        check_plot_path(args.plot)
    if STDIN in (*args.files, args.baseline, args.valid) and len(bundles) > 1:
        raise InputError("each model reads the tickets anew: give a file, not standard input")
    scores, sections = {}, []
    for name, bundle in zip(_names(bundles), bundles, strict=True):
        model = load(bundle.path, args.engine)
        (tickets,) = read_splits(ticket_reader(args, model.settings), args.files)
        results = results_of(model.route, tickets)
        kept = list(results) if args.output else []
        scores[name] = score = evaluate(tickets, kept or results, model.settings)
        if unknown := score.topics.keys() - set(model.settings.topics):
            count = sum(score.topics[label].support for label in unknown)
            note(f"Tickets whose label is no topic of {bundle.path}, counted as misses: {count:,}")
        if args.output:
            sections.append(ticket_section(name, score, tickets, kept, model.settings))
        if args.baseline:
            scores[f"{BASELINE} for {name}"] = _baseline(args, model, tickets)
    if args.output:
        write_evaluation(sections, args.output)
    if args.json:
        for name, score in scores.items():
            print(json_line({"model": name, **asdict(score)}))
    else:
        console().print(_show(scores))
    if args.plot:
        plot_recall(scores, args.plot)
        note(f"Wrote {args.plot}")
    return 0


def _names(bundles: Sequence[Bundle]) -> list[str]:
    """The folders' names, or their paths where two have one name."""
    names = [bundle.path.resolve().name for bundle in bundles]
    return names if len(set(names)) == len(names) else [str(bundle.path) for bundle in bundles]


def _baseline(
    args: argparse.Namespace, model: TicketModel, tickets: Sequence[Ticket]
) -> TicketScore:
    from utterly_models.baseline.tickets import score_baseline

    train, valid = baseline_data(args, ticket_reader(args, model.settings))
    note(f"Fitting {BASELINE} with logistic regression on {len(train):,} tickets")
    return score_baseline(model, train, valid, tickets)


def _show(scores: Mapping[str, TicketScore]) -> Group:
    overall = table("Model", numbers=("Tickets", "Top-1", "Top-3", "Calibration error"))
    for name, score in scores.items():
        points = (f"{value:.1f}" for value in (score.top1, score.top3, score.calibration_error))
        overall.add_row(plain(name), f"{score.count:,}", *points)
    recall = table("Topic", numbers=("Support", *scores))
    for topic, support in supports(scores.values()).items():
        own = (score.topics.get(topic) for score in scores.values())
        cells = (f"{each.top3_recall:.1f}" if each else "" for each in own)
        recall.add_row(plain(topic), f"{support:,}", *cells)
    return Group(overall, "", plain("Top-3 recall", "bold"), recall)
