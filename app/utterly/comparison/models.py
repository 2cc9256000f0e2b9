"""Compares two models, in this process or served, on the same records."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from utterly.comparison.gate import Gate
from utterly.comparison.page import comparison_page
from utterly.comparison.results import Comparison
from utterly.comparison.running import Levels, Run
from utterly.comparison.sides import sides_of
from utterly.evaluation.inputs import Inputs
from utterly.loading import AnyPath
from utterly.output import open_output
from utterly.reading import Data, ReadOptions, as_labelled_call
from utterly_runtime.calls.model import CallModel
from utterly_runtime.errors import InputError
from utterly_runtime.tickets.model import TicketModel
from utterly_runtime.tickets.records import as_ticket

if TYPE_CHECKING:
    from utterly_client import Client


def compare_models(
    old: "CallModel | TicketModel | Client",
    new: "CallModel | TicketModel | Client",
    data: Data,
    *,
    max_loss: float | None = None,
    min_agreement: float | None = None,
    report: AnyPath | None = None,
    reading: ReadOptions | None = None,
) -> Comparison:
    """Where the files or records have true labels, the difference in F1 is given too.

    The gate fails where the new model's macro-F1 is surely lower or, given `max_loss`, where it
    may be lower by more points than that. `min_agreement` is in per cent. `report` is an HTML file.
    """
    gate, sides = Gate(max_loss, min_agreement), sides_of(old, new)
    kind, local = sides[0].kind, [side.local for side in sides if side.local]
    inputs = Inputs.of(kind, [own.bundle for own in local], data, None, None, reading, report)
    run = Run(sides[0], sides[1], keeps_quotes=bool(inputs.report))
    levels = _calls(run, local, inputs) if kind == "calls" else _tickets(run, local, inputs)
    comparison = Comparison(*run.models, levels, list(gate.failures(levels)))
    if inputs.report:
        with open_output(inputs.report, [*inputs.paths, *inputs.reading.tables]) as output:
            output.write(comparison_page(comparison, run.quotes))
    return comparison


def _calls(run: Run, local: Sequence[CallModel], inputs: Inputs) -> Levels:
    reader = inputs.reading.call_reader({own for m in local for own in m.settings.roles.tokens})
    levels = run.calls(inputs.data.read(reader, as_labelled_call))
    reader.finish()
    return levels


def _tickets(run: Run, local: Sequence[TicketModel], inputs: Inputs) -> Levels:
    readers = [own.settings for own in local if own.vectors]
    named = {own.text_columns for own in readers if own.text_columns}
    if len(named) > 1 and inputs.data.paths and not inputs.reading.text_column:
        raise InputError("the models were trained on different text: choose with --text-column")
    known = [own.settings for own in local]
    model = max(readers or known, key=lambda own: bool(own.text_columns), default=None)
    reader = inputs.reading.ticket_reader(model, labelled=True, needs_label=False)
    levels = run.tickets(inputs.data.read(reader, as_ticket))
    reader.finish()
    return levels
