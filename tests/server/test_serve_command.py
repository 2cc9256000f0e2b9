import signal
import socket
import tempfile
import time
from pathlib import Path
from urllib.error import HTTPError

import pytest

from tests.server.commands import FREE_PORTS, UTTERLY, processes_naming, serving
from tests.server.stock import Stock
from tests.server.support import verify
from tests.servers import (
    certificates,
    export_repository,
    http,
    require_server,
    running_server,
    wait_until,
)
from utterly import Client
from utterly.cli import main
from utterly.server import ServerOptions, supervisor
from utterly.server.installation import Installation
from utterly.server.log import first_error
from utterly_runtime.serving.layout import networks


@pytest.fixture
def tickets_only(tmp_path, ticket_bundle):
    """The repository with the fewest processes."""
    return export_repository(tmp_path / "models", [ticket_bundle], threads=1)


def shared_memory_of(repository):
    names = {word for words in processes_naming(str(repository)).values() for word in words}
    regions = [region for region in Path("/dev/shm").iterdir() if region.name in names]
    assert regions
    return regions


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_leaves_nothing_behind(tickets_only, stop):
    with (
        serving([*UTTERLY, "serve", tickets_only, *FREE_PORTS]) as server,
        Stock(server.grpc) as open_,
    ):
        assert {a.split(":")[0] for a in (server.grpc, server.http, server.metrics)} == {
            "127.0.0.1"
        }
        regions = shared_memory_of(tickets_only)
        scratch = Path(tempfile.gettempdir(), regions[0].name.rpartition("_")[0])
        assert scratch.is_dir()
        if stop == signal.SIGKILL:
            open_.start_stream(lambda result, error: None)  # which blocks Triton Server's exit
        server.launcher.send_signal(stop)
        status = server.launcher.wait(120)
        assert "Traceback" not in server.errors()
        if stop == signal.SIGKILL:
            wait_until(lambda: not processes_naming(scratch.name))
        else:
            assert status == 0
    assert not processes_naming(scratch.name)
    assert not any(left.exists() for left in (scratch, *regions))


def test_it_gives_up_on_a_crash_loop(tickets_only, monkeypatch):
    monkeypatch.setattr(supervisor, "_MOST_EARLY_FAULTS", 2)
    with running_server(tickets_only) as server:
        regions = shared_memory_of(tickets_only)
        (tickets_only / "utterly_gate" / "1" / "model.py").write_text("raise SystemError")
        server.process.kill()
        assert "failed 2 times in a row" in server.wait_for_fault()
        assert not processes_naming(str(tickets_only))
        assert not any(region.exists() for region in regions)


def test_what_never_loaded_takes_no_request_and_keeps_no_server_down(tickets_only, ticket_bundle):
    """This server lacks the back end of version 2, and of a new model."""
    with running_server(tickets_only) as server, Client(server.grpc, retries=20) as client:
        for name in ("tickets", "new"):
            export_repository(tickets_only, [ticket_bundle], name=name, backend="onnx")
        export_repository(tickets_only, [ticket_bundle], backend="python", candidate=0.0)
        wait_until(lambda: processes_naming(f"{tickets_only}/tickets_front/3/"))
        time.sleep(3)  # for longer than it takes to load
        assert [own.version for own in client.pinned("tickets").models()[-1].versions] == [1]
        server.process.kill()
        wait_until(lambda: "Rolled back version 2 of tickets" in server.log)
        assert client.route([{"text": "hello"}])[0].model == ticket_bundle.id
        assert len(networks(tickets_only)) == 4


def test_beyond_loopback_it_needs_to_know_its_callers(tickets_only, capsys):
    assert "--allow-anonymous" in refusal(capsys, tickets_only, "--host=0.0.0.0")
    assert "--host" in refusal(capsys, tickets_only, "--server-flag=--http-address=0.0.0.0")
    for admitted in ({"token": "open-sesame"}, {"allow_anonymous": True}):
        addresses = ServerOptions(host="0.0.0.0", **admitted).claim_addresses(may_expose_http=True)
        assert [host for host, _ in addresses] == ["0.0.0.0", "0.0.0.0", "127.0.0.1"]


