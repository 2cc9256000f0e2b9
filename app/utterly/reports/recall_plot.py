"""Each topic's top-3 recall as a bar chart, with several models side by side."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from utterly.terminal import plain
from utterly_models.tickets.evaluation import TicketScore, supports
from utterly_runtime.errors import InputError
from utterly_runtime.extras import require

_SUFFIXES = (".png", ".svg", ".pdf")
_MOST_TOPICS = 100
_LONGEST_NAME = 48


def check_plot_path(path: Path) -> None:
    require("matplotlib", extra="train", purpose="--plot")
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"--plot {path}: end the name in {', '.join(_SUFFIXES)}")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")


def plot_recall(scores: Mapping[str, TicketScore], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    support = supports(scores.values())
    topics = list(support)[:_MOST_TOPICS]
    rows, thickness = np.arange(len(topics)), 0.8 / len(scores)
    # A name with two dollar signs is not a formula.
    with rc_context({"text.parse_math": False, "svg.fonttype": "none"}):
        height = 1.5 + len(topics) * (0.12 + 0.12 * len(scores))
        figure = Figure((8, height), layout="constrained")
        axes = figure.subplots()
        for index, (name, score) in enumerate(scores.items()):
            recall = [score.topics[t].top3_recall if t in score.topics else 0 for t in topics]
            label = f" {_short(name)} ({score.top3:.1f} overall)"  # a leading _ would hide it
            axes.barh(rows + index * thickness, recall, thickness, align="edge", label=label)
        axes.set_yticks(rows + 0.4, [f"{_short(topic)} ({support[topic]:,})" for topic in topics])
        shown = f", of the {len(topics)} commonest topics" if len(topics) < len(support) else ""
        axes.set(xlim=(0, 100), ylim=(len(topics), -0.2), xlabel=f"Top-3 recall{shown}")
        axes.set_axisbelow(True)
        axes.grid(axis="x", alpha=0.4)
        figure.legend(loc="outside upper center", ncols=min(len(scores), 3))
        figure.savefig(path, dpi=150)


def _short(name: str) -> str:
    line = plain(name).plain
    return line if len(line) <= _LONGEST_NAME else f"{line[: _LONGEST_NAME - 1]}…"
