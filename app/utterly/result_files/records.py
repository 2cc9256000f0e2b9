"""A result as every form of file gives it back."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from utterly_runtime.bundle import Kind
from utterly_runtime.text.fields import Fields

NOT_RESULTS = "not a result of analyze or route: write them with -o and .jsonl, .csv or .parquet"


class Wanted(NamedTuple):
    """The parts of a call's result that take time to read. A reader may leave out the others."""

    score: bool
    utterance_labels: bool
    utterances: bool


class StoredUtterance(msgspec.Struct, gc=False):
    speaker: str
    text: str
    labels: tuple[str, ...]


class StoredResult(msgspec.Struct, gc=False):
    """Of one call or ticket. What its file's form does not hold is None, or empty."""

    kind: Kind
    id: str | None
    model: str | None
    labels: tuple[str, ...]  # the call's, or a ticket's first topic
    score: float | None  # the best of the call's, or the first topic's
    unfamiliar: bool | None
    fields: Fields  # the user's own columns
    text: str | None = None  # a ticket's
    utterances: Sequence[StoredUtterance] | msgspec.Raw = ()  # or their JSON, as few are quoted
    utterance_labels: tuple[str, ...] = ()  # that any utterance has
    tokens: int | None = None
