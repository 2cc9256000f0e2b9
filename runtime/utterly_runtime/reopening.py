"""How a model reaches another process: as the way to load it again, and its bundle's fingerprint.

The copy loads at its first use. An error while a pool unpickles a task would hang the pool.
"""

import ctypes
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from pickle import PicklingError
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakValueDictionary

from utterly_runtime.bundle import Bundle, Kind
from utterly_runtime.errors import BundleError

_MOST_KEPT = 4  # models that a worker keeps between its tasks


@dataclass(frozen=True)
class _Source:
    load: Callable[..., "Reopenable"]
    paths: tuple[str | None, ...]  # where the bundle lay, and then what `load` was given
    engine: str
    kind: Kind
    threads: int | None
    fingerprint: str


@dataclass(frozen=True)
class Reopenable:
    """The source is no field, so a model with a part replaced is never taken for its bundle's."""

    if TYPE_CHECKING:

        @property
        def bundle(self) -> Bundle: ...

    else:  # a type checker would take any attribute for a valid one

        def __getattr__(self, name: str) -> object:
            if "_source" not in vars(self) or name not in self.__dataclass_fields__:
                return object.__getattribute__(self, name)
            with _lock:
                _models[id(self)] = self
                vars(self).update(vars(_load(self._source)), _source=self._source)
            return vars(self)[name]

    def loaded_by(
        self,
        load: Callable[..., Any],
        path: str | os.PathLike[str] | None,
        engine: str,
        threads: int | None,
    ) -> Self:
        """Remembers the call that made this model."""
        bundle = self.bundle
        paths = (str(bundle.path.resolve()), None if path is None else os.fspath(path))
        source = _Source(load, paths, engine, bundle.kind, threads, bundle.fingerprint)
        vars(self)["_source"] = source
        _models[id(self)] = self
        return self

    def with_threads(self, threads: int) -> Self:
        """The same model, as `load(..., threads=threads)` gives it."""
        copy = object.__new__(type(self))
        vars(copy)["_source"] = replace(self.__getstate__()["_source"], threads=threads)
        return copy

    def __getstate__(self) -> dict[str, _Source]:
        if "_source" not in vars(self):
            raise PicklingError("only a model as `utterly.load` gave it can go to another process")
        return {"_source": vars(self)["_source"]}


_lock = threading.Lock()
_models: WeakValueDictionary[int, Reopenable] = WeakValueDictionary()


@lru_cache(_MOST_KEPT)
def _load(source: _Source) -> Reopenable:
    causes = []
    for path in dict.fromkeys(source.paths):
        try:
            model = source.load(path, source.engine, kind=source.kind, threads=source.threads)
        except BundleError as error:
            causes.append(str(error))
            continue
        if model.bundle.fingerprint == source.fingerprint:
            return model
        causes.append(f"{model.bundle.path} now holds another model, {model.bundle.id}")
    raise BundleError(
        f"this process cannot load the model {source.fingerprint[:16]} ({'; '.join(causes)}): "
        "keep its bundle unchanged, at a path or URL that every worker can read"
    )


def _start_afresh() -> None:
    """A forked child has none of its parent's threads, but it has the locks that they held."""
    global _lock
    _lock = threading.Lock()
    for model in list(_models.values()):
        parts = [vars(model).pop(field.name, None) for field in fields(model)]
        # Never freed: ONNX Runtime would wait for those threads to end.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(parts))
    _load.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
