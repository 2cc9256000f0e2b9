"""Packed calls on a device, with random labels and the loss that every timed step trains on."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from perf.workloads import LABELS
from utterly_runtime.calls.packing import Packed


class DeviceBatch:
    def __init__(self, packed: Packed, device: torch.device) -> None:
        self.packed, self.lengths = packed, np.diff(packed.offsets).tolist()
        call_spans = np.searchsorted(packed.starts, packed.offsets).astype(np.int32)
        arrays = (packed.tokens, packed.offsets, packed.starts, packed.ends, call_spans)
        self.inputs = [torch.from_numpy(array).to(device) for array in arrays]  # `CallNetwork`'s
        self.tokens, self.offsets, self.starts, self.ends, self.call_spans = self.inputs
        self._classes = torch.randint(LABELS[0], (len(self.lengths),), device=device)
        self._marks = (torch.rand(len(packed.starts), LABELS[1], device=device) < 0.1).float()

    def loss(self, calls: Tensor, utterances: Tensor) -> Tensor:
        """Of both heads' logits."""
        loss = functional.binary_cross_entropy_with_logits(utterances.float(), self._marks)
        return loss + functional.cross_entropy(calls.float(), self._classes)
