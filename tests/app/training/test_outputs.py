"""What training writes: never over a model, never among its inputs, and never for others' eyes."""

import resource
from collections import Counter
from contextlib import contextmanager

import pytest
import torch

from tests.labelled_tickets import ticket_rows, write_table
from tests.ticket_bundles import random_ticket_bundle
from utterly.cli import main
from utterly_models.tickets.word_vectors import skip_gram
from utterly_models.training.checkpoints import Checkpoints
from utterly_runtime.bundle import PROBE, Bundle, write_bundle
from utterly_runtime.profile import Profile


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    return write_table(tmp_path / "data" / "train.csv", ticket_rows(60)).parent


def train(data, output, *flags):
    fixed = ["-o", output, "--inputs", "features", "--max-steps", 1, "--device", "cpu"]
    return main(["train", "tickets", *map(str, (data, *fixed, *flags))])


def test_a_model_is_replaced_only_if_that_is_asked(data, tmp_path, capsys):
    earlier = random_ticket_bundle(tmp_path / "model")
    assert train(data, earlier.path) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith("holds a model: choose another folder, or add --overwrite")
    assert Bundle(earlier.path).id == earlier.id

    Checkpoints(data / "cache").save("teacher", {"vectors": torch.ones(1)})  # which is no data
    assert train(data, earlier.path, "--overwrite") == 0
    new = Bundle(earlier.path)
    assert PROBE in new
    assert Profile.from_bundle(new).records == 6


def test_a_bundle_is_not_written_into_an_input_folder(data, tmp_path, capsys):
    (tmp_path / "link").symlink_to(data)
    for output in (data / "models" / "new", tmp_path / "link" / "new"):
        assert train(data, output) == 1
        assert "is inside the input folder" in capsys.readouterr().err
    assert [file.name for file in data.iterdir()] == ["train.csv"]


def test_a_url_is_not_taken_for_a_folder(data, tmp_path, monkeypatch, capsys):
    bundle = random_ticket_bundle(tmp_path / "model")
    monkeypatch.chdir(data)
    assert train(data, "s3://models/new") == 1
    assert main(["export", str(bundle.path), "-o", "gs://models/repository"]) == 1
    assert main(["route", "train.csv", "--model", str(bundle.path), "-o", "az://out.csv"]) == 1
    assert capsys.readouterr().err.count("the output is a URL") == 3
    assert [file.name for file in data.iterdir()] == ["train.csv"]


def test_a_checkpoint_is_private_even_in_an_open_folder(tmp_path):
    tmp_path.chmod(0o777)
    Checkpoints(tmp_path).save("key", {"step": 1})
    assert [file.stat().st_mode & 0o077 for file in tmp_path.iterdir()] == [0]


@contextmanager
def little_room():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (lambda path: Checkpoints(path).save("key", {"w": torch.ones(50_000)}), "run-key.pt"),
        (lambda path: write_bundle(path / "m", "calls", {}, {"w": bytes(50_000)}), "m/w"),
        (lambda path: skip_gram([["word"] * 50_000], Counter(word=50_000), None), ""),
    ],
)
def test_a_write_with_no_room_names_its_path_and_leaves_nothing(tmp_path, monkeypatch, write, name):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(OSError, match="too large") as raised, little_room():
        write(tmp_path)
    assert raised.value.filename == str(tmp_path / name)
    assert not any(tmp_path.iterdir())
