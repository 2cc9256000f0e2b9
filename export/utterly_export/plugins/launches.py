"""How each plugin launches its Triton kernel: once, with TensorRT's arguments in TensorRT's order.

That order is the inputs' pointers, then int32 scalars, then the outputs' pointers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from utterly_export.plugins.specs import (
    AttentionPlugin,
    ConvPlugin,
    Plugin,
    Shapes,
    SpanPoolPlugin,
)
from utterly_kernels.attention.kernels import attention_kernel, attention_tile
from utterly_kernels.conv.kernels.forward import conv_kernel
from utterly_kernels.conv.shapes import ConvShape
from utterly_kernels.conv.tiles import ConvTile
from utterly_kernels.span_pool.kernels import pool_tile, span_kernel

_INDICES = ("offsets", "starts", "ends")
_USUAL_SPAN = 16  # tokens


@dataclass(frozen=True)
class Launch:
    """TensorRT's expressions have only + - * //, and take a whole number only on their right."""

    kernel: Any
    inputs: tuple[str, ...]  # this and the next three go by the kernel's own names
    scalars: dict[str, Callable[[Shapes], Any]]
    outputs: tuple[str, ...]
    settings: dict[str, object]
    programs: Callable[[Shapes], Any]
    warps: int
    stages: int = 1

    @property
    def parameters(self) -> dict[str, str]:
        """What is passed at run time, in TensorRT's order, with Triton's name for each type."""
        return {
            **{name: "*i32" if name in _INDICES else "*fp16" for name in self.inputs},
            **dict.fromkeys(self.scalars, "i32"),
            **dict.fromkeys(self.outputs, "*fp16"),
        }

    @property
    def constants(self) -> dict[str, object]:
        """All the kernel's other arguments. None compiles an optional one away."""
        others = (name for name in self.kernel.arg_names if name not in self.parameters)
        return dict.fromkeys(others) | self.settings


def launch_of(plugin: Plugin) -> Launch:
    if isinstance(plugin, ConvPlugin):
        return _conv(plugin)
    if isinstance(plugin, SpanPoolPlugin):
        return _span_pool(plugin)
    return _attention(plugin)


def _conv(conv: ConvPlugin) -> Launch:
    tile = _conv_tile(conv)
    column_tiles = _tiles(conv.outputs, tile.width)
    return Launch(
        conv_kernel,
        conv.tensors,
        {"tokens": _tokens, "sequences": _sequences},
        ("out",),
        {
            "X_WIDTH": conv.inputs,
            "RESIDUAL_WIDTH": conv.outputs if conv.residual else 0,
            "RELU": conv.relu,
            "CONV": ConvShape.of(
                conv.inputs, conv.outputs, (conv.taps,), conv.dilation, conv.causal
            ),
            "TILE": tile,
            "PRECISION": "ieee",
        },
        lambda shapes: _tiles(_tokens(shapes), tile.rows) * column_tiles,
        tile.warps,
        tile.stages,
    )


def _conv_tile(conv: ConvPlugin) -> ConvTile:
    """Three stages of 128 columns would pass the 48 KB of shared memory that a plugin can have."""
    widths = ((64, 32), (64, 0), (32, 16), (32, 0), (16, 0))
    columns, extra = next((w for w in widths if conv.outputs % sum(w) == 0), (32, 0))
    depth = 32 if conv.inputs % 32 == 0 else 16
    return ConvTile(128, columns, extra, depth, warps=4, stages=3)


def _span_pool(pool: SpanPoolPlugin) -> Launch:
    tile = pool_tile(pool.channels, _USUAL_SPAN, winners=False)
    return Launch(
        span_kernel,
        pool.tensors,
        {"tokens": _tokens},
        ("out",),
        {"WIDTH": pool.channels, "TILE": tile},
        lambda shapes: _spans(shapes) * _tiles(pool.channels, tile.columns),
        tile.warps,
    )


def _attention(pool: AttentionPlugin) -> Launch:
    tile = attention_tile(pool.channels)
    return Launch(
        attention_kernel,
        pool.tensors,
        {"tokens": _tokens},
        ("pooled", "weights"),
        {"WIDTH": pool.channels, "TILE": tile},
        _sequences,
        tile.warps,
    )


def _tokens(shapes: Shapes) -> Any:
    return shapes[0][0]


def _spans(shapes: Shapes) -> Any:
    return shapes[1][0]  # of `starts`


def _sequences(shapes: Shapes) -> Any:
    return shapes[3][0] - 1  # `offsets` is fourth in both plugins that take it


def _tiles(size: Any, each: int) -> Any:
    return (size + (each - 1)) // each
