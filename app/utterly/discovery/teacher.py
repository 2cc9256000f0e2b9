"""The teacher whose embeddings `discover` and `suggest` work on."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from utterly.loading import AnyPath
from utterly.options import check_at_least
from utterly.terminal import note
from utterly_runtime.calls.records import Call
from utterly_runtime.errors import InputError
from utterly_runtime.extras import require

if TYPE_CHECKING:
    from utterly_models.teachers.cache import Embeddings


@dataclass(frozen=True, kw_only=True)
class TeacherOptions:
    teacher: AnyPath | None = None  # an encoder's name or folder; by default, as in training
    teacher_cache: AnyPath | None = None  # a folder that keeps its outputs for later runs
    device: str | None = None  # "cpu", "cuda" or "cuda:N"; by default, a GPU if there is one
    seed: int = 0

    def __post_init__(self) -> None:
        check_at_least(0, seed=self.seed)
        if self.teacher is not None and not str(self.teacher).strip():
            raise InputError("--teacher is empty: give an encoder's name or folder")


def checked_options(options: TeacherOptions | None) -> TeacherOptions:
    """Call it before any file is read."""
    if not isinstance(options, TeacherOptions | None):
        raise InputError("`options` is a utterly.TeacherOptions")
    for module in ("torch", "sklearn"):
        require(module, extra="train", purpose="a teacher")
    return options or TeacherOptions()


def open_teacher(options: TeacherOptions, calls: Sequence[Call]) -> "Embeddings":
    """The language of `calls` chooses the default one."""
    from utterly_models.devices import choose_device
    from utterly_models.teachers.cache import Embeddings
    from utterly_models.teachers.encoder import Encoder
    from utterly_models.teachers.teaching import default_teacher
    from utterly_models.training.checkpoints import Checkpoints
    from utterly_models.training.run import Run

    run = Run(
        choose_device(options.device),
        options.seed,
        report=note,
        progress_bar=sys.stderr.isatty(),
        teacher_cache=Checkpoints(Path(options.teacher_cache)) if options.teacher_cache else None,
    )
    source = str(options.teacher or default_teacher(calls))
    note(f"Opening the teacher {source}")
    return Embeddings(Encoder.load(source, run.device), run)
