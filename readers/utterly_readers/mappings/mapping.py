"""What a mapping holds, and which one knows a JSON object. docs/mappings.md explains each key."""

import tomllib
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal

import msgspec

from utterly_readers.files import open_source
from utterly_readers.mappings.expressions import Object, compiled, search
from utterly_runtime.bundle import Kind
from utterly_runtime.errors import InputError
from utterly_runtime.text.fields import FieldValue, fields_in

Unit = Literal["s", "ms", "us", "ticks"]


class Utterances(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    each: str | tuple[str, ...]
    text: str
    speaker: str | None = None
    speaker_number: str | None = None
    channel: str | None = None
    id: str | None = None
    labels: str | None = None
    start: str | None = None
    end: str | None = None
    duration: str | None = None
    key: str | None = None
    attaches: str | None = None
    words: bool = False
    unit: Unit | None = None

    @property
    def steps(self) -> tuple[str, ...]:
        return (self.each,) if isinstance(self.each, str) else self.each

    @property
    def expressions(self) -> list[str]:
        values = msgspec.structs.astuple(self)[1:-1]
        return [*self.steps, *(value for value in values if isinstance(value, str))]


class Mapping(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    name: str = "mapping"
    kind: Kind | None = None
    keys: frozenset[str] = frozenset()
    when: str | None = None
    passes_over: str | None = None
    fault: str | None = None
    records: str | None = None
    stream: bool = False
    partial: str | None = None
    ends: str | None = None
    id: str | None = None
    labels: str | None = None
    fields: str | None = None
    roles: dict[str, str] = {}
    first_channel: int = 0
    utterances: tuple[Utterances, ...] = ()
    columns: dict[str, str] = {}
    more_columns: str | None = None

    def is_for(self, kind: Kind) -> bool:
        return kind == ("calls" if self.utterances else self.kind or kind)

    def fields_of(self, record: Object) -> dict[str, FieldValue]:
        """Those that the record lacks are left out, as a vendor's exports differ."""
        if not isinstance(found := search(self.fields, record) or {}, dict):
            raise InputError("`fields` must give an object")
        return {name: value for name, value in fields_in(found).items() if value is not None}

    def row_of(self, record: Object, paths: Sequence[str] = ()) -> Object:
        """A field that a flag names by its path is left out, as a label must be no feature too."""
        if not isinstance(more := search(self.more_columns, record) or {}, dict):
            raise InputError("`more_columns` must give an object")
        return more | {
            name: search(expression, record)
            for name, expression in self.columns.items()
            if not any("." in path and path.lower() in expression.lower() for path in paths)
        }


def load_mapping(path: Path) -> Mapping:
    with open_source(path) as source:
        text = "".join(source.lines_of_one_record())
    try:
        mapping = msgspec.convert(tomllib.loads(text), Mapping)
        if bool(mapping.utterances) == bool(mapping.columns or mapping.more_columns):
            raise InputError("it needs either [[utterances]] or [columns]")
        if not mapping.utterances and (mapping.id or mapping.labels or mapping.stream):
            raise InputError("`id`, `labels` and `stream` go with [[utterances]]")
        whole = (mapping.when, mapping.passes_over, mapping.fault, mapping.records, mapping.id)
        parts = (expression for own in mapping.utterances for expression in own.expressions)
        columns = (mapping.labels, mapping.fields, mapping.more_columns, *mapping.columns.values())
        for expression in filter(None, (*whole, mapping.partial, mapping.ends, *parts, *columns)):
            compiled(expression)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, InputError) as error:
        raise InputError(f"{path}: not a valid mapping: {error}") from None
    return mapping


BUILT_IN = tuple(
    msgspec.convert({"name": path.stem} | tomllib.loads(path.read_text("utf-8")), Mapping)
    for path in sorted(Path(__file__).with_name("formats").glob("*.toml"))
)


def built_in(kind: Kind) -> dict[str, Mapping]:
    return {mapping.name: mapping for mapping in BUILT_IN if mapping.is_for(kind)}


def mapping_of(record: Object, kind: Kind) -> Mapping | None:
    return next((own for own in _candidates(tuple(record), kind) if knows(own, record)), None)


def knows(mapping: Mapping, record: Object) -> bool:
    with suppress(InputError):
        return mapping.when is None or bool(search(mapping.when, record))
    return False


@lru_cache(64)
def _candidates(keys: tuple[str, ...], kind: Kind) -> list[Mapping]:
    return [own for own in built_in(kind).values() if own.keys.intersection(keys)]
