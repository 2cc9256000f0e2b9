"""How a run descends: its optimiser and its schedule."""

import math
from dataclasses import dataclass
from typing import Literal

Optimizer = Literal["adamw", "muon", "sgd"]
Decay = Literal["cosine", "linear"]


@dataclass(frozen=True)
class Plan:
    steps: int
    learning_rate: float  # at its peak
    weight_decay: float = 0.01  # of matrices, not of biases or gains
    warm_up: float = 0.1  # a share of the steps
    averaging: float = 0.0  # the share of the steps that the weights' moving average spans
    largest_gradient: float = 1.0
    mixed_precision: bool = True  # bf16, on a device that has it in hardware
    score_every: int = 1_000  # steps; only where `fit` is given a score
    optimizer: Optimizer = "adamw"
    decay: Decay = "cosine"

    def rate_at(self, step: int) -> float:
        done = (step + 0.5) / self.steps
        if done < self.warm_up:
            return self.learning_rate * done / self.warm_up
        fallen = (done - self.warm_up) / (1 - self.warm_up)
        left = 1 - fallen if self.decay == "linear" else (1 + math.cos(math.pi * fallen)) / 2
        return self.learning_rate * left
