"""The front for whole calls."""

from utterly_runtime.serving.front import Front
from utterly_runtime.serving.handlers import CallsHandler


class CallsFront(Front):
    handler = CallsHandler
