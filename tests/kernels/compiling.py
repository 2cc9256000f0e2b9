"""Compiles what a launch would run, in a process that has no interpreter. Nothing is launched."""

import re
from dataclasses import astuple, dataclass

import torch

from tests.kernels.offline import compiling_for
from utterly_kernels.attention.kernels import attend, attend_backward
from utterly_kernels.chips import Chip
from utterly_kernels.conv.kernels.backward import gate_gradient, weight_gradient
from utterly_kernels.conv.kernels.forward import convolve
from utterly_kernels.conv.kernels.lookup import convolve_tokens
from utterly_kernels.conv.kernels.stream import convolve_stream
from utterly_kernels.conv.operands import Skip, Spans, Stream
from utterly_kernels.conv.shapes import ConvShape
from utterly_kernels.conv.tiles import ConvTile
from utterly_kernels.span_pool.kernels import pool_spans, scatter_to_winners
from utterly_kernels.weight_norm.kernels import normalise, normalise_backward

MULTIPROCESSORS = {80: 108, 89: 58, 90: 132}  # A100, L4 and H100


@dataclass(frozen=True)
class Job:
    capability: int
    op: str  # a function below
    dtype: str
    tokens: int
    width: int
    inputs: int = 0  # if not the width
    fused: str = ""  # "pool", "skip" or "pool+skip", for `conv` and `stream`
    tile: ConvTile | None = None

    def __str__(self):
        *fields, tile = astuple(self)
        return "-".join(map(str, filter(None, [*fields, *(tile or ())])))

    @property
    def chip(self):
        return Chip(self.capability, MULTIPROCESSORS[self.capability])

    def empty(self, *shape, dtype=None):
        return torch.empty(shape, dtype=dtype or getattr(torch, self.dtype))

    def indices(self, *shape):
        return self.empty(*shape, dtype=torch.int32)

    @property
    def shape(self):
        return ConvShape.of(self.inputs or self.width, self.width, (5, 11), 2, False)


@dataclass(frozen=True)
class Report:
    name: str
    instructions: frozenset
    shared_bytes: int
    spilled_bytes: int
    serialised: bool
    ptx: str
    product_loops: list  # the operations in each loop that multiplies


def compile_job(job):
    with compiling_for(job.chip) as kernels:
        globals()[job.op](job)
    return [
        Report(
            kernel.name,
            frozenset(re.findall(r"^\s*(?:@!?%p\d+ )?([a-z][\w.:]+)", kernel.ptx, re.MULTILINE)),
            kernel.shared_bytes,
            sum(size for kind, size in kernel.resources().items() if kind != "REG"),
            kernel.serialises_products(),
            kernel.ptx,
            _product_loops(kernel.ttgir),
        )
        for kernel in kernels
    ]


def _product_loops(ttgir):
    loops = re.findall(r"^( *)(?=\S).*scf\.for .*\n(?=((?:\1 .*\n)+))", ttgir, re.MULTILINE)
    bodies = [set(re.findall(r"\b(?:tt|ttg|ttng|scf)\.\w+", body)) for _, body in loops]
    products = {"tt.dot", "ttng.warp_group_dot"}
    return [body for body in bodies if body & products and "scf.for" not in body]


def conv(job, active=None):
    _fused_conv(job, convolve, job.indices(9), active=active)


def stream(job):
    _fused_conv(job, convolve_stream, Stream(job.indices(job.tokens), job.indices(1)))


def _fused_conv(job, launch, layout, **options):
    x, weight, residual = _conv_operands(job)
    bias = job.empty(2 * job.width)
    if "skip" in job.fused:
        inputs = 2 * job.width
        residual = Skip(job.empty(job.tokens, inputs), job.empty(job.width, 2, inputs), bias)
    if "pool" in job.fused:
        options["spans"] = Spans(job.indices(99), job.indices(99))
    launch(
        x, weight, bias, layout, job.shape, relu=True, residual=residual, tile=job.tile, **options
    )


def conv_training(job):
    x, weight, y = _conv_operands(job)
    active = job.empty(*y.shape, dtype=torch.int8)
    conv(job, active)
    gate_gradient(y, y, active, True)
    convolve(y, weight, None, job.indices(9), job.shape.adjoint())
    weight_gradient(y, x, job.indices(9), job.shape)


def _conv_operands(job):
    shape = job.shape
    weight = job.empty(shape.outputs, shape.all_taps, shape.inputs)
    return job.empty(job.tokens, shape.inputs), weight, job.empty(job.tokens, 2 * shape.outputs)


def weight_norm(job):
    directions = [job.empty(job.width, taps, job.width, dtype=torch.float32) for taps in (5, 11)]
    lengths = [job.empty(job.width, 1, 1, dtype=torch.float32)] * 2
    normalise_backward(normalise(directions, lengths, job.empty().dtype), directions, lengths)


def lookup(job):
    table, bias = job.empty(100, job.shape.all_taps, job.width), job.empty(2 * job.width)
    for offsets in (job.indices(9), None):
        convolve_tokens(job.indices(job.tokens), table, bias, offsets, job.shape, relu=True)


def span_pool(job):
    x, mask = job.empty(job.tokens, job.width), job.empty(job.tokens, dtype=torch.bool)
    for spans in (2, job.tokens // 15):
        bounds, winners = job.indices(spans), job.indices(spans, job.width)
        pool_spans(x, bounds, bounds)
        pool_spans(x, bounds, bounds, mask, winners)
    scatter_to_winners(job.empty(spans, job.width), winners, job.tokens)


def attention(job):
    operands = (
        job.empty(job.tokens, job.width),
        job.empty(job.width),
        job.empty(1),
        job.indices(9),
    )
    results = attend(*operands)
    attend_backward(*results, *operands, *results)
