"""The choices of one export, and the deployment that they make of a bundle."""

from dataclasses import asdict, dataclass, field, replace
from typing import Self

from utterly_export.repository.configs import THREADS, read_config
from utterly_runtime.bundle import ONNX_INT8, Bundle
from utterly_runtime.engines.interface import BatchLimits, Precision
from utterly_runtime.engines.names import ON_TORCH
from utterly_runtime.errors import BundleError, InputError
from utterly_runtime.kinds import SomeKind, kind_of
from utterly_runtime.serving.layout import (
    BUNDLE,
    Backend,
    Deployment,
    EngineChoice,
    Graph,
    Version,
    public_names,
)
from utterly_runtime.wire import Limits

# The options that only some back ends have.
_BACKENDS_WITH = {
    "engine": ("python",),
    "threads": ("python", "onnx"),
    "precision": ("onnx",),
    "batch_tokens": ("onnx", "tensorrt"),
    "plugins": ("tensorrt",),
}
_INHERITED = ("backend", *_BACKENDS_WITH, "instances", "max_queue")
_FEWEST_BATCH_TOKENS = 512


@dataclass(frozen=True)
class ExportOptions:
    """A setting that is None, or is not among the `limits`, stays as the last version had it."""

    backend: Backend | None = None
    engine: str | None = None
    threads: int | None = None
    precision: Precision | None = None
    batch_tokens: int | None = None
    plugins: bool | None = None
    instances: int | None = None  # of each front model
    max_queue: int | None = None  # requests waiting for each front model
    limits: dict[str, int] = field(default_factory=dict)  # by the fields of Limits

    name: str | None = None  # None: the bundle's kind
    candidate: float | None = None  # its share of the traffic, which is 0 in shadow
    keep: int | None = None  # versions; None keeps all
    reset: bool = False  # the settings that are not given go back to their defaults
    drop_labels: bool = False
    only_new: bool = False  # the repository must have no model yet

    def after(self, last: "ExportOptions") -> Self:
        """With what it leaves open taken from the last version, where that still applies."""
        backend, engine = self.backend or last.backend, self.engine or last.engine
        kept = {
            option: getattr(last, option)
            for option in _INHERITED
            if getattr(self, option) is None and backend in _BACKENDS_WITH.get(option, [backend])
        }
        if backend == "python" and engine in ON_TORCH:
            kept.pop("threads", None)
        return replace(self, **kept, limits=last.limits | self.limits)

    def deployment(self, kind: SomeKind, version: int) -> Deployment:
        bundle, backend = kind.bundle, self.backend or "python"
        self._check(backend)
        limits, queue = Limits(**self.limits), self.max_queue
        common = Deployment(
            bundle.kind, version, bundle.fingerprint, backend, limits, max_queue=queue
        )
        if backend != "python":
            return replace(common, graph=self._graph(kind))
        engine = self.engine or "auto"
        if engine == "onnx-int8":
            _require_int8(bundle)
        return replace(common, engine=EngineChoice(engine, self.threads, heads=True))

    def _check(self, backend: Backend) -> None:
        for option, backends in _BACKENDS_WITH.items():
            if getattr(self, option) and backend not in backends:
                flag = f"--{option.replace('_', '-')}"
                raise InputError(f"{flag} goes only with --backend {' or '.join(backends)}")
        if self.threads and self.engine in ON_TORCH:
            raise InputError(
                f"--threads bounds ONNX Runtime, and does not go with --engine {self.engine}"
            )

    def _graph(self, kind: SomeKind) -> Graph:
        precision = self.precision or ("fp16" if self.backend == "tensorrt" else "fp32")
        if precision == "int8":
            _require_int8(kind.bundle)
        batch_limits = _usual_limits(kind, precision)
        if self.batch_tokens:
            if self.batch_tokens < (fewest := max(_FEWEST_BATCH_TOKENS, kind.fewest_batch_tokens)):
                raise InputError(f"--batch-tokens must be at least {fewest} for {kind.bundle.path}")
            batch_limits = replace(batch_limits, tokens=self.batch_tokens)
        return Graph(precision, batch_limits, bool(self.plugins), heads=True)


def options_of(front: Version) -> ExportOptions:
    """The settings that a version was exported with."""
    own = front.deployment
    config = read_config(front.network.path.parent)
    instances = max(config.instance_group[0].count // len(public_names(own.name, own.kind)), 1)
    queue = own.max_queue
    if is_in_older_layout(front):
        queue = read_config(front.path.parent).dynamic_batching.default_queue_policy.max_queue_size
    options = ExportOptions(
        own.backend, instances=instances, max_queue=queue, limits=asdict(own.limits)
    )
    if own.engine:
        return replace(options, engine=own.engine.name, threads=own.engine.threads)
    assert own.graph
    precision, tokens = own.graph.precision, own.graph.batch_limits.tokens
    is_usual = tokens == _usual_limits(stored_kind(front), precision).tokens
    return replace(
        options,
        threads=int(config.parameters[THREADS].string_value or 0) or None,
        precision=precision if own.backend == "onnx" else None,
        batch_tokens=None if is_usual else tokens,
        plugins=own.graph.plugins,
    )


def is_in_older_layout(front: Version) -> bool:
    """There a front has the public name, and only its config holds its queue's size."""
    return front.path.parent.name == front.deployment.name


def stored_kind(version: Version) -> SomeKind:
    """Not held to its fingerprint: a new version is the mend for one that was edited in place."""
    return kind_of(Bundle(version.path / BUNDLE))


def _usual_limits(kind: SomeKind, precision: Precision) -> BatchLimits:
    return kind.gpu_limits if precision == "fp16" else kind.cpu_limits


def _require_int8(bundle: Bundle) -> None:
    if ONNX_INT8 not in bundle:
        raise BundleError(
            f"{bundle.path} has no int8 graph: export it by itself, "
            "with another --engine or --precision"
        )
