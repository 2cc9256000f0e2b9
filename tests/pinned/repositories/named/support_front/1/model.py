"""Whole calls: raw text in, label names out."""

from utterly_runtime.serving.calls import CallsFront


class TritonPythonModel(CallsFront):
    pass
