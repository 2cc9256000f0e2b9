"""Chooses an engine by name for a bundle of either kind. Imports torch only when it may be used."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import safetensors.numpy

from utterly_runtime.arrays import Arrays
from utterly_runtime.bundle import WEIGHTS, Kind
from utterly_runtime.calls.kind import CallKind
from utterly_runtime.calls.packing import CallEngine
from utterly_runtime.engines.interface import Batch, Engine, Output
from utterly_runtime.engines.machine import has_cuda_driver
from utterly_runtime.engines.names import ON_TORCH, check_engine, onnx_precision
from utterly_runtime.errors import InputError
from utterly_runtime.extras import require
from utterly_runtime.kinds import SomeKind
from utterly_runtime.model_kind import Model, ModelKind
from utterly_runtime.tickets.kind import TicketKind
from utterly_runtime.tickets.packing import TicketEngine

if TYPE_CHECKING:
    from utterly_models.gpu.device import Gpu
    from utterly_models.gpu.proof import Proof


def open_model(
    kind: ModelKind[Batch, Output, Model],
    engine: str = "auto",
    *,
    device: str | None = None,
    threads: int | None = None,
) -> Model:
    return kind.model(open_engine(kind, engine, device=device, threads=threads))


def open_engine(
    kind: ModelKind[Batch, Output, Model],
    name: str = "auto",
    *,
    device: str | None = None,
    threads: int | None = None,
) -> Engine[Batch, Output]:
    """`device` is a torch device; None takes a GPU if there is one. `threads` is ONNX Runtime's."""
    check_engine(name)
    if name == "auto" and device != "cpu" and (device is not None or _has_gpu()):
        name = "torch"
    if name in ON_TORCH:
        require("torch", extra="gpu", purpose=f"the {name} engine")
        from utterly_models.devices import choose_device

        kind.check_parts()
        return _TORCH_ENGINES[kind.bundle.kind](kind, str(choose_device(device)), name)
    if device not in (None, "cpu"):
        raise InputError(f"the {name} engine runs on the CPU only: choose torch for {device}")
    return kind.onnx_engine(onnx_precision(name), threads)


def prove_afresh(kind: SomeKind, gpu: "Gpu") -> "Proof":
    """Runs the self-check that a first load runs, whatever its cache holds."""
    from utterly_models.calls import engine as calls
    from utterly_models.gpu.proof import prove
    from utterly_models.tickets import engine as tickets

    if isinstance(kind, CallKind):
        architecture = kind.settings.architecture
        return prove(calls.TorchEngine.candidates(architecture, _weights(kind), gpu), afresh=True)
    assert isinstance(kind, TicketKind)
    return prove(tickets.TorchEngine.candidates(kind.settings.architecture, gpu), afresh=True)


def _has_gpu() -> bool:
    if not has_cuda_driver() or find_spec("torch") is None:
        return False
    import torch

    return torch.cuda.is_available()


def _weights(kind: SomeKind) -> Arrays:
    return safetensors.numpy.load(kind.bundle.read(WEIGHTS))


def _call_engine(kind: CallKind, device: str, name: str) -> CallEngine:
    from utterly_models.calls.engine import TorchEngine

    return TorchEngine(kind.settings.architecture, _weights(kind), device, name)


def _ticket_engine(kind: TicketKind, device: str, name: str) -> TicketEngine:
    from utterly_models.tickets.engine import TorchEngine

    return TorchEngine(kind.settings.architecture, _weights(kind), device, name)


_TORCH_ENGINES: dict[Kind, Callable[..., Engine[Any, Any]]] = {
    "calls": _call_engine,
    "tickets": _ticket_engine,
}
