"""A transformer's token-wise parts in fp32. Activations are [1, L, width]."""

from typing import Any, Literal

from torch import Tensor, nn

from utterly_export.graph_builder import GraphBuilder, Operand
from utterly_runtime.arrays import Float32
from utterly_runtime.engines.graph import Signature, TensorSpec

TOKENS, OUTPUT = "tokens", "output"


def values(weight: Tensor) -> Float32:
    return weight.detach().numpy()


def free(name: str, dtype: Literal["int32", "float32"], rank: int) -> TensorSpec:
    """A tensor whose every axis may vary."""
    return TensorSpec(name, dtype, (1,) * rank, (1,) * rank, (2,) * rank)


class PeerGraph(GraphBuilder):
    def __init__(self) -> None:
        super().__init__()
        self.length_of_tokens = self.op("Shape", TOKENS, start=1)  # int64 [1]

    def fused(self, op_type: str, *inputs: Operand, **attributes: Any) -> str:
        """One of ONNX Runtime's own operators."""
        return self.op(op_type, *inputs, domain="com.microsoft", **attributes)

    def dense(self, x: str, layer: nn.Linear, outputs: slice = slice(None)) -> str:
        weight = values(layer.weight)[outputs]
        bias = None if layer.bias is None else values(layer.bias)[outputs]
        return self._product(x, weight, bias)

    def _product(self, x: str, weight: Float32, bias: Float32 | None) -> str:
        product = self.op("MatMul", x, weight.T)
        return product if bias is None else self.op("Add", product, bias)

    def embed(self, tokens: str, table: nn.Embedding) -> str:
        return self.op("Gather", values(table.weight), tokens)

    def norm(self, x: str, layer: nn.Module) -> str:
        if not isinstance(layer, nn.LayerNorm):
            return x  # ModernBERT's first layer has an identity here
        weights = [values(weight) for weight in layer.parameters()]
        return self.op("LayerNormalization", x, *weights, epsilon=layer.eps)

    def count_up(self, count: str) -> str:
        """int64 [1] -> 0, 1, 2 and so on, that many."""
        return self.op("Range", 0, self.op("Squeeze", count), 1)

    def by_position(self, table: Tensor, count: str) -> str:
        """A row for each of `count` places. Past the table's end the rows start again."""
        return self.op("Gather", values(table), self.op("Mod", self.count_up(count), len(table)))

    def turned(self, x: str, cos: str, sin: str, **attributes: Any) -> str:
        """Rotary positions, from a row of cosines and of sines for each place."""
        return self.fused("RotaryEmbedding", x, [0], cos, sin, **attributes)

    def in_blocks(self, x: str, block: int, filler: Operand = "") -> str:
        """`x`, with its L places filled up to a whole number of blocks."""
        spare = self.op("Mod", self.op("Neg", self.length_of_tokens), block)
        return self.op("Pad", x, self.op("Concat", [0], spare, axis=0), filler, [1])

    def without_filler(self, x: str) -> str:
        return self.op("Slice", x, [0], self.length_of_tokens, [1])

    def finish(self, output: str, rank: int = 3) -> bytes:
        """The ONNX file."""
        signature = Signature((free(TOKENS, "int32", 2),), (free(OUTPUT, "float32", rank),))
        return self.serialize(signature, {OUTPUT: output})
