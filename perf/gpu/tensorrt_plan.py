"""The call network as TensorRT builds it from the exported graph, for one batch's very shapes."""

import tempfile
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import torch
from torch import Tensor

from perf.gpu.cases import on_gpu
from utterly_export.calls.graph import call_graph
from utterly_export.plans.builder import PlanBuilder, logger
from utterly_models.calls.network import CallNetwork
from utterly_runtime.calls.graph import MAX_POOLED, GapEncoder
from utterly_runtime.calls.packing import GPU_LIMITS, Packed
from utterly_runtime.engines.graph import TensorSpec


class TensorRTPath:
    """Runs on torch's current stream with its tensors in place, so a CUDA graph can hold it."""

    def __init__(self, network: CallNetwork, batch: Packed) -> None:
        trt, architecture = import_module("tensorrt"), network.architecture
        encoder = GapEncoder(architecture, GPU_LIMITS)
        (arrays, pieces), exported = encoder.inputs(batch), encoder.signature
        fixed = tuple(
            TensorSpec(spec.name, spec.dtype, *[arrays[spec.name].shape] * 3)
            for spec in exported.inputs
        )
        weights = {name: w.cpu().numpy() for name, w in network.folded_weights().items()}
        builder = PlanBuilder(
            trt, call_graph(architecture, weights, "fp16"), replace(exported, inputs=fixed)
        )
        with tempfile.TemporaryDirectory() as folder:
            plan = builder.build(Path(folder, "timings"))
        self._runtime = trt.Runtime(logger(trt))
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        self._context = self._engine.create_execution_context()
        self._tensors = {name: on_gpu(array) for name, array in arrays.items()}
        for name, array in arrays.items():
            self._context.set_input_shape(name, array.shape)
        shape = (len(pieces.starts), architecture.features)
        self._tensors[MAX_POOLED] = torch.empty(shape, device="cuda")
        for name, tensor in self._tensors.items():
            self._context.set_tensor_address(name, tensor.data_ptr())
        self._bounds = on_gpu([*pieces.firsts, shape[0]])

    def __call__(self) -> Tensor:
        if not self._context.execute_async_v3(torch.cuda.current_stream().cuda_stream):
            raise RuntimeError("TensorRT could not run the plan")
        return torch.segment_reduce(
            self._tensors[MAX_POOLED], "max", offsets=self._bounds, unsafe=True
        )
