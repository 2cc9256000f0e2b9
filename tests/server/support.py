import shutil
from pathlib import Path

import pytest

from tests.runtime.live.checks import assert_same_result
from utterly.cli import main
from utterly_export.repository.configs import config_text, read_config
from utterly_runtime.serving.layout import CONFIG, networks


def assert_same_routes(got, expected, tolerance=1e-4):
    for served, own in zip(got, expected, strict=True):
        assert (served.id, served.text) == (own.id, own.text)
        scores = {topic.label: topic.score for topic in own.topics}
        assert {t.label: t.score for t in served.topics} == pytest.approx(scores, abs=tolerance)


def assert_same_results(got, expected, precision="fp32"):
    for served, own in zip(got, expected, strict=True):
        assert served.id == own.id
        assert_same_result(served, own, precision)


def verify(server, *bundles, flags=()):
    models = [word for bundle in bundles for word in ("--model", str(bundle.path))]
    return main(["verify", "--url", server.grpc, *models, *map(str, flags)])


def replace_native_backends(repository):
    """Keeps each network's name, tensors, warm-up and graph."""
    for network in networks(repository):
        config = read_config(network.path.parent)
        config.backend = "python"
        config.instance_group[0].kind = config.instance_group[0].KIND_CPU
        config.instance_group[0].count = 1
        (network.path.parent / CONFIG).write_text(config_text(config))
        shutil.copyfile(Path(__file__).with_name("graph_model.py"), network.path / "model.py")
