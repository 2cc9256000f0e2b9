from tests.conftest import HAS_GPU
from tests.kernels.support import DEVICE
from utterly_kernels.conv.kernels import backward
from utterly_kernels.self_check import check_kernels

TOKENS = 3000 if HAS_GPU else 12


def test_every_kernel_passes():
    checks = list(check_kernels(DEVICE, TOKENS))
    assert len(checks) == 9
    assert [check for check in checks if not check.passed] == []


def test_a_gradient_that_is_one_percent_off_fails(monkeypatch):
    right = backward.weight_gradient
    monkeypatch.setattr(backward, "weight_gradient", lambda *args: right(*args) * 1.01)
    assert not next(check_kernels(DEVICE, TOKENS)).passed


def test_a_kernel_that_raises_fails_with_its_cause(monkeypatch):
    monkeypatch.setattr(backward, "weight_gradient", lambda *args: 1 / 0)
    check = next(check_kernels(DEVICE, TOKENS))
    assert not check.passed
    assert check.failure.startswith("ZeroDivisionError")
