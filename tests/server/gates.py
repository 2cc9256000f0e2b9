"""Holds a front model still, so that a test decides which requests wait and share a batch.

SIGSTOP would not do: the server takes a process that is silent for a second to be dead.
"""

from concurrent.futures import wait
from contextlib import contextmanager

from tests.servers import metric, wait_until
from utterly_export.repository.configs import read_config
from utterly_runtime.wire import front_name

_GATED_MODEL = """

class TritonPythonModel(TritonPythonModel):
    def execute(self, requests):
        self.wait_at("closed")
        return super().execute(requests)

    def answer_together(self, opened, batch, responses):
        self.wait_at("inside")
        if any(b"poison" in b"".join(request.tensors["text"]) for request in batch.values()):
            raise ValueError("poison")
        return super().answer_together(opened, batch, responses)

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
        for model in ("calls", "calls_live", "tickets"):
            (folder / model).mkdir()
            for file in repository.glob(f"{front_name(model)}/*/model.py"):
                file.write_text(file.read_text() + _GATED_MODEL.format(gate=str(folder / model)))

    def instances(self, model):
        return read_config(self._repository / front_name(model)).instance_group[0].count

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
        """Queues requests in order, of which the first must be good. Gives their answers."""
        requests = list(requests)
        with self.closed(stock, model, requests[0]):
            answers = []

            def have_arrived():
                pending = "nv_inference_pending_request_count"
                refused = sum(answer.done() for answer in answers)  # by the gate
                return metric(server, pending, model=front_name(model)) + refused == len(answers)

            for tensors in requests:
                answers.append(stock.send(model, **tensors))
                wait_until(have_arrived)
        wait(answers)
        return answers
