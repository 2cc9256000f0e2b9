"""The page's plots. Each file carries a digest of its data, by which a test finds a stale one."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from perf.against_peers.grid import MODELS, OURS
from perf.report.markdown import figure
from perf.report.peers import DEVICES, Contest
from perf.report.results import Results
from perf.workloads import GROWTH

FOLDER = "plots"  # beside the page

_COLOURS = dict(zip(MODELS, ("#0b6e4f", "C0", "C1", "C4", "C3", "C7", "C5"), strict=True))
_RIVAL = "#a9b0b8"


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    draw: Callable[[Axes, Any], None]
    panels: dict[str, Any]  # by title

    @property
    def file(self) -> str:
        return f"{FOLDER}/{self.name}.png"

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.caption, self.panels]).encode()).hexdigest()

    def save(self, beside: Path) -> None:
        rows = max(map(len, self.panels.values()))
        whole = Figure((10, max(3.2, 1.2 + 0.25 * rows)), layout="constrained")
        whole.suptitle(self.caption)
        panels = whole.subplots(1, len(self.panels), squeeze=False)[0]
        for axes, (title, data) in zip(panels, self.panels.items(), strict=True):
            axes.set_title(title, fontsize=10)
            axes.spines[["top", "right"]].set_visible(False)
            self.draw(axes, data)
        if self.draw is _lines:
            whole.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
        (beside / FOLDER).mkdir(exist_ok=True)
        whole.savefig(beside / self.file, dpi=110, metadata={"Comment": self.digest})


def plots(results: Results) -> Iterator[Plot]:
    for plot in _possible(results):
        if panels := {title: data for title, data in plot.panels.items() if data}:
            yield Plot(plot.name, plot.caption, plot.draw, panels)


def _possible(results: Results) -> Iterator[Plot]:
    for device in DEVICES:
        name = f"peers_{device.lower()}"
        inference, training = (Contest.of(results[name], m) for m in ("inference", "training"))
        bars = {
            "Inference, ms": inference.best(),
            "A training step, ms": training.best(),
            "Peak memory in training, MB": training.best("peak_mb"),
        }
        yield Plot(name, f"8 calls on the {device}, each model at its best", _bars, bars)
        lines = {
            "Inference, ms": _growth(results[name], "p50_ms"),
            "Peak memory, MB": _growth(results[name], "peak_mb"),
        }
        yield Plot(f"{name}_growth", f"One call as it grows, on the {device}", _lines, lines)
    shares = {
        name: 100 * case["floor_ms"] / case["paths"]["triton"]["p50_ms"]
        for name, case in results["gpu_kernels"].get("cases", {}).items()
    }
    yield Plot("gpu_kernels", "Our kernels", _bars, {"Per cent of the roofline": shares})


def _growth(rows: Any, key: str) -> dict[str, list[tuple[int, float]]]:
    best = {sum(n): Contest.of(rows, "inference", name).best(key) for name, n in GROWTH.items()}
    lines = {model: [(n, by[model]) for n, by in best.items() if model in by] for model in MODELS}
    return {model: points for model, points in lines.items() if points}


def _bars(axes: Axes, values: dict[str, float]) -> None:
    colours = [_RIVAL if name in MODELS[1:] else _COLOURS[OURS] for name in values]
    bars = axes.barh(list(values), list(values.values()), color=colours)
    axes.bar_label(bars, [figure(value) for value in values.values()], padding=3, fontsize=9)
    axes.set(xlim=(0, 1.3 * max(values.values())), xticks=[])
    axes.spines["bottom"].set_visible(False)
    axes.invert_yaxis()


def _lines(axes: Axes, lines: dict[str, list[tuple[int, float]]]) -> None:
    for model, points in lines.items():
        axes.loglog(*zip(*points, strict=True), "o-", label=model, color=_COLOURS[model])
    lengths = sorted({length for points in lines.values() for length, _ in points})
    axes.set_xticks(lengths, [f"{length:,}" for length in lengths])
    axes.set_xticks([], minor=True)
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5), numticks=20))
    axes.yaxis.set_major_formatter(lambda value, _: f"{value:,.6g}")
    axes.yaxis.set_minor_locator(NullLocator())
    values = [value for points in lines.values() for _, value in points]
    axes.set(xlim=(lengths[0] / 1.3, 1.3 * lengths[-1]), ylim=(min(values) / 2, 2 * max(values)))
    axes.set_xlabel("Tokens")
    axes.grid(alpha=0.3)
