"""What tile rules need to know of a GPU."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache

import torch


@dataclass(frozen=True)
class Chip:
    capability: int  # 90 for sm_90
    multiprocessors: int

    @property
    def shared_bytes(self) -> int:
        """The most shared memory that one program can have."""
        return 1024 * {80: 163, 87: 163, 90: 227, 100: 227}.get(self.capability, 99)


H100 = Chip(capability=90, multiprocessors=132)


@cache
def of(device: torch.device) -> Chip:
    """The chip that holds `device`'s tensors. Triton's interpreter stands in for an H100."""
    if device.type != "cuda":
        return H100
    properties = torch.cuda.get_device_properties(device)
    return Chip(10 * properties.major + properties.minor, properties.multi_processor_count)


def launching_on(tensor: torch.Tensor) -> AbstractContextManager[object]:
    """Triton launches on the current device, which need not be the tensor's."""
    return torch.cuda.device_of(tensor)
