"""The choices of one export, and the deployment that they make of a bundle."""

from dataclasses import dataclass, field, replace

from utterly_runtime.bundle import ONNX_INT8, Bundle
from utterly_runtime.engines.interface import Precision
from utterly_runtime.engines.names import ON_TORCH
from utterly_runtime.errors import BundleError, InputError
from utterly_runtime.kinds import SomeKind
from utterly_runtime.serving.layout import Backend, Deployment, EngineChoice, Graph
from utterly_runtime.wire import Limits

# The options that only some back ends have.
_BACKENDS_WITH = {
    "engine": ("python",),
    "threads": ("python", "onnx"),
    "precision": ("onnx",),
    "batch_tokens": ("onnx", "tensorrt"),
    "plugins": ("tensorrt",),
}
_FEWEST_BATCH_TOKENS = 512


@dataclass(frozen=True)
class ExportOptions:
    backend: Backend = "python"
    engine: str | None = None
    threads: int | None = None
    precision: Precision | None = None
    batch_tokens: int | None = None
    plugins: bool = False
    instances: int = 1  # of each front model
    max_queue: int | None = None  # requests waiting for each front model
    limits: Limits = field(default_factory=Limits)
    keep: int | None = None  # versions; None keeps all

    def __post_init__(self) -> None:
        for option, backends in _BACKENDS_WITH.items():
            if getattr(self, option) and self.backend not in backends:
                flag = f"--{option.replace('_', '-')}"
                raise InputError(f"{flag} goes only with --backend {' or '.join(backends)}")
        if self.threads and self.engine in ON_TORCH:
            raise InputError(
                f"--threads bounds ONNX Runtime, and does not go with --engine {self.engine}"
            )

    def deployment(self, kind: SomeKind, version: int) -> Deployment:
        bundle = kind.bundle
        common = Deployment(bundle.kind, version, bundle.fingerprint, self.backend, self.limits)
        if self.backend != "python":
            return replace(common, graph=self._graph(kind))
        engine = self.engine or "auto"
        if engine == "onnx-int8":
            _require_int8(bundle)
        return replace(common, engine=EngineChoice(engine, self.threads, heads=True))

    def _graph(self, kind: SomeKind) -> Graph:
        precision = self.precision or ("fp16" if self.backend == "tensorrt" else "fp32")
        if precision == "int8":
            _require_int8(kind.bundle)
        batch_limits = kind.gpu_limits if precision == "fp16" else kind.cpu_limits
        if self.batch_tokens:
            if self.batch_tokens < (fewest := max(_FEWEST_BATCH_TOKENS, kind.fewest_batch_tokens)):
                raise InputError(f"--batch-tokens must be at least {fewest} for {kind.bundle.path}")
            batch_limits = replace(batch_limits, tokens=self.batch_tokens)
        return Graph(precision, batch_limits, self.plugins, heads=True)


def _require_int8(bundle: Bundle) -> None:
    if ONNX_INT8 not in bundle:
        raise BundleError(f"{bundle.path} has no int8 graph: export it by itself, without int8")
