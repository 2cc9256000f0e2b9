"""Holds a front model still, so that a test decides which requests wait and share a batch.

SIGSTOP would not do: the server takes a process that is silent for a second to be dead.
"""

from concurrent.futures import wait
from contextlib import contextmanager

from tests.servers import metric, wait_until
from utterly_export.repository.configs import read_config
from utterly_runtime.serving.layout import FRONTS

_GATED_MODEL = """

class TritonPythonModel(TritonPythonModel):
    def execute(self, requests):
        self.wait_at("closed")
        return super().execute(requests)

    def answer(self, items):
        self.wait_at("inside")
        return super().answer(items)

    def wait_at(self, name):
        import os, pathlib, time

        gate = pathlib.Path({gate!r}, name)
        if gate.exists():
            held = gate.with_name(f"held-{{os.getpid()}}")
            held.touch()
            while held.exists():
                time.sleep(0.01)
"""


class Gates:
    def __init__(self, repository, folder):
        """Adds a gate to each front model. `folder` must be outside the repository."""
        self._repository, self._folder = repository, folder
        for model in FRONTS["calls"] + FRONTS["tickets"]:
            (folder / model).mkdir()
            for file in repository.glob(f"{model}/*/model.py"):
                file.write_text(file.read_text() + _GATED_MODEL.format(gate=str(folder / model)))

    def instances(self, model):
        return read_config(self._repository / model).instance_group[0].count

    @contextmanager
    def closed(self, stock, model, request):
        """Each instance is kept busy with `request`, and what is sent meanwhile has to wait."""
        gate = self._folder / model
        (gate / "closed").touch()
        held = []
        try:
            for _ in range(self.instances(model)):
                held.append(stock.send(model, **request))
                wait_until(lambda: len(list(gate.glob("held-*"))) == len(held))
            (gate / "closed").unlink()
            yield
        finally:
            for file in gate.iterdir():
                file.unlink()
        for answer in held:
            answer.result()

    @contextmanager
    def under_way(self, stock, model, request):
        """Gives the answer to come of a request that has been admitted, and is held there."""
        gate = self._folder / model
        (gate / "inside").touch()
        try:
            answer = stock.send(model, **request)
            wait_until(lambda: any(gate.glob("held-*")))
            (gate / "inside").unlink()
            yield answer
        finally:
            for file in gate.iterdir():
                file.unlink()

    def together(self, server, stock, model, requests):
        """Queues requests, of which the first must be good. Gives their finished answers."""
        requests = list(requests)
        with self.closed(stock, model, requests[0]):
            answers = [stock.send(model, **tensors) for tensors in requests]
            pending = "nv_inference_pending_request_count"
            wait_until(lambda: metric(server, pending, model=model) == len(requests))
        wait(answers)
        return answers
