import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

import utterly
from tests.bundles import CALL_LABELS, random_call_bundle
from tests.server.config_rules import faults_of
from tests.servers import export_repository
from tests.ticket_bundles import random_ticket_bundle
from utterly.cli import main
from utterly_export.repository.changes import locked
from utterly_export.repository.configs import config_text, read_config, shipped_model
from utterly_export.repository.options import ExportOptions, options_of
from utterly_runtime.errors import BundleError
from utterly_runtime.serving import locks
from utterly_runtime.serving.layout import (
    CONFIG,
    DEPLOYMENT,
    PLAN,
    histories,
    networks,
    versions_in,
)

PINNED = Path(__file__).parents[1] / "pinned"
FRONTS = ("calls", "calls_live", "tickets", "calls_front", "calls_live_front", "tickets_front")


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
        assert len([model for model in repository.iterdir() if model.is_dir()]) == 9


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
    for model in ("calls_front", "calls_live_front", networks(tmp_path)[0].deployment.network):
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


def settings_of(repository, name="calls"):
    queue = read_config(repository / f"{name}_front").dynamic_batching.default_queue_policy
    instances = read_config(repository / f"{name}_front").instance_group[0].count
    return options_of(histories(repository)[name][-1]), queue.max_queue_size, instances


def test_a_version_keeps_the_last_ones_settings(tmp_path, call_bundle, ticket_bundle):
    flags = "--backend onnx --precision int8 --threads 2 --batch-tokens 1024 --instances 3"
    limits = ["--max-queue=7", "--max-bytes=99"]
    assert export(tmp_path, call_bundle.path, *flags.split(), *limits) == 0
    first = settings_of(tmp_path)
    options = first[0]
    assert (options.backend, options.precision, options.threads) == ("onnx", "int8", 2)
    assert (options.batch_tokens, options.limits["bytes"], *first[1:]) == (1_024, 99, 7, 3)
    assert export(tmp_path, call_bundle.path) == export(tmp_path, ticket_bundle.path) == 0
    assert settings_of(tmp_path) == first
    assert settings_of(tmp_path, "tickets")[1:] == (512, 1)

    assert export(tmp_path, call_bundle.path, "--backend=python", "--max-tokens=5") == 0
    limits = options.limits | {"tokens": 5}
    moved = ExportOptions("python", "auto", 2, instances=3, max_queue=7, limits=limits)
    assert settings_of(tmp_path) == (moved, 7, 3)
    assert export(tmp_path, call_bundle.path, "--reset") == 0
    assert settings_of(tmp_path) == settings_of(tmp_path, "tickets")
    for _ in range(2):
        assert main(["rollback", str(tmp_path)]) == 0
    assert settings_of(tmp_path) == first


def test_keep_deletes_the_oldest(tmp_path, call_bundle):
    for _ in range(4):
        assert export(tmp_path, call_bundle.path, "--keep", 2) == 0
    assert [network.deployment.version for network in networks(tmp_path)] == [3, 4]
    assert sorted(path.name for path in (tmp_path / "calls_live_front").iterdir()) == [
        "3",
        "4",
        CONFIG,
    ]
    with pytest.raises(SystemExit):
        export(tmp_path, call_bundle.path, "--keep", 1)


def test_a_refused_export_changes_nothing(tmp_path, call_bundle, ticket_bundle, capsys):
    repository = export_repository(tmp_path / "models", [call_bundle])
    damaged = shutil.copytree(ticket_bundle.path, tmp_path / "damaged")
    (damaged / "model.onnx").write_bytes(b"cut short")
    fewer = random_call_bundle(tmp_path / "fewer", call_labels=CALL_LABELS[1:])
    foreign = tmp_path / "foreign"
    (foreign / "calls" / "1").mkdir(parents=True)
    before, entries = contents(tmp_path), set(tmp_path.rglob("*"))
    for target, *arguments, cause in [
        (repository, damaged, "damaged bundle"),
        (repository, call_bundle.path, "a --name of its own"),
        (repository, ticket_bundle.path, "--name=both", "one bundle"),
        *((repository, f"--name={name}", "small letters") for name in ("../up", "Sales", "")),
        *((repository, f"--name={name}", "could clash") for name in ("a_live", "utterly_gate")),
        (repository, "--name=tickets", "a model of tickets"),
        (repository, "--name=new", "--shadow", "no model 'new'"),
        (repository, tmp_path / "missing", "not a bundle"),
        (repository, "--plugins", "--backend tensorrt"),
        (repository, "--backend=onnx", "--batch-tokens=10", "at least"),
        (repository, "--backend=python", "--engine=torch", "--threads=2", "does not go with"),
        (foreign, "not exported by Utterly"),
        (damaged, "is a bundle"),
        (repository / "calls", "the folder above it"),
        (damaged / "model.onnx", "not a folder"),
    ]:
        assert export(target, call_bundle.path, *arguments) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line
    for arguments, cause in [
        ([], "only fill a new repository"),
        ([fewer.path], f"({CALL_LABELS[0]})"),
    ]:
        assert export(repository, *arguments) == 1
        assert cause in capsys.readouterr().err
    assert (contents(tmp_path), set(tmp_path.rglob("*"))) == (before, entries)
    assert export(repository, fewer.path, "--drop-labels") == 0


