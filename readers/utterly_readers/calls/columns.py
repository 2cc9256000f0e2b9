"""Which of a row's fields are an utterance's speaker, text, times and labels, and its call."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec

from utterly_readers.calls.times import typed_time
from utterly_readers.containers.table import (
    bare_name,
    named_column,
    tidy,
    usual_column,
    usual_columns,
)
from utterly_readers.keyed import FILE_COLUMNS, id_of
from utterly_runtime.calls.records import Utterance
from utterly_runtime.errors import InputError
from utterly_runtime.text.roles import UNKNOWN

_CALLS = "call conversation conv convo contact chat dialog dialogue interaction session transcript"
CALL_IDS = (
    *(f"{call}{id}" for call in _CALLS.split() for id in ("id", "no", "number", "sid", "uuid")),
    *("call", "conversation", "recordingid", "threadid", "ticketid"),
)
SPEAKERS = (
    *(
        "speaker",
        "role",
        "speakerrole",
        "participantrole",
        "authorrole",
        "authortype",
        "sendertype",
    ),
    *("speakername", "speakerlabel", "speakerid", "participant", "participantid", "party", "actor"),
)
# A ticket may have these too.
_OTHER_SPEAKERS = ("who", "author", "sender", "from", "caller", "channel")
_TEXTS = (
    "text",
    "utterance",
    "transcript",
    "content",
    "message",
    "body",
    "sentence",
    "transcription",
)
_STARTS = ("start", "starttime", "begin", "beginoffset", "offset", "timestamp", "time", "createdat")
_ENDS = ("end", "endtime", "endoffset", "stop")
_UNITS = {"ms": 1, "millis": 1, "milliseconds": 1} | dict.fromkeys(
    ("s", "sec", "secs", "seconds", ""), 1000
)
_ENDS_IN_A_UNIT = re.compile(r"(?:[\W_]s|ms|millis|secs?|seconds)\W*$", re.IGNORECASE)
_ORDERS = ("turn", "turnnumber", "turnindex", "utteranceindex", "sequence", "seq", "position")
_UTTERANCE_IDS = ("utteranceid", "turnid", "messageid", "segmentid")
_LABELS = ("labels", "label", "utterancelabels", "utterancelabel", "intent", "act", "dialogact")
CALL_LABELS = ("calllabels", "calllabel", "topic", "category", "disposition")


@dataclass(frozen=True)
class Chosen:
    text: str
    speaker: str | None
    call_ids: tuple[str, ...]
    id: str | None  # of the utterance
    bare_id: str | None  # a column 'id', which may be either's
    start: str | None
    end: str | None
    day: str | None
    order: str | None
    label: str | None
    call_label: str | None

    def utterance(self, cells: Mapping[str, Any], *, in_a_call: bool) -> Utterance:
        """`in_a_call`: which call it is in is known, so that `bare_id` is the utterance's own."""
        text, speaker = cells[self.text], cells.get(self.speaker or "")
        if isinstance(text, list | dict) or isinstance(speaker, list | dict):
            raise InputError("the text and the speaker must be strings")
        id = self.id or (self.bare_id if in_a_call else None)
        return Utterance(
            UNKNOWN if speaker in (None, "") else str(speaker).removesuffix(".0"),
            "" if text is None else str(text),
            labels_in(cells.get(self.label or "")),
            id_of(cells, [id]) if id else None,
            _time(cells, self.start),
            _time(cells, self.end),
        )

    def written_times(self, cells: Mapping[str, Any]) -> tuple[object, object]:
        """The cells of the start and the end, unless a column's name says what they mean."""
        if self.start is None or _ENDS_IN_A_UNIT.search(self.start):
            return None, None
        return cells[self.start], cells.get(self.end or "")


@dataclass(frozen=True)
class CallColumns:
    """What is named here must be there. What is not is looked for by its usual names."""

    ids: tuple[str, ...] = ()
    text: str | None = None
    speaker: str | None = None
    start: str | None = None
    label: str | None = None
    call_label: str | None = None

    @property
    def known(self) -> set[str]:
        """The bare names that a header can be told by."""
        named = (*self.ids, self.text, self.speaker, self.start, self.label, self.call_label)
        usual = (
            "id",
            *FILE_COLUMNS,
            *CALL_IDS,
            *SPEAKERS,
            *_OTHER_SPEAKERS,
            *_TEXTS,
            *_STARTS,
            *_LABELS,
        )
        return {*usual, *(bare_name(name) for name in named if name)}

    def choose(self, names: tuple[str, ...]) -> Chosen:
        return _choose(self, names)


@lru_cache(64)
def _choose(columns: CallColumns, names: tuple[str, ...]) -> Chosen:
    def named(name: str | None, flag: str) -> str | None:
        return name and named_column(name, names, flag)

    def first(usual: tuple[str, ...]) -> str | None:
        return next(iter(usual_columns(usual, names)), None)

    def timed(usual: tuple[str, ...]) -> str | None:
        return first(tuple(name + unit for name in usual for unit in _UNITS))

    text = named(columns.text, "--text-column") or usual_column(_TEXTS, names, "--text-column")
    if text is None:
        raise InputError("there is no column 'text': name the text's with --text-column")
    ids = tuple(named_column(name, names, "--id-column") for name in columns.ids)
    if not ids and (id := usual_column(CALL_IDS, names, "--id-column") or first(FILE_COLUMNS)):
        ids = (id,)
    return Chosen(
        text,
        named(columns.speaker, "--speaker-column") or _speaker(names),
        ids,
        first(_UTTERANCE_IDS),
        first(("id",)),
        named(columns.start, "--time-column") or timed(_STARTS),
        timed(_ENDS),
        first(("date", "day")),
        first(_ORDERS),
        named(columns.label, "--label-column") or first(_LABELS),
        named(columns.call_label, "--call-label-column") or first(CALL_LABELS),
    )


def _speaker(names: tuple[str, ...]) -> str | None:
    """A role says more than a name."""
    found = usual_columns((*SPEAKERS, *_OTHER_SPEAKERS), names)
    return min(found, key=lambda name: not bare_name(name).endswith("role"), default=None)


def _time(cells: Mapping[str, Any], column: str | None) -> int | None:
    if column is None:
        return None
    in_ms = bare_name(column).endswith(("ms", "millis", "milliseconds"))
    return typed_time(cells[column], 1 if in_ms else 1000)


def labels_in(value: object) -> tuple[str, ...] | None:
    """A list, or a cell of labels parted by ; or |, or failing those by commas."""
    if value is None:
        return None
    if isinstance(value, str) and value.startswith("[") and value.endswith("]"):
        listed, value = value, re.sub(r"['\"]", "", value[1:-1])  # as Python prints a list
        with suppress(msgspec.DecodeError):
            value = msgspec.json.decode(listed, type=list[str])
    if isinstance(value, str):
        value = re.split("[;|]" if ";" in value or "|" in value else ",", value)
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, list | dict | None) for item in items):
        raise InputError("a label must be a string")
    return tuple(dict.fromkeys(filter(None, map(tidy, items))))
