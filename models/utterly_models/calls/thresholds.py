"""Each label's threshold, from validation data."""

import numpy as np

from utterly_models.calls.labels import Task
from utterly_runtime.arrays import Float32
from utterly_runtime.calls.settings import LabelSet

_CANDIDATES = np.linspace(-6, 4, 101)  # logits
_BLUR = 0.5  # logits
_PULL_TO_A_HALF = 0.001  # F1, for each squared logit


def label_set(
    task: Task, logits: Float32, targets: Float32, *, calibrated: bool = False
) -> LabelSet:
    """A level's labels as a bundle holds them.

    With `calibrated`, each 0 or 1 target is averaged with the model's own probability, which
    steadies the threshold of a label with few positives.
    """
    if calibrated:
        seen = np.nansum(targets, axis=0) > 0
        targets = np.where(seen, (targets + _sigmoid(logits)) / 2, targets)
    if task.multi_class:
        return LabelSet(task.names, None, "softmax")
    return LabelSet(task.names, choose_thresholds(logits, targets), "sigmoid")


def choose_thresholds(logits: Float32, targets: Float32) -> tuple[float, ...]:
    """For each column, the score with the best F1 when every decision is blurred a little.

    The exact best would hug one lucky example. Blurred, a threshold lies in the middle of a gap,
    and a label with no positives gets 0.5. Rows of NaN in `targets` are not labelled.
    """
    labelled = ~np.isnan(targets).any(axis=1)
    columns = zip(logits[labelled].T, targets[labelled].T, strict=True)
    return tuple(round(float(_sigmoid(_best_logit(*column))), 4) for column in columns)


def _best_logit(logits: Float32, truth: Float32) -> Float32:
    def merit(candidate: float) -> float:
        chosen = _sigmoid((logits - candidate) / _BLUR)
        f1 = 2 * (chosen @ truth) / max(1, chosen.sum() + truth.sum())
        return float(f1 - _PULL_TO_A_HALF * candidate**2)

    return np.array(max(_CANDIDATES.tolist(), key=merit), np.float32)


def _sigmoid(x: Float32) -> Float32:
    scores: Float32 = (1 + np.tanh(x / 2)) / 2
    return scores