@pytest.mark.parametrize(("release", "host"), [(None, 1), ("2.56.0", 1), ("2.71.0", 2)])
def test_an_old_release_keeps_its_http_port_on_loopback(tmp_path, release, host):
    if release:
        (tmp_path / "TRITON_VERSION").write_text(f"{release}\n")
    installed = Installation(tmp_path / "bin" / "tritonserver", tmp_path, {})
    addresses = ServerOptions(host="127.0.0.2").claim_addresses(installed.may_expose_http)
    assert addresses.http[0] == f"127.0.0.{host}"


def test_a_path_is_never_read_by_a_shell(tmp_path, ticket_bundle):
    scratch = tmp_path / "my scratch"
    scratch.mkdir()
    repository = export_repository(tmp_path / "Zoë's $HOME (2)", [ticket_bundle], threads=1)
    command = [*UTTERLY, "serve", repository, "--poll-seconds=1", *FREE_PORTS]
    with serving(command, {"TMPDIR": str(scratch)}) as server:
        assert verify(server, ticket_bundle) == 0
        export_repository(repository, [ticket_bundle], threads=1)
        wait_until(lambda: '"2"' in http(server.http, "/v2/models/tickets_front"))
    assert len(networks(repository)) == 2


def test_tls_and_a_token_close_all_but_the_probes(
    tmp_path, tickets_only, ticket_bundle, monkeypatch
):
    files = certificates(tmp_path)
    monkeypatch.setenv("UTTERLY_TOKEN", "open-sesame")
    tls = ["--tls-cert", files.server, "--tls-key", files.server_key, "--tls-client-ca", files.ca]
    trust = ["--tls-ca", files.ca]
    identity = ["--tls-cert", files.client, "--tls-key", files.client_key]
    with serving([*UTTERLY, "serve", tickets_only, "--verbose", *tls, *FREE_PORTS]) as server:
        assert verify(server, ticket_bundle, flags=trust + identity) == 0
        assert verify(server, ticket_bundle, flags=trust) == 1
        monkeypatch.delenv("UTTERLY_TOKEN")
        assert verify(server, ticket_bundle, flags=trust + identity) == 1
        assert http(server.http, "/v2/health/ready") == ""
        with pytest.raises(HTTPError, match="403"):
            http(server.http, "/v2/models/tickets/infer", b"{}")
        assert "open-sesame" not in server.errors()
        assert not processes_naming("open-sesame")


def refusal(capsys, *arguments):
    require_server()
    assert main(["serve", *FREE_PORTS, *map(str, arguments)]) == 1
    return capsys.readouterr().err.splitlines()[-1]


def test_mistakes_are_named(tmp_path, tickets_only, ticket_bundle, capsys):
    assert "not a model repository" in refusal(capsys, tmp_path / "missing")
    assert "utterly export" in refusal(capsys, ticket_bundle.path)
    assert "--tls-key" in refusal(capsys, tickets_only, "--tls-cert", "cert.pem")
    no_pem = ticket_bundle.path / "config.json"
    assert "not a PEM" in refusal(capsys, tickets_only, "--tls-cert", no_pem, "--tls-key", no_pem)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "--http-port" in refusal(capsys, tickets_only, "--http-port", port)


def test_a_model_that_dies_while_loading_does_not_hang_the_start(tickets_only, capsys):
    (tickets_only / "tickets_front" / "1" / "model.py").write_text("import os; os._exit(1)")
    assert "did not start" in refusal(capsys, tickets_only)
    assert not processes_naming(str(tickets_only))


def test_the_want_of_a_gpu_is_never_given_as_the_cause():
    errors = ("CudaDriverHelper has not been initialized.", "DCGM unable to start", "no model.py")
    log = "".join(f'E0102 03:04:05.678901 42 server.cc:243] "{error}"\n' for error in errors)
    assert first_error(log) == "no model.py"


def test_a_damaged_bundle_is_named(tickets_only, capsys):
    graph = networks(tickets_only)[0].path / "bundle" / "model.onnx"
    graph.write_bytes(b"cut short")
    assert f"damaged bundle: {graph}" in refusal(capsys, tickets_only)
    assert not processes_naming(str(tickets_only))
