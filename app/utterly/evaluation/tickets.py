"""Evaluates ticket models, side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from utterly.batch.chunks import results_of
from utterly.evaluation.baseline import BASELINE
from utterly.evaluation.inputs import Inputs
from utterly.loading import AnyPath
from utterly.reading import Data, ReadOptions, as_labelled_ticket, read_splits
from utterly.reports.evaluation import ticket_section, write_evaluation
from utterly.reports.recall_plot import check_plot_path, plot_recall
from utterly.terminal import note
from utterly_models.tickets.evaluation import TicketScore, evaluate
from utterly_readers.files import STDIN
from utterly_runtime.errors import InputError
from utterly_runtime.tickets.model import TicketModel
from utterly_runtime.tickets.records import Ticket


@dataclass(frozen=True)
class TicketEvaluation(TicketScore):
    """Accuracy in points."""

    baseline: TicketScore | None = None


def compare(
    models: Mapping[str, TicketModel],
    data: Data,
    *,
    baseline: Data | None = None,
    valid: Data | None = None,
    report: AnyPath | None = None,
    plot: AnyPath | None = None,
    reading: ReadOptions | None = None,
) -> dict[str, TicketEvaluation]:
    """As `evaluate`, for ticket models by name. `plot` is an image of each topic's recall."""
    if not isinstance(models, Mapping):
        raise InputError("compare takes a dict from a name to a model")
    if not all(isinstance(model, TicketModel) for model in models.values()):
        raise InputError("only ticket models are compared side by side: give one --model")
    bundles = (model.bundle for model in models.values())
    inputs = Inputs.of("tickets", bundles, data, baseline, valid, reading, report)
    if plot:
        check_plot_path(Path(plot))
    if STDIN in inputs.paths and len(models) > 1:
        raise InputError("each model reads the tickets anew: give a file, not standard input")
    evaluations, sections = {}, []
    for name, model in models.items():
        reader = inputs.reading.ticket_reader(model.settings, labelled=True)
        (tickets,) = read_splits(reader, as_labelled_ticket, inputs.data)
        tickets = _readable(model, tickets)
        results = results_of(model.route, tickets)
        kept = list(results) if inputs.report else []
        score = evaluate(tickets, kept or results, model.settings)
        if unknown := score.topics.keys() - set(model.settings.topics):
            count, path = sum(score.topics[label].support for label in unknown), model.bundle.path
            note(f"Tickets whose label is no topic of {path}, counted as misses: {count:,}")
        if inputs.report:
            sections.append(ticket_section(name, score, tickets, kept, model.settings))
        fitted = _baseline(inputs, model, tickets) if inputs.baseline.train else None
        evaluations[name] = TicketEvaluation(**vars(score), baseline=fitted)
    if inputs.report:
        write_evaluation(sections, inputs.report, inputs.paths)
    if plot:
        plot_recall(with_baselines(evaluations), Path(plot))
    return evaluations


def with_baselines(evaluations: Mapping[str, TicketEvaluation]) -> dict[str, TicketScore]:
    """Each model's score by its name, and after it its baseline's."""
    scores: dict[str, TicketScore] = {}
    for name, own in evaluations.items():
        scores[name] = own
        if own.baseline:
            scores[f"{BASELINE} for {name}"] = own.baseline
    return scores


def _readable(model: TicketModel, tickets: Sequence[Ticket]) -> list[Ticket]:
    kept = [ticket for ticket in tickets if not model.why_unreadable(ticket)]
    if not kept:
        raise InputError(f"no ticket has anything that {model.bundle.path} reads")
    if left_out := len(tickets) - len(kept):
        note(f"Tickets with nothing that {model.bundle.path} reads, left out: {left_out:,}")
    return kept


def _baseline(inputs: Inputs, model: TicketModel, tickets: Sequence[Ticket]) -> TicketScore:
    from utterly_models.baseline.tickets import score_baseline

    reader = inputs.reading.ticket_reader(model.settings, labelled=True)
    return score_baseline(model, *inputs.baseline.read(reader, as_labelled_ticket), tickets)
