"""Requests and outputs, to and from Triton Server's gRPC messages."""

import struct
from typing import Literal

import msgspec
import numpy as np
from tritonclient.grpc import service_pb2

from utterly_runtime.wire import Outputs, Request, front_name
from utterly_runtime.wire.calls import for_json
from utterly_runtime.wire.envelope import ENVELOPE, seal

# Straight to a front; to the public model; and to one that has no binary outputs.
Form = Literal["envelope", "tensors", "json"]

_LENGTH = struct.Struct("<I")
_ARRAY_TYPES = {"FP32": "<f4", "BOOL": "?"}
_PARAMETER_TYPES = {int: "int64_param", str: "string_param", bool: "bool_param"}


def infer_request(model: str, request: Request, form: Form) -> service_pb2.ModelInferRequest:
    inputs, outputs, options = for_json(request) if form == "json" else request
    if form == "envelope":
        message = service_pb2.ModelInferRequest(model_name=front_name(model))
        content = seal(inputs, options)
        message.inputs.add(name=ENVELOPE, datatype="UINT8", shape=[1, 1, len(content)])
        message.raw_input_contents.append(content)
    else:
        message = service_pb2.ModelInferRequest(model_name=model)
        for name, elements in inputs.items():
            message.inputs.add(name=name, datatype="BYTES", shape=[1, len(elements)])
            message.raw_input_contents.append(b"".join(_LENGTH.pack(len(e)) + e for e in elements))
        for name, value in msgspec.to_builtins(options).items():
            setattr(message.parameters[name], _PARAMETER_TYPES[type(value)], value)
    for name in outputs:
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
