"""Builds an output file beside its final place, so that a run that is killed can be resumed.

`OUT.partial/rows` grows a chunk at a time, and `state` then says how much of it is whole and which
records it stands for. A later run reads the same records again, checks their hash and goes on.
"""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Self

import msgspec
from filelock import FileLock, Timeout

from utterly.batch.encodings import Encoding
from utterly.batch.tally import Tally
from utterly.output import put_in_place
from utterly.terminal import note
from utterly_readers.folders import UNFINISHED_SUFFIX
from utterly_readers.reader import Found
from utterly_runtime.disk import naming
from utterly_runtime.errors import InputError

_PRIVATE = 0o700


class _State(msgspec.Struct):
    run: str  # a hash of the model and the flags
    records: int = 0
    digest: str = ""  # of those records
    results: int = 0  # fewer, where the model refused some
    size: int = 0  # of their rows
    model: str | None = None  # that made them


class Journal:
    def __init__(self, output: Path, inputs: Sequence[Path], run: str, *, restart: bool) -> None:
        self._inputs = inputs
        self._output = output
        self._folder = Path(f"{output.resolve()}{UNFINISHED_SUFFIX}")
        self._rows = self._folder / "rows"
        self._scratch = self._folder / "finishing"
        self._lock = FileLock(self._folder / "lock", blocking=False)
        self._state = _State(hashlib.sha256(run.encode()).hexdigest())
        self._digest = hashlib.sha256()
        self._restart = restart
        self._done = False

    def __enter__(self) -> Self:
        self._folder.mkdir(_PRIVATE, exist_ok=True)
        self._folder.chmod(self._folder.stat().st_mode & ~0o077)  # if it was there before
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(f"another run is writing {self._output}: wait, or stop it") from None
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)
        if self._done or not self._state.results:
            for name in ("rows", "state", "state.new", "lock"):
                with suppress(OSError):
                    (self._folder / name).unlink()
        self._lock.release()
        with suppress(OSError):
            self._folder.rmdir()

    @property
    def model(self) -> str | None:
        return self._state.model

    def catch_up(self, records: Iterator[Found[Any]], tally: Tally) -> None:
        """Takes from `records` those that an earlier run has done."""
        if not self._restart and (earlier := self._earlier_state()):
            run, self._state = self._state.run, earlier
            if earlier.run != run:
                raise self._mismatch("another model or other flags")
            note(f"Resuming {self._output} after {earlier.records:,} {tally.noun}.")
            self._hash(islice(records, earlier.records))
            if self._digest.hexdigest() != earlier.digest:
                raise self._mismatch(f"other {tally.noun}")
            tally.labelled += earlier.results
            tally.skipped += earlier.records - earlier.results
        else:
            (self._folder / "state").unlink(missing_ok=True)
        with self._rows.open("ab") as rows:
            rows.truncate(self._state.size)

    def append(
        self, chunk: Sequence[Found[Any]], results: Sequence[Any], encoding: Encoding
    ) -> None:
        model = results[0].model if results else self.model
        with naming(self._rows), self._rows.open("ab") as rows:
            rows.write(encoding.encode(results, first=not self._state.results) if results else b"")
            rows.flush()
            os.fsync(rows.fileno())
            size = rows.tell()
        self._hash(chunk)
        records, done = self._state.records + len(chunk), self._state.results + len(results)
        state = _State(self._state.run, records, self._digest.hexdigest(), done, size, model)
        (self._folder / "state.new").write_bytes(msgspec.json.encode(state))
        (self._folder / "state.new").replace(self._folder / "state")
        self._state = state

    def finish(self, encoding: Encoding) -> None:
        self._scratch.mkdir(exist_ok=True)
        with naming(self._output):
            whole = encoding.complete(self._rows, self._scratch / "whole")
        put_in_place(whole, self._output, self._inputs)
        self._done = True

    def _earlier_state(self) -> _State | None:
        """None too where its rows are gone, as after a kill between the last two steps."""
        with suppress(FileNotFoundError, msgspec.DecodeError):
            state = msgspec.json.decode((self._folder / "state").read_bytes(), type=_State)
            if state.results and self._rows.stat().st_size >= state.size:
                return state
        return None

    def _hash(self, records: Iterable[Found[Any]]) -> None:
        for found in records:
            self._digest.update(msgspec.json.encode(found.record))

    def _mismatch(self, what: str) -> InputError:
        return InputError(
            f"{self._folder} holds an unfinished run with {what}: repeat that run's command "
            "to finish it, or add --restart"
        )
