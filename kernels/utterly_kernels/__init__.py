"""Triton kernels over packed sequences, as torch ops and layers, each with a torch reference."""

from utterly_kernels.attention.ops import attention_pool
from utterly_kernels.conv.ops import dilated_conv1d
from utterly_kernels.layers import AttentionPool, DilatedConv1d, SpanMaxPool
from utterly_kernels.packed import pack
from utterly_kernels.span_pool.ops import span_max_pool

__all__ = [
    "AttentionPool",
    "DilatedConv1d",
    "SpanMaxPool",
    "attention_pool",
    "dilated_conv1d",
    "pack",
    "span_max_pool",
]
