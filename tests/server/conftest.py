import pytest

import utterly
from tests.bundles import random_call_bundle
from tests.server.gates import Gates
from tests.server.stock import Stock
from tests.servers import export_repository, metric, running_server
from tests.ticket_bundles import random_ticket_bundle
from utterly_client import Client


@pytest.fixture(scope="package")
def call_bundle(tmp_path_factory):
    return random_call_bundle(tmp_path_factory.mktemp("calls"), int8=True, probe=True)


@pytest.fixture(scope="package")
def next_call_bundle(tmp_path_factory):
    return random_call_bundle(tmp_path_factory.mktemp("calls"), seed=1)


@pytest.fixture(scope="package")
def ticket_bundle(tmp_path_factory):
    return random_ticket_bundle(tmp_path_factory.mktemp("tickets"), probe=True)


@pytest.fixture(scope="package")
def call_model(call_bundle):
    return utterly.load(call_bundle.path, "onnx")


@pytest.fixture(scope="package")
def ticket_model(ticket_bundle):
    return utterly.load(ticket_bundle.path, "onnx")


@pytest.fixture(scope="package")
def repository(tmp_path_factory, call_bundle, ticket_bundle):
    """The default limits and queue."""
    folder = tmp_path_factory.mktemp("repository")
    return export_repository(folder, [call_bundle, ticket_bundle], engine="onnx", threads=1)


@pytest.fixture(scope="package")
def gates(tmp_path_factory, repository):
    return Gates(repository, tmp_path_factory.mktemp("gates"))


@pytest.fixture(scope="package")
def server(repository, gates):
    with running_server(repository, verbose=True) as running:
        yield running


@pytest.fixture
def together(server, gates, stock):
    """Sends requests so that they wait in one queue. Gives their answers and the network's runs."""

    def send(model, requests):
        before = metric(server, "utterly_batch_tokens_count", model=model)
        answers = gates.together(server, stock, model, requests)
        runs = metric(server, "utterly_batch_tokens_count", model=model) - before
        return answers, runs - gates.instances(model)

    return send


@pytest.fixture
def client(server):
    with Client(server.grpc) as connected:
        yield connected


@pytest.fixture
def stock(server):
    with Stock(server.grpc) as connected:
        yield connected
