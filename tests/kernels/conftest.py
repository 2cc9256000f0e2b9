import pytest
import torch

from tests.conftest import HAS_GPU

if not HAS_GPU:
    from tests.kernels import bounds_check, interpreter

    interpreter.repair()
    bounds_check.install()


@pytest.fixture(autouse=True)
def poisoned_memory():
    """`torch.empty` gives NaN, so an element that a kernel leaves unwritten fails its test."""
    torch.use_deterministic_algorithms(True, warn_only=True)
    yield
    torch.use_deterministic_algorithms(False)
