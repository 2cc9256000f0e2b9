"""Dicts in memory as a file of JSON Lines, so that they are read just as a file's rows are."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from utterly_readers.files import Source
from utterly_runtime.errors import InputError
from utterly_runtime.text.fields import MISSING_IN_PANDAS

PLACE = "the records"


def source_of(rows: Iterable[Mapping[str, Any]]) -> Source:
    return Source(Path(PLACE), io.BufferedReader(io.BytesIO(as_json_lines(rows))))


def as_json_lines(rows: Iterable[Mapping[str, Any]]) -> bytes:
    try:
        return msgspec.json.Encoder(enc_hook=_plain).encode_lines(rows)
    except UnicodeEncodeError:
        raise InputError(f"{PLACE} are not valid Unicode: one has a lone surrogate") from None


def _plain(value: object) -> object:
    """What a data frame's cells hold."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    return None if type(value).__name__ in MISSING_IN_PANDAS else str(value)
