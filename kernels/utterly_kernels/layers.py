"""The three ops as torch layers. Their parameters start as those of torch's own layers do."""

import torch
from torch import Tensor, nn

from utterly_kernels.arguments import Backend, check_count
from utterly_kernels.attention.ops import attention_pool
from utterly_kernels.conv.ops import dilated_conv1d
from utterly_kernels.span_pool.ops import span_max_pool


class _Affine(nn.Module):
    """A weight of `shape`, and perhaps a bias for each of the outputs."""

    def __init__(
        self,
        shape: tuple[int, ...],
        outputs: int,
        bias: bool | None,
        device: torch.device | str | None,
        dtype: torch.dtype | None,
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(shape, device=device, dtype=dtype))
        self.bias: nn.Parameter | None
        self.register_parameter(
            "bias", nn.Parameter(self.weight.new_empty(outputs)) if bias else None
        )
        self._fan_in = self.weight.numel() // outputs
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = self._fan_in**-0.5
        for parameter in self.parameters(recurse=False):
            nn.init.uniform_(parameter, -bound, bound)


class DilatedConv1d(_Affine):
    """`nn.Conv1d` with `padding="same"` over each packed sequence. See `dilated_conv1d`.

    `weight` is [out_channels, kernel_size, in_channels]: `nn.Conv1d`'s, transposed by `.mT`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int,
        *,
        dilation: int = 1,
        causal: bool = False,
        relu: bool = False,
        bias: bool | None = True,
        backend: Backend | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        check_count("in_channels", in_channels)
        check_count("out_channels", out_channels)
        check_count("kernel_size", kernel_size)
        check_count("dilation", dilation)
        shape = (out_channels, kernel_size, in_channels)
        super().__init__(shape, out_channels, bias, device, dtype)
        self.out_channels, self.kernel_size, self.in_channels = shape
        self.dilation, self.causal, self.relu = dilation, causal, relu
        self.backend: Backend | None = backend

    def forward(self, x: Tensor, offsets: Tensor, *, residual: Tensor | None = None) -> Tensor:
        """[T, in_channels] to [T, out_channels]. With a residual, relu(y + residual)."""
        return dilated_conv1d(
            x,
            self.weight,
            self.bias,
            offsets,
            dilation=self.dilation,
            causal=self.causal,
            relu=self.relu,
            residual=residual,
            backend=self.backend,
        )

    def extra_repr(self) -> str:
        return (
            f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}, "
            f"dilation={self.dilation}, causal={self.causal}, relu={self.relu}, "
            f"bias={self.bias is not None}"
        )


class SpanMaxPool(nn.Module):
    """The maximum of each channel over each span. See `span_max_pool`."""

    def __init__(self, *, backend: Backend | None = None) -> None:
        super().__init__()
        self.backend: Backend | None = backend

    def forward(
        self, x: Tensor, starts: Tensor, ends: Tensor | None = None, *, mask: Tensor | None = None
    ) -> Tensor:
        """[T, C] to [S, C]. Without `ends`, `starts` are offsets: each sequence is one span."""
        if ends is None:
            starts, ends = starts[:-1], starts[1:]
        return span_max_pool(x, starts, ends, mask=mask, backend=self.backend)


class AttentionPool(_Affine):
    """Each packed sequence's sum under softmax(tanh(h @ weight + bias)). See `attention_pool`."""

    def __init__(
        self,
        channels: int,
        *,
        bias: bool | None = True,
        backend: Backend | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        check_count("channels", channels)
        super().__init__((channels,), 1, bias, device, dtype)
        self.channels = channels
        self.backend: Backend | None = backend

    def forward(self, h: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
        """[T, channels] to the sums [B, channels] and the attention weights [T]."""
        return attention_pool(h, self.weight, self.bias, offsets, backend=self.backend)

    def extra_repr(self) -> str:
        return f"{self.channels}, bias={self.bias is not None}"
