"""Applies a mapping to a record, and so gives a call."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import msgspec

from utterly_readers.calls.boundaries import overlaps_itself
from utterly_readers.calls.columns import labels_in
from utterly_readers.calls.segments import call_of, in_time_order, turns_of
from utterly_readers.calls.times import UNITS, check_seconds, stated_time
from utterly_readers.keyed import id_of
from utterly_readers.mappings.expressions import Object, search, search_each
from utterly_readers.mappings.mapping import Mapping, Utterances
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.errors import InputError
from utterly_runtime.text.roles import UNKNOWN

Party = int | str | None  # a channel or a speaker, as a vendor numbers it

_TEXT: set[type] = {str, type(None)}
_NAME = _TEXT | {int}


class Context(NamedTuple):
    """What a format may need besides its record."""

    file: str
    say: Callable[[str], None]
    is_mapped: Callable[[str], bool]


def mapped_id(mapping: Mapping, record: Object, file: str) -> str | int | None:
    return id_of({"id": search(mapping.id, {**record, "_file": file})}, ["id"])


def mapped_call(
    mapping: Mapping, record: Object | list[Object], context: Context, *, is_one: bool = False
) -> Call:
    """A stream's record is the list of its objects. `is_one`: they are known to be one call's."""
    if fault := search(mapping.fault, record):
        raise InputError(str(fault))
    objects = record if isinstance(record, list) else [record]
    ids = (mapped_id(mapping, own, context.file) for own in objects)
    id = next((id for id in ids if id is not None), None)
    try:
        said = _first_reading(
            mapping, record, context, mapping.stream and id is None and not is_one
        )
    except (InputError, msgspec.ValidationError) as error:
        raise InputError(f"not a valid transcript for {mapping.name}: {error}") from None
    labels = labels_in(search(mapping.labels, record))
    return call_of(said, id, labels, mapping.fields_of(objects[0]))


def _first_reading(
    mapping: Mapping, record: Any, context: Context, may_be_several: bool
) -> list[Utterance]:
    fault: str | None = f"there is no list at `{mapping.utterances[0].steps[0]}`"
    for spec in mapping.utterances:
        if (items := _items(spec, record)) is None:
            continue
        texts = _column(spec, "text", items, _TEXT)
        if any(texts):
            return _utterances(mapping, spec, items, texts, context, may_be_several)
        fault = f"nothing has a text at `{spec.text}`" if set(texts) == {None} else None
    if fault:
        raise InputError(fault)
    return []


def _items(spec: Utterances, record: Any) -> list[Any] | None:
    if (items := search(spec.steps[0], record)) in (None, False):
        return None
    is_linked = _is_linked(spec)
    items = _children([record], [items], is_linked)
    for step in spec.steps[1:]:
        items = _children(items, search_each(step, items), is_linked)
    if spec.key is None:
        return items
    revised: dict[str, Object] = defaultdict(dict)
    for key, item in zip(
        search_each(spec.key, items), msgspec.convert(items, list[Object]), strict=True
    ):
        revised[repr(key)] |= {name: value for name, value in item.items() if value is not None}
    return list(revised.values())


@cache
def _is_linked(spec: Utterances) -> bool:
    return any("_parent" in own or "_index" in own for own in spec.expressions)


def _children(parents: list[Any], lists: list[Any], is_linked: bool) -> list[Any]:
    if not all(isinstance(own, list) or not own for own in lists):
        raise InputError("`each` must give a list")
    return [
        item | {"_parent": parent, "_index": index} if is_linked and type(item) is dict else item
        for parent, own in zip(parents, lists, strict=True)
        for index, item in enumerate(own or ())
    ]


def _column(spec: Utterances, name: str, items: list[Any], types: set[type]) -> list[Any]:
    values = search_each(expression := getattr(spec, name), items)
    if expression and not types.issuperset(map(type, values)):
        values = [int(own) if type(own) is float and own.is_integer() else own for own in values]
        if not types.issuperset(map(type, values)):
            raise InputError(f"`{name}` must give a string")
    return values


def _utterances(
    mapping: Mapping,
    spec: Utterances,
    items: list[Any],
    texts: list[Any],
    context: Context,
    may_be_several: bool,
) -> list[Utterance]:
    names, numbers, channels, ids = (
        _column(spec, name, items, _NAME) for name in ("speaker", "speaker_number", "channel", "id")
    )
    unit_ms = UNITS[spec.unit or "s"]
    starts, ends, durations = (
        [own if own is None else stated_time(own, unit_ms) for own in search_each(time, items)]
        for time in (spec.start, spec.end, spec.duration)
    )
    if spec.duration:
        ends = [
            None if a is None or b is None else a + b
            for a, b in zip(starts, durations, strict=True)
        ]
    kept = [index for index, text in enumerate(texts) if text and not text.isspace()]
    if len(set(channels)) > 1 and (once := _without_echo(kept, channels, texts, starts)) != kept:
        context.say("the channels repeat each other, so they are read as one")
        kept, channels = once, [None] * len(items)
    unnamed = [i for i in kept if names[i] in (None, "")]
    parties = _party_names({(channels[i], numbers[i]) for i in unnamed}, mapping, context)
    for i in unnamed:
        names[i] = parties[channels[i], numbers[i]]
    roles = {name: mapping.roles.get(str(name), str(name)) for name in set(names)}
    labels = [own if own is None else labels_in(own) for own in search_each(spec.labels, items)]
    said = [
        Utterance(roles[names[i]], texts[i], labels[i], ids[i], starts[i], ends[i]) for i in kept
    ]
    if may_be_several and overlaps_itself(said):
        raise InputError(
            "one speaker's times overlap or start again, so it may be several calls: "
            "save each call in a file of its own"
        )
    if spec.words:
        attaches = search_each(spec.attaches, items)
        said = turns_of(_with_punctuation(said, [attaches[i] for i in kept]))
    said = in_time_order(said)
    if spec.unit is None and any(
        isinstance(own, int | float) for own in search_each(spec.start, items[:1])
    ):
        check_seconds(said, "--time-unit, or as a mapping's `unit`")
    return said


def _without_echo(
    kept: list[int], channels: list[Party], texts: list[str], starts: list[int | None]
) -> list[int]:
    """A recording of one microphone may have been saved, and transcribed, as two channels."""
    first: dict[tuple[str, int | None], Party] = {}
    once = [
        i
        for i in kept
        if first.setdefault((texts[i], starts[i]), channels[i]) == channels[i] or starts[i] is None
    ]
    return once if 4 * len(once) < 3 * len(kept) else kept


def _party_names(
    parties: set[tuple[Party, Party]], mapping: Mapping, context: Context
) -> dict[tuple[Party, Party], str]:
    """Names each (channel, speaker) by what tells it from the others: ch_0, spk_1 or both."""
    channels = {channel for channel, _ in parties}
    names = {}
    for channel, number in parties:
        own = f"ch_{str(channel).removeprefix('ch_')}"
        # By itself, the first channel is a recording's only one, or the only one that spoke.
        is_told = len(channels) > 1 or str(channel) not in ("0", str(mapping.first_channel))
        is_told = channel is not None and (is_told or (number is None and context.is_mapped(own)))
        parts = [own] * is_told
        if number is not None and (not parts or len(parties) > len(channels)):
            parts.append(f"spk_{number}")
        names[channel, number] = "_".join(parts) or UNKNOWN
    return names


def _with_punctuation(pieces: list[Utterance], attaches: list[Any]) -> list[Utterance]:
    words: list[tuple[Utterance, list[str]]] = []
    latest: dict[str, list[str]] = {}  # by speaker
    for piece, is_attached in zip(pieces, attaches, strict=True):
        if is_attached and words:
            latest.get(piece.speaker, words[-1][1]).append(piece.text)
        else:
            latest[piece.speaker] = [piece.text]
            words.append((piece, latest[piece.speaker]))
    return [replace(word, text="".join(parts)) if parts[1:] else word for word, parts in words]
