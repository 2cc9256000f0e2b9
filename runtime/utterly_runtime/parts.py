"""Checks a bundle's parts against each other, without running its network.

A checksum shows only that a file is the one that `config.json` lists. Parts that were put together
from two models, or settings that were edited, have the right checksums and give wrong answers.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import msgspec
import safetensors.numpy

from utterly_runtime.arrays import Arrays
from utterly_runtime.bundle import CONFIG, PROBE, Bundle
from utterly_runtime.engines.interface import Precision

Shapes = Mapping[str, tuple[int, ...]]  # -1 stands for any size
NamedScores = dict[str, dict[str, list[float]]]  # by level and label, a score for each record


@dataclass(frozen=True)
class Probe:
    """What the model was, and what it answered, when its bundle was written."""

    sha256: dict[str, str]  # of the files that were trained together
    names: dict[str, tuple[str, ...]]  # in the order that the weights have them
    speakers: tuple[str, ...]
    texts: tuple[str, ...]
    scores: dict[Precision, NamedScores]  # of each of the bundle's graphs

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Self | None:
        if PROBE not in bundle:
            return None
        with bundle.parsing(PROBE):
            return msgspec.json.decode(bundle.read(PROBE), type=cls)


def read_arrays(bundle: Bundle, file: str, shapes: Shapes) -> Arrays:
    with bundle.parsing(file):
        arrays = safetensors.numpy.load(bundle.read(file))
    check_shapes(bundle, file, {name: array.shape for name, array in arrays.items()}, shapes)
    return arrays


def check_shapes(bundle: Bundle, file: str, found: Shapes, needed: Shapes) -> None:
    for name in {**needed, **found}:
        has, needs = found.get(name), needed.get(name)
        if has is None:
            raise bundle.mismatch(f"{file} has no {name}, which {CONFIG} needs")
        if needs is None:
            raise bundle.mismatch(f"{file} has {name}, which {CONFIG} has no place for")
        if len(has) != len(needs) or any(n not in (h, -1) for h, n in zip(has, needs, strict=True)):
            raise bundle.mismatch(
                f"{name} in {file} has the shape {list(has)}, and {CONFIG} needs {list(needs)}"
            )


def check_origin(bundle: Bundle, names: Mapping[str, Sequence[str]]) -> None:
    """A name that the probe never had is a new name for its place. A known one must not move."""
    if not (probe := Probe.from_bundle(bundle)):
        return
    for file, checksum in probe.sha256.items():
        if bundle.checksums.get(file) != checksum:
            raise bundle.mismatch(f"{file} is not the one that this model was trained with")
    for key, trained in probe.names.items():
        given = names.get(key, ())
        if len(given) != len(trained):
            raise bundle.mismatch(
                f"{CONFIG} has {len(given)} {key}, and the model was trained with {len(trained)}"
            )
        known = set(trained)
        for name, learnt in zip(given, trained, strict=True):
            if name != learnt and name in known:
                raise bundle.mismatch(
                    f"the {key} in {CONFIG} have {name!r} where the model learnt {learnt!r}",
                    "each may take a new name, but must keep its place",
                )
