"""Writes ONNX graphs node by node, so that they hold only the forms that TensorRT builds."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx import helper, numpy_helper

from utterly_runtime.engines.graph import Signature, TensorSpec

# Old enough for TensorRT 10.0, and for the ONNX Runtime of older Triton Server releases.
OPSET = 18
_IR_VERSION = 8

FloatPrecision = Literal["fp32", "fp16"]
FLOAT_TYPES: Mapping[FloatPrecision, DTypeLike] = {"fp32": np.float32, "fp16": np.float16}

# A tensor's name, or a constant. Python's whole numbers become int64, as axes and shapes must be.
Operand = str | ArrayLike
Weights = Mapping[str, NDArray[Any]]


class GraphBuilder:
    """Collects nodes and constants. A tensor is known by its name; inputs by the signature's."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.functions: dict[str, onnx.FunctionProto] = {}
        self._constants: list[onnx.TensorProto] = []

    def op(self, op_type: str, *inputs: Operand, domain: str = "", **attributes: Any) -> str:
        return self.op_with_outputs(1, op_type, *inputs, domain=domain, **attributes)[0]

    def op_with_outputs(
        self, count: int, op_type: str, *inputs: Operand, domain: str = "", **attributes: Any
    ) -> list[str]:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        node = f"{self._prefix}{op_type}_{len(self.nodes)}"
        outputs = [f"{node}_{index}" for index in range(count)]
        self.nodes.append(
            helper.make_node(op_type, names, outputs, node, domain=domain, **attributes)
        )
        return outputs

    def constant(self, value: ArrayLike) -> str:
        name = f"{self._prefix}constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def cast(self, value: Operand, dtype: DTypeLike) -> str:
        return self.op("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def length(self, x: str) -> str:
        """The size of `x`'s first axis, as an int32 scalar."""
        return self.cast(self.op("Gather", self.op("Shape", x), 0), np.int32)

    def row_numbers(self, x: str) -> str:
        """0, 1, 2 and so on along `x`'s first axis, in int32."""
        return self.op("Range", np.int32(0), self.length(x), np.int32(1))

    def weight(self, array: NDArray[Any], dtype: DTypeLike) -> str:
        """A float constant of `dtype`. It is stored in fp16 where that loses nothing."""
        stored = _compact(array, dtype)
        return self.constant(stored) if stored.dtype == dtype else self.cast(stored, dtype)

    def lookup(self, table: NDArray[Any], rows: str, dtype: DTypeLike) -> str:
        """`table[rows]` in `dtype`. A table stored in fp16 stays so in memory too."""
        stored = _compact(table, dtype)
        found = self.op("Gather", stored, rows)
        return found if stored.dtype == dtype else self.cast(found, dtype)

    def function(
        self,
        domain: str,
        name: str,
        inputs: Sequence[str],
        outputs: Sequence[str],
        *,
        attributes: Sequence[str],
        description: str,
    ) -> onnx.FunctionProto:
        """The nodes as a local function, to put among another builder's `functions`."""
        constants = [helper.make_node("Constant", [], [c.name], value=c) for c in self._constants]
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_function(
            domain,
            name,
            inputs,
            outputs,
            constants + self.nodes,
            opsets,
            attributes=attributes,
            doc_string=description,
        )

    def serialize(self, signature: Signature, outputs: Mapping[str, str]) -> bytes:
        """The ONNX file. `outputs` gives the tensor for each of the signature's outputs."""
        domains = sorted({"", *(node.domain for node in self.nodes)})
        model = helper.make_model(
            self._graph(signature, outputs),
            producer_name="utterly",
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid(name, 1 if name else OPSET) for name in domains],
            functions=list(self.functions.values()),
        )
        content: bytes = model.SerializeToString()
        return content

    def append_to(self, earlier: bytes, signature: Signature, outputs: Mapping[str, str]) -> bytes:
        """That ONNX file with these nodes after its own. They may read its outputs by name."""
        model = onnx.load_model_from_string(earlier)
        del model.graph.input[:], model.graph.output[:]
        model.graph.MergeFrom(self._graph(signature, outputs))
        content: bytes = model.SerializeToString()
        return content

    def _graph(self, signature: Signature, outputs: Mapping[str, str]) -> onnx.GraphProto:
        named = [
            helper.make_node("Identity", [outputs[spec.name]], [spec.name], spec.name)
            for spec in signature.outputs
        ]
        return helper.make_graph(
            self.nodes + named,
            "utterly",
            [_value_info(spec) for spec in signature.inputs],
            [_value_info(spec) for spec in signature.outputs],
            self._constants,
        )


def _compact(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    with np.errstate(over="ignore"):
        half = array.astype(np.float16, copy=False)
    return half if half is array or np.array_equal(half, array) else array.astype(dtype)


def _value_info(spec: TensorSpec) -> onnx.ValueInfoProto:
    # Each free axis has its own name: TensorRT takes axes of one name to be equal.
    dims = [f"{spec.name}_{axis}" if n == -1 else n for axis, n in enumerate(spec.dims)]
    return helper.make_tensor_value_info(
        spec.name, helper.np_dtype_to_tensor_dtype(np.dtype(spec.dtype)), dims
    )
