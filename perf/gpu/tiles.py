"""Both convs under other tiles, beside those that their rules give: what the rules are tuned by."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from functools import partial

from perf.gpu.cases import Case, Path
from perf.gpu.kernels import TowerConv
from perf.workloads import EIGHT_CALLS
from utterly_kernels import chips
from utterly_kernels.conv.shapes import ConvShape
from utterly_kernels.conv.tiles import ConvTile, conv_tiles, stream_tiles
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


def conv(shape: ConvShape, lengths: Sequence[int], *, pooled: bool = False) -> Case:
    """A pooling kernel is slow to compile, so it gets only the engine's own candidates."""
    convs = TowerConv.in_each_layout(shape, lengths)
    paths: dict[str, Path] = {}
    for layout, conv in convs.items():
        x, persistent = conv.x, conv.stream is not None
        chip = chips.of(x.device)
        rule, *tiles = (stream_tiles if persistent else conv_tiles)(shape, len(x), x.dtype, chip)
        paths[f"{layout} rule {astuple(rule)}"] = partial(conv.run, pooled=pooled)
        for tile in tiles if pooled else [*tiles, *_rivals(rule, shape.outputs)]:
            fits = tile.shared_bytes(x.dtype, persistent=persistent) <= chip.shared_bytes
            if fits and tile != rule:
                paths[f"{layout} {astuple(tile)}"] = partial(conv.run, pooled=pooled, tile=tile)
    packed = convs["packed"]
    exact = partial(packed.exact, pooled=pooled, skip=False)
    return Case(paths, exact, 2 * sum(lengths) * packed.weight.numel())


def _rivals(rule: ConvTile, outputs: int) -> Iterator[ConvTile]:
    yield from (replace(rule, stages=rule.stages + change) for change in (-1, 1))
    for rows, columns, extra, warps in _FORMS:
        if outputs % (columns + extra) == 0:
            yield replace(rule, rows=rows, columns=columns, extra_columns=extra, warps=warps)


def _cases(preset: str) -> Iterator[tuple[str, Callable[[], Case]]]:
    """Each layer's second conv, and the last one pooled too."""
    network = PRESETS[preset]
    for filters, dilation in zip(network.filters, network.dilations, strict=True):
        shape = ConvShape.of(filters, filters, network.kernel_sizes, dilation, causal=False)
        for work, lengths in _LENGTHS.items():
            yield f"{preset}, {filters} channels, {work}", partial(conv, shape, lengths)
    for work, lengths in _LENGTHS.items():
        yield f"{preset}, pooled, {work}", partial(conv, shape, lengths, pooled=True)


CASES: Mapping[str, Callable[[], Case]] = dict([*_cases("small"), *_cases("large")])
