"""Fills `page.md`."""

from collections.abc import Iterable
from pathlib import Path
from string import Template

from perf.report import batch, cpu, gpu, operations, peers, serving, teachers
from perf.report.markdown import table
from perf.report.plots import plots
from perf.report.results import Results, Target

PAGE = Path(__file__).parents[1] / "report.md"

_GPU_RESULTS = ("peers_gpu", "latency_gpu", "gpu_kernels", "gpu_inference", "gpu_training")


def page(results: Results) -> str:
    on_cpu = (*cpu.targets(results), *peers.targets(results, "CPU"), *serving.targets(results))
    on_cpu += (*operations.targets(results), *batch.targets(results))
    on_gpu = (*peers.targets(results, "GPU"), *gpu.targets(results))
    parts = {"cpu_targets": _targets(on_cpu), "gpu_targets": _targets(on_gpu)}
    for section in (cpu, peers, teachers, serving, operations, batch, gpu):
        parts |= section.tables(results)
    for plot in reversed(list(plots(results))):
        part = plot.name.removesuffix("_growth")
        parts[part] = f"![{plot.caption}]({plot.file})\n\n{parts[part]}"
    cards = sorted({results.gpu(name) for name in _GPU_RESULTS} - {""})
    parts["gpus"] = (
        f"The GPU figures are from: {', '.join(cards)}."
        if cards
        else "**No benchmark has run on a GPU**, so every figure here is a CPU's."
    )
    template = Template(Path(__file__).with_suffix(".md").read_text(encoding="utf-8"))
    return template.substitute(parts, machines=results.machines()).rstrip() + "\n"


def _targets(targets: Iterable[Target]) -> str:
    head = ("What", "Target", "Measured", "Verdict", "What bounds it")
    return table(head, [target.cells for target in targets], words=len(head))
