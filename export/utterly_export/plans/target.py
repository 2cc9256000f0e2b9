"""Gives an exported network its plan, with this machine's TensorRT and GPU."""

import re
from functools import cached_property
from importlib import import_module
from pathlib import Path

from utterly_export.plans.builder import PlanBuilder, write_whole
from utterly_export.plans.check import check_network
from utterly_export.plans.gpu import first_gpu, running
from utterly_runtime.errors import SetupError
from utterly_runtime.extras import require
from utterly_runtime.kinds import kind_of
from utterly_runtime.serving.layout import GRAPH, PLAN, Version

_OLDEST_TENSORRT = 10


def can_build() -> bool:
    try:
        Target()
    except SetupError:
        return False
    return True


def build_plan(network: Version, cache_folder: Path) -> None:
    Target().build(network, cache_folder)


class Target:
    """A plan runs only with the TensorRT release and the kind of GPU that built it."""

    def __init__(self) -> None:
        try:
            self._trt = import_module("tensorrt")
        except ImportError as error:
            raise SetupError(
                f"building plans needs the serving release's TensorRT ({error}): "
                "run this in the image that serves them"
            ) from None
        if int(self._trt.__version__.split(".")[0]) < _OLDEST_TENSORRT:
            raise SetupError(f"TensorRT {self._trt.__version__} is too old: use 10 or later")
        for module in ("polygraphy", "cuda", "cuda.bindings"):
            require(module, extra="tensorrt", purpose="Building plans")
        self._gpu = first_gpu()

    @cached_property
    def name(self) -> str:
        return f"TensorRT {self._trt.__version__} on {self._gpu.name}"

    def has_good_plan(self, network: Version) -> bool:
        try:
            self._check(network, (network.path / PLAN).read_bytes())
        except (FileNotFoundError, SetupError):
            return False
        return True

    def build(self, network: Version, cache_folder: Path) -> float:
        """The plan is put in place only once it has passed. Gives `check_network`'s error."""
        cache = cache_folder / f"{re.sub('[^a-z0-9.]+', '-', self.name.lower())}.cache"
        try:
            plan = self._builder(network).build(cache)
            error = self._check(network, plan)
        except SetupError as cause:
            raise SetupError(f"{network.deployment.network} got no new plan: {cause}") from None
        write_whole(network.path / PLAN, plan)
        return error

    def _builder(self, network: Version) -> PlanBuilder:
        graph, content = network.deployment.graph, (network.path / GRAPH).read_bytes()
        assert graph
        signature = kind_of(network.bundle).graph_binding(graph).signature
        if not graph.plugins:
            return PlanBuilder(self._trt, content, signature)
        for module, extra in (("onnx", "tensorrt"), ("torch", "gpu"), ("triton", "gpu")):
            require(module, extra=extra, purpose="Building plugins")
        from utterly_export.plugins.registry import builder_with_plugins

        return builder_with_plugins(self._trt, content, signature, self._gpu.capability)

    def _check(self, network: Version, plan: bytes) -> float:
        graph = network.deployment.graph
        assert graph
        kind = kind_of(network.bundle)
        with running(self._trt, plan) as run:
            return check_network(run, kind, graph)
