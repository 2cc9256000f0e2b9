"""The call network on our kernels: two launches a layer, each for both towers, and no `cat`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from utterly_kernels import chips
from utterly_kernels.conv.kernels.forward import convolve
from utterly_kernels.conv.kernels.lookup import convolve_tokens, fold_embedding
from utterly_kernels.conv.kernels.stream import convolve_stream
from utterly_kernels.conv.operands import GAP, Skip, Spans, Stream
from utterly_kernels.conv.shapes import ConvShape
from utterly_kernels.conv.tiles import ConvTile, conv_tiles, stream_obstacle, stream_tiles
from utterly_kernels.span_pool.kernels import pool_spans
from utterly_models.calls.gpu.inputs import Inputs
from utterly_models.calls.network import Weights
from utterly_runtime.calls.architecture import TOWERS, Architecture
from utterly_runtime.calls.graph import gap_width


@dataclass(frozen=True)
class TowerConv:
    """The same conv of both towers, as one launch."""

    layer: int
    role: str  # conv1, conv2 or skip
    weight: Tensor  # [Cout, all taps, Cin], or folded into the embedding: [V, all taps, Cout]
    bias: Tensor  # [towers * Cout]
    shape: ConvShape
    gapped: bool  # it runs on the gap-packed stream
    skip: "TowerConv | None" = None  # is applied to the residual, in the same launch
    pools: bool = False  # it gives the spans' max-pooled features, and writes no rows
    tile: ConvTile | None = None

    @property
    def folded(self) -> bool:
        return self.layer == 0 and self.role != "conv2"

    @property
    def name(self) -> str:
        kernel = "lookup" if self.folded else "stream" if self.gapped else "conv"
        extras = ("+skip" if self.skip else "") + ("+pool" if self.pools else "")
        shape = f"{self.shape.inputs}>{self.shape.outputs}"
        return f"layer {self.layer} {self.role}: {kernel}{extras} {shape}"

    @property
    def macs(self) -> int:
        """For each token."""
        return 0 if self.folded else self.weight.numel()

    def tiles(self, tokens: int) -> Mapping[str, ConvTile | None]:
        """By name, with the rule's choice first."""
        if self.folded:
            return {"": None}
        candidates = stream_tiles if self.gapped else conv_tiles
        tiles = candidates(self.shape, tokens, self.weight.dtype, chips.of(self.weight.device))
        return {_tile_name(tile): tile for tile in tiles}

    def __call__(self, x: Tensor, inputs: Inputs[Tensor], residual: Tensor | None = None) -> Tensor:
        """A folded conv takes the ids for `x`."""
        operands, relu = (x, self.weight, self.bias), self.role != "skip"
        if self.folded:
            offsets = None if self.gapped else inputs.offsets
            return convolve_tokens(*operands, offsets, self.shape, relu=relu)
        added: Tensor | Skip | None = residual
        if self.skip and residual is not None:
            added = Skip(residual, self.skip.weight, self.skip.bias)
        spans = Spans(inputs.starts, inputs.ends) if self.pools else None
        if self.gapped:
            stream = Stream(inputs.ids, inputs.offsets[-1:])
            return convolve_stream(
                *operands,
                stream,
                self.shape,
                relu=relu,
                residual=added,
                spans=spans,
                tile=self.tile,
            )
        return convolve(
            *operands,
            inputs.offsets,
            self.shape,
            relu=relu,
            residual=added,
            spans=spans,
            tile=self.tile,
        )


class Layer(NamedTuple):
    conv1: TowerConv
    conv2: TowerConv
    lookup_skip: TowerConv | None  # the first layer's skip conv; a later one is a part of conv2


