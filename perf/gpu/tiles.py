"""The conv under other tiles, beside the one that its rule gives: what the rule is tuned by."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from functools import partial

import torch
from triton.runtime import driver

from perf.gpu.cases import Case, on_gpu
from perf.workloads import EIGHT_CALLS
from utterly_kernels import chips
from utterly_kernels.conv.kernels.forward import convolve
from utterly_kernels.conv.shapes import ConvShape
from utterly_kernels.conv.tiles import ConvTile, conv_tiles
from utterly_runtime.arrays import offsets_of
from utterly_runtime.calls.architecture import PRESETS

# Rows, columns, extra columns and warps.
_FORMS = (
    (64, 32, 0, 4),
    (64, 64, 0, 4),
    (128, 32, 16, 4),
    (128, 64, 32, 4),
    (128, 128, 0, 4),
    (128, 128, 64, 8),
    (128, 256, 0, 8),
    (256, 128, 0, 8),
)
_LENGTHS = {"one live update": [340], "8 calls": EIGHT_CALLS, "8 x 4,096": [4096] * 8}


def conv(shape: ConvShape, lengths: Sequence[int]) -> Case:
    normal = partial(torch.randn, device="cuda", dtype=torch.float16)
    x, residual = normal(2, sum(lengths), shape.towers * shape.inputs).relu()
    weight = normal(shape.outputs, shape.all_taps, shape.inputs) * shape.inputs**-0.5
    bias, offsets = normal(shape.towers * shape.outputs), on_gpu(offsets_of(lengths))
    run = partial(convolve, x, weight, bias, offsets, shape, relu=True, residual=residual)
    rule = conv_tiles(shape, len(x), x.dtype, chips.of(x.device))[0]
    shared_bytes = driver.active.utils.get_device_properties(x.device.index)["max_shared_mem"]
    paths = {
        str(astuple(tile)): partial(run, tile=tile)
        for tile in _rivals(rule, shape.outputs)
        if 2 * tile.stages * tile.depth * (tile.rows + tile.width) < shared_bytes
    }
    return Case({"rule": run, **paths}, run, 2 * len(x) * weight.numel())


def _rivals(rule: ConvTile, outputs: int) -> Iterator[ConvTile]:
    yield from (replace(rule, stages=rule.stages + change) for change in (-1, 1))
    for rows, columns, extra, warps in _FORMS:
        if outputs % (columns + extra) == 0:
            yield replace(rule, rows=rows, columns=columns, extra_columns=extra, warps=warps)


def _second_convs(preset: str) -> Iterator[ConvShape]:
    network = PRESETS[preset]
    for filters, dilation in zip(network.filters, network.dilations, strict=True):
        yield ConvShape.of(filters, filters, network.kernel_sizes, dilation, causal=False)


CASES: Mapping[str, Callable[[], Case]] = {
    f"{preset}, {shape.outputs} channels, {work}": partial(conv, shape, lengths)
    for preset in ("small", "large")
    for shape in _second_convs(preset)
    for work, lengths in _LENGTHS.items()
}
