"""What a call bundle's `config.json` says of its model."""

from dataclasses import dataclass
from typing import Literal

from utterly_runtime.calls.architecture import Architecture


@dataclass(frozen=True)
class LabelSet:
    """The labels of one level.

    With sigmoids, each label that reaches its threshold is given. With a softmax the likeliest is,
    unless it falls short of a threshold.
    """

    names: tuple[str, ...]
    thresholds: tuple[float, ...] | None
    activation: Literal["softmax", "sigmoid"] | None = None  # None: a softmax if no thresholds

    @property
    def multi_class(self) -> bool:
        return self.activation == "softmax" if self.activation else self.thresholds is None

    def __post_init__(self) -> None:
        if len(set(self.names)) < len(self.names):
            raise ValueError("two labels have the same name")
        if self.thresholds is None and not self.multi_class:
            raise ValueError("labels with sigmoids need their thresholds")
        if self.thresholds is not None and len(self.thresholds) != len(self.names):
            raise ValueError(f"{len(self.names)} labels have {len(self.thresholds)} thresholds")


@dataclass(frozen=True)
class Roles:
    """The token that opens an utterance, by its speaker's name in lower case."""

    tokens: dict[str, int]
    unknown: int


@dataclass(frozen=True)
class CallSettings:
    architecture: Architecture
    roles: Roles
    call_labels: LabelSet | None  # None: the model was not trained for this level
    utterance_labels: LabelSet | None
    int8_f1_loss: float | None = None  # macro-F1 points on validation data, at the worse level
