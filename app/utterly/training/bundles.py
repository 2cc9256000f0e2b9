"""What training on calls and on tickets share: the run, its checkpoints and the bundle."""

import os
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Literal, overload

from utterly.loading import AnyPath, load
from utterly.options import check_choice, refuse
from utterly.output import check_is_no_url
from utterly.reading import Data, ReadOptions, Split, checked
from utterly.terminal import note
from utterly.training.card import command_for, model_card
from utterly.training.options import CallTraining, Sources, TicketTraining, Training
from utterly_readers.folders import is_read_from_folder
from utterly_runtime.bundle import CONFIG, MODEL_CARD, Kind, check_writable, write_bundle
from utterly_runtime.calls.model import CallModel
from utterly_runtime.errors import InputError
from utterly_runtime.extras import require
from utterly_runtime.tickets.model import TicketModel

OPTIONS: dict[Kind, type[CallTraining | TicketTraining]] = {
    "calls": CallTraining,
    "tickets": TicketTraining,
}


@overload
def train(
    kind: Literal["calls"],
    data: Data | None,
    output: AnyPath,
    options: CallTraining | None = None,
    *,
    unlabelled: Data | None = None,
    valid: Data | None = None,
    reading: ReadOptions | None = None,
) -> CallModel: ...
@overload
def train(
    kind: Literal["tickets"],
    data: Data | None,
    output: AnyPath,
    options: TicketTraining | None = None,
    *,
    unlabelled: Data | None = None,
    valid: Data | None = None,
    reading: ReadOptions | None = None,
) -> TicketModel: ...
def train(
    kind: Kind,
    data: Data | None,
    output: AnyPath,
    options: CallTraining | TicketTraining | None = None,
    *,
    unlabelled: Data | None = None,
    valid: Data | None = None,
    reading: ReadOptions | None = None,
) -> CallModel | TicketModel:
    """Trains on labelled files or records, writes a bundle to `output`, and opens it.

    A teacher labels the `unlabelled` ones, and with descriptions of the labels `data` may be None.
    Without `valid`, a tenth of the data is held out. The same call resumes an unfinished run.
    """
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise InputError("under torchrun only rank 0 has the model: call utterly.train_bundle")
    train_bundle(kind, data, output, options, unlabelled=unlabelled, valid=valid, reading=reading)
    model: CallModel | TicketModel = load(output)
    return model


def train_bundle(
    kind: Kind,
    data: Data | None,
    output: AnyPath,
    options: CallTraining | TicketTraining | None = None,
    *,
    unlabelled: Data | None = None,
    valid: Data | None = None,
    reading: ReadOptions | None = None,
) -> None:
    """As `train`, but opens nothing. Under torchrun every process calls it, and rank 0 writes."""
    check_choice("kind", kind, OPTIONS)
    options = options or OPTIONS[kind]()
    if not isinstance(options, OPTIONS[kind]):
        raise InputError(f"the options for {kind} are a utterly.{OPTIONS[kind].__name__}")
    for module in ("torch", "onnx"):
        require(module, extra="train", purpose="training")
    sources = Sources(*map(Split.if_given, (data, unlabelled, valid)))
    _check_output(output := Path(output), sources, options)
    _check_sources(sources, options)
    reading = checked(reading, kind, *sources)
    from utterly_models.training.checkpoints import Checkpoints
    from utterly_models.training.process_group import join_process_group
    from utterly_models.training.run import Run

    checkpoints = Checkpoints(Path(f"{output.resolve()}.checkpoints"), options.checkpoint_every)
    cache = Checkpoints(Path(options.teacher_cache)) if options.teacher_cache else checkpoints
    with join_process_group(options.device) as (group, device):
        run = Run(device, options.seed, checkpoints, process_group=group, teacher_cache=cache)
        if group.is_rank_zero:
            run = replace(run, report=note, progress_bar=sys.stderr.isatty())
        trained = import_module(f"utterly.training.{kind}").train(sources, options, reading, run)
    if group.is_rank_zero:
        command = command_for(kind, sources, output, options, reading)
        card = model_card(kind, trained, command, options.credit)
        check_writable(output, overwrite=options.overwrite)  # another run may have ended first
        write_bundle(output, kind, trained.settings, {**trained.files, MODEL_CARD: card})
        checkpoints.clear()
        note(f"Wrote {output}")


def _check_sources(sources: Sources, options: Training) -> None:
    if not sources.needs_teacher(options):
        refuse("has no use without a teacher: leave it out", teacher_cache=options.teacher_cache)
    if not sources.labelled and options.describe is None and not options.teacher_is_a_file:
        raise InputError(
            "there are no labels to learn: name a labelled file, or give --describe a table of "
            "label and description"
        )
    if not (sources.labelled or sources.unlabelled):
        raise InputError("there are no records to learn from: name some with --unlabelled")


def _check_output(path: Path, sources: Sources, options: Training) -> None:
    check_is_no_url(path)
    for source in (own for split in sources for own in split.paths if own.is_dir()):
        if is_read_from_folder(path / CONFIG, source):
            raise InputError(
                f"{path} is inside the input folder {source}, where a later run would read it as "
                "data: write it somewhere else"
            )
    if options.teacher_cache and Path(options.teacher_cache).resolve().is_relative_to(
        path.resolve()
    ):
        raise InputError(f"a bundle has its folder to itself: put --teacher-cache outside {path}")
    check_writable(path, overwrite=options.overwrite)
    if path.resolve() == Path.cwd():
        raise InputError("a bundle replaces its whole folder: name one other than the current one")
    parent = next(folder for folder in path.resolve().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK | os.X_OK):
        raise InputError(f"cannot write {path}: {parent} is not a folder that you can write to")
