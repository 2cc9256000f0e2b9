"""The ticket engine in torch: cuDNN's LSTM and our pooling kernel on a GPU, in fp16."""

from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray

from utterly_models.tickets.network import TicketNetwork
from utterly_runtime.engine import Budget, Engine, Precision
from utterly_runtime.tickets.architecture import Architecture
from utterly_runtime.tickets.packing import CPU_BUDGET, GPU_BUDGET, PackedTickets, TicketOutput


class TorchEngine(Engine[PackedTickets, TicketOutput]):
    def __init__(
        self, architecture: Architecture, weights: Mapping[str, NDArray[Any]], device: str
    ) -> None:
        self._device = torch.device(device)
        on_gpu = self._device.type == "cuda"
        self._budget = GPU_BUDGET if on_gpu else CPU_BUDGET
        self._precision: Precision = "fp16" if on_gpu else "fp32"
        self._dtype = torch.float16 if on_gpu else torch.float32
        network = TicketNetwork.from_weights(architecture, weights)
        self._network = network.to(self._device, self._dtype)

    @property
    def budget(self) -> Budget:
        return self._budget

    @property
    def precision(self) -> Precision:
        return self._precision

    @torch.inference_mode()
    def __call__(self, batch: PackedTickets, /) -> TicketOutput:
        vectors, continuous, categorical = (
            torch.tensor(array, device=self._device).to(self._dtype)
            for array in (batch.vectors, batch.continuous, batch.categorical)
        )
        offsets = torch.tensor(batch.offsets, device=self._device)
        outputs = self._network(vectors, offsets, continuous, categorical)
        return TicketOutput(*(output.float().cpu().numpy() for output in outputs))
