"""`utterly eval` for a call model."""

import argparse
from collections.abc import Iterable, Sequence

from rich.console import Group

from utterly import load
from utterly.baseline_arguments import BASELINE, baseline_data
from utterly.inference import results_of
from utterly.input_arguments import call_reader, read_splits
from utterly.reports.evaluation import call_section, write_evaluation
from utterly.terminal import console, json_line, note, plain, table
from utterly_models.calls.evaluation import LevelScore, evaluate
from utterly_models.calls.labels import LEVELS, Level
from utterly_readers.files import place
from utterly_runtime.bundle import Bundle
from utterly_runtime.calls.records import Call
from utterly_runtime.errors import InputError


def run(args: argparse.Namespace, bundle: Bundle) -> int:
    model = load(bundle.path, args.engine)
    (calls,) = read_splits(call_reader(args, model.settings.roles.tokens), args.files)
    label_sets = (model.settings.call_labels, model.settings.utterance_labels)
    known = {level: own.names for level, own in zip(LEVELS, label_sets, strict=True) if own}
    results = results_of(model.analyze, calls)
    kept = list(results) if args.output else []
    scores = evaluate(calls, kept or results)
    if not scores:
        where = " or ".join(known)
        mend = 'add "labels": [...], or give a table of them with --labels'
        raise InputError(f"{place(args.files[0])} has no labels on its {where}: {mend}")
    for level, score in scores.items():
        if unknown := score.labels.keys() - known[level]:
            note(f"Labels of {level} that the model does not have, scored 0: {len(unknown)}")
    if args.output:
        sections = [call_section(level, score, calls, kept) for level, score in scores.items()]
        write_evaluation(sections, args.output)
    baseline = _baseline(args, calls, scores) if args.baseline else {}
    if args.json:
        extra = [("baseline", baseline)] if baseline else []
        print(json_line(dict([*scores.items(), *extra])))
    else:
        console().print(*(_show(at, score, baseline.get(at)) for at, score in scores.items()))
    return 0


def _baseline(
    args: argparse.Namespace, calls: Sequence[Call], levels: Iterable[Level]
) -> dict[Level, LevelScore]:
    from utterly_models.baseline.calls import score_baseline

    train, valid = baseline_data(args, call_reader(args))
    note(f"Fitting {BASELINE} with logistic regression on {len(train):,} calls")
    return {level: score_baseline(level, train, valid, calls) for level in levels}


def _show(level: Level, score: LevelScore, baseline: LevelScore | None) -> Group:
    title = f"{score.count:,} {level}: {_overall(score)}"
    columns = ["Precision", "Recall", "F1", "Support"]
    if baseline:
        title += f" ({BASELINE}: {_overall(baseline)})"
        columns.append(f"{BASELINE} F1")
    labels = table("Label", numbers=tuple(columns))
    for name, own in score.labels.items():
        cells = [f"{value:.1f}" for value in (own.precision, own.recall, own.f1)]
        cells.append(f"{own.support:,}")
        if baseline and name in baseline.labels:
            cells.append(f"{baseline.labels[name].f1:.1f}")
        labels.add_row(plain(name), *cells)
    return Group(plain(title, "bold"), labels, "")


def _overall(score: LevelScore) -> str:
    return f"macro-F1 {score.macro_f1:.1f}, micro-F1 {score.micro_f1:.1f}"
