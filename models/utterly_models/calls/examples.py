"""Labelled calls as arrays, and packed batches of them."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from utterly_models.calls.labels import LEVELS, Level, Task, labels_at
from utterly_runtime.arrays import Float32, offsets_of
from utterly_runtime.calls.packing import SpannedTokens, pack
from utterly_runtime.calls.records import Call
from utterly_runtime.calls.tokenizer import CallTokenizer


@dataclass(frozen=True)
class Example:
    content: SpannedTokens
    targets: dict[Level, Float32]  # [1, labels] and [utterances, labels]

    @property
    def utterances(self) -> int:
        return len(self.content.bounds) - 1


def encode_examples(
    calls: Sequence[Call], tokenizer: CallTokenizer, tasks: Mapping[Level, Task]
) -> list[Example]:
    whole, parts = (tasks[level].targets(labels_at(level, calls)) for level in LEVELS)
    spans = offsets_of(len(call.utterances) for call in calls)
    return [
        Example(content, {"calls": whole[i : i + 1], "utterances": parts[spans[i] : spans[i + 1]]})
        for i, content in enumerate(tokenizer.encode(call.utterances for call in calls))
    ]


def digest(examples: Sequence[Example]) -> str:
    sha256 = hashlib.sha256()
    for example in examples:
        for array in (example.content.tokens, example.content.bounds, *example.targets.values()):
            sha256.update(array.tobytes())
    return sha256.hexdigest()


def targets_at(level: Level, examples: Sequence[Example]) -> Float32:
    return np.concatenate([example.targets[level] for example in examples])


def network_inputs(examples: Sequence[Example], device: torch.device) -> list[Tensor]:
    """The arguments of `CallNetwork.forward`."""
    packed = pack([example.content for example in examples])
    call_spans = offsets_of(example.utterances for example in examples)
    arrays = (packed.tokens, packed.offsets, packed.starts, packed.ends, call_spans)
    return [torch.from_numpy(array).to(device, non_blocking=True) for array in arrays]
