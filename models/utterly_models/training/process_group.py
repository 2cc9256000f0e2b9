"""The processes that train one model together, as torchrun starts them.

They split each batch and add up their gradients, so the steps are those of a single process.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, distributed

from utterly_models.devices import choose_device
from utterly_runtime.errors import InputError

Item = TypeVar("Item")


@dataclass(frozen=True)
class ProcessGroup:
    rank: int = 0
    size: int = 1

    @property
    def is_rank_zero(self) -> bool:
        """Whether this is the one process that reports and writes."""
        return self.rank == 0

    def share(self, batch: Sequence[Item]) -> Sequence[Item]:
        if len(batch) < self.size:
            raise InputError(
                f"a batch of {len(batch)} cannot be split among {self.size} processes: "
                "raise --batch-size, or start fewer"
            )
        return batch[self.rank :: self.size]

    def broadcast(self, value: Item) -> Item:
        """Rank 0's value, in every process."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values, src=0)
        return values[0]

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replaces each tensor by its mean over the processes, in one exchange."""
        if self.size == 1:
            return
        joined = torch.cat([tensor.flatten() for tensor in tensors]).div_(self.size)
        distributed.all_reduce(joined)
        parts = joined.split([tensor.numel() for tensor in tensors])
        for tensor, part in zip(tensors, parts, strict=True):
            tensor.copy_(part.view_as(tensor))


@contextmanager
def join_process_group(device_name: str | None) -> Iterator[tuple[ProcessGroup, torch.device]]:
    """This process's group and its own device. Outside torchrun, it is a group of one."""
    device = choose_device(device_name)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ProcessGroup(), device
        return
    if device.type == "cuda":
        if device.index is not None:
            raise InputError("under torchrun each process takes its own GPU: give --device cuda")
        device = choose_device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}")
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield ProcessGroup(distributed.get_rank(), distributed.get_world_size()), device
    finally:
        distributed.destroy_process_group()
