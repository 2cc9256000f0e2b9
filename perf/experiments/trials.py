"""What the experiments share: their flags, their runs over seeds, and the table of results."""

import argparse
import sys
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

import torch

from perf.record import write_result
from utterly.cli.arguments import at_least
from utterly.terminal import note
from utterly.training.card import markdown_table
from utterly_models.devices import choose_device
from utterly_models.training.run import Run
from utterly_runtime.errors import UtterlyError

Figures = dict[str, float]
Trial = Callable[[Run], Figures]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--seeds", type=at_least(1), default=4, metavar="N", help="runs of each (default: 4)")
    add("--max-steps", type=at_least(1), metavar="N", help="fit the whole schedule into N steps")
    add("--device", help="cpu, cuda or cuda:N (default: a GPU if there is one)")
    add("--name", help="also write perf/results/accuracy_NAME.json, after each run")


def run_trials(trials: Mapping[str, Trial], args: argparse.Namespace) -> None:
    """Prints a row for each trial. Seeds go outermost, so that a run cut short has every row."""
    device = choose_device(args.device)
    runs: dict[str, list[Figures]] = {name: [] for name in trials}
    for seed in range(args.seeds):
        for name, trial in trials.items():
            note(f"{name}, seed {seed}")
            torch.manual_seed(seed)
            runs[name].append(trial(Run(device, seed, report=note)))
            if args.name:
                write_result(f"accuracy_{args.name}", runs)
    print(table(runs))


def table(runs: Mapping[str, Sequence[Figures]]) -> str:
    """Each figure's mean over the seeds, and its standard deviation where it has one."""
    columns = list(dict.fromkeys(key for own in runs.values() for key in own[0]))
    rows = [
        [name, len(own), *(_cell([run[key] for run in own if key in run]) for key in columns)]
        for name, own in runs.items()
    ]
    return markdown_table(["model", "seeds", *columns], rows)


def _cell(values: Sequence[float]) -> str:
    if not values:
        return ""
    mean = fmean(values)
    digits = 0 if all(isinstance(value, int) for value in values) else 1 if mean >= 10 else 2
    spread = f" ± {stdev(values):,.{digits}f}" if len(set(values)) > 1 else ""
    return f"{mean:,.{digits}f}{spread}"


def run_program(main: Callable[[], Any]) -> None:
    try:
        main()
    except (UtterlyError, OSError) as error:
        sys.exit(str(error))
