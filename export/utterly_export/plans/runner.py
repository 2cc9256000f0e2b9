"""Runs a plan on the GPU, one batch at a time. Serving is left to Triton Server."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from utterly_export.cuda_driver import Gpu
from utterly_export.plans.builder import TensorRT, logger
from utterly_runtime.engines.graph import Signature
from utterly_runtime.errors import SetupError


class PlanRunner:
    """A `RunGraph`."""

    def __init__(self, trt: TensorRT, gpu: Gpu, plan: bytes, signature: Signature) -> None:
        self._gpu, self._signature, self._log = gpu, signature, logger(trt)
        # Each of the three must outlive the next.
        self._runtime = trt.Runtime(self._log)
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        self._require(self._engine is not None, "load the plan")
        self._context = self._engine.create_execution_context()
        self._require(self._context is not None, "load the plan")

    def __call__(self, inputs: Mapping[str, NDArray[Any]]) -> Mapping[str, NDArray[Any]]:
        context = self._context
        for name, array in inputs.items():
            self._require(context.set_input_shape(name, array.shape), f"take this shape of {name}")
        outputs = {
            # NaN shows whatever the plan leaves unwritten.
            spec.name: np.full(tuple(context.get_tensor_shape(spec.name)), np.nan, spec.dtype)
            for spec in self._signature.outputs
        }
        with ExitStack() as memory:
            addresses = {
                name: memory.enter_context(self._gpu.copy_of(np.ascontiguousarray(array)))
                for name, array in {**inputs, **outputs}.items()
            }
            for name, address in addresses.items():
                self._require(context.set_tensor_address(name, address), f"bind {name}")
            self._require(context.execute_async_v3(0), "run the plan")
            for name, array in outputs.items():
                self._gpu.read(addresses[name], array)
        return outputs

    def _require(self, succeeded: bool, action: str) -> None:
        if not succeeded:
            raise SetupError(f"TensorRT cannot {action}: {self._log.take()}")
