"""The events of many live calls, one at a time: whose each is, and what it adds to that call."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from utterly_readers.calls.columns import CALL_IDS, RARER_TEXTS, TEXTS, CallColumns, Chosen
from utterly_readers.calls.fields import LiveFields, own_fields, with_start_date
from utterly_readers.calls.mapped import Context, mapped_call
from utterly_readers.calls.speakers import Speakers
from utterly_readers.containers.table import bare_name, named_column, usual_columns, with_paths
from utterly_readers.keyed import id_of
from utterly_readers.mappings.expressions import Object, search
from utterly_readers.mappings.mapping import Mapping, mapping_of
from utterly_readers.reader import EmptyRecordError, Notes
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.errors import InputError
from utterly_runtime.live import amazon

LARGEST_EVENT = 2 * 2**20  # bytes

_CONTROLS = ("final", "end")


class Segment(NamedTuple):
    said: Utterance  # with its id
    final: bool


class Event(NamedTuple):
    call_id: str | int
    message: Object


class LiveReader:
    """What all calls share: the names of the columns and of the speakers."""

    def __init__(
        self,
        columns: CallColumns,
        roles: str | None,
        mapping: Mapping | None,
        note: Callable[[str], None],
        model_roles: Collection[str] = (),
    ) -> None:
        notes = Notes(note)
        self.columns, self.mapping = columns, mapping
        self.speakers = Speakers(roles, notes, model_roles)
        self.context = Context("", notes.say, self.speakers.is_mapped)

    def event(self, line: bytes) -> Event:
        """A message that names no call comes wrapped, as in {"call_id": 7, "event": {...}}."""
        if len(line) > LARGEST_EVENT:
            raise InputError(f"the event is over the limit of {LARGEST_EVENT:,} bytes")
        try:
            cells = msgspec.json.decode(line.removeprefix(b"\xef\xbb\xbf"), type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise InputError("not a JSON object in UTF-8 on one line") from None
        inner = cells.get("event")
        message = inner if isinstance(inner, dict) else cells
        cells = with_paths(message | cells, self.columns.ids, cells)
        named = [named_column(name, cells, "--id-column") for name in self.columns.ids]
        if (id := id_of(cells, named or usual_columns(CALL_IDS, cells)[:1])) is None:
            raise InputError("the event names no call: give it a `call_id`, or see --id-column")
        return Event(id, message | {"end": True} if cells.get("end") is True else message)


class CallReading:
    """Follows one call's events."""

    def __init__(self, reader: LiveReader) -> None:
        self.has_ended = False
        self.fields = LiveFields()
        self._reader = reader
        self._amazon = amazon.Turns()
        self._mapping = reader.mapping
        self._messages: list[bytes] = []
        self._size = 0  # of those
        self._partial: int | None = None  # the one among them that the next words replace
        self._unfinished: str | int | None = None  # its segment, which a final with no id replaces
        self._partial_ids: dict[str, str] = {}  # by speaker, of segments that came with no id
        self._count = 0
        self._last: tuple[Chosen, Utterance] | None = None

    @property
    def held(self) -> int:
        """Bytes of the messages and the fields that it keeps."""
        return self._size + self.fields.size

    def feed(self, message: Object) -> list[Segment]:
        self.has_ended |= message.get("end") is True
        if amazon.is_event(message):
            found = self._of_amazon(message)
        elif mapping := self._mapping or _stream_mapping(message):
            self._mapping = mapping
            found = self._of_a_vendor(mapping, message)
        elif self.has_ended and not self._has_text(message):
            found = []
            self._keep_fields(message)  # such as the call's outcome
        else:
            found = self._of_columns(message)
        if not found:
            return []
        named = self._reader.speakers.assign(Call(tuple(segment.said for segment in found)))
        return [
            self._with_id(said, own.final)
            for said, own in zip(named.utterances, found, strict=True)
        ]

    def whole(self) -> Call | None:
        """A vendor's messages as a file of them is read, which joins their words into turns."""
        if self._mapping and self._messages:
            messages = list(map(msgspec.json.decode, self._messages))
            with suppress(EmptyRecordError):
                call = mapped_call(self._mapping, messages, self._reader.context, is_one=True)
                return with_start_date(self._reader.speakers.assign(call))
        return None

    def _has_text(self, message: Object) -> bool:
        """A producer with one schema for all events leaves the text of the last empty."""
        text = self._reader.columns.text
        cells = with_paths(message, [text] if text else [], message)
        names = usual_columns([bare_name(text)] if text else [*TEXTS, *RARER_TEXTS], cells)
        return any(cells[name] not in (None, "") for name in names)

    def _with_id(self, said: Utterance, final: bool) -> Segment:
        """One with no id replaces its speaker's partial, or else is new. No given id is like it."""
        self._count += 1
        if said.id is not None:
            return Segment(said, final)
        id = self._partial_ids.pop(said.speaker, f"#{self._count}")
        if not final:
            self._partial_ids[said.speaker] = id
        return Segment(replace(said, id=id), final)

    def _of_amazon(self, message: Object) -> list[Segment]:
        self.has_ended |= amazon.is_the_last(message)
        return [
            Segment(Utterance(t.speaker, t.text, None, t.id, t.start_ms, t.end_ms), t.final)
            for t in self._amazon.feed(message)
        ]

    def _of_a_vendor(self, mapping: Mapping, message: Object) -> list[Segment]:
        self.has_ended |= bool(search(mapping.ends, message))
        try:
            said = mapped_call(mapping, [message], self._reader.context, is_one=True).utterances
        except InputError:  # alone, a message may have no words: `whole` reports a real fault
            said = ()
        is_partial = bool(search(mapping.partial, message))
        stored = msgspec.json.encode(message)
        if said and self._partial is not None:
            self._size -= len(self._messages.pop(self._partial))
            self._partial = None
        if said or not is_partial:
            self._partial = len(self._messages) if is_partial else self._partial
            self._messages.append(stored)
            self._size += len(stored)
        if said and said[0].id is None and self._unfinished is not None:
            said = (replace(said[0], id=self._unfinished), *said[1:])
        if said:
            self._unfinished = said[0].id if is_partial else None
        return [Segment(own, not is_partial) for own in said]

    def _of_columns(self, message: Object) -> list[Segment]:
        columns = replace(self._reader.columns, ids=(), one_call=True)
        if not isinstance(final := message.get("final"), bool | None):
            raise InputError("`final` must be true or false")
        cells = _without_controls(message)
        cells = with_paths(cells, columns.named, cells)
        chosen = columns.choose(tuple(cells))
        said = chosen.utterance(cells, in_a_call=True)
        self._last = chosen, said
        self._keep_fields(cells)
        return [Segment(said, final is not False)]

    def _keep_fields(self, message: Object) -> None:
        """The last utterance tells which keys are no fields."""
        if not self._last:
            return
        (chosen, said), cells = self._last, _without_controls(message)
        ids = self._reader.columns.ids or tuple(usual_columns(CALL_IDS, cells))
        self.fields.add(own_fields(cells, replace(chosen, call_ids=ids), said))


def _without_controls(message: Object) -> dict[str, Any]:
    """An `end` that is a number is a time."""
    cells = message.items()
    return {k: own for k, own in cells if not (k in _CONTROLS and isinstance(own, bool | None))}


def _stream_mapping(message: Object) -> Mapping | None:
    mapping = mapping_of(message, "calls")
    if mapping and mapping.utterances and not mapping.stream:
        raise InputError(f"a whole call in the format {mapping.name} is for `utterly analyze`")
    return mapping if mapping and mapping.stream else None
