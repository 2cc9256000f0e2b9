"""The `onnx` and `tensorrt` repositories, end to end."""

import shutil

import pytest

from tests.bundles import random_calls
from tests.server.support import assert_same_routes, replace_native_backends, verify
from tests.servers import export_repository, metric, running_server
from tests.ticket_bundles import random_tickets
from utterly.cli import main
from utterly_client import Client
from utterly_runtime.errors import SetupError

BATCH_TOKENS = 1_024
EXPORTS = {
    "onnx": {"backend": "onnx"},
    "tensorrt": {"backend": "tensorrt"},
    "plugins": {"backend": "tensorrt", "plugins": True},
}


@pytest.fixture
def check(tmp_path, call_bundle, ticket_bundle, call_model, ticket_model):
    def export_and_serve(export, before_serving):
        bundles = [call_bundle, ticket_bundle]
        export_repository(tmp_path, bundles, batch_tokens=BATCH_TOKENS, **EXPORTS[export])
        before_serving(tmp_path)
        tolerance = 1e-4 if export == "onnx" else 5e-3
        calls = random_calls([1] * 70 + [400, 9], most_words=20)
        tickets = random_tickets([2] * 70 + [1, 1_300, 60])
        with running_server(tmp_path) as server, Client(server.grpc, in_flight=100) as client:
            for served, own in zip(client.analyze(calls), call_model.analyze(calls), strict=True):
                for theirs, ours in zip(
                    (served, *served.utterances), (own, *own.utterances), strict=True
                ):
                    assert dict(theirs.scores) == pytest.approx(dict(ours.scores), abs=tolerance)
            assert_same_routes(client.route(tickets), ticket_model.route(tickets), tolerance)
            assert verify(server, *bundles) == 0
            within_limits = metric(server, "utterly_batch_tokens_bucket", le=BATCH_TOKENS)
            assert within_limits == metric(server, "utterly_batch_tokens_count")

    return export_and_serve


@pytest.mark.parametrize("export", EXPORTS)
def test_with_a_python_model_running_the_same_graph(check, export):
    check(export, replace_native_backends)


needs_native = pytest.mark.skipif(
    not shutil.which("tritonserver"),
    reason="needs the ONNX Runtime and TensorRT back ends, which only NVIDIA's image has",
)


@needs_native
@pytest.mark.native_backends
def test_on_the_onnx_runtime_backend(check):
    check("onnx", lambda repository: None)


@needs_native
@pytest.mark.native_backends
@pytest.mark.tensorrt
@pytest.mark.gpu
@pytest.mark.parametrize("export", ["tensorrt", "plugins"])
def test_on_the_tensorrt_backend(check, export):
    pytest.importorskip("tensorrt", reason="needs standard TensorRT")

    def build_plans(repository):
        assert main(["build-plans", str(repository)]) == 0

    check(export, build_plans)


@pytest.mark.skipif(bool(shutil.which("tritonserver")), reason="this server has every back end")
def test_a_server_without_the_backend_says_so(tmp_path, call_bundle):
    export_repository(tmp_path, [call_bundle], backend="onnx")
    with (
        pytest.raises(SetupError, match="needs the onnxruntime back end"),
        running_server(tmp_path),
    ):
        pass
