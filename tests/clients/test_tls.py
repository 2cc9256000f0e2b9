import os
import subprocess
import sys
from dataclasses import replace

import pytest

import utterly
from tests import servers
from tests.bundles import EXAMPLE_CALLS, random_calls
from tests.runtime.live.checks import assert_same_result
from utterly_client import AuthError, Client, ConnectError, InputError, Tls

(CALL,) = random_calls([3])
TOKEN = "open-sesame"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return servers.certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def strangers(tmp_path_factory):
    return servers.certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def mutual(files):
    return Tls(files.ca, files.client, files.client_key)


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, call_bundle, files):
    repository = tmp_path_factory.mktemp("repository")
    servers.export_repository(repository, [call_bundle], engine="onnx", threads=1)
    tls = utterly.ServerTls(files.server, files.server_key, files.ca)
    with servers.running_server(repository, tls=tls, token=TOKEN) as running:
        yield running.grpc


def analyze(url, tls, token=TOKEN, retries=0):
    with Client(url, tls=tls, token=token, retries=retries) as client:
        return client.analyze([CALL])[0]


def test_mutual_tls_with_a_token(guarded, mutual, call_model):
    assert_same_result(analyze(guarded, mutual), call_model.analyze([CALL])[0])


@pytest.mark.parametrize("token", [None, "another"])
def test_a_wrong_token_is_not_retried(guarded, mutual, token):
    with pytest.raises(AuthError, match="token"):
        analyze(guarded, mutual, token, retries=10**9)


def test_each_tls_mistake_names_its_cause(guarded, server, mutual, strangers):
    for url, tls, cause in [
        (guarded, None, "need TLS"),
        (guarded, Tls(mutual.ca), "client certificate"),
        (guarded, Tls(mutual.ca, strangers.client, strangers.client_key), "client certificate"),
        (guarded, replace(mutual, ca=strangers.ca), "not trusted"),
        (guarded, replace(mutual, ca=None), "not trusted"),
        (server.grpc, mutual, "does not use TLS"),
    ]:
        with pytest.raises(ConnectError, match=cause):
            analyze(url, tls)


def test_a_bad_file_is_named_before_connecting(no_server, mutual, strangers, tmp_path):
    for fields in [{"ca": tmp_path / "missing"}, {"ca": mutual.key}, {"key": strangers.client_key}]:
        with pytest.raises(InputError, match=str(*fields.values())):
            Client(no_server, tls=replace(mutual, **fields))
    with pytest.raises(InputError, match="both"):
        Tls(certificate=mutual.certificate)


def test_the_command_lines_flags(guarded, mutual, strangers):
    def replay(ca):
        flags = ["--tls-ca", ca, "--tls-cert", mutual.certificate, "--tls-key", mutual.key]
        command = [sys.executable, "-m", "utterly", "replay", EXAMPLE_CALLS, "--url", guarded]
        environment = os.environ | {"UTTERLY_TOKEN": TOKEN}
        environment.pop("GRPC_VERBOSITY", None)
        return subprocess.run(command + flags, env=environment, capture_output=True, text=True)

    assert "At the end" in replay(mutual.ca).stdout
    refused = replay(strangers.ca)
    assert refused.returncode == 1
    (line,) = refused.stderr.splitlines()
    assert "not trusted" in line
