"""Each model's `config.pbtxt`: the shipped one, completed from the bundle and the options."""

import json
from pathlib import Path
from typing import Any

from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2 as schema

from utterly_runtime.arrays import Arrays
from utterly_runtime.engines.graph import TensorSpec
from utterly_runtime.errors import InputError
from utterly_runtime.kinds import SomeKind
from utterly_runtime.serving.layout import CONFIG, Deployment, Graph, public_names
from utterly_runtime.wire import front_name

Config = Any  # a ModelConfig message

WARMUP = "warmup"  # the folder where the server looks for a warm-up's files

THREADS = "intra_op_thread_count"  # a parameter of ONNX Runtime's back end

_NATIVE_BACKENDS = {"onnx": "onnxruntime", "tensorrt": "tensorrt"}
_HEURISTIC = "1"
_DATA_TYPES = {"int32": "TYPE_INT32", "float16": "TYPE_FP16", "float32": "TYPE_FP32"}


def shipped_model(name: str) -> Path:
    """A folder of `model_repository/`, which is in the checkout or, in a wheel, in this package."""
    package = Path(__file__).parents[1]
    in_wheel = package / "model_repository" / name
    return in_wheel if in_wheel.is_dir() else package.parents[1] / "model_repository" / name


def read_config(model: Path) -> Config:
    try:
        return text_format.Parse((model / CONFIG).read_text(encoding="utf-8"), schema.ModelConfig())
    except text_format.ParseError as error:
        raise InputError(f"{model / CONFIG}:{error}") from None


def config_text(config: Config) -> str:
    return text_format.MessageToString(config, use_short_repeated_primitives=True)


def ensemble_config(name: str, shipped: str, kind: SomeKind) -> Config:
    """It names the labels of the live version."""
    config = read_config(shipped_model(shipped))
    config.name, config.ensemble_scheduling.step[-1].model_name = name, front_name(name)
    for parameter, names in kind.label_names.items():
        config.parameters[parameter].string_value = json.dumps(names)
    return config


def front_config(
    name: str, shipped: str, instances: int, max_queue: int | None, only_version: int | None
) -> Config:
    config = read_config(shipped_model(front_name(shipped)))
    config.name = front_name(name)
    config.instance_group[0].count += instances - 1
    if only_version:
        config.version_policy.specific.versions.append(only_version)
    if max_queue:
        config.dynamic_batching.default_queue_policy.max_queue_size = max_queue
    return config


def network_config(
    kind: SomeKind, deployment: Deployment, instances: int, threads: int | None, warmup: Arrays
) -> Config:
    if deployment.graph:
        config = _graph_config(kind, deployment.backend, deployment.graph, threads)
    else:
        config = read_config(shipped_model(f"{deployment.kind}_network"))
    config.name = deployment.network
    # A front instance makes one call at a time, so with as many network instances for each front,
    # a live update does not wait behind a long call.
    count = instances * len(public_names(deployment.name, deployment.kind))
    config.instance_group.add(kind=_instance_kind(deployment), count=count)
    sample = config.model_warmup.add(name="sample", batch_size=1)
    for name, array in warmup.items():
        sample.inputs[name].data_type = _DATA_TYPES[array.dtype.name]
        sample.inputs[name].dims.extend(array.shape)
        sample.inputs[name].input_data_file = name
    return config


def _graph_config(kind: SomeKind, backend: str, graph: Graph, threads: int | None) -> Config:
    signature = kind.graph_binding(graph).signature
    # No batch dimension: a native back end cannot batch packed streams, so the front packs.
    config = schema.ModelConfig(
        backend=_NATIVE_BACKENDS[backend],
        max_batch_size=0,
        input=map(_tensor, signature.inputs),
        output=map(_tensor, signature.outputs),
    )
    if backend == "onnx":
        # A memory plan is kept for every shape ever seen, and nearly every batch has a new one.
        config.parameters["enable_mem_pattern"].string_value = "0"
        # A CUDA conv is planned again at each change of shape: by rule, not by timing every way.
        config.parameters["cudnn_conv_algo_search"].string_value = _HEURISTIC
        if threads:
            config.parameters[THREADS].string_value = str(threads)
    return config


def _tensor(spec: TensorSpec) -> dict[str, object]:
    return {"name": spec.name, "data_type": _DATA_TYPES[spec.dtype], "dims": spec.dims}


def _instance_kind(deployment: Deployment) -> str:
    """KIND_AUTO is every GPU where the server sees one, and otherwise the CPU."""
    if deployment.graph:
        precision = deployment.graph.precision
        return {"fp16": "KIND_GPU", "fp32": "KIND_AUTO", "int8": "KIND_CPU"}[precision]
    assert deployment.engine
    return "KIND_CPU" if deployment.engine.name.startswith("onnx") else "KIND_AUTO"
