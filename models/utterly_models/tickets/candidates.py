"""The ticket network's two paths on a GPU, and their trials.

Both run the LSTM on cuDNN. One pools with our attention kernel, and the other with its reference.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from utterly_kernels import attention_pool
from utterly_models.gpu.device import Gpu
from utterly_models.gpu.trials import Candidates, Family, Trial, attempt, largest_error
from utterly_models.tickets.network import TicketNetwork
from utterly_runtime.arrays import Arrays, Float32, offsets_of
from utterly_runtime.engines.interface import BatchLimits
from utterly_runtime.tickets.architecture import Architecture
from utterly_runtime.tickets.packing import PART_WORDS, PackedTickets, TicketOutput


class TicketPath:
    """Use it within `Gpu.working`. A batch's shape is its own, so there are no CUDA graphs."""

    def __init__(self, architecture: Architecture, weights: Arrays, gpu: Gpu, name: str) -> None:
        self._gpu = gpu
        self.network = TicketNetwork.from_weights(architecture, weights).to(gpu.like)
        self.network.backend = "triton" if name == "triton" else "torch"
        # The kernel loads now, and not during a request.
        words = int(architecture.embedding > 0)
        vectors, continuous, categorical = (
            np.zeros((rows, width), np.float32)
            for rows, width in (
                (words, architecture.embedding),
                (1, architecture.continuous),
                (1, architecture.categorical),
            )
        )
        self.launch(PackedTickets(vectors, offsets_of([words]), continuous, categorical))()

    def inputs(self, batch: PackedTickets) -> list[Tensor]:
        tensors = map(self._gpu.upload, vars(batch).values())
        return [t.to(self._gpu.like) if t.is_floating_point() else t for t in tensors]

    def launch(self, batch: PackedTickets) -> Callable[[], TicketOutput]:
        arrays = self._gpu.download([t.float() for t in self.network(*self.inputs(batch))])
        return lambda: TicketOutput(*arrays())


class TicketCandidates(Candidates):
    def __init__(self, architecture: Architecture, gpu: Gpu, batch_limits: BatchLimits) -> None:
        super().__init__(gpu, f"{architecture}, {batch_limits}")
        self._architecture, self._batch_limits = architecture, batch_limits

    def trials(self, family: Family) -> Iterator[Trial]:
        weights, batch = self._sample()
        reference = TicketNetwork.from_weights(self._architecture, weights)
        tensors = [torch.from_numpy(array) for array in vars(batch).values()]

        def attention() -> tuple[float, Callable[[], object]]:
            h = reference.lstm(*tensors[:2])
            w, b = reference.attention.weight[0], reference.attention.bias.data
            expected = attention_pool(h, w, b, tensors[1])
            h, w, b = (operand.to(self.gpu.like) for operand in (h, w, b))
            offsets = self.gpu.upload(batch.offsets)
            launch = partial(attention_pool, h, w, b, offsets, backend="triton")
            pairs = zip(launch(), expected, strict=True)
            return max(largest_error(ours.cpu(), exact) for ours, exact in pairs), launch

        def whole() -> tuple[float, Callable[[], object]]:
            path = TicketPath(self._architecture, weights, self.gpu, family)
            pairs = zip(path.launch(batch)(), reference(*tensors), strict=True)
            error = max(largest_error(torch.from_numpy(ours), exact) for ours, exact in pairs)
            return error, partial(path.network, *path.inputs(batch))

        tokens, kernels = self._batch_limits.tokens, {}
        if family == "triton" and self._architecture.embedding:
            part = f"attention pool {2 * self._architecture.lstm}"
            kernel = attempt(Trial(family, tokens, part), self.gpu, attention)
            yield kernel
            if not kernel.right:
                yield Trial(family, tokens, failure="its kernel is not right")
                return
            kernels = {part: ""}
        yield attempt(Trial(family, tokens, kernels=kernels), self.gpu, whole)

    def _sample(self) -> tuple[Arrays, PackedTickets]:
        architecture, draw = self._architecture, np.random.default_rng(0)

        def normal(*shape: int) -> Float32:
            return draw.standard_normal(shape, np.float32)

        # Scaled so that no gate saturates, and the attention is uneven.
        weights = {
            name: normal(*shape) * (0.2 if name.endswith("bias") else shape[-1] ** -0.5)
            for name, shape in architecture.weight_shapes.items()
        }
        longest = min(PART_WORDS, self._batch_limits.tokens // 4)
        count = min(self._batch_limits.tokens // longest, self._batch_limits.sequences)
        lengths = np.geomspace(1, longest, count).astype(int) * bool(architecture.embedding)
        offsets = offsets_of(draw.permutation(lengths).tolist())
        return weights, PackedTickets(
            normal(offsets[-1], architecture.embedding),
            offsets,
            normal(count, architecture.continuous),
            normal(count, architecture.categorical),
        )
