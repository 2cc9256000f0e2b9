"""Builds an ONNX graph into a plan, with TensorRT 10 or 11 or with TensorRT-RTX."""

import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from utterly_runtime.engines.graph import Signature
from utterly_runtime.errors import SetupError

TensorRT = Any  # the module `tensorrt`, or `tensorrt_rtx`, which has the same API


@cache
def logger(trt: TensorRT) -> Any:
    """Prints nothing, and keeps errors for `take`. TensorRT keeps the first logger it gets."""

    class Logger(trt.ILogger):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self._errors: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.ERROR):
                self._errors.append(" ".join(message.split()))

        def take(self) -> str:
            errors, self._errors = self._errors, []
            return "; ".join(errors)

    return Logger()


class PlanBuilder:
    """The network is strongly typed, so the graph's own types set its precision."""

    def __init__(self, trt: TensorRT, graph: bytes, signature: Signature) -> None:
        self._log = logger(trt)
        self._builder = trt.Builder(self._log)
        flags = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
        self.network = self._builder.create_network(flags)
        # The parser owns the weights, so it must outlive the build.
        self._parser = trt.OnnxParser(self.network, self._log)
        if not self._parser.parse(graph):
            raise SetupError(f"TensorRT cannot read the graph: {self._log.take()}")

        self.config = self._builder.create_builder_config()
        profile = self._builder.create_optimization_profile()
        for spec in signature.inputs:
            profile.set_shape(spec.name, spec.smallest, spec.usual, spec.largest)
        self.config.add_optimization_profile(profile)

    def build(self, timing_cache: Path) -> bytes:
        """`timing_cache` is read if it exists, and is written with what this build timed."""
        earlier = timing_cache.read_bytes() if timing_cache.exists() else b""
        timings = self.config.create_timing_cache(earlier)
        if timings is None or not self.config.set_timing_cache(timings, False):
            raise SetupError(f"TensorRT cannot use the timing cache {timing_cache}: delete it")
        plan = self._builder.build_serialized_network(self.network, self.config)
        if plan is None:
            raise SetupError(f"TensorRT cannot build the graph: {self._log.take()}")
        write_whole(timing_cache, bytes(self.config.get_timing_cache().serialize()))
        return bytes(plan)


def write_whole(path: Path, content: bytes) -> None:
    """A server that watches the folder never sees a part of the file."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        staged = Path(folder, path.name)
        staged.write_bytes(content)
        staged.replace(path)
