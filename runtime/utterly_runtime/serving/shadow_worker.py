"""The process of a candidate in shadow. Its standard input is a socket to its front."""

import os
import pickle
import socket
import sys
from pathlib import Path
from typing import Any

from utterly_runtime.calls.scores import CallPredictions
from utterly_runtime.kinds import kind_of
from utterly_runtime.serving.handlers import CallsHandler, Handler, TicketsHandler
from utterly_runtime.serving.layout import Version
from utterly_runtime.wire import Tensors

MOST_BYTES = 200_000  # in one message, which is under Linux's default for a socket


def labels_of(answer: Any) -> frozenset[str]:
    """What two versions must share to agree: a call's labels, or a ticket's first topic."""
    if isinstance(answer, CallPredictions):
        has_call_labels = bool(answer.call.columns)
        level = answer.call if has_call_labels else answer.utterances
        return frozenset(label for row in level.labels() for label in row)
    return frozenset([answer.topics[0].label])


def _reply(handler: Handler[Any, Any, Any], tensors: Tensors, live: frozenset[str]) -> bytes:
    try:
        ((item, tokens),) = handler.tokenize([handler.read(tensors)])
        (answer,) = handler.answer([item])
    except Exception:
        return pickle.dumps(("failed", None, 0))
    outcome = "same" if labels_of(answer) == live else "different"
    reply = pickle.dumps((outcome, answer, tokens))
    return reply if len(reply) <= MOST_BYTES else pickle.dumps((outcome, None, 0))


def main(network: Path) -> None:
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    Path("/proc/self/oom_score_adj").write_text("1000")  # the first to go if memory runs out
    kind = kind_of(Version(network).bundle)
    model = kind.model(kind.onnx_engine(threads=1))
    handler = CallsHandler(model) if kind.bundle.kind == "calls" else TicketsHandler(model)
    with socket.socket(fileno=sys.stdin.fileno()) as front:
        while message := front.recv(4 * MOST_BYTES):
            front.send(_reply(handler, *pickle.loads(message)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
