"""Live calls: a state and new utterances in, the next state and label names out."""

from utterly_runtime.serving.live import LiveFront


class TritonPythonModel(LiveFront):
    pass
