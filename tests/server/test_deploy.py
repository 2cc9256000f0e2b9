"""No Docker daemon or cluster is needed: the files are linted, and their commands are run."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.server.commands import FREE_PORTS, serving
from tests.server.support import verify
from tests.servers import http, require_server
from utterly.cli import main
from utterly_runtime.serving.layout import networks

yaml = pytest.importorskip("yaml")
kubernetes_validate = pytest.importorskip("kubernetes_validate")

DEPLOY = Path(__file__).parents[2] / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
# start.sh finds `utterly` on PATH, as it does in the image.
WITH_UTTERLY = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def load(name):
    return yaml.safe_load((DEPLOY / name).read_text())


RESOURCES = [load(f"kubernetes/{n}") for n in load("kubernetes/kustomization.yaml")["resources"]]
POD = load("kubernetes/deployment.yaml")["spec"]["template"]
(CONTAINER,) = POD["spec"]["containers"]


def output_of(program, *arguments):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    done = subprocess.run([program, *arguments], capture_output=True, text=True, cwd=DEPLOY)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("resource", RESOURCES, ids=lambda resource: resource["kind"])
def test_each_manifest_fits_the_kubernetes_schema(resource):
    assert kubernetes_validate.validate(resource, "1.32", strict=True) == "1.32"
    if selector := resource["spec"].get("selector"):
        assert selector.get("matchLabels", selector) == POD["metadata"]["labels"]


def test_kustomize_builds_them():
    built = list(yaml.safe_load_all(output_of("kustomize", "build", "kubernetes")))
    assert len(built) == len(list((DEPLOY / "kubernetes").glob("*.yaml"))) - 1


def test_compose_takes_its_file(monkeypatch):
    monkeypatch.setenv("UTTERLY_TOKEN", "a-token")
    config = json.loads(output_of("docker-compose", "config", "--format=json"))
    build = config["services"]["utterly"]["build"]
    assert Path(build["context"], build["dockerfile"]) == DEPLOY / "Dockerfile"


@pytest.mark.parametrize(
    ("linter", "file"), [("hadolint", "Dockerfile"), ("shellcheck", "start.sh")]
)
def test_linters_find_nothing(linter, file):
    assert output_of(linter, file) == ""


def test_the_build_context_holds_all_that_the_wheel_needs():
    project = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    kept = re.findall(r"^!(.+)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.M)
    for path in (*wheel["packages"], *wheel["force-include"], project["project"]["readme"]):
        assert any(Path(path).is_relative_to(folder) for folder in kept), path


def test_the_image_builds_its_plans_before_it_serves(tmp_path, call_bundle):
    flags = shlex.split(re.search(r'^ARG EXPORT_FLAGS="(.*)"', DOCKERFILE, re.M)[1])
    assert main(["export", "-o", str(tmp_path), *flags, str(call_bundle.path)]) == 0
    if (networks(tmp_path)[0].path / "model.plan").exists():
        pytest.skip("this machine can build plans")
    command = ["sh", DEPLOY / "start.sh", tmp_path]
    done = subprocess.run(command, env=os.environ | WITH_UTTERLY, capture_output=True, text=True)
    assert done.returncode == 1
    assert "building plans needs" in done.stderr


def test_a_pods_command_serves_its_probes_and_the_autoscalers_series(repository, call_bundle):
    require_server()
    program, models, host, _metrics_host, *flags = CONTAINER["args"]
    assert [program, models, host] == json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.M)[1])
    command = ["sh", DEPLOY / "start.sh", repository, *flags, *FREE_PORTS]
    with serving(command, WITH_UTTERLY) as server:
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            assert http(server.http, CONTAINER[probe]["httpGet"]["path"]) == ""
        assert verify(server, call_bundle) == 0
        metrics = http(server.metrics, "/metrics")

    (rule,) = load("prometheus-adapter.yaml")["rules"]["custom"]
    (scaled_by,) = load("kubernetes/autoscaler.yaml")["spec"]["metrics"]
    assert scaled_by["pods"]["metric"]["name"] == rule["name"]["as"]
    series = set(re.findall(r"nv_\w+", rule["metricsQuery"]))
    assert len(series) == 2
    for name in series:
        assert re.search(rf'^{name}{{model="calls_live_front".*}} [1-9]', metrics, re.M)
