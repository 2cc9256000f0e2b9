"""The rules that Triton Server holds a config to when it loads it, and that the parser does not.

They stand in for the native back ends, which the tests' server does not have.
"""

import math

import numpy as np
from tritonclient.grpc import model_config_pb2 as schema

from utterly_export.repository.configs import WARMUP, read_config
from utterly_runtime.serving.layout import GRAPH

# A plan may come later, from `build-plans`, which needs the graph.
_MODEL_FILES = {"python": "model.py", "onnxruntime": GRAPH, "tensorrt": GRAPH}
_NUMPY_TYPES = {
    schema.TYPE_INT32: np.dtype("int32"),
    schema.TYPE_FP16: np.dtype("float16"),
    schema.TYPE_FP32: np.dtype("float32"),
}


def faults_of(model):
    config, rules = read_config(model), (_folder, _tensors, _batching, _instances, _warmup)
    if config.platform == "ensemble":
        rules = (_tensors, _steps)
    return (fault for rule in rules for fault in rule(config, model))


def _steps(config, model):
    if config.name != model.name or not any(own.name.isdecimal() for own in model.iterdir()):
        yield "an ensemble needs its folder's name, and a version"
    for step in config.ensemble_scheduling.step:
        inner = read_config(model.with_name(step.model_name))
        for mapped, tensors in ((step.input_map, inner.input), (step.output_map, inner.output)):
            if not set(mapped) <= {tensor.name for tensor in tensors}:
                yield f"{step.model_name} lacks a tensor of its step"


def _folder(config, model):
    if config.name != model.name:
        yield f"the name {config.name!r} is not its folder's"
    if config.backend not in _MODEL_FILES or config.platform:
        yield f"the back end must be one of {', '.join(_MODEL_FILES)}, with no platform"
    versions = [folder for folder in model.iterdir() if folder.name.isdecimal()]
    if not versions:
        yield "the model has no version"
    for version in versions:
        if not (version / _MODEL_FILES[config.backend]).is_file():
            yield f"version {version.name} has no {_MODEL_FILES[config.backend]}"


def _tensors(config, model):
    if not config.input or not config.output:
        yield "the model needs inputs and outputs"
    names = [tensor.name for tensor in (*config.input, *config.output)]
    for tensor in (*config.input, *config.output):
        if names.count(tensor.name) > 1:
            yield f"two tensors are named {tensor.name!r}"
        if not tensor.dims or any(size < 1 and size != -1 for size in tensor.dims):
            yield f"{tensor.name} needs dims, each -1 or above 0"
        if tensor.data_type == schema.TYPE_INVALID:
            yield f"{tensor.name} has no data type"
        if config.backend == "tensorrt" and tensor.data_type not in _NUMPY_TYPES:
            yield f"{tensor.name} must be int32, fp16 or fp32 in TensorRT"


def _batching(config, model):
    if not config.HasField("dynamic_batching"):
        return
    batching = config.dynamic_batching
    if config.max_batch_size < max([1, *batching.preferred_batch_size]):
        yield "dynamic batching needs a max_batch_size of at least 1 and of every preferred size"
    if not batching.default_queue_policy.max_queue_size:
        yield "the queue has no bound"
    for tensor in config.input:
        if tensor.optional or (-1 in tensor.dims and not tensor.allow_ragged_batch):
            yield f"{tensor.name} keeps requests from sharing a batch: it is optional or not ragged"


def _instances(config, model):
    if not config.instance_group or any(group.count < 1 for group in config.instance_group):
        yield "the model needs instance groups, each with a count"
    on_gpu = all(g.kind == schema.ModelInstanceGroup.KIND_GPU for g in config.instance_group)
    if config.backend == "tensorrt" and not on_gpu:
        yield "TensorRT runs on GPU instances only"


def _warmup(config, model):
    for sample in config.model_warmup:
        if set(sample.inputs) != {tensor.name for tensor in config.input}:
            yield "the warm-up's inputs are not the model's"
        for tensor in config.input:
            given = sample.inputs[tensor.name]
            fits = len(given.dims) == len(tensor.dims) and all(
                size >= 0 and wanted in (-1, size)
                for size, wanted in zip(given.dims, tensor.dims, strict=True)
            )
            if not fits or given.data_type != tensor.data_type:
                yield f"the warm-up's {tensor.name} has another shape or type than the input"
            if given.input_data_file:
                file = model / WARMUP / given.input_data_file
                size = math.prod(given.dims) * _NUMPY_TYPES[given.data_type].itemsize
                if not file.is_file() or file.stat().st_size != size:
                    yield f"{file} must hold {size} bytes"
