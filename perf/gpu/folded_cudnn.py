"""The engine's cuDNN path, with the first convs folded into the embedding as our kernels' are."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

from utterly_kernels.conv.kernels.lookup import fold_embedding
from utterly_kernels.conv.operands import GAP
from utterly_models.calls.gpu.cudnn_path import CudnnPath


@dataclass(frozen=True)
class FoldedCudnnPath(CudnnPath):
    """Its many gathers need `torch.compile`. The first layer must have a skip conv."""

    @classmethod
    def of(cls, path: CudnnPath) -> "FoldedCudnnPath":
        embedding = functional.pad(path.weights["embedding.weight"], (0, 0, 1, 0))  # a gap's first
        tables = {
            name: fold_embedding(embedding, weight, weight.dtype)
            for name, weight in path.weights.items()
            if name.startswith("layers.0.") and name.endswith(("conv1.weight", "skip.weight"))
        }
        return cls(path.architecture, {**path.weights, **tables})

    def embed(self, ids: Tensor, gaps: Tensor) -> Tensor:
        return ids - GAP

    def convolve(self, name: str, x: Tensor, dilation: int) -> Tensor:
        if x.is_floating_point():
            return super().convolve(name, x, dilation)
        table, y = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        rows = functional.pad(x, self.architecture.padding(table.shape[1], dilation))
        for tap in range(table.shape[1]):
            y = y + table[rows.narrow(0, tap * dilation, len(x)), tap]
        return y
