import pytest
import torch

from tests.kernels.support import DTYPES, assert_close, leaves, random
from utterly_kernels.weight_norm.ops import tower_weight
from utterly_kernels.weight_norm.reference import tower_weight_reference


def operands(inputs):
    torch.manual_seed(0)
    return random(3, 2, inputs), random(3, 5, inputs), random(3, 1, 1), random(3, 1, 1)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("inputs", [7, 768])  # filters shorter and longer than a block
def test_matches_torchs_weight_norm_in_float64(dtype, inputs):
    ours, exacts = leaves(*operands(inputs)), leaves(*operands(inputs), dtype=torch.float64)
    weight = tower_weight(ours[:2], ours[2:], dtype)
    exact = tower_weight_reference(exacts[:2], exacts[2:], torch.float64)
    assert weight.dtype == dtype
    assert_close(weight, exact)
    grad = random(*weight.shape, dtype=dtype)
    weight.backward(grad)
    exact.backward(grad.double())
    for leaf, exact_leaf in zip(ours, exacts, strict=True):
        assert_close(leaf.grad, exact_leaf.grad)


def test_opcheck():
    tensors = leaves(*operands(4))
    outcomes = torch.library.opcheck(tower_weight, (tensors[:2], tensors[2:], torch.float16))
    assert set(outcomes.values()) == {"SUCCESS"}
