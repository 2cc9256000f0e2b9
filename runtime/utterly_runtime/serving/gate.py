"""The gate: the first step of every public model, which Triton Server gives one request at a time.

A malformed BYTES tensor fails here alone. Any other request goes on to a front, in an envelope.
"""

from typing import Any

import numpy as np
import triton_python_backend_utils as backend

from utterly_runtime.errors import InputError
from utterly_runtime.serving.watchdog import Watchdog
from utterly_runtime.wire import Options
from utterly_runtime.wire.envelope import ENVELOPE, Envelope, options_in, seal


class Gate:
    def initialize(self, args: dict[str, str]) -> None:
        self._watchdog = Watchdog()

    def execute(self, requests: list[Any]) -> list[Any]:
        with self._watchdog:
            return list(map(_pass_on, requests))


def _pass_on(request: Any) -> Any:
    try:
        envelope = envelope_of(request)
    except InputError as error:
        refusal = backend.TritonError(str(error), backend.TritonError.INVALID_ARG)
        return backend.InferenceResponse(error=refusal)
    content = np.frombuffer(seal(envelope.inputs, envelope.options), np.uint8)
    return backend.InferenceResponse([backend.Tensor(ENVELOPE, content[None, None])])


def envelope_of(request: Any) -> Envelope:
    """Of a request with BYTES tensors."""
    inputs = {}
    for tensor in request.inputs():
        array = tensor.as_numpy()
        if (rows := len(array) if array.ndim == 2 else 0) != 1:
            raise InputError(f"{tensor.name()} has {rows} rows: send one in each request")
        inputs[tensor.name()] = array[0].tolist()
    return Envelope(inputs, _options_of(request))


def _options_of(request: Any) -> Options:
    try:
        return options_in(request.parameters())
    except UnicodeDecodeError:
        raise InputError("a parameter of the request is not valid UTF-8") from None
