"""Label customer calls and route support tickets."""

import os
from typing import Any

__all__ = ["load"]


def load(path: str | os.PathLike[str] | None = None, engine: str = "auto") -> Any:
    """Opens a bundle; with no path, the starter call model.

    A call model has `analyze(calls)` and a ticket model has `route(tickets)`.
    `engine` is "auto", "onnx", "onnx-int8", "torch", or on a GPU "triton" or "cudnn".
    """
    # Imported here, so that `utterly --help` does not wait for them.
    from utterly.starters import starter
    from utterly_models.engines import open_model
    from utterly_runtime.bundle import Bundle
    from utterly_runtime.kinds import kind_of

    return open_model(kind_of(Bundle(starter("calls") if path is None else path)), engine)
