"""An integrator reads the label names from a served model's config, with NVIDIA's own client."""

import json
import shutil
import subprocess
from importlib.resources import files

import pytest
from tritonclient import grpc

import utterly
from tests.bundles import CALL_LABELS, UTTERANCE_LABELS, random_call_bundle, random_calls
from tests.server.stock import Stock, result_of, tensors_of
from tests.servers import export_repository, http, running_server, wait_until
from tests.ticket_bundles import TOPICS

USUAL = {"call_labels": list(CALL_LABELS), "utterance_labels": list(UTTERANCE_LABELS)}
AWKWARD = {
    "call_labels": ['say "hi"', "it's a\\b", "réclamation", "返金 💳", "a, b\n# c }"],
    "utterance_labels": [],
}


def names_in(client, model):
    parameters = client.get_model_config(model).config.parameters
    return {name: json.loads(value.string_value) for name, value in parameters.items()}


@pytest.fixture(scope="module")
def awkward_bundle(tmp_path_factory):
    labels = {level: tuple(names) for level, names in AWKWARD.items()}
    return random_call_bundle(tmp_path_factory.mktemp("awkward"), **labels)


def test_each_front_names_its_labels_in_the_order_of_its_scores(server, stock):
    with grpc.InferenceServerClient(server.grpc) as client:
        assert names_in(client, "calls") == names_in(client, "calls_live") == USUAL
        assert names_in(client, "tickets") == {"topics": list(TOPICS)}
    answer = stock.send("calls", ["summary"], **tensors_of(*random_calls([2])))
    summary = json.loads(answer.result().as_numpy("summary")[0, 0])
    assert {level: summary[level] for level in USUAL} == USUAL


def test_the_names_follow_a_new_version_and_a_rollback(tmp_path, call_bundle, awkward_bundle):
    repository = export_repository(tmp_path, [call_bundle], threads=1)
    request = tensors_of(*random_calls([2]))
    with running_server(repository) as server, Stock(server.grpc) as client:

        def serves(names):
            scores = result_of(client.send("calls", **request))["scores"]
            in_configs = [names_in(client, model) for model in ("calls", "calls_live")]
            return in_configs == [names, names] and list(scores) == names["call_labels"]

        export_repository(repository, [awkward_bundle], drop_labels=True)
        wait_until(lambda: serves(AWKWARD))
        over_http = json.loads(http(server.http, "/v2/models/calls/config"))["parameters"]
        assert json.loads(over_http["call_labels"]["string_value"]) == AWKWARD["call_labels"]
        utterly.rollback(repository)
        wait_until(lambda: serves(USUAL))


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not installed")
def test_the_packaged_proto_is_enough_to_ask_for_them(server):
    folder = files("utterly_client")
    command = ["grpcurl", "-plaintext", "-import-path", str(folder), "-proto", "inference.proto"]
    command += [
        "-d",
        '{"name": "tickets"}',
        server.grpc,
        "inference.GRPCInferenceService/ModelConfig",
    ]
    parameters = json.loads(subprocess.check_output(command))["config"]["parameters"]
    assert json.loads(parameters["topics"]["stringValue"]) == list(TOPICS)
