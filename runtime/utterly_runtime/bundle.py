"""A trained model on disk: a folder whose `config.json` holds its settings and lists its files."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from utterly_runtime.disk import naming
from utterly_runtime.errors import BundleError, UtterlyError

# What is written. Format 2 added BAG_OF_WORDS; 3 added PROTOTYPES, PROBE, words in any script
# and each level's activation.
FORMAT_VERSION = 3
CONFIG = "config.json"
WEIGHTS = "model.safetensors"
ONNX_FP32 = "model.onnx"
ONNX_INT8 = "model.int8.onnx"
BAG_OF_WORDS = "votes.safetensors"
PROTOTYPES = "prototypes.safetensors"
PROBE = "probe.json"
MODEL_CARD = "README.md"

_FILE_NAME = re.compile(r"\w[\w.-]*")

Kind = Literal["calls", "tickets"]
Settings = TypeVar("Settings")


@dataclass(frozen=True)
class _Version:
    format_version: int | None = None  # other libraries' models have a config.json too


@dataclass(frozen=True)
class _Config:
    format_version: int
    kind: Kind
    settings: dict[str, Any]
    sha256: dict[str, str]


class Bundle:
    """An opened bundle. A file is checked against its checksum when it is read."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        if not (self.path / CONFIG).is_file():
            raise BundleError(f"{self.path} is not a bundle: it has no {CONFIG}")
        content = (self.path / CONFIG).read_bytes()
        try:
            text = content.decode(json.detect_encoding(content))  # as its editor saved it
            version = msgspec.json.decode(text, type=_Version).format_version
            if version is None:
                raise BundleError(f"{self.path} is not a bundle: its {CONFIG} is not Utterly's")
            if not 1 <= version <= FORMAT_VERSION:
                raise BundleError(
                    f"{self.path} has bundle format {version}, and this release reads "
                    f"formats 1 to {FORMAT_VERSION}: upgrade Utterly"
                )
            self._config = msgspec.json.decode(text, type=_Config)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise self._damaged(CONFIG, str(error)) from None
        if not all(map(_FILE_NAME.fullmatch, self.files)):
            raise self._damaged(CONFIG, "it lists a file that is not in the bundle's own folder")

    @property
    def kind(self) -> Kind:
        return self._config.kind

    @property
    def files(self) -> tuple[str, ...]:
        """The names of the model's files, without the config and the card."""
        return tuple(self._config.sha256)

    @property
    def checksums(self) -> Mapping[str, str]:
        return self._config.sha256

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the config, and so of every model file: the same wherever the bundle lies.

        Exported repositories and live states hold it, so a stored bundle's must never change.
        """
        return _sha256(msgspec.json.encode(self._config, order="sorted"))

    @property
    def id(self) -> str:
        """What each of its results gives as `model`."""
        return self.fingerprint[:16]

    def __contains__(self, name: str) -> bool:
        return name in self._config.sha256

    def settings(self, kind: Kind, schema: type[Settings]) -> Settings:
        if self.kind != kind:
            raise BundleError(f"{self.path} is a model for {self.kind}, not for {kind}")
        try:
            return msgspec.convert(self._config.settings, schema)
        except msgspec.ValidationError as error:
            raise self._damaged(CONFIG, str(error)) from None

    def read(self, name: str) -> bytes:
        if name not in self or not (self.path / name).is_file():
            raise self._damaged(name, "the file is missing")
        content = (self.path / name).read_bytes()
        if _sha256(content) != self._config.sha256[name]:
            raise self._damaged(name, f"its checksum is not the one in {CONFIG}")
        return content

    @contextmanager
    def parsing(self, name: str) -> Iterator[None]:
        """Names the file that a library could not read."""
        try:
            yield
        except (UtterlyError, OSError, MemoryError):
            raise
        except Exception as error:  # tokenizers and ONNX Runtime raise no narrower type
            raise self._damaged(name, repr(error).partition("\\n")[0]) from None

    def mismatch(
        self, cause: str, mend: str = "restore the bundle as training wrote it"
    ) -> BundleError:
        return BundleError(f"the parts of {self.path} disagree: {cause}: {mend}")

    def _damaged(self, name: str, cause: str) -> BundleError:
        return BundleError(f"damaged bundle: {self.path / name}: {cause}")


def check_writable(path: Path, *, overwrite: bool = True) -> None:
    """Refuses a path that holds anything but a bundle, so that no user's file is replaced."""
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    try:
        bundle = Bundle(path)
    except BundleError:
        raise BundleError(f"{path} exists and is not a bundle: choose another folder") from None
    for file in sorted(path.iterdir()):
        if file.name not in bundle and file.name not in (CONFIG, MODEL_CARD):
            raise BundleError(f"{file} is no part of the bundle: move it or choose another folder")
    if not overwrite:
        raise BundleError(f"{path} holds a model: choose another folder, or add --overwrite")


def write_bundle(path: Path, kind: Kind, settings: object, files: Mapping[str, bytes]) -> Bundle:
    """Writes a bundle whole or not at all. An earlier bundle at `path` is replaced."""
    check_writable(path)
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # The card is for people, who may edit it.
    checksums = {name: _sha256(data) for name, data in files.items() if name != MODEL_CARD}
    config = _Config(FORMAT_VERSION, kind, msgspec.to_builtins(settings), checksums)
    config_json = msgspec.json.format(msgspec.json.encode(config)) + b"\n"
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as scratch:
        staged, earlier = Path(scratch, "new"), Path(scratch, "earlier")
        staged.mkdir()
        for name, data in {**files, CONFIG: config_json}.items():
            with naming(path / name):
                (staged / name).write_bytes(data)
        try:
            if target.exists():
                target.rename(earlier)
            staged.rename(target)
        finally:
            if earlier.exists() and not target.exists():
                earlier.rename(target)
    return Bundle(path)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
