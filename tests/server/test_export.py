import json
import shutil
import subprocess
import sys

import pytest

from tests.server.config_rules import faults_of
from tests.servers import export_repository
from tests.ticket_bundles import random_ticket_bundle
from utterly.cli import main
from utterly_export.repository.configs import config_text, read_config, shipped_model
from utterly_runtime.serving.layout import CONFIG, DEPLOYMENT, PLAN, networks

FRONTS = ("calls", "calls_live", "tickets")


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def faults_in(repository):
    models = (model for model in repository.iterdir() if model.is_dir())
    return [f"{model.name}: {fault}" for model in models for fault in faults_of(model)]


def export(repository, *arguments):
    return main(["export", "-o", str(repository), *map(str, arguments)])


def test_only_the_networks_differ_between_backends(tmp_path, call_bundle, ticket_bundle):
    for backend, native in {
        "python": "python",
        "onnx": "onnxruntime",
        "tensorrt": "tensorrt",
    }.items():
        repository = tmp_path / backend
        assert export(repository, call_bundle.path, ticket_bundle.path, "--backend", backend) == 0
        for front in FRONTS:
            config = read_config(repository / front)
            config.ClearField("parameters")  # the label names
            assert config == read_config(shipped_model(front))
        configs = [read_config(network.path.parent) for network in networks(repository)]
        assert [config.backend for config in configs] == [native, native]
        assert all(config.model_warmup and config.max_batch_size == 0 for config in configs)
        assert len([model for model in repository.iterdir() if model.is_dir()]) == 5


@pytest.mark.parametrize(
    "flags",
    [
        "--backend python",
        "--backend python --engine onnx-int8 --threads 1 --instances 3 --max-queue 7",
        "--backend onnx",
        "--backend onnx --precision fp16 --batch-tokens 2048",
        "--backend onnx --precision int8 --threads 2",
        "--backend tensorrt --instances 2",
        "--backend tensorrt --plugins",
    ],
)
def test_every_config_keeps_the_servers_rules(tmp_path, call_bundle, ticket_bundle, flags):
    bundles = [call_bundle] if "int8" in flags else [call_bundle, ticket_bundle]
    assert export(tmp_path, *(bundle.path for bundle in bundles), *flags.split()) == 0
    assert faults_in(tmp_path) == []


def test_a_graphs_batch_limits_are_stored_under_the_key_budget(tmp_path, call_bundle):
    export_repository(tmp_path, [call_bundle], backend="onnx", batch_tokens=1_024)
    for model in ("calls", "calls_live", networks(tmp_path)[0].deployment.network):
        graph = json.loads((tmp_path / model / "1" / DEPLOYMENT).read_text())["graph"]
        assert graph["budget"] == {"tokens": 1_024, "sequences": 64}
        assert "batch_limits" not in graph


@pytest.mark.parametrize("inputs", ["text", "features"])
@pytest.mark.parametrize("backend", ["python", "onnx", "tensorrt"])
def test_a_ticket_model_with_one_branch(tmp_path, inputs, backend):
    bundle = random_ticket_bundle(tmp_path / "bundle", inputs=inputs)
    (network,) = networks(export_repository(tmp_path / "models", [bundle], backend=backend))
    names = {tensor.name for tensor in read_config(network.path.parent).input}
    assert ("vectors" in names) == (inputs == "text" or backend == "python")
    assert faults_in(tmp_path / "models") == []


def test_without_a_gpu_it_prints_the_command_that_builds_plans(tmp_path, call_bundle, capsys):
    repository = tmp_path / "my models"
    assert export(repository, call_bundle.path, "--backend", "tensorrt") == 0
    has_plan = (networks(repository)[0].path / PLAN).exists()
    assert (f"utterly build-plans '{repository}'" in capsys.readouterr().out) != has_plan


def test_exporting_again_only_adds(tmp_path, call_bundle, next_call_bundle, ticket_bundle):
    export_repository(tmp_path, [call_bundle, ticket_bundle])
    before = contents(tmp_path)
    export_repository(tmp_path, [next_call_bundle], backend="onnx")
    assert before.items() < contents(tmp_path).items()
    found = [
        (n.deployment.kind, n.deployment.version, n.bundle.fingerprint) for n in networks(tmp_path)
    ]
    assert found == [
        ("calls", 1, call_bundle.fingerprint),
        ("calls", 2, next_call_bundle.fingerprint),
        ("tickets", 1, ticket_bundle.fingerprint),
    ]


