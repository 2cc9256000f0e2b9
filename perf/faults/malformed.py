"""Malformed requests, each sent among good ones by a client that retries only a full queue."""

import struct
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

import grpc
from tritonclient.grpc import service_pb2, service_pb2_grpc

from utterly_client.messages import infer_request
from utterly_runtime import wire

Message: TypeAlias = service_pb2.ModelInferRequest

_NEIGHBOURS = 8
_GOOD: dict[str, wire.Tensors] = {
    wire.CALLS: {"speaker": [b"agent"], "text": [b"hello"]},
    wire.CALLS_LIVE: {"state": [b""], "speaker": [b"agent"], "text": [b"hello"]},
    wire.TICKETS: {"text": [b"my bookmarks are gone"], "features": [b"{}"]},
}


class Outcome(NamedTuple):
    sent: int
    answered: int  # of the malformed ones, which should be none
    neighbours_failed: int


def send_malformed(url: str, models: Iterable[str] = _GOOD) -> Outcome:
    sent = answered = failed = 0
    with grpc.insecure_channel(url) as channel:
        send = service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer.future
        for model in models:
            good = infer_request(model, wire.Request(_GOOD[model]), "tensors")
            for bad in _malformed(model, _GOOD[model]):
                among = [*[good] * _NEIGHBOURS, bad, *[good] * _NEIGHBOURS]
                while any(map(_found_no_room, errors := _errors_of(send, among))):
                    time.sleep(1)
                sent, answered = sent + 1, answered + (errors.pop(_NEIGHBOURS) is None)
                failed += sum(error is not None for error in errors)
    return Outcome(sent, answered, failed)


def _errors_of(send: Callable[..., grpc.Future], messages: list[Message]) -> list[grpc.RpcError]:
    return [answer.exception() for answer in [send(own, timeout=120) for own in messages]]


def _found_no_room(error: grpc.RpcError | None) -> bool:
    return error is not None and "Exceeds maximum queue size" in error.details()


def _malformed(model: str, inputs: wire.Tensors) -> Iterator[Message]:
    for text in (b"caf\xe9", b"x" * (wire.Limits().bytes + 1)):
        yield infer_request(model, wire.Request({**inputs, "text": [text]}), "tensors")
    for form in ("tensors", "envelope"):
        good = infer_request(model, wire.Request(inputs), form)
        shape, content = list(good.inputs[-1].shape), good.raw_input_contents[-1]
        yield _spoilt(good, shape, struct.pack("<I", 255) + content[4:])  # a length past the end
        yield _spoilt(good, [*shape[:-1], 0], b"")
        yield _spoilt(good, [2, *shape[1:]], content * 2)
        for tensor in good.inputs:
            tensor.shape[0] = 0
        yield _spoilt(good, [0, *shape[1:]], content[:-1] + b"\xe9")
        yield _spoilt(good, [0, *shape[1:-1], 0], b"")


def _spoilt(good: Message, shape: list[int], content: bytes) -> Message:
    bad = Message.FromString(good.SerializeToString())
    bad.inputs[-1].shape[:], bad.raw_input_contents[-1] = shape, content
    return bad
