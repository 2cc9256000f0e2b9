"""Utterly's own JSON, and JSON like it: an object for each call, with a list of its turns."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec

from utterly_readers.accounting import LIST, Account, Steps, path_of
from utterly_readers.calls.columns import CALL_IDS, CallColumns, is_a_turn, is_spoken, labels_in
from utterly_readers.calls.segments import call_of
from utterly_readers.containers.table import named_column, tidy, usual_columns, with_paths
from utterly_readers.keyed import id_of
from utterly_readers.mappings.drafts import are_words, draft_of
from utterly_readers.mappings.expressions import Object
from utterly_runtime.calls.records import Call
from utterly_runtime.errors import InputError
from utterly_runtime.text.fields import fields_in

_LISTS = ("utterances", "turns", "messages", "transcript", "conversation", "dialog", "dialogue")
_LABELS = ("labels", "label")
_USUAL = CallColumns()
_OWN_FIELDS = {"speaker", "text", "labels", "id", "start_ms", "end_ms"}


def recognises(document: Object) -> bool:
    return "utterances" in document or _turns(document) is not None


def read(document: Object, columns: CallColumns = _USUAL) -> Call:
    if columns == _USUAL and (call := _as_it_stands(document)):
        return call_of(call.utterances, call.id, call.labels, fields_in(call.fields))
    if (found := _turns(document)) is None:
        raise InputError("not a valid call: `utterances` must be a list")
    steps, turns = found
    cells = with_paths(document, [*columns.ids, *filter(None, [columns.call_label])], document)
    named = [named_column(name, cells, "--id-column") for name in columns.ids]
    id = id_of(cells, ids := named or usual_columns(("id", *CALL_IDS), cells)[:1])
    if columns.call_label:
        labels = labels_in(cells[named_column(columns.call_label, cells, "--call-label-column")])
    else:
        labels = next((labels_in(cells[n]) for n in usual_columns(_LABELS, cells)), None)
    within = replace(columns, ids=(), call_label=None)
    said, used, chosen, last = [], set[Steps](), None, {}
    for index, turn in enumerate(turns):
        try:
            if not isinstance(turn, dict):
                raise InputError("it must be an object")
            if not is_spoken(turn := with_paths(turn, within.named, turn)):
                continue
            chosen, last = within.choose(tuple(turn)), turn
            if chosen.speaker is None and steps != ("segments",):
                raise InputError("there is no field 'speaker': name it with --speaker-column")
            used.update((*steps, LIST, name or "") for name in (chosen.text, chosen.speaker))
            said.append(chosen.utterance(turn, in_a_call=True))
        except InputError as error:
            raise InputError(f"not a valid call: {path_of(steps)}[{index}]: {error}") from None
    if chosen:
        chosen.check_unit(said, last)
    if chosen and not columns.text:
        texts = [own.text for own in said]
        are_pieces = chosen.start and (chosen.end or "text" in document) and are_words(texts)
        if are_pieces and (draft := draft_of(document)):
            raise InputError(f"not a call of a known format, and {draft.hint}")
        (account := Account()).add(document, "\n".join(texts), used)
        account.check()
    taken = {*ids, ".".join(steps), "labels", "text"}  # a recogniser repeats all as `text`
    return call_of(said, id, labels, fields_in(document, taken))


def _as_it_stands(document: Object) -> Call | None:
    """The quick way, where every field is spelled as ours."""
    try:
        call = msgspec.convert(document, Call)
    except msgspec.ValidationError:
        return None
    labels = set(call.labels or ()).union(*(own.labels or () for own in call.utterances))
    if any(tidy(label) != label for label in labels):
        return None
    own = document["utterances"][0].keys() <= _OWN_FIELDS
    return call if own and document.keys() <= {"id", "labels", "utterances", "fields"} else None


def _turns(document: Object) -> tuple[Steps, list[Any]] | None:
    """A list of a usual name, or else the only one whose items have a speaker and a text."""
    for key in usual_columns((*_LISTS, "segments"), document):
        if isinstance(document[key], list):
            return (key,), document[key]
    found = [] if is_a_turn(document) else list(_lists_of_turns(document, ()))
    return found[0] if len(found) == 1 else None


def _lists_of_turns(value: Object, steps: Steps) -> Iterator[tuple[Steps, list[Any]]]:
    for key, own in value.items():
        if isinstance(own, dict):
            yield from _lists_of_turns(own, (*steps, key))
        elif isinstance(own, list) and own and isinstance(own[0], dict) and is_a_turn(own[0]):
            yield (*steps, key), own
