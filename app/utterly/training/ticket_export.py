"""The last step of training a ticket model: its ONNX graph, its scores and its card."""

from collections.abc import Iterable, Sequence

import safetensors.numpy

from utterly.batch.chunks import results_of
from utterly.loading import load
from utterly.monitoring.profiling import profile_of
from utterly.training.card import Trained, markdown_table
from utterly_export.tickets_onnx import ticket_graph
from utterly_models.tickets.evaluation import TicketScore, evaluate
from utterly_models.tickets.training import TrainedTickets
from utterly_models.training.validation import Splits
from utterly_runtime.bundle import ONNX_FP32, PROBE, PROTOTYPES, WEIGHTS, write_bundle
from utterly_runtime.errors import InputError
from utterly_runtime.probe import make_probe
from utterly_runtime.profile import PROFILE
from utterly_runtime.stopping import scratch_folder
from utterly_runtime.text.hashing import KEY_VARIABLE
from utterly_runtime.tickets.records import Ticket


def export_ticket_model(
    model: TrainedTickets,
    splits: Splits[Ticket],
    lines: Sequence[str],
    worth: str,
) -> tuple[Trained, TicketScore]:
    """`lines` end the card's summary, and `worth` introduces its scores."""
    files = {
        WEIGHTS: safetensors.numpy.save(dict(model.weights)),
        PROTOTYPES: model.prototypes.to_bytes(),
        ONNX_FP32: ticket_graph(model.settings.architecture, model.weights, "fp32"),
        **(model.vectors.files() if model.vectors else {}),
    }
    # Scored as a bundle, so that the figures are those that `utterly eval` gives.
    with scratch_folder() as scratch:
        bundle = write_bundle(scratch / "bundle", "tickets", model.settings, files)
        loaded = load(bundle.path, "onnx", kind="tickets")
        if not (valid := [own for own in splits.valid if not loaded.why_unreadable(own)]):
            raise InputError("no validation ticket has anything that the model reads")
        score = evaluate(valid, results_of(loaded.route, valid), model.settings)
        files[PROFILE] = profile_of(loaded, valid, held_out=splits.is_held_out).to_bytes()
        files[PROBE] = make_probe(bundle)
    summary = "\n".join([_summary(model, len(splits.train)), *lines])
    return Trained(model.settings, files, summary, f"{worth}\n\n{_scores(score)}"), score


def _summary(model: TrainedTickets, trained_on: int) -> str:
    settings, features = model.settings, model.settings.features
    parameters = sum(weight.size for weight in model.weights.values())
    lines = [
        f"An Attention Fusion Network of {parameters:,} parameters, "
        f"trained on {trained_on:,} tickets.",
        "",
        f"- Topics: {_listed(settings.topics)}.",
        f"- Continuous features: {_listed(feature.name for feature in features.continuous)}.",
        f"- Categorical features: {_listed(feature.name for feature in features.categorical)}.",
    ]
    if vectors := model.vectors:
        subwords = f" and {vectors.subwords.buckets:,} subwords" if vectors.subwords else ""
        lines.append(f"- Text: vectors for {len(vectors.words):,} words{subwords}.")
    else:
        lines.append("- Text: not read.")
    if settings.key_check:
        lines.append(f"- Words and categories are hashed: running it needs `{KEY_VARIABLE}`.")
    return "\n".join(lines)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name.replace('`', '')}`" for name in names) or "none"


def _scores(score: TicketScore) -> str:
    points = (f"{value:.1f}" for value in (score.top1, score.top3, score.calibration_error))
    header = ("Tickets", "Top-1", "Top-3", "Calibration error")
    return markdown_table(header, [(f"{score.count:,}", *points)])
