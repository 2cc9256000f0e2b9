"""Utterly's own JSON, and JSON like it: an object for each call, with a list of its turns."""

from dataclasses import replace

import msgspec

from utterly_readers.calls.columns import CALL_IDS, CallColumns, labels_in
from utterly_readers.calls.segments import Document, call_of
from utterly_readers.containers.table import named_column, tidy, usual_columns
from utterly_readers.keyed import id_of
from utterly_runtime.calls.records import Call
from utterly_runtime.errors import InputError

_LISTS = ("utterances", "turns", "messages", "transcript", "conversation", "dialog", "dialogue")
_LABELS = ("labels", "label")
_USUAL = CallColumns()
_OWN_FIELDS = {"speaker", "text", "labels", "id", "start_ms", "end_ms"}


def recognises(document: Document) -> bool:
    return "utterances" in document or _turns_key(document) is not None


def read(document: Document, columns: CallColumns = _USUAL) -> Call:
    if columns == _USUAL and (call := _as_it_stands(document)):
        return call_of(call.utterances, call.id, call.labels)
    key = _turns_key(document)
    if key is None:
        raise InputError("not a valid call: `utterances` must be a list")
    named = [named_column(name, document, "--id-column") for name in columns.ids]
    id = id_of(document, named or usual_columns(("id", *CALL_IDS), document)[:1])
    if columns.call_label:
        labels = labels_in(
            document[named_column(columns.call_label, document, "--call-label-column")]
        )
    else:
        labels = next((labels_in(document[n]) for n in usual_columns(_LABELS, document)), None)
    within = replace(columns, ids=(), call_label=None)
    utterances = []
    for index, turn in enumerate(document[key]):
        try:
            if not isinstance(turn, dict):
                raise InputError("it must be an object")
            chosen = within.choose(tuple(turn))
            if chosen.speaker is None:
                raise InputError("there is no field 'speaker': name it with --speaker-column")
            utterances.append(chosen.utterance(turn, in_a_call=True))
        except InputError as error:
            raise InputError(f"not a valid call: {key}[{index}]: {error}") from None
    return call_of(utterances, id, labels)


def _as_it_stands(document: Document) -> Call | None:
    """The quick way, where every field is spelled as ours."""
    try:
        call = msgspec.convert(document, Call)
    except msgspec.ValidationError:
        return None
    labels = set(call.labels or ()).union(*(own.labels or () for own in call.utterances))
    if any(tidy(label) != label for label in labels):
        return None
    own = document["utterances"][0].keys() <= _OWN_FIELDS
    return call if own and document.keys() <= {"id", "labels", "utterances"} else None


def _turns_key(document: Document) -> str | None:
    keys = usual_columns((*_LISTS, "segments"), document)
    return next((key for key in keys if isinstance(document[key], list)), None)
