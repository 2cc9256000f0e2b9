"""The call network: our Triton kernels on a GPU, ONNX Runtime on a CPU."""

from utterly_models.engines import open_engine
from utterly_runtime.serving.network import EngineNetwork


class TritonPythonModel(EngineNetwork):
    open_engine = staticmethod(open_engine)
