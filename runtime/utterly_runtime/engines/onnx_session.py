"""Runs a graph on the CPU with ONNX Runtime."""

import os
from pathlib import Path

import onnxruntime

from utterly_runtime.arrays import Arrays
from utterly_runtime.engines.machine import usable_cores
from utterly_runtime.errors import InputError

onnxruntime.disable_telemetry_events()  # for a program that imported it before Utterly


class Session:
    """A `RunGraph` that knows its tensors."""

    def __init__(self, session: onnxruntime.InferenceSession) -> None:
        self._session = session
        self._outputs = [output.name for output in session.get_outputs()]
        self.shapes = {  # -1 on each axis that varies
            tensor.name: tuple(size if isinstance(size, int) else -1 for size in tensor.shape)
            for tensor in session.get_inputs() + session.get_outputs()
        }

    def __call__(self, inputs: Arrays) -> Arrays:
        return dict(zip(self._outputs, self._session.run(self._outputs, dict(inputs)), strict=True))


def open_session(model: bytes | Path, threads: int | None = None) -> Session:
    """With no `threads`, ONNX Runtime takes one for each core that this process may use."""
    if threads is not None and threads < 1:
        raise InputError(f"the number of threads must be at least 1, not {threads}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or _default_threads()
    # Threads that spin on after a run take the cores from the tokenizer and the heads.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # A memory plan is kept for every shape ever seen, and nearly every batch has a new shape.
    options.enable_mem_pattern = False
    options.log_severity_level = 3  # errors only
    return Session(onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"]))


def _default_threads() -> int:
    """ONNX Runtime's own choice, 0, counts the machine's cores and overrides an affinity mask."""
    return 0 if usable_cores() == os.cpu_count() else usable_cores()