@dataclass(frozen=True)
class KernelPath:
    layers: tuple[Layer, ...]
    embedding: Tensor | None  # with zeros for a gap first; only a first layer with no skip adds it
    widest_padding: int

    @classmethod
    def load(cls, architecture: Architecture, weights: Weights, like: Tensor) -> "KernelPath":
        """On packed sequences, with pooling apart and the rules' tiles."""

        def load(name: str) -> Tensor:
            return torch.asarray(weights[name], device=like.device, copy=True).float()

        def join(layer: int, role: str) -> TowerConv:
            prefixes = [f"layers.{layer}.{tower}.{role}" for tower in TOWERS]
            parts = [load(f"{prefix}.weight") for prefix in prefixes]
            weight = torch.cat(parts, dim=1)
            bias = torch.cat([load(f"{prefix}.bias") for prefix in prefixes])
            shape = ConvShape.of(
                weight.shape[2],
                weight.shape[0],
                tuple(part.shape[1] for part in parts),
                architecture.dilations[layer],
                architecture.causal,
            )
            conv = TowerConv(layer, role, weight.to(like), bias.to(like), shape, gapped=False)
            if conv.folded:
                return replace(conv, weight=fold_embedding(embedding, weight, like.dtype))
            return conv

        embedding, layers = load("embedding.weight"), []
        for layer in range(len(architecture.filters)):
            skip = join(layer, "skip") if f"layers.{layer}.short.skip.weight" in weights else None
            conv2 = replace(join(layer, "conv2"), skip=skip if layer else None)
            layers.append(Layer(join(layer, "conv1"), conv2, None if layer else skip))
        table = None if layers[0].lookup_skip else functional.pad(embedding, (0, 0, 1, 0)).to(like)
        return cls(tuple(layers), table, gap_width(architecture))

    @property
    def convs(self) -> list[TowerConv]:
        return [conv for layer in self.layers for conv in layer if conv]

    @property
    def gap(self) -> int:
        return self.widest_padding if self.layers[0].conv1.gapped else 0

    @property
    def can_stream(self) -> bool:
        return not any(
            stream_obstacle(conv.shape, conv.weight.dtype, chips.of(conv.weight.device))
            for conv in self.convs
            if not conv.folded
        )

    def augmented(self, *, gapped: bool, pooled: bool) -> "KernelPath":
        """The same weights on other kernels. `pooled` pools in the last conv's epilogue."""
        last = self.layers[-1].conv2
        return self._with(
            [replace(c, gapped=gapped, pools=pooled and c is last) for c in self.convs]
        )

    def tiled(self, tokens: int, tiles: Mapping[str, str]) -> "KernelPath":
        """Fixes each conv's tile, by their names, so that no batch meets an untried one."""
        return self._with([replace(c, tile=c.tiles(tokens)[tiles[c.name]]) for c in self.convs])

    def __call__(self, inputs: Inputs[Tensor]) -> tuple[Tensor, Tensor]:
        x = inputs.ids
        for conv1, conv2, lookup_skip in self.layers:
            residual = lookup_skip(x, inputs) if lookup_skip else x
            if residual is inputs.ids and self.embedding is not None:
                residual = self.embedding.index_select(0, x - GAP)
            x = conv2(conv1(x, inputs), inputs, residual)
        if not self.layers[-1].conv2.pools:
            x = pool_spans(x, inputs.starts, inputs.ends).float()
        return x, pool_sequences(x, inputs.span_offsets)

    def _with(self, convs: list[TowerConv]) -> "KernelPath":
        new = iter(convs)
        layers = (Layer(next(new), next(new), old.lookup_skip and next(new)) for old in self.layers)
        return replace(self, layers=tuple(layers))


def pool_sequences(x: Tensor, offsets: Tensor) -> Tensor:
    return pool_spans(x, offsets[:-1], offsets[1:])


def _tile_name(tile: ConvTile) -> str:
    """Rows x columns x depth, then warps and stages."""
    size = f"{tile.rows}x{tile.width}x{tile.depth}"
    return f"{size} w{tile.warps} s{tile.stages}{' tma' if tile.tma else ''}"
