import json
import shutil
import socket
from pathlib import Path

import fsspec
import pytest

import utterly
from tests.ticket_bundles import random_ticket_bundle
from utterly.cli import main
from utterly.reading import bundles_in
from utterly_runtime.bundle import ONNX_FP32, Bundle
from utterly_runtime.errors import BundleError

CALLS = Bundle(Path(__file__).parents[1] / "pinned" / "calls-format-3")


@pytest.fixture(autouse=True)
def no_network(tmp_path, monkeypatch):
    monkeypatch.setenv("UTTERLY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("a network request"))


@pytest.fixture
def store():
    memory = fsspec.filesystem("memory")
    memory.put(str(CALLS.path), "/models/support", recursive=True)
    yield memory
    memory.rm("/models", recursive=True)


def test_a_url_is_fetched_once_and_again_when_its_model_changes(store, tmp_path):
    url = "memory://models/support"
    assert utterly.load(url).bundle.id == CALLS.id
    store.rm(f"/models/support/{ONNX_FP32}")
    assert [bundle.id for bundle in bundles_in([f"{url}/"])] == [CALLS.id]
    assert (tmp_path / "cache" / "bundles").stat().st_mode & 0o077 == 0

    other = random_ticket_bundle(tmp_path / "other")
    store.pipe({f"/models/support/{file.name}": file.read_bytes() for file in other.path.iterdir()})
    assert utterly.load(url).bundle.id == other.id


def test_a_half_uploaded_bundle_is_refused_and_not_remembered(store):
    store.pipe(f"/models/support/{ONNX_FP32}", b"half")
    with pytest.raises(BundleError, match=r"memory://models/support .*model\.onnx: its checksum"):
        utterly.load("memory://models/support")
    store.pipe(f"/models/support/{ONNX_FP32}", CALLS.read(ONNX_FP32))
    assert utterly.load("memory://models/support").bundle.id == CALLS.id


def test_eval_takes_a_chained_url_and_names_the_model_by_it(tmp_path, capsys):
    bundle = random_ticket_bundle(tmp_path / "router")
    archive = shutil.make_archive(tmp_path / "models", "zip", tmp_path, bundle.path.name)
    (data := tmp_path / "test.csv").write_text("text,age,plan,label\nmy bill,3,pro,billing\n")
    for model in (f"file://{bundle.path}", f"zip://router::file://{archive}"):
        assert main(["eval", str(data), "--json", "--model", model]) == 0
    direct, zipped = map(json.loads, capsys.readouterr().out.splitlines())
    assert direct == zipped | {"model": "router"}


@pytest.mark.parametrize(("url", "inside"), [("acme/support", ""), ("acme/support@v2/de", "de")])
def test_a_model_on_the_hub_opens_from_the_hubs_own_cache(tmp_path, monkeypatch, url, inside):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    cached, commit = tmp_path / "models--acme--support", "a" * 40
    blobs = shutil.copytree(CALLS.path, cached / "blobs")
    (snapshot := cached / "snapshots" / commit / inside).mkdir(parents=True)
    for name in ("config.json", *CALLS.files):
        (snapshot / name).symlink_to(blobs / name)
    (cached / "refs").mkdir()
    (cached / "refs" / ("v2" if inside else "main")).write_text(commit)
    assert utterly.load(f"hf://{url}").bundle.id == CALLS.id
    assert inside or utterly.load(url).bundle.id == CALLS.id
    with pytest.raises(
        BundleError, match=r"no folder acme/other, and cannot fetch .*hf://acme/other"
    ):
        utterly.load("acme/other")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("tests/suport", "tests/suport is not a bundle"),
        ("suport", "suport is not a bundle"),
        ("hf://support", "hf://OWNER/NAME"),
        ("s4://bucket/model", "Protocol not known: s4"),
        ("memory://ann:hunter2@none/model?key=hunter2", "the bundle memory://none/model "),
    ],
)
def test_a_mistake_is_named_with_no_request_and_no_secret(source, message):
    with pytest.raises(BundleError, match=message) as raised:
        utterly.load(source)
    assert "hunter2" not in str(raised.value)
