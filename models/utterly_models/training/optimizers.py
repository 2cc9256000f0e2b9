"""Which optimiser takes each weight. All of them follow the plan's one rate."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim import SGD, AdamW, Optimizer

from utterly_models.training.plan import Plan


def optimizers_for(weights: Sequence[Tensor], plan: Plan) -> list[Optimizer]:
    """Biases and gains do not decay. Muon takes only convs' filters, and leaves AdamW the rest."""
    vectors, matrices, filters = [], [], []
    for weight in weights:
        rank = weight.squeeze().ndim
        if rank <= 1:
            vectors.append(weight)
        elif rank > 2 and plan.optimizer == "muon":
            filters.append(weight)
        else:
            matrices.append(weight)
    groups: list[dict[str, Any]] = [
        {"params": matrices, "weight_decay": plan.weight_decay},
        {"params": vectors, "weight_decay": 0.0},
    ]
    if plan.optimizer == "sgd":
        return [SGD(groups, momentum=0.9, fused=True)]
    adamw = AdamW(groups, fused=True)
    return [adamw, Muon(filters, plan.weight_decay)] if filters else [adamw]


class Muon(Optimizer):
    """Nesterov momentum, made orthogonal across a conv's filters (Jordan et al. 2024).

    torch's own takes only matrices, and works in bf16, which most CPUs would have to emulate.
    """

    _MOMENTUM = 0.95

    def __init__(self, filters: Sequence[Tensor], weight_decay: float) -> None:
        super().__init__(filters, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if not (state := self.state[weight]):
                    state["momentum"] = torch.zeros_like(weight)
                state["momentum"].lerp_(weight.grad, 1 - self._MOMENTUM)
                ahead = weight.grad.lerp(state["momentum"], self._MOMENTUM)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(_orthogonal(ahead.flatten(1)).view_as(weight), alpha=group["lr"])


def _orthogonal(matrix: Tensor) -> Tensor:
    """The same singular vectors, with every value brought near 1 by Newton-Schulz steps."""
    x: Tensor = matrix / (matrix.square().sum().sqrt() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return x
