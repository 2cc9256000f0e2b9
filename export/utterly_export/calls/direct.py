"""The call network in fp32 or fp16, with ONNX's own Conv."""

import numpy as np
from numpy.typing import DTypeLike

from utterly_export.calls.weights import with_gap_row
from utterly_export.graph_builder import GraphBuilder, Weights
from utterly_runtime.calls.architecture import TOWERS, Architecture
from utterly_runtime.calls.graph import PIECES, TOKENS


class DirectNetwork:
    """Adds the network to a graph, as 2-D convs on [1, C, 1, T]: engines tune those best."""

    def __init__(
        self, graph: GraphBuilder, architecture: Architecture, weights: Weights, dtype: DTypeLike
    ) -> None:
        self._graph = graph
        self._architecture = architecture
        self._weights = weights
        self._dtype = dtype
        is_token = graph.op("Less", TOKENS, np.int32(architecture.vocabulary))
        self._mask = graph.op("Unsqueeze", graph.cast(is_token, dtype), [0, 1, 2])
        # The tensors that the int8 graph keeps in uint8, by the name of their conv or layer.
        self.activations: dict[str, str] = {}

    def max_pooled(self) -> str:
        pieces = self._graph.op("Gather", self.features(), PIECES)  # [N, PIECE, features]
        return self._graph.cast(self._graph.op("ReduceMax", pieces, [1], keepdims=0), np.float32)

    def features(self) -> str:
        """The last layer, [T, features]."""
        graph = self._graph
        x = graph.lookup(with_gap_row(self._weights["embedding.weight"]), TOKENS, self._dtype)
        x = graph.op("Unsqueeze", graph.op("Transpose", x, perm=[1, 0]), [0, 2])
        for index, dilation in enumerate(self._architecture.dilations):
            layer = f"layers.{index}"
            if index:
                x = graph.op("Mul", x, self._mask)
            blocks = [self._block(f"{layer}.{tower}", x, dilation) for tower in TOWERS]
            x = self.activations[layer] = graph.op("Concat", *blocks, axis=1)
        return graph.op("Transpose", graph.op("Squeeze", x, [0, 2]), perm=[1, 0])

    def _block(self, block: str, x: str, dilation: int) -> str:
        graph = self._graph
        hidden = graph.op("Relu", self._conv(f"{block}.conv1", x, dilation))
        hidden = self.activations[f"{block}.conv1"] = graph.op("Mul", hidden, self._mask)
        branch = graph.op("Relu", self._conv(f"{block}.conv2", hidden, dilation))
        self.activations[f"{block}.conv2"] = branch
        if f"{block}.skip.weight" in self._weights:
            x = self.activations[f"{block}.skip"] = self._conv(f"{block}.skip", x, 1)
        return graph.op("Relu", graph.op("Add", branch, x))

    def _conv(self, conv: str, x: str, dilation: int) -> str:
        weight = self._weights[f"{conv}.weight"]  # [Cout, K, Cin]
        left, right = self._architecture.padding(weight.shape[1], dilation)
        return self._graph.op(
            "Conv",
            x,
            self._graph.weight(weight.transpose(0, 2, 1)[:, :, None, :], self._dtype),
            self._graph.weight(self._weights[f"{conv}.bias"], self._dtype),
            kernel_shape=[1, weight.shape[1]],
            dilations=[1, dilation],
            pads=[0, left, 0, right],
        )
