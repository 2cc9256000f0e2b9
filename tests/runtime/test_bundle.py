import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from utterly_runtime.bundle import CONFIG, FORMAT_VERSION, MODEL_CARD, Bundle, write_bundle
from utterly_runtime.errors import BundleError


@dataclass(frozen=True)
class Settings:
    width: int


FILES = {"weights": b"\x00\x01", MODEL_CARD: b"A card"}


@pytest.fixture
def path(tmp_path):
    return write_bundle(tmp_path / "bundle", "calls", Settings(3), FILES).path


def edit_config(path, **changes):
    (path / CONFIG).write_text(json.dumps(json.loads((path / CONFIG).read_text()) | changes))


def test_a_bundle_reads_back(path):
    bundle = Bundle(path)
    assert bundle.settings("calls", Settings) == Settings(3)
    assert bundle.read("weights") == b"\x00\x01"
    assert json.loads((path / CONFIG).read_text())["format_version"] == FORMAT_VERSION


@pytest.mark.parametrize(
    ("name", "fingerprint"),
    [
        ("calls-format-1", "a57d2681aa61dac3"),
        ("calls-format-2", "f5871af0300bff92"),
        ("calls-format-3", "17130034519be2cb"),
        ("tickets-format-1", "711117b73ce31b70"),
        ("tickets-format-3", "8cdb9ab7a759a29e"),
    ],
)
def test_a_stored_bundle_keeps_its_fingerprint(name, fingerprint):
    assert Bundle(Path(__file__).parents[1] / "pinned" / name).fingerprint[:16] == fingerprint


def test_the_fingerprint_follows_the_model_and_not_its_place_or_card(path, tmp_path):
    moved = shutil.copytree(path, tmp_path / "moved")
    (moved / MODEL_CARD).write_text("Edited")
    others = [
        write_bundle(tmp_path / "a", "calls", Settings(4), FILES),
        write_bundle(tmp_path / "b", "calls", Settings(3), {"weights": b"\x00\x02"}),
    ]
    assert Bundle(moved).fingerprint == Bundle(path).fingerprint
    assert len({bundle.fingerprint for bundle in [Bundle(path), *others]}) == 3


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: (path / "weights").write_bytes(b"\x00"), "weights: its checksum"),
        (lambda path: (path / "weights").unlink(), "weights: the file is missing"),
        (lambda path: (path / CONFIG).unlink(), "is not a bundle"),
        (lambda path: (path / CONFIG).write_text('{"model_type": "bert"}'), "is not a bundle"),
        (lambda path: (path / CONFIG).write_text('{"format_ver'), "damaged bundle"),
        (lambda path: edit_config(path, settings={}), "missing required field `width`"),
        (lambda path: edit_config(path, kind="tickets"), "a model for tickets, not for calls"),
        (lambda path: edit_config(path, format_version=99, kind="new"), "upgrade Utterly"),
    ],
)
def test_damage_is_named(path, damage, message):
    def read_all():
        return Bundle(path).settings("calls", Settings), Bundle(path).read("weights")

    damage(path)
    with pytest.raises(BundleError, match=message):
        read_all()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_may_be_saved_as_windows_saves_it(path, encoding):
    fingerprint = Bundle(path).fingerprint
    (path / CONFIG).write_text((path / CONFIG).read_text(), encoding, newline="\r\n")
    assert Bundle(path).fingerprint == fingerprint


def test_writing_again_replaces_the_whole_bundle(path):
    write_bundle(path, "calls", Settings(5), {"other": b""})
    assert {file.name for file in path.iterdir()} == {CONFIG, "other"}
    assert list(path.parent.iterdir()) == [path]


def test_a_users_file_is_never_replaced(path):
    (path / "notes.txt").write_text("mine")
    for target in (path, path.parent, path / "notes.txt"):
        with pytest.raises(BundleError, match="choose another folder"):
            write_bundle(target, "calls", Settings(5), FILES)
    assert (path / "notes.txt").read_text() == "mine"


def test_a_failed_write_leaves_the_earlier_bundle(path, monkeypatch):
    rename = Path.rename

    def fail_to_put_in_place(source, target):
        if source.name == "new":
            raise OSError("no space left")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", fail_to_put_in_place)
    with pytest.raises(OSError, match="no space"):
        write_bundle(path, "calls", Settings(5), FILES)
    assert Bundle(path).settings("calls", Settings) == Settings(3)
    assert list(path.parent.iterdir()) == [path]
