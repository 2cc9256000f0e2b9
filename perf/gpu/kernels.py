"""Each kernel, forward and backward, beside the torch path. All in fp16."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import sqrt

import numpy as np
import torch
from torch import Tensor

from perf.gpu.cases import Case, Path, on_gpu, packed_calls
from perf.workloads import EIGHT_CALLS
from utterly_kernels import attention_pool, chips, dilated_conv1d, span_max_pool
from utterly_kernels.arguments import Backend
from utterly_kernels.conv.kernels.forward import convolve
from utterly_kernels.conv.kernels.stream import convolve_stream
from utterly_kernels.conv.operands import GAP, Skip, Spans, Stream
from utterly_kernels.conv.reference import convolve_reference
from utterly_kernels.conv.shapes import ConvShape
from utterly_kernels.conv.tiles import ConvTile, stream_obstacle
from utterly_kernels.span_pool.kernels import pool_spans
from utterly_runtime.arrays import offsets_of

# Several times any GPU's cache, so that these cases measure its memory.
_POOLED_TOKENS = 2**18


def conv(width: int, dilation: int, lengths: Sequence[int], backward: bool) -> Case:
    tokens, taps, offsets = sum(lengths), 11, on_gpu(offsets_of(lengths))
    weight = _normal(width, taps, width) * (taps * width) ** -0.5
    operands = (_normal(tokens, width), weight, _normal(width), _normal(tokens, width))

    def op(x: Tensor, weight: Tensor, bias: Tensor, residual: Tensor, backend: Backend) -> Tensor:
        return dilated_conv1d(
            x,
            weight,
            bias,
            offsets,
            dilation=dilation,
            relu=True,
            residual=residual,
            backend=backend,
        )

    paths, passes = _paths(op, operands, backward), 3 if backward else 1
    moved = 3 * operands[0].nbytes + weight.nbytes
    exact = paths.pop("exact")
    return Case(paths, exact, passes * 2 * tokens * weight.numel(), (1 + backward) * moved)


class TowerConv:
    """A layer's second conv at inference, on packed calls or on their gap-packed stream."""

    def __init__(self, shape: ConvShape, lengths: Sequence[int], *, gapped: bool) -> None:
        torch.manual_seed(0)  # so that both layouts hold the same values
        batch, width = packed_calls(lengths), shape.towers * shape.outputs
        tokens = np.arange(len(batch.tokens))
        rows = tokens + gapped * shape.receptive_field * np.repeat(np.arange(len(lengths)), lengths)
        ids = np.full(rows[-1] + 1, GAP)
        ids[rows] = batch.tokens

        def activations(channels: int) -> Tensor:
            values = _normal(len(tokens), channels).relu()
            spread = values.new_zeros(len(ids), channels)
            spread[on_gpu(rows)] = values
            return spread

        def filters(taps: int) -> Tensor:
            return _normal(shape.outputs, taps, shape.inputs) / sqrt(taps * shape.inputs)

        self.shape, self._offsets, self._first_call = shape, on_gpu(batch.offsets), lengths[0]
        self.x, self.residual = activations(shape.towers * shape.inputs), activations(shape.inputs)
        self.weight, self.bias = filters(shape.all_taps), _normal(width)
        self.skip = Skip(self.residual, filters(shape.towers), _normal(width))
        self.spans = Spans(on_gpu(rows[batch.starts]), on_gpu(rows[batch.ends - 1] + 1))
        self.stream = Stream(on_gpu(ids), on_gpu([len(ids)])) if gapped else None

    @classmethod
    def in_each_layout(cls, shape: ConvShape, lengths: Sequence[int]) -> dict[str, "TowerConv"]:
        convs = {"packed": cls(shape, lengths, gapped=False)}
        x = convs["packed"].x
        if stream_obstacle(shape, x.dtype, chips.of(x.device)) is None:
            convs["stream"] = cls(shape, lengths, gapped=True)
        return convs

    def run(self, *, pooled: bool, skip: bool = False, tile: ConvTile | None = None) -> Tensor:
        """The pooled spans, or a view of the first call's rows, which the layouts share."""
        residual = self.skip if skip else self.residual
        y = self._launch(self.x, self.weight, self.bias, self.shape, residual, pooled, tile)
        return y if pooled else y[: self._first_call]

    def run_apart(self, *, skip: bool) -> Tensor:
        """The pooled spans, with a launch of its own for the skip conv and for the pooling."""
        residual = self.residual
        if skip:
            residual = self._launch(residual, self.skip.weight, self.skip.bias, self.skip.shape)
        y = self._launch(self.x, self.weight, self.bias, self.shape, residual)
        return pool_spans(y, self.spans.starts, self.spans.ends)

    def exact(self, *, pooled: bool, skip: bool) -> Tensor:
        """`run` in float64, for packed calls."""
        residual: Tensor | Skip = self.residual.double()
        if skip:
            residual = Skip(*(tensor.double() for tensor in vars(self.skip).values()))
        y = convolve_reference(
            *(self.x.double(), self.weight.double(), self.bias.double(), self._offsets, self.shape),
            relu=True,
            residual=residual,
            spans=self.spans if pooled else None,
        )
        return y if pooled else y[: self._first_call]

    def _launch(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Tensor,
        shape: ConvShape,
        residual: Tensor | Skip | None = None,
        pooled: bool = False,
        tile: ConvTile | None = None,
    ) -> Tensor:
        launch = (
            partial(convolve_stream, x, weight, bias, self.stream)
            if self.stream
            else partial(convolve, x, weight, bias, self._offsets)
        )
        spans = self.spans if pooled else None
        return launch(shape, relu=residual is not None, residual=residual, spans=spans, tile=tile)


