"""From an error to the response that carries it."""

import traceback
from typing import Any

import triton_python_backend_utils as backend

from utterly_runtime.errors import InputError, UtterlyError
from utterly_runtime.live.records import StartAgainError
from utterly_runtime.serving.metrics import Metrics, Reason
from utterly_runtime.serving.receiving import LimitError
from utterly_runtime.serving.remote import NetworkError
from utterly_runtime.wire import FAULT, NotServedError, status_of


class BusyError(UtterlyError):
    """There is no room for this request now. The same one may succeed later."""


def failure(error: Exception, metrics: Metrics) -> Any:
    """Call it for each response: those that share one TritonError crash the server (in 2.51)."""
    metrics.refused(reason := _reason_to_refuse(error))
    if reason == "fault":
        backend.Logger.log_error(_describe(error))
    # Its frames may hold it in turn, and that cycle would keep the whole batch.
    error.__traceback__ = None
    status = (
        "UNAVAILABLE" if isinstance(error, NetworkError | BusyError) else status_of(error).triton
    )
    message = FAULT if status == "INTERNAL" else str(error)
    return backend.InferenceResponse(
        error=backend.TritonError(message, getattr(backend.TritonError, status))
    )


def _reason_to_refuse(error: Exception) -> Reason:
    if isinstance(error, LimitError):
        return error.measure
    if isinstance(error, StartAgainError):
        return "start_again"
    if isinstance(error, BusyError):
        return "busy"
    return "invalid" if isinstance(error, InputError | NotServedError) else "fault"


def _describe(error: Exception) -> str:
    """Another library's message may quote a user's text, so only its type and place are logged."""
    if isinstance(error, UtterlyError):
        return str(error)
    return f"{type(error).__name__} at\n{''.join(traceback.format_tb(error.__traceback__))}"
