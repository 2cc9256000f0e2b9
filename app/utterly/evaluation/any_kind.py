"""Evaluates a model of either kind."""

from typing import overload

from utterly.evaluation.calls import CallEvaluation, evaluate_calls
from utterly.evaluation.inputs import Inputs
from utterly.evaluation.tickets import TicketEvaluation, compare
from utterly.loading import AnyPath
from utterly.reading import Data, ReadOptions
from utterly_runtime.calls.model import CallModel
from utterly_runtime.errors import InputError
from utterly_runtime.tickets.model import TicketModel


@overload
def evaluate(
    model: CallModel,
    data: Data,
    *,
    baseline: Data | None = None,
    valid: Data | None = None,
    report: AnyPath | None = None,
    reading: ReadOptions | None = None,
) -> CallEvaluation: ...
@overload
def evaluate(
    model: TicketModel,
    data: Data,
    *,
    baseline: Data | None = None,
    valid: Data | None = None,
    report: AnyPath | None = None,
    reading: ReadOptions | None = None,
) -> TicketEvaluation: ...
def evaluate(
    model: CallModel | TicketModel,
    data: Data,
    *,
    baseline: Data | None = None,
    valid: Data | None = None,
    report: AnyPath | None = None,
    reading: ReadOptions | None = None,
) -> CallEvaluation | TicketEvaluation:
    """Scores a model on labelled files or records.

    TF-IDF with logistic regression is scored too if there is `baseline` data to fit it on, and is
    tuned on `valid` or on a tenth of that data. `report` is an HTML file to write.
    """
    if isinstance(model, CallModel):
        inputs = Inputs.of("calls", [model.bundle], data, baseline, valid, reading, report)
        return evaluate_calls(model, inputs)
    if isinstance(model, TicketModel):
        name = model.bundle.path.resolve().name
        return compare(
            {name: model}, data, baseline=baseline, valid=valid, report=report, reading=reading
        )[name]
    raise InputError("evaluate takes a model: open the bundle with utterly.load")
