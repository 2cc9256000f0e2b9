import socket
from types import SimpleNamespace

import pytest

import utterly
from tests.bundles import random_call_bundle
from tests.servers import export_repository, running_server
from tests.ticket_bundles import random_ticket_bundle
from utterly_client import Client, plans, requests


@pytest.fixture(scope="session")
def call_bundle(tmp_path_factory):
    return random_call_bundle(tmp_path_factory.mktemp("calls"))


@pytest.fixture(scope="session")
def ticket_bundle(tmp_path_factory):
    return random_ticket_bundle(tmp_path_factory.mktemp("tickets"))


@pytest.fixture(scope="session")
def call_model(call_bundle):
    return utterly.load(call_bundle.path, "onnx")


@pytest.fixture(scope="session")
def ticket_model(ticket_bundle):
    return utterly.load(ticket_bundle.path, "onnx")


@pytest.fixture(scope="package")
def server(tmp_path_factory, call_bundle, ticket_bundle):
    repository = tmp_path_factory.mktemp("repository")
    export_repository(repository, [call_bundle, ticket_bundle], engine="onnx", threads=1)
    with running_server(repository) as running:
        yield running


@pytest.fixture
def client(server):
    with Client(server.grpc) as connected:
        yield connected


@pytest.fixture
def pauses(monkeypatch):
    """The client's pauses, which are noted and not slept. Only they move its clock."""
    noted = []
    monkeypatch.setattr(plans, "sleep", noted.append)
    monkeypatch.setattr(requests, "time", SimpleNamespace(monotonic=lambda: sum(noted)))
    return noted


@pytest.fixture
def closed_port():
    """A port that is ours, and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


@pytest.fixture
def no_server(closed_port):
    return f"127.0.0.1:{closed_port.getsockname()[1]}"
