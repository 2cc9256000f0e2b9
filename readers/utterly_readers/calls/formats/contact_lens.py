"""Amazon Connect: Contact Lens's files for voice and chat, and its own chat transcripts."""

import msgspec

from utterly_readers.calls.segments import (
    Document,
    call_of,
    first_item,
    in_time_order,
    parse,
)
from utterly_readers.calls.times import milliseconds, typed_time
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.text.roles import UNKNOWN


class _Participant(msgspec.Struct, rename="pascal"):
    participant_id: str | None = None
    participant_role: str | None = None


class _Item(_Participant):
    id: str | None = None
    type: str = "MESSAGE"  # in a chat, also EVENT and ATTACHMENT
    content: str | None = None
    begin_offset_millis: float | None = None
    end_offset_millis: float | None = None
    absolute_time: str | None = None


class _Contact(msgspec.Struct, rename="pascal"):
    contact_id: str | None = None


class _File(_Contact, kw_only=True):
    transcript: list[_Item]
    participants: list[_Participant] = []
    customer_metadata: _Contact | None = None


def recognises(document: Document) -> bool:
    return isinstance(document.get("Transcript"), list) and (
        "ParticipantId" in first_item(document["Transcript"])
        or any(key in document for key in ("Participants", "ContactId", "CustomerMetadata"))
    )


def read(document: Document) -> Call:
    file = parse(document, _File, "Contact Lens")
    roles = {party.participant_id: party.participant_role for party in file.participants}
    utterances = (
        Utterance(
            item.participant_role
            or roles.get(item.participant_id)
            or item.participant_id
            or UNKNOWN,
            item.content or "",
            id=item.id,
            start_ms=(
                typed_time(item.absolute_time)
                if item.begin_offset_millis is None
                else milliseconds(item.begin_offset_millis)
            ),
            end_ms=milliseconds(item.end_offset_millis),
        )
        for item in file.transcript
        if item.type == "MESSAGE"
    )
    return call_of(in_time_order(utterances), (file.customer_metadata or file).contact_id)