def tower_conv(
    width: int, lengths: Sequence[int], *, pooled: bool = False, skip: bool = False
) -> Case:
    convs = TowerConv.in_each_layout(ConvShape.of(width, width, (5, 11), 8, False), lengths)
    paths: dict[str, Path] = {}
    for layout, conv in convs.items():
        paths[f"triton_{layout}"] = partial(conv.run, pooled=pooled, skip=skip)
        if pooled:
            paths[f"triton_{layout}_apart"] = partial(conv.run_apart, skip=skip)
    packed = convs["packed"]
    macs = packed.weight.numel() + skip * packed.skip.weight.numel()
    written = 4 * len(packed.spans.starts) * len(packed.bias) if pooled else packed.x.nbytes
    moved = packed.x.nbytes + packed.residual.nbytes + 2 * macs + written
    exact = partial(packed.exact, pooled=pooled, skip=skip)
    return Case(paths, exact, 2 * sum(lengths) * macs, moved)


def span_pool(tokens: int, one_span: bool, backward: bool) -> Case:
    batch = packed_calls([tokens])
    starts, ends = map(on_gpu, ([0], [tokens]) if one_span else (batch.starts, batch.ends))
    x = _normal(tokens, 768)

    def op(x: Tensor, backend: Backend) -> Tensor:
        return span_max_pool(x, starts, ends, backend=backend)

    paths = _paths(op, (x,), backward)
    graphed = {"triton": paths["triton"]}
    if not backward:
        # The reference takes overlapping spans and masks. For adjoining ones torch has better.
        bounds = torch.cat([starts[:1], ends])
        graphed["torch_adjoining"] = (
            (lambda: x.amax(0, keepdim=True))
            if one_span
            else lambda: torch.segment_reduce(x, "max", offsets=bounds, unsafe=True)
        )
    moved = (1 + backward) * (x.nbytes + len(starts) * x[0].nbytes)
    return Case(graphed, paths["exact"], bytes=moved, launched={"torch": paths["torch"]})


def attention(tickets: int, backward: bool) -> Case:
    lengths = np.random.default_rng(0).integers(20, 236, tickets).tolist()
    offsets, width = on_gpu(offsets_of(lengths)), 256
    h = _normal(sum(lengths), width)

    def op(h: Tensor, w: Tensor, b: Tensor, backend: Backend) -> Tensor:
        return attention_pool(h, w, b, offsets, backend=backend)[0]

    paths = _paths(op, (h, _normal(width) * width**-0.5, _normal(1)), backward)
    exact = paths.pop("exact")
    return Case(paths, exact, bytes=(3 if backward else 1) * h.nbytes)


def _normal(*shape: int) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.float16)


def _paths(
    op: Callable[..., Tensor], operands: Sequence[Tensor], backward: bool
) -> dict[str, Path]:
    """With `backward`, a path runs both passes and gives the first operand's gradient."""
    grad = _normal(*op(*operands, "triton").shape)

    def run(backend: Backend, dtype: torch.dtype) -> Tensor:
        leaves = [t.detach().to(dtype).requires_grad_(backward) for t in operands]
        y = op(*leaves, backend)
        return torch.autograd.grad(y, leaves, grad.to(dtype))[0] if backward else y

    return {
        "triton": partial(run, "triton", torch.float16),
        "torch": partial(run, "torch", torch.float16),
        "exact": partial(run, "torch", torch.float64),
    }


_FORWARD: Mapping[str, Callable[[bool], Case]] = {
    "dilated_conv1d, 96 channels, 8 calls": partial(conv, 96, 2, EIGHT_CALLS),
    "dilated_conv1d, 384 channels, 8 calls": partial(conv, 384, 8, EIGHT_CALLS),
    "dilated_conv1d, 384 channels, 8 x 4,096": partial(conv, 384, 8, [4096] * 8),
    "dilated_conv1d, 1,024 channels, 8 x 4,096": partial(conv, 1024, 8, [4096] * 8),
    "span_max_pool, utterances of 262,144 tokens": partial(span_pool, _POOLED_TOKENS, False),
    "span_max_pool, one span of 262,144 tokens": partial(span_pool, _POOLED_TOKENS, True),
    "span_max_pool, utterances of 8,900 tokens": partial(span_pool, 8900, False),
    "attention_pool, 8,192 tickets": partial(attention, 8192),
    "attention_pool, 64 tickets": partial(attention, 64),
}

_INFERENCE: Mapping[str, Callable[[], Case]] = {
    "both towers, 96 channels, 8 calls": partial(tower_conv, 96, EIGHT_CALLS),
    "both towers, 384 channels, 8 x 4,096": partial(tower_conv, 384, [4096] * 8),
    "both towers, 1,024 channels, 8 x 4,096": partial(tower_conv, 1024, [4096] * 8),
    "both towers, pooled, 384 channels, 8 x 4,096": partial(
        tower_conv, 384, [4096] * 8, pooled=True
    ),
    "both towers and a skip conv, pooled, 48 channels, 8 x 4,096": partial(
        tower_conv, 48, [4096] * 8, pooled=True, skip=True
    ),
}

CASES: Mapping[str, Callable[[], Case]] = {
    **{
        name + suffix: partial(case, backward)
        for name, case in _FORWARD.items()
        for suffix, backward in (("", False), (", with backward", True))
    },
    **_INFERENCE,
}
