"""Tickets and their results on the wire."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec
import numpy as np

from utterly_runtime.errors import InputError
from utterly_runtime.evidence import ExplainedTicket, TicketEvidence, explained_ticket
from utterly_runtime.tickets.records import FeatureValue, Ticket, TicketResult
from utterly_runtime.wire import (
    NO_OPTIONS,
    RESULT,
    Options,
    Outputs,
    Request,
    Tensors,
    bytes_output,
    decode_texts,
    evidence_in,
)


def encode_ticket(ticket: Ticket, options: Options = NO_OPTIONS) -> Request:
    what = "feature"
    try:
        features = msgspec.json.encode(ticket.features, enc_hook=_as_builtin)
        what = "text"
        return Request({"text": [ticket.text.encode()], "features": [features]}, (RESULT,), options)
    except UnicodeEncodeError:
        raise InputError(f"a {what} is not valid Unicode: it has a lone surrogate") from None


def decode_ticket(tensors: Tensors) -> Ticket:
    if len(tensors["text"]) != 1 or len(tensors["features"]) != 1:
        raise InputError("text and features must have one element each")
    (text,), (features,) = (decode_texts(name, tensors[name]) for name in ("text", "features"))
    try:
        named = msgspec.json.decode(features or "{}", type=dict[str, FeatureValue])
    except msgspec.DecodeError:
        raise InputError("features is not a JSON object of numbers, strings and nulls") from None
    return Ticket(text, named)


def encode_ticket_result(result: TicketResult) -> Outputs:
    return {RESULT: msgspec.json.encode(result.to_dict())}


def decode_ticket_result(ticket: Ticket, outputs: Outputs) -> TicketResult:
    result = msgspec.json.decode(bytes_output(outputs, RESULT), type=TicketResult)
    return replace(result, id=ticket.id, fields=ticket.fields)


def decode_explained_ticket(ticket: Ticket, outputs: Outputs) -> ExplainedTicket:
    evidence = evidence_in(outputs, TicketEvidence)
    return explained_ticket(decode_ticket_result(ticket, outputs), evidence)


def _as_builtin(value: Mapping[str, FeatureValue] | np.generic) -> object:
    return value.item() if isinstance(value, np.generic) else dict(value)
