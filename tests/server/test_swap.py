"""Exports into a repository while the real server is serving it."""

import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest

import utterly
from tests.bundles import random_call_bundle, random_calls
from tests.server.stock import Stock, result_of, tensors_of
from tests.server.support import replace_native_backends, verify
from tests.servers import export_repository, http, running_server, wait_until
from utterly_runtime.serving.layout import GRAPH, networks

(CALL,) = random_calls([6])
OTHER_ENGINE = """
import utterly
TritonPythonModel.open_engine = lambda *_, **__: utterly.load({path!r}, "onnx").engine
"""


@contextmanager
def load_on(server, scores_by_version):
    """Counts answers by model and version. An error, or another version's scores, fails."""
    seen, stop = Counter(), Event()

    def keep_sending(model, **state):
        with Stock(server.grpc) as stock:
            while not stop.wait(0.02):
                for answer in [stock.send(model, **state, **tensors_of(CALL)) for _ in range(3)]:
                    version = result_of(answer)["model"]
                    expected = pytest.approx(scores_by_version[version], abs=1e-4)
                    assert result_of(answer)["scores"] == expected
                    seen[model, version] += 1

    def answered_by(version):
        for sender in senders:
            assert not sender.done(), sender.exception()
        if is_so := min(seen["calls", version], seen["calls_live", version]) >= 15:
            seen.clear()
        return is_so

    with ThreadPoolExecutor() as pool:
        senders = [
            pool.submit(keep_sending, "calls"),
            pool.submit(keep_sending, "calls_live", state=[""]),
        ]
        try:
            yield answered_by
        finally:
            stop.set()
    for sender in senders:
        sender.result()


def test_swaps_under_load_lose_no_request(tmp_path, call_bundle, next_call_bundle):
    first, second = (
        dict(utterly.load(bundle.path, "onnx").analyze([CALL])[0].scores)
        for bundle in (call_bundle, next_call_bundle)
    )
    assert first != pytest.approx(second, abs=1e-2)
    repository = export_repository(tmp_path / "models", [call_bundle], threads=1)
    with running_server(repository) as server:
        with load_on(server, {call_bundle.id: first, next_call_bundle.id: second}) as answered_by:
            wait_until(lambda: answered_by(call_bundle.id))
            export_repository(repository, [next_call_bundle])
            wait_until(lambda: answered_by(next_call_bundle.id))
            # This one also changes the fronts' configs.
            export_repository(repository, [call_bundle], max_queue=99, keep=2)
            wait_until(lambda: answered_by(call_bundle.id))
        assert verify(server, call_bundle) == 0
        assert verify(server, next_call_bundle) == 1


@pytest.mark.parametrize("backend", ["python", "onnx"])
def test_a_version_that_fails_its_probe_never_takes_over(tmp_path, call_bundle, backend):
    """Its graph is another model's, as a faulty plan or engine would have it."""
    new = random_call_bundle(tmp_path / "new", seed=1, probe=True)
    repository = export_repository(tmp_path / "models", [call_bundle], threads=1)
    damaged = shutil.copytree(repository, tmp_path / "damaged")
    network = networks(export_repository(damaged, [new], backend=backend))[-1].path
    if backend == "python":
        with (network / "model.py").open("a") as model:
            model.write(OTHER_ENGINE.format(path=str(call_bundle.path)))
    else:
        other = export_repository(tmp_path / "other", [call_bundle], backend=backend)
        shutil.copyfile(networks(other)[0].path / GRAPH, network / GRAPH)
        replace_native_backends(damaged)
    with running_server(repository) as server:
        for part in (network.parent, *damaged.glob("*_front/2")):
            part.rename(repository / part.relative_to(damaged))
        wait_until(lambda: "on its probe" in server.log)
        assert verify(server, call_bundle) == 0
        assert verify(server, new) == 1
        assert http(server.http, "/v2/health/ready") == ""
        assert server.restarts == 0
        server.process.kill()  # a stop would wait for the front, which waits for its network
