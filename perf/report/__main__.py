"""Writes the benchmark report and its plots from the benchmarks' results."""

import argparse
from pathlib import Path

from perf.record import RESULTS
from perf.report.page import PAGE, page
from perf.report.plots import plots
from perf.report.results import Results


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m perf.report", description=__doc__)
    parser.add_argument("results", type=Path, nargs="?", default=RESULTS, metavar="FOLDER")
    folder = parser.parse_args(arguments).results
    if not folder.is_dir():
        parser.error(f"there is no folder {folder}")
    # The committed report shows the committed results. Any others get a report beside them.
    committed = folder.resolve() == Path(__file__).resolve().parents[1] / "results"
    output, results = PAGE if committed else folder / PAGE.name, Results(folder)
    output.write_text(page(results), encoding="utf-8")
    for plot in plots(results):
        plot.save(output.parent)
    print(output)


if __name__ == "__main__":
    main()
