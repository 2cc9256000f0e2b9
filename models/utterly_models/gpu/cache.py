"""Keeps trials on disk, so that only a first load pays for them. No fault here stops a load."""

import hashlib
import json
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import torch
from filelock import FileLock

import utterly_kernels
import utterly_models
from utterly_models.gpu.trials import Candidates, Family, Trial
from utterly_runtime.disk import CACHE_VARIABLE, cache_folder

_log = logging.getLogger(__name__)


class CachedTrials:
    """One family's, for these shapes on this GPU model, driver, libraries and source."""

    def __init__(self, candidates: Candidates, family: Family) -> None:
        self._key = {
            "gpu": candidates.gpu.description,
            **_software(),
            "shapes": candidates.shapes,
            "family": family,
        }
        self._file = _folder() / f"{family}-{_digest(self._key)[:24]}.json"

    def read(self) -> list[Trial] | None:
        """None if there are none, or if the file is damaged."""
        try:
            record = json.loads(self._file.read_bytes())
            if record["digest"] == _digest([self._key, record["trials"]]):
                return [Trial(**fields) for fields in record["trials"]]
        except (OSError, ValueError, LookupError, TypeError):
            pass
        return None

    def write(self, trials: Sequence[Trial]) -> None:
        rows = [asdict(trial) for trial in trials]
        record = {"key": self._key, "trials": rows, "digest": _digest([self._key, rows])}
        draft = self._file.with_suffix(f".{os.getpid()}.tmp")
        try:
            draft.write_text(json.dumps(record, indent=1))
            draft.replace(self._file)
        except OSError as cause:
            _log.warning("The GPU self-check cannot be cached (%s): set %s", cause, CACHE_VARIABLE)


@contextmanager
def sole_use_of_the_gpu() -> Iterator[None]:
    """Loads that share the cache take turns, so that none is timed against another's trials."""
    with ExitStack() as held:
        try:
            _folder().mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(_folder() / "lock"))
        except (OSError, NotImplementedError) as cause:
            _log.warning("The GPU self-check runs without its lock (%s)", cause)
        yield


def _folder() -> Path:
    return cache_folder() / "gpu"


@cache
def _software() -> dict[str, str]:
    source = hashlib.sha256()
    for package in (utterly_kernels, utterly_models):
        for file in sorted(Path(package.__path__[0]).rglob("*.py")):
            source.update(file.read_bytes())
    return {
        "torch": f"{torch.__version__}, CUDA {torch.version.cuda}",
        "triton": _triton_version(),
        "cudnn": str(torch.backends.cudnn.version()),
        "source": source.hexdigest(),
    }


def _triton_version() -> str:
    if find_spec("triton") is None:
        return "none"
    import triton

    return str(triton.__version__)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
