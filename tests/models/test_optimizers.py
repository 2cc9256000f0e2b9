import pytest
import torch
from torch import nn

from utterly_models.training.optimizers import Muon, optimizers_for
from utterly_models.training.plan import Plan


def test_muon_moves_as_far_along_a_weak_direction_as_along_a_strong_one():
    filters = nn.Parameter(torch.ones(3, 2, 4))
    left, right = (
        torch.linalg.qr(torch.randn(n, 3, generator=torch.manual_seed(n))).Q for n in (3, 8)
    )
    filters.grad = (left * torch.tensor([50, 5, 0.5]) @ right.T).view_as(filters)
    muon = Muon([filters], weight_decay=2)
    muon.param_groups[0]["lr"] = 0.1
    muon.step()
    moved = left.T @ (0.8 - filters.detach()).flatten(1) @ right
    assert moved.diag().tolist() == pytest.approx([0.092] * 3, abs=0.025)
    assert (moved - moved.diag().diag()).abs().max() < 1e-4


@pytest.mark.parametrize(
    ("optimizer", "expected"),
    [
        ("muon", [("AdamW", 0.3, [1, 2]), ("AdamW", 0, [3, 4]), ("Muon", 0.3, [0])]),
        ("adamw", [("AdamW", 0.3, [0, 1, 2]), ("AdamW", 0, [3, 4])]),
        ("sgd", [("SGD", 0.3, [0, 1, 2]), ("SGD", 0, [3, 4])]),
    ],
)
def test_each_weight_has_one_optimiser(optimizer, expected):
    shapes = [(4, 3, 5), (4, 1, 5), (9, 5), (4, 1, 1), (4,)]
    weights = [nn.Parameter(torch.ones(shape)) for shape in shapes]
    assert [
        (type(own).__name__, g["weight_decay"], [shapes.index(w.shape) for w in g["params"]])
        for own in optimizers_for(weights, Plan(1, 0.1, 0.3, optimizer=optimizer))
        for g in own.param_groups
    ] == expected
