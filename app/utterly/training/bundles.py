"""What training on calls and on tickets share: the run, its checkpoints and the bundle."""

import os
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Literal, overload

from utterly.loading import AnyPath, load
from utterly.options import check_choice
from utterly.reading import Data, ReadOptions, Split, checked
from utterly.terminal import note
from utterly.training.card import command_for, model_card
from utterly.training.options import CallTraining, TicketTraining
from utterly_runtime.bundle import MODEL_CARD, Kind, check_writable, write_bundle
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
    data: Data,
    output: AnyPath,
    options: CallTraining | None = None,
    *,
    valid: Data | None = None,
    reading: ReadOptions | None = None,
) -> CallModel: ...
@overload
def train(
    kind: Literal["tickets"],
    data: Data,
    output: AnyPath,
    options: TicketTraining | None = None,
    *,
    valid: Data | None = None,
    reading: ReadOptions | None = None,
) -> TicketModel: ...
def train(
    kind: Kind,
    data: Data,
    output: AnyPath,
    options: CallTraining | TicketTraining | None = None,
    *,
    valid: Data | None = None,
    reading: ReadOptions | None = None,
) -> CallModel | TicketModel:
    """Trains on labelled files or records, writes a bundle to `output`, and opens it.

    Without `valid`, a tenth of the data is held out. The same call resumes an unfinished run.
    """
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise InputError("under torchrun only rank 0 has the model: call utterly.train_bundle")
    train_bundle(kind, data, output, options, valid=valid, reading=reading)
    model: CallModel | TicketModel = load(output)
    return model


def train_bundle(
    kind: Kind,
    data: Data,
    output: AnyPath,
    options: CallTraining | TicketTraining | None = None,
    *,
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
    _check_output(output := Path(output))
    splits = Split.of(data), Split.if_given(valid)
    reading = checked(reading, kind, *splits)
    from utterly_models.training.checkpoints import Checkpoints
    from utterly_models.training.process_group import join_process_group
    from utterly_models.training.run import Run

    checkpoints = Checkpoints(Path(f"{output.resolve()}.checkpoints"), options.checkpoint_every)
    with join_process_group(options.device) as (group, device):
        run = Run(device, options.seed, checkpoints, process_group=group)
        if group.is_rank_zero:
            run = replace(run, report=note, progress_bar=sys.stderr.isatty())
        trained = import_module(f"utterly.training.{kind}").train(*splits, options, reading, run)
    if group.is_rank_zero:
        command = command_for(kind, *splits, output, options, reading)
        card = model_card(kind, trained, command, options.credit)
        write_bundle(output, kind, trained.settings, {**trained.files, MODEL_CARD: card})
        checkpoints.clear()
        note(f"Wrote {output}")


def _check_output(path: Path) -> None:
    check_writable(path)
    if path.resolve() == Path.cwd():
        raise InputError("a bundle replaces its whole folder: name one other than the current one")
    parent = next(folder for folder in path.resolve().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK | os.X_OK):
        raise InputError(f"cannot write {path}: {parent} is not a folder that you can write to")
