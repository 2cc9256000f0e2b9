from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc

OF_A_FAILING_SERVER = [
    (grpc.StatusCode.NOT_FOUND, "Request for unknown model: 'calls' has no available versions"),
    (grpc.StatusCode.INTERNAL, "Stub process 'calls_0_0' is not healthy."),
    (grpc.StatusCode.INTERNAL, "Received RST_STREAM with error code 2"),
    (grpc.StatusCode.UNKNOWN, "Stream removed"),
]


@contextmanager
def gateway(status=None, details=""):
    """Stands for a proxy, or a server in a fault that is hard to cause. It notes each request."""
    seen = []

    def answer(request, context):
        seen.append(dict(context.invocation_metadata()))
        return context.abort(status, details) if status else b""

    methods = {"ModelInfer": grpc.unary_unary_rpc_method_handler(answer)}
    handler = grpc.method_handlers_generic_handler("inference.GRPCInferenceService", methods)
    proxy = grpc.server(ThreadPoolExecutor(1), [handler])
    port = proxy.add_insecure_port("127.0.0.1:0")
    proxy.start()
    try:
        yield f"127.0.0.1:{port}", seen
    finally:
        proxy.stop(None).wait()
