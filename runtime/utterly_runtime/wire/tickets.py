"""Tickets and their results on the wire."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec
import numpy as np

from utterly_runtime.errors import InputError
from utterly_runtime.tickets.records import FeatureValue, Ticket, TicketResult
from utterly_runtime.wire import RESULT, Outputs, Request, Tensors, bytes_output, decode_texts


def encode_ticket(ticket: Ticket) -> Request:
    what = "feature"
    try:
        features = msgspec.json.encode(ticket.features, enc_hook=_as_builtin)
        what = "text"
        return Request({"text": [ticket.text.encode()], "features": [features]})
    except UnicodeEncodeError:
        raise InputError(f"a {what} is not valid Unicode: it has a lone surrogate") from None


def decode_ticket(tensors: Tensors) -> Ticket:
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
    return replace(result, id=ticket.id)


def _as_builtin(value: Mapping[str, FeatureValue] | np.generic) -> object:
    return value.item() if isinstance(value, np.generic) else dict(value)
