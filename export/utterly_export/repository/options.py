"""The choices of one export, and the deployment that they make of a bundle."""

from dataclasses import dataclass, field, replace

from utterly_runtime.bundle import ONNX_INT8, Bundle
from utterly_runtime.calls.settings import CallSettings
from utterly_runtime.engine import Precision
from utterly_runtime.errors import BundleError, InputError
from utterly_runtime.serving import kinds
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
        if self.threads and self.engine == "torch":
            raise InputError("--threads bounds ONNX Runtime, and does not go with --engine torch")

    def deployment(self, bundle: Bundle, version: int) -> Deployment:
        common = Deployment(bundle.kind, version, bundle.fingerprint, self.backend, self.limits)
        if self.backend != "python":
            return replace(common, graph=self._graph(bundle))
        engine = self.engine or "auto"
        if engine == "onnx-int8":
            _require_int8(bundle)
        return replace(common, engine=EngineChoice(engine, self.threads))

    def _graph(self, bundle: Bundle) -> Graph:
        precision = self.precision or ("fp16" if self.backend == "tensorrt" else "fp32")
        if precision == "int8":
            _require_int8(bundle)
        budget = kinds.default_budget(bundle.kind, gpu=precision == "fp16")
        if self.batch_tokens:
            _check_batch_tokens(bundle, self.batch_tokens)
            budget = replace(budget, tokens=self.batch_tokens)
        return Graph(precision, budget, self.plugins)


def _require_int8(bundle: Bundle) -> None:
    if ONNX_INT8 not in bundle:
        raise BundleError(f"{bundle.path} has no int8 graph: export it by itself, without int8")


def _check_batch_tokens(bundle: Bundle, tokens: int) -> None:
    fewest = _FEWEST_BATCH_TOKENS
    if bundle.kind == "calls":
        fewest = max(fewest, 2 * sum(bundle.settings("calls", CallSettings).architecture.reach))
    if tokens < fewest:
        raise InputError(f"--batch-tokens must be at least {fewest} for {bundle.path}")
