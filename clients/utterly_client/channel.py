"""A gRPC channel to Triton Server, and tensors to and from its messages."""

import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import grpc
import numpy as np
from tritonclient.grpc import service_pb2

from utterly_runtime.errors import InputError
from utterly_runtime.pem import PemFile, check_pem
from utterly_runtime.wire import Outputs, Request

_LENGTH = struct.Struct("<I")
_ARRAY_TYPES = {"FP32": "<f4", "BOOL": "?"}

_OPTIONS = {
    "grpc.max_receive_message_length": -1,  # a long call's result passes the default 4 MB
    "grpc.lb_policy_name": "round_robin",  # over every replica that the name resolves to
    "grpc.min_reconnect_backoff_ms": 5_000,  # despite its name, the time allowed to connect
    # Find a restarted server within a second, whatever other channels have tried.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1_000,
    "grpc.use_local_subchannel_pool": 1,
    # Leave an idle connection before a NAT drops it unannounced, as it would during a hold.
    "grpc.client_idle_timeout_ms": 60_000,
    # Notice a host that has vanished. Triton Server allows one ping in five minutes.
    "grpc.keepalive_time_ms": 360_000,
}


@dataclass(frozen=True)
class Tls:
    """PEM files. With no `ca`, the public authorities; `certificate` and `key` for mutual TLS."""

    ca: PemFile | None = None
    certificate: PemFile | None = None
    key: PemFile | None = None

    def __post_init__(self) -> None:
        if (self.certificate is None) != (self.key is None):
            raise InputError("mutual TLS needs both the client's certificate and its key")


class Channel:
    def __init__(self, url: str, tls: Tls | None, metadata: Mapping[str, str]) -> None:
        self._metadata = tuple(_checked(name, value) for name, value in metadata.items())
        self._channel = open_channel(url, tls)
        self._infer = self._channel.unary_unary(
            "/inference.GRPCInferenceService/ModelInfer",
            request_serializer=service_pb2.ModelInferRequest.SerializeToString,
            response_deserializer=service_pb2.ModelInferResponse.FromString,
        )

    def send(self, model: str, request: Request, timeout: float) -> grpc.Future:
        message = infer_request(model, request)
        return self._infer.future(message, timeout=timeout, metadata=self._metadata)

    def close(self) -> None:
        self._channel.close()


def open_channel(url: str, tls: Tls | None) -> grpc.Channel:
    _check_url(url)
    options = list(_OPTIONS.items())
    if tls is None:
        return grpc.insecure_channel(url, options)
    return grpc.secure_channel(url, _credentials(tls), options)


def infer_request(model: str, request: Request) -> service_pb2.ModelInferRequest:
    message = service_pb2.ModelInferRequest(model_name=model)
    for name, elements in request.inputs.items():
        message.inputs.add(name=name, datatype="BYTES", shape=[1, len(elements)])
        message.raw_input_contents.append(b"".join(_LENGTH.pack(len(e)) + e for e in elements))
    for name in request.outputs:
        message.outputs.add(name=name)
    return message


def outputs_of(response: service_pb2.ModelInferResponse) -> Outputs:
    """A BYTES output has one element, after its length."""
    return {
        output.name: content[_LENGTH.size :]
        if output.datatype == "BYTES"
        else np.frombuffer(content, _ARRAY_TYPES[output.datatype]).reshape(output.shape[1:])
        for output, content in zip(response.outputs, response.raw_output_contents, strict=True)
    }


def _check_url(url: str) -> None:
    # gRPC would take a missing port for 443, and a port above 65,535 for another one.
    address = re.fullmatch(r"(?:dns:///)?(?:[\w.-]+|\[[\w:.%]+\]):([0-9]{1,5})", url)
    if not address or not 0 < int(address[1]) < 2**16:
        raise InputError("give the server as HOST:PORT, with no scheme, as in localhost:8001")


def _checked(name: str, value: str) -> tuple[str, str]:
    # gRPC's own complaint would quote the value, which may be a secret.
    if not re.fullmatch(r"[\w.-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]*", value):
        raise InputError("a token or metadata must be printable ASCII, with no line break")
    return name.lower(), value


def _credentials(tls: Tls) -> grpc.ChannelCredentials:
    check_pem(ca=tls.ca, certificate=tls.certificate, key=tls.key)
    files = (tls.ca, tls.key, tls.certificate)
    return grpc.ssl_channel_credentials(*(Path(f).read_bytes() if f else None for f in files))
