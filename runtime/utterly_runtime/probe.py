"""A few fixed records, whose scores a bundle keeps so that any engine can be held to them."""

from collections.abc import Sequence
from itertools import cycle

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from utterly_runtime.arrays import Float32
from utterly_runtime.bundle import ONNX_INT8, Bundle
from utterly_runtime.calls.model import CallModel
from utterly_runtime.calls.records import Utterance
from utterly_runtime.engines.interface import Precision
from utterly_runtime.engines.names import CpuPrecision
from utterly_runtime.kinds import kind_of
from utterly_runtime.parts import NamedScores, Probe
from utterly_runtime.tickets.model import TicketModel
from utterly_runtime.tickets.records import FeatureValue, Ticket

_TEXTS = (
    "Hello, how can I help you?",
    "My order has not come, and I was charged twice. I would like a refund, please.",
    "I am sorry about that. Can you tell me the name on the account?",
    "I cannot sign in since the update, and the page shows an error when I change my password.",
    "Quiero cancelar la reserva. Die Rechnung ist falsch. 我想查一下订单。",
)
_NUMBERS = (0.5, 3.0, 20.0, 150.0, 4_000.0)  # for a ticket's continuous features

# On the log of a score, as most labels score nearly 0 whatever is wrong. Each allows for another
# machine: fp32 for a GPU's TF32, and int8 for a CPU that rounds in another way.
_TOLERANCES: dict[Precision, float] = {"fp32": 0.05, "fp16": 0.25, "int8": 1.0}
_LEAST_SCORE = 1e-6

_Scores = dict[str, tuple[Sequence[str], Float32]]  # by level: its labels, and [records, labels]


def make_probe(bundle: Bundle) -> bytes:
    """The content of the probe's file, from the bundle's own graphs."""
    kind = kind_of(bundle)
    precisions: list[CpuPrecision] = ["fp32", "int8"] if ONNX_INT8 in bundle else ["fp32"]
    scores: dict[Precision, NamedScores] = {}
    for precision in precisions:
        model = kind.model(kind.onnx_engine(precision, threads=1))
        speakers = (*model.settings.roles.tokens, "") if isinstance(model, CallModel) else ()
        scores[precision] = {
            level: {
                name: [float(f"{score:.4g}") for score in column]
                for name, column in zip(names, rows.T.tolist(), strict=True)
            }
            for level, (names, rows) in _scores(model, speakers, _TEXTS).items()
        }
    probe = Probe(dict(bundle.checksums), kind.ordered_names, speakers, _TEXTS, scores)
    return msgspec.json.encode(probe) + b"\n"


def check_probe(model: CallModel | TicketModel) -> None:
    """Raises `BundleError` unless the model answers as it did when its bundle was written."""
    if not (probe := Probe.from_bundle(model.bundle)):
        return
    precision = model.engine.precision
    recorded = probe.scores.get(precision) or probe.scores["fp32"]
    for level, (names, scores) in _scores(model, probe.speakers, probe.texts).items():
        # By place, as a label may have a new name: `check_parts` has seen that none has moved.
        expected = np.array(list(recorded[level].values())).T
        errors = np.nan_to_num(abs(_logs(scores) - _logs(expected)), nan=np.inf)
        if errors.max() > _TOLERANCES[precision]:
            row, column = divmod(int(errors.argmax()), len(names))
            raise model.bundle.mismatch(
                f"on its probe, in {precision}, {names[column]!r} scores "
                f"{scores[row, column]:.3g} and should score {expected[row, column]:.3g}",
                "only its thresholds, the names of its labels and its articles may be edited",
            )


def _logs(scores: ArrayLike) -> NDArray[np.float64]:
    logs: NDArray[np.float64] = np.log(np.maximum(scores, _LEAST_SCORE), dtype=np.float64)
    return logs


def _scores(
    model: CallModel | TicketModel, speakers: Sequence[str], texts: Sequence[str]
) -> _Scores:
    if isinstance(model, TicketModel):
        return {"topics": (model.settings.topics, _ticket_scores(model, texts))}
    said = list(map(Utterance, cycle(speakers), texts))
    calls = list(model.predict(model.tokenizer.encode([said, said[1:2]])))
    levels = {
        "call_labels": [call.call for call in calls],
        "utterance_labels": [call.utterances for call in calls],
    }
    return {
        level: (own[0].columns.names, np.concatenate([rows.scores for rows in own]))
        for level, own in levels.items()
        if own[0].columns
    }


def _ticket_scores(model: TicketModel, texts: Sequence[str]) -> Float32:
    """Of every topic, where a result has only the best. A hashed category counts as unseen."""
    settings = model.settings
    values: dict[str, Sequence[FeatureValue]] = {
        **{feature.name: _NUMBERS for feature in settings.features.continuous},
        **{feature.name: feature.categories or [None] for feature in settings.features.categorical},
    }
    tickets = [
        Ticket(text, {name: own[index % len(own)] for name, own in values.items()})
        for index, text in enumerate(texts)
    ]
    logits = model.run(model.prepare(tickets))[0][:, : len(settings.topics)] / settings.temperature
    scores: Float32 = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
    return scores
