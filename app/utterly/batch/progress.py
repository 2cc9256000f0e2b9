"""A progress bar on standard error, where that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import RenderableType
from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from utterly.batch.tally import Tally
from utterly.terminal import console


@contextmanager
def progress_bar(
    tally: Tally,
    done: Callable[[], int] = lambda: 0,
    total: Callable[[], int | None] = lambda: None,
    *,
    shown: bool = True,
) -> Iterator[None]:
    """`done` is asked a few times a second, and `total` once, as it may take a while."""
    if not (shown and sys.stderr.isatty()):
        yield
        return

    class Following(Progress):
        def get_renderable(self) -> RenderableType:
            skipped = f", {tally.skipped:,} skipped" if tally.skipped else ""
            for task in self.task_ids:
                count = f"{tally.labelled:,} {tally.noun}{skipped}"
                self.update(task, completed=done(), description=count)
            return super().get_renderable()

    with Following(
        *(BarColumn(), TaskProgressColumn(), "{task.description}"),
        *(TimeElapsedColumn(), TimeRemainingColumn()),
        console=console(sys.stderr),
        refresh_per_second=4,
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=None)
        bar.update(task, total=total())
        yield