def test_a_model_changes_its_backend_only_when_asked(tmp_path, call_bundle, ticket_bundle, capsys):
    export_repository(tmp_path, [call_bundle], backend="onnx")
    assert export(tmp_path, call_bundle.path) == 1
    assert "give --backend onnx" in capsys.readouterr().err
    assert export(tmp_path, ticket_bundle.path) == 0
    assert export(tmp_path, call_bundle.path, "--backend", "python") == 0
    assert export(tmp_path, call_bundle.path) == 0
    assert [n.deployment.backend for n in networks(tmp_path)] == ["onnx", *["python"] * 3]


def test_keep_deletes_the_oldest(tmp_path, call_bundle):
    for _ in range(4):
        assert export(tmp_path, call_bundle.path, "--keep", 2) == 0
    assert [network.deployment.version for network in networks(tmp_path)] == [3, 4]
    assert sorted(path.name for path in (tmp_path / "calls_live").iterdir()) == ["3", "4", CONFIG]
    with pytest.raises(SystemExit):
        export(tmp_path, call_bundle.path, "--keep", 1)


def test_a_refused_export_changes_nothing(tmp_path, call_bundle, ticket_bundle, capsys):
    repository = export_repository(tmp_path / "models", [call_bundle])
    damaged = shutil.copytree(ticket_bundle.path, tmp_path / "damaged")
    (damaged / "model.onnx").write_bytes(b"cut short")
    foreign = tmp_path / "foreign"
    (foreign / "calls" / "1").mkdir(parents=True)
    before, entries = contents(tmp_path), set(tmp_path.rglob("*"))
    for target, *arguments, cause in [
        (repository, damaged, "damaged bundle"),
        (repository, call_bundle.path, "one of each kind"),
        (repository, tmp_path / "missing", "not a bundle"),
        (repository, "--plugins", "--backend tensorrt"),
        (repository, "--backend=onnx", "--batch-tokens=10", "at least"),
        (repository, "--backend=python", "--engine=torch", "--threads=2", "does not go with"),
        (foreign, "not exported by Utterly"),
        (damaged, "is a bundle"),
        (damaged / "model.onnx", "not a folder"),
    ]:
        assert export(target, call_bundle.path, *arguments) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line
        assert (contents(tmp_path), set(tmp_path.rglob("*"))) == (before, entries)


def test_it_imports_no_torch(tmp_path, call_bundle, ticket_bundle):
    program = "import sys, utterly.cli as c; sys.exit(c.main() or 'torch' in sys.modules)"
    arguments = [
        "export",
        call_bundle.path,
        ticket_bundle.path,
        "-o",
        tmp_path,
        "--backend=tensorrt",
    ]
    assert subprocess.run([sys.executable, "-c", program, *arguments]).returncode == 0


@pytest.mark.parametrize(
    ("model", "spoil", "cause"),
    [
        ("calls", lambda c: setattr(c, "name", "other"), "folder's"),
        ("calls", lambda c: setattr(c, "platform", "tensorrt_plan"), "no platform"),
        ("calls", lambda c: setattr(c, "max_batch_size", 0), "max_batch_size"),
        ("calls", lambda c: setattr(c.input[0], "allow_ragged_batch", False), "sharing a batch"),
        ("calls", lambda c: c.dynamic_batching.default_queue_policy.Clear(), "no bound"),
        ("calls", lambda c: c.output[0].dims.append(0), "needs dims"),
        ("*_network_*", lambda c: setattr(c.input[0], "data_type", "TYPE_INT64"), "must be int32"),
        (
            "*_network_*",
            lambda c: setattr(c.instance_group[0], "kind", "KIND_CPU"),
            "GPU instances",
        ),
        (
            "*_network_*",
            lambda c: c.model_warmup[0].inputs["tokens"].dims.append(1),
            "another shape",
        ),
        ("*_network_*", lambda c: c.model_warmup[0].inputs.pop("tokens"), "not the model's"),
    ],
)
def test_the_rules_find_what_the_parser_passes(tmp_path, call_bundle, model, spoil, cause):
    (folder,) = export_repository(tmp_path, [call_bundle], backend="tensorrt").glob(model)
    config = read_config(folder)
    spoil(config)
    (folder / CONFIG).write_text(config_text(config))
    assert cause in next(faults_of(folder))
