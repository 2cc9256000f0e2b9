"""One front model of a server, for requests that are serialized ahead of time and never retried."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import grpc
from tritonclient.grpc import service_pb2, service_pb2_grpc

from perf.server.open_loop import Run, Send
from perf.server.stages import totals_of, with_stages
from utterly_client import Client, Tls
from utterly_client.channel import open_channel
from utterly_client.errors import translate
from utterly_client.messages import Form, infer_request, outputs_of
from utterly_runtime import wire
from utterly_runtime.wire.calls import SUMMARY

_INFER = "/inference.GRPCInferenceService/ModelInfer"


@dataclass(frozen=True)
class Connection:
    model: str
    version: str
    form: Form
    metrics: str | None  # HOST:PORT
    client: Client
    send: Send

    def serialized(self, request: wire.Request) -> bytes:
        return bytes(infer_request(self.model, request, self.form).SerializeToString())

    def ask(self, request: bytes) -> wire.Outputs:
        return outputs_of(service_pb2.ModelInferResponse.FromString(self.send(request).result()))

    def with_stages(self, load: Callable[[], Run]) -> tuple[Run, dict[str, float]]:
        """There are no stages without the server's metrics."""
        return with_stages(self.metrics, self.model, load) if self.metrics else (load(), {})


@contextmanager
def connect(
    url: str,
    model: str,
    *,
    metrics: str | None = None,
    tls: Tls | None = None,
    token: str | None = None,
) -> Iterator[Connection]:
    """A request that fails inside the block raises the client's own error."""
    headers = () if token is None else ((wire.TOKEN_METADATA, token),)
    options = {"metadata": headers, "timeout": wire.DEFAULT_TIMEOUT}
    with Client(url, tls=tls, token=token) as client, open_channel(url, tls) as channel:
        try:
            stub = service_pb2_grpc.GRPCInferenceServiceStub(channel)
            served = stub.ModelMetadata(service_pb2.ModelMetadataRequest(name=model), **options)
            index = stub.RepositoryIndex(service_pb2.RepositoryIndexRequest(ready=True), **options)
            fronts = [own for own in index.models if own.name == wire.front_name(model)]
            has_summary = any(output.name == SUMMARY for output in served.outputs)
            if metrics:
                totals_of(metrics, model)  # a wrong address fails before any load is sent
            yield Connection(
                model,
                max([own.version for own in fronts] or served.versions, key=int),
                "envelope" if fronts else "tensors" if has_summary else "json",
                metrics,
                client,
                partial(channel.unary_unary(_INFER).future, **options),
            )
        except grpc.RpcError as failure:
            raise translate(failure, url, model) from None
