"""The torch engine for tickets: a proven path on a GPU, or plain torch on a CPU."""

from collections.abc import Callable

import torch

from utterly_models.gpu.device import Gpu
from utterly_models.gpu.engine import LaunchingEngine
from utterly_models.gpu.proof import open_proven
from utterly_models.tickets.candidates import TicketCandidates, TicketPath
from utterly_models.tickets.network import TicketNetwork
from utterly_runtime.arrays import Arrays
from utterly_runtime.tickets.architecture import Architecture
from utterly_runtime.tickets.packing import CPU_LIMITS, GPU_LIMITS, PackedTickets, TicketOutput


class TorchEngine(LaunchingEngine[PackedTickets, TicketOutput]):
    def __init__(
        self, architecture: Architecture, weights: Arrays, device: str, name: str = "torch"
    ) -> None:
        super().__init__(device, name, CPU_LIMITS, GPU_LIMITS)
        if gpu := self._gpu:
            self._path = open_proven(
                self.candidates(architecture, gpu),
                name,
                lambda chosen: TicketPath(
                    architecture, weights, gpu, chosen[GPU_LIMITS.tokens].path
                ),
            )
        else:
            self._network = TicketNetwork.from_weights(architecture, weights)

    @staticmethod
    def candidates(architecture: Architecture, gpu: Gpu) -> TicketCandidates:
        return TicketCandidates(architecture, gpu, GPU_LIMITS)

    def launch(self, batch: PackedTickets) -> Callable[[], TicketOutput]:
        if self._gpu:
            with self._gpu.working():
                return self._path.launch(batch)
        with torch.inference_mode():
            logits, attention = self._network(*map(torch.tensor, vars(batch).values()))
        return lambda: TicketOutput(logits.numpy(), attention.numpy())
