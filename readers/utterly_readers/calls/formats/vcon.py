"""An unsigned vCon: its text dialog, or for a recording the transcript in its analysis."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from utterly_readers.calls.formats import assemblyai, deepgram, native, transcribe, whisperx
from utterly_readers.calls.segments import Document, call_of, in_time_order, parse
from utterly_readers.calls.times import typed_time
from utterly_readers.containers.mail.eml import read_mail
from utterly_readers.containers.mail.html_text import without_html
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.errors import InputError
from utterly_runtime.text.roles import UNKNOWN, known_role


class _Meta(msgspec.Struct):
    role: str | None = None


class _Party(_Meta):
    name: str | None = None
    meta: _Meta | None = None  # where the role stood before the contact centre extension


class _Content(msgspec.Struct):
    type: str = "text"
    body: Any = None
    encoding: str | None = None


class _Dialog(_Content):
    start: str | float | None = None
    parties: int | list[Any] | None = None
    originator: int | None = None  # by default the first of the parties
    mediatype: str | None = None
    mimetype: str | None = None  # its earlier name
    message_id: str | None = None


class _File(msgspec.Struct):
    uuid: str | None = None
    parties: list[_Party] = []
    dialog: list[_Dialog] = []
    analysis: list[_Content] | None = None


def recognises(document: Document) -> bool:
    return "vcon" in document or {"parties", "dialog"} <= document.keys()


def read(document: Document) -> Call:
    file = parse(document, _File, "vCon")
    texts = [_said(own, file.parties) for own in file.dialog if own.type.strip().lower() == "text"]
    if utterances := in_time_order(texts) or _transcribed(file.analysis or []):
        return call_of(utterances, file.uuid)
    raise InputError("the vCon has no text dialog, and no transcript of a known format")


def _said(dialog: _Dialog, parties: Sequence[_Party]) -> Utterance:
    if not isinstance(text := _body(dialog), str):
        raise InputError("a text dialog has no text in its body, and a url is not fetched")
    media = (dialog.mediatype or dialog.mimetype or "").lower()
    if media.startswith(("multipart/", "message/")):
        text = read_mail(text.encode()).text
    elif media.startswith("text/html"):
        text = without_html(text)
    start = typed_time(dialog.start)
    return Utterance(_speaker(dialog, parties), text, id=dialog.message_id, start_ms=start)


def _speaker(dialog: _Dialog, parties: Sequence[_Party]) -> str:
    index: object = dialog.parties if dialog.originator is None else dialog.originator
    while isinstance(index, list) and index:
        index = index[0]
    if not (isinstance(index, int) and 0 <= index < len(parties)):
        return UNKNOWN
    party = parties[index]
    role = party.role or (party.meta.role if party.meta else None) or ""
    return known_role(role) or party.name or role or f"spk_{index}"


def _body(content: _Content) -> Any:
    if content.encoding != "base64url" or not isinstance(content.body, str):
        return content.body
    try:
        return base64.urlsafe_b64decode(content.body + "==").decode()
    except ValueError:
        raise InputError("a body is not UTF-8 text in base64url") from None


def _transcribed(analyses: Sequence[_Content]) -> Sequence[Utterance]:
    """The first analysis that holds turns, as the standard leaves their shape to each vendor."""
    for analysis in analyses:
        body = analysis.body
        if isinstance(body, str) and body.lstrip().startswith(("{", "[")):
            with suppress(msgspec.DecodeError):
                body = msgspec.json.decode(body)
        document = {"utterances": body} if isinstance(body, list) else body
        for format in (transcribe, deepgram, assemblyai, whisperx, native):
            if isinstance(document, dict) and format.recognises(document):
                with suppress(InputError):
                    call: Call = format.read(document)
                    return call.utterances
    for analysis in (own for own in analyses if own.type == "transcript"):
        text = (
            analysis.body.get("transcript") if isinstance(analysis.body, dict) else _body(analysis)
        )
        if isinstance(text, str):
            return [Utterance(UNKNOWN, text)]
    return []
