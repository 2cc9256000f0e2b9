"""A run's state on disk, so that the same command goes on from where it was killed."""

import os
import pickle
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from utterly_runtime.disk import raise_if_full
from utterly_runtime.errors import InputError


@dataclass(frozen=True)
class Checkpoints:
    """A file for each run, named by its key: other data or options never overwrite it."""

    folder: Path
    every_seconds: float = 30

    def load(self, key: str) -> dict[str, Any] | None:
        path = self._path(key)
        if not path.exists():
            return None
        try:
            state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError):
            raise InputError(f"{path} is damaged: delete it to train from the start") from None
        return state

    def save(self, key: str, state: dict[str, Any]) -> None:
        self.folder.mkdir(0o700, parents=True, exist_ok=True)  # users' text can be told from it
        partial = self._path(key).with_suffix(".partial")
        try:
            partial.touch(0o600)  # the folder may be an older one, open to others
            with partial.open("wb") as file:
                torch.save(state, file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self._path(key))
        except (OSError, RuntimeError) as error:  # torch turns whatever stops it into the latter
            raise_if_full(error, self._path(key))
            if isinstance(error.__context__, KeyboardInterrupt):
                raise error.__context__ from None
            raise
        finally:
            partial.unlink(missing_ok=True)

    def clear(self) -> None:
        for suffix in ("pt", "partial"):
            for path in self.folder.glob(f"run-*.{suffix}"):
                path.unlink()
        with suppress(OSError):  # it was never made, or the user keeps something in it
            self.folder.rmdir()

    def _path(self, key: str) -> Path:
        return self.folder / f"run-{key}.pt"