def test_a_version_that_was_edited_in_place_is_mended_by_the_next(tmp_path, call_bundle):
    export_repository(tmp_path, [call_bundle], backend="onnx")
    config = tmp_path / "calls_front" / "1" / "bundle" / "config.json"
    config.write_text(config.read_text().replace('"unknown": 0', '"unknown": 1'))
    with pytest.raises(BundleError, match="export again"):
        utterly.models(tmp_path)
    export_repository(tmp_path, [call_bundle])
    (model,) = utterly.models(tmp_path)
    assert [(own.version, own.backend) for own in model.versions] == [(2, "onnx")]


def test_an_older_repository_keeps_its_queue_and_a_refusal_leaves_its_layout(tmp_path, call_bundle):
    repository = shutil.copytree(PINNED / "repositories" / "python", tmp_path / "models")
    config = repository / "calls" / CONFIG
    config.write_text(config.read_text().replace("max_queue_size: 512", "max_queue_size: 7"))
    assert export(repository, call_bundle.path, "--plugins", "--drop-labels") == 1
    assert not list(repository.glob("*_front"))
    assert export(repository, call_bundle.path, "--drop-labels") == 0
    assert settings_of(repository)[1] == 7
    assert main(["rollback", str(repository)]) == 0
    assert settings_of(repository)[1] == 7


def test_exports_at_once_take_turns(tmp_path, call_bundle):
    with ThreadPoolExecutor() as pool:
        assert set(pool.map(lambda _: export(tmp_path, call_bundle.path), range(4))) == {0}
    for front in ("calls_front", "calls_live_front"):
        assert {path.name for path in (tmp_path / front).iterdir()} == {*"1234", CONFIG}


class Killed(BaseException):
    pass


@pytest.mark.parametrize("stop", [KeyboardInterrupt, Killed])
def test_an_export_that_is_stopped_at_any_rename_is_whole_or_absent(
    tmp_path, call_bundle, monkeypatch, stop
):
    first = export_repository(tmp_path / "first", [call_bundle])
    export_repository(first, [call_bundle])
    replace, outcomes = Path.replace, []

    def stopping(*paths):
        if (done := next(renames)) == len(outcomes) or (done > len(outcomes) and stop is Killed):
            raise stop
        return replace(*paths)

    while True:
        repository, renames = shutil.copytree(first, tmp_path / "parent" / "repo"), count()
        with monkeypatch.context() as patched, suppress(stop):
            patched.setattr(Path, "replace", stopping)
            export_repository(repository, [call_bundle], keep=2, max_queue=9)
            break
        for front in repository.glob("*_front"):
            assert (versions_in(front)[-1].network.path.parent / CONFIG).exists()
        if stop is Killed:
            with locked(repository):  # as the next export or server does
                pass
        assert faults_in(repository) == []
        versions = {tuple(v.path.name for v in versions_in(f)) for f in repository.glob("*_front")}
        numbers = tuple(str(network.deployment.version) for network in networks(repository))
        assert versions == {numbers}
        assert list(repository.parent.iterdir()) == [repository]
        outcomes.append((numbers, settings_of(repository)[1]))
        shutil.rmtree(repository)
    assert set(outcomes) == {(("1", "2"), 512), (("2", "3"), 9)}


def test_the_next_export_finishes_a_removal_that_was_killed(tmp_path, call_bundle, monkeypatch):
    repository, replace = export_repository(tmp_path / "models", [call_bundle]), Path.replace

    def killed_after_the_first_front(path, target):
        if path.name == "calls_live":
            raise Killed
        return replace(path, target)

    with monkeypatch.context() as patched, suppress(Killed):
        patched.setattr(Path, "replace", killed_after_the_first_front)
        utterly.remove(repository, "calls")
    assert (repository / "calls_live").exists()
    export_repository(repository, [call_bundle])
    assert [network.deployment.version for network in networks(repository)] == [1]
    assert faults_in(repository) == []


def test_keep_spares_a_version_that_a_server_still_answers_with(tmp_path, call_bundle, monkeypatch):
    monkeypatch.setattr("utterly_export.repository.changes._SECONDS_BEFORE_REMOVING", 0)
    export_repository(tmp_path, [call_bundle])
    with locks.use(networks(tmp_path)[0]):
        for _ in range(3):
            export_repository(tmp_path, [call_bundle], keep=2)
    assert [network.deployment.version for network in networks(tmp_path)] == [1, 3, 4]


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
        ("calls_front", lambda c: setattr(c, "name", "other"), "folder's"),
        ("calls_front", lambda c: setattr(c, "platform", "tensorrt_plan"), "no platform"),
        ("calls_front", lambda c: setattr(c, "max_batch_size", 0), "max_batch_size"),
        (
            "calls_front",
            lambda c: setattr(c.input[0], "allow_ragged_batch", False),
            "sharing a batch",
        ),
        ("calls_front", lambda c: c.dynamic_batching.default_queue_policy.Clear(), "no bound"),
        ("calls_front", lambda c: c.output[0].dims.append(0), "needs dims"),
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
