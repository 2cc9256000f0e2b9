"""The forms that results are written in. Each turns a chunk of them into bytes to append."""

import gzip
import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TextIO

from rich.console import RenderableType

from utterly.reports.shown_results import show_model
from utterly.terminal import console, json_line


class Encoding(ABC):
    name: str  # tells a resumed run from another

    @abstractmethod
    def print(self, results: Sequence[Any], output: TextIO) -> None: ...

    @abstractmethod
    def encode(self, results: Sequence[Any], *, first: bool) -> bytes: ...

    def complete(self, rows: Path, spare: Path) -> Path:
        """The finished file, which is `rows` or is written at `spare`."""
        return rows


class _Text(Encoding):
    def __init__(self, name: str, *, gzipped: bool) -> None:
        self.name = name
        self._gzipped = gzipped

    @abstractmethod
    def text(self, results: Sequence[Any]) -> str: ...

    def print(self, results: Sequence[Any], output: TextIO) -> None:
        output.write(self.text(results))

    def encode(self, results: Sequence[Any], *, first: bool) -> bytes:
        content = self.text(results).encode()
        return gzip.compress(content, 4, mtime=0) if self._gzipped else content


class JsonLines(_Text):
    def text(self, results: Sequence[Any]) -> str:
        return "".join(f"{json_line(result.to_dict())}\n" for result in results)


class Shown(_Text):
    def __init__(self, show: Callable[[Any], RenderableType], *, gzipped: bool) -> None:
        super().__init__("table", gzipped=gzipped)
        self._show = show
        self._has_begun = False

    def text(self, results: Sequence[Any]) -> str:
        self.print(results, output := io.StringIO())
        return output.getvalue()

    def encode(self, results: Sequence[Any], *, first: bool) -> bytes:
        self._has_begun = not first
        return super().encode(results, first=first)

    def print(self, results: Sequence[Any], output: TextIO) -> None:
        screen = console(output)
        if results and not self._has_begun:
            screen.print(show_model(results[0].model))
            self._has_begun = True
        for result in results:
            screen.print(self._show(result))
