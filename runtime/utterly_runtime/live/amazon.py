"""Amazon's live events as turns: Contact Lens's segment streams, and Call Analytics's stream."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec

from utterly_runtime.errors import InputError
from utterly_runtime.text.roles import UNKNOWN, known_role

Event = Mapping[str, Any] | str | bytes  # parsed, or as JSON

_MOST_BYTES = 10 * 2**20  # of an event as JSON
_MARKS = ("Segments", "UtteranceEvent", "CategoryEvent")
_TYPE_FIELDS = ("EventType", "StreamingEventType")  # of a voice contact, and of a chat
_TYPES = ("STARTED", "SEGMENTS", "COMPLETED", "FAILED")

_RANGE = msgspec.Meta(ge=-(2**50), le=2**50)
_Seconds = Annotated[float, _RANGE]
_Offset = Annotated[int, _RANGE] | Annotated[float, _RANGE]


@dataclass(frozen=True, slots=True)
class Turn:
    id: str
    speaker: str
    text: str
    start_ms: float | None
    end_ms: float | None
    final: bool


class _Time(msgspec.Struct, rename="pascal"):
    absolute_time: datetime | _Seconds | None = None  # ISO 8601, or seconds from 1970


class _Spoken(msgspec.Struct, rename="pascal", kw_only=True):
    participant_role: str | None = None
    participant_id: str | None = None
    begin_offset_millis: _Offset | None = None
    end_offset_millis: _Offset | None = None
    time: _Time | None = None

    def turn(self, id: str, text: str, *, final: bool) -> Turn:
        name = self.participant_role or self.participant_id or UNKNOWN
        start_ms = self.begin_offset_millis
        if start_ms is None and self.time and (time := self.time.absolute_time) is not None:
            if isinstance(time, datetime):
                time = time.replace(tzinfo=time.tzinfo or UTC).timestamp()
            start_ms = round(1_000 * time)
        return Turn(id, known_role(name) or name, text, start_ms, self.end_offset_millis, final)


class _Transcript(_Spoken):
    id: str
    content: str


class _Fragment(_Spoken):
    id: str
    transcript_id: str
    partial_content: str


class _UtteranceEvent(_Spoken):
    utterance_id: str
    transcript: str | None = None
    is_partial: bool = False


class _Segment(msgspec.Struct, rename="pascal"):
    """Its other kinds, such as categories and summaries, hold no speech."""

    transcript: _Transcript | None = None
    utterance: _Fragment | None = None


class _Event(msgspec.Struct, rename="pascal"):
    contact_id: str | None = None
    output_type: str | None = None
    segments: list[_Segment] | None = None
    utterance_event: _UtteranceEvent | None = None


def is_event(value: object) -> bool:
    """Also true of the events that hold no speech."""
    return isinstance(value, Mapping) and (
        any(mark in value for mark in _MARKS)
        or any(value.get(field) in _TYPES for field in _TYPE_FIELDS)
        or "UtteranceId" in value
    )


def is_the_last(event: Mapping[str, Any]) -> bool:
    return any(event.get(field) in ("COMPLETED", "FAILED") for field in _TYPE_FIELDS)


class Turns:
    """Follows one call's events, which may repeat and come in any order."""

    def __init__(self) -> None:
        self._contact: str | None = None
        self._first_to_use: dict[str, str | None] = {}
        self._parts: dict[str, dict[str, Turn]] = {}  # a turn's fragments, or the whole under ""
        self._redacted: set[str] = set()

    def feed(self, event: Event) -> list[Turn]:
        """The turns that the event is about, each with its whole text so far."""
        return [self.turn(id) for id in dict.fromkeys(self.note(event))]

    def note(self, event: Event) -> list[str]:
        """Gives the ids of the turns that the event is about."""
        parsed = _parse(event)
        self._contact = self._contact or parsed.contact_id
        if parsed.contact_id not in (None, self._contact):
            raise InputError("the event is another contact's: keep a live call for each ContactId")
        ids = []
        for key, part in self._parts_in(parsed):
            # A chat may be published both raw and redacted, under the same ids.
            if parsed.output_type == "Redacted":
                self._redacted.add(part.id)
            elif part.id in self._redacted:
                continue
            parts = self._parts.setdefault(part.id, {})
            if part.final:
                self._parts[part.id] = {"": part}
            elif not ("" in parts and parts[""].final):
                parts[key] = part
            ids.append(part.id)
        return ids

    def turn(self, id: str) -> Turn:
        parts = _in_time_order(self._parts[id].values())
        return replace(parts[0], text=" ".join(p.text for p in parts), end_ms=parts[-1].end_ms)

    def _parts_in(self, event: _Event) -> Iterator[tuple[str, Turn]]:
        if said := event.utterance_event:
            yield "", said.turn(said.utterance_id, said.transcript or "", final=not said.is_partial)
        for segment in event.segments or ():
            if whole := segment.transcript:
                yield "", whole.turn(self._id(whole.id, whole), whole.content, final=True)
            elif fragment := segment.utterance:
                id = self._id(fragment.transcript_id, fragment)
                part = fragment.turn(id, fragment.partial_content, final=False)
                yield f"{fragment.id} {part.start_ms}", part

    def _id(self, id: str, spoken: _Spoken) -> str:
        """Should two parties use one id, neither's words may replace the other's."""
        party = spoken.participant_id or spoken.participant_role
        return id if self._first_to_use.setdefault(id, party) == party else f"{id}/{party}"


def turns_of(events: Iterable[Event]) -> list[Turn]:
    """What one call's events leave of each turn."""
    turns = Turns()
    ids = dict.fromkeys(id for event in events for id in turns.note(event))
    return _in_time_order(map(turns.turn, ids))


def _in_time_order(turns: Iterable[Turn]) -> list[Turn]:
    """A turn with no time stays after those that came before it."""
    timed, latest = [], 0.0
    for arrival, turn in enumerate(turns):
        latest = max(latest, turn.start_ms or 0)
        timed.append((latest if turn.start_ms is None else turn.start_ms, arrival, turn))
    return [turn for *_, turn in sorted(timed)]


def _parse(event: Event) -> _Event:
    try:
        if isinstance(event, str | bytes):
            if len(event) > _MOST_BYTES:
                raise InputError(f"the event passes the limit of {_MOST_BYTES:,} bytes")
            event = msgspec.json.decode(event)
        if not (is_event(event) and isinstance(event, Mapping)):
            raise InputError(
                "not a live event of Contact Lens or Call Analytics: it has no Segments, "
                "EventType or UtteranceEvent (of a Kinesis record, give the decoded data)"
            )
        # An SDK hands over the UtteranceEvent without its wrapper.
        whole = {"UtteranceEvent": event} if "UtteranceId" in event else event
        return msgspec.convert(whole, _Event, strict=False)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        cause = error if isinstance(error, msgspec.DecodeError) else "it is not plain UTF-8 JSON"
        raise InputError(f"not a valid live event: {cause}") from None
