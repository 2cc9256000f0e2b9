"""From a bundle's folder to a model."""

from typing import Any, Literal, get_args, overload

from utterly.fetching import AnyPath as AnyPath
from utterly.fetching import open_bundle
from utterly.options import check_choice
from utterly.starters import starter
from utterly_runtime.bundle import Kind
from utterly_runtime.calls.model import CallModel
from utterly_runtime.engines.names import is_onnx_runtime, onnx_precision
from utterly_runtime.errors import BundleError
from utterly_runtime.kinds import kind_of
from utterly_runtime.probe import check_probe
from utterly_runtime.tickets.model import TicketModel


@overload
def load(path: None = None, engine: str = "auto", *, threads: int | None = None) -> CallModel: ...
@overload
def load(
    path: AnyPath | None = None,
    engine: str = "auto",
    *,
    kind: Literal["calls"],
    threads: int | None = None,
) -> CallModel: ...
@overload
def load(
    path: AnyPath | None = None,
    engine: str = "auto",
    *,
    kind: Literal["tickets"],
    threads: int | None = None,
) -> TicketModel: ...
@overload
def load(
    path: AnyPath | None,
    engine: str = "auto",
    *,
    kind: Kind | None = None,
    threads: int | None = None,
) -> Any: ...
def load(
    path: AnyPath | None = None,
    engine: str = "auto",
    *,
    kind: Kind | None = None,
    threads: int | None = None,
) -> Any:
    """Opens a bundle. With no path it opens the starter model of `kind`, or the one for calls.

    `path` is a folder, "owner/name" on the Hugging Face Hub, or a URL that fsspec reads.
    A `CallModel` has `analyze(calls)` and `live()`, and a `TicketModel` has `route(tickets)`.
    Given a `kind`, a bundle of the other kind is refused.
    `engine` is "auto", "onnx", "onnx-int8", "torch", or on a GPU "triton" or "cudnn".
    `threads` are those of the ONNX engines, which by default take one for each core.
    """
    if kind is not None:
        check_choice("kind", kind, get_args(Kind))
    bundle = open_bundle(starter(kind or "calls") if path is None else path)
    if kind and bundle.kind != kind:
        raise BundleError(f"{bundle.path} is a model for {bundle.kind}, not for {kind}")
    described = kind_of(bundle)
    if is_onnx_runtime(engine):
        model = described.model(described.onnx_engine(onnx_precision(engine), threads))
    else:
        from utterly_models.engines import open_model

        model = open_model(described, engine, threads=threads)
    check_probe(model)
    return model.loaded_by(load, path, engine, threads)
