"""The GPU that a plan is for, by cuda-bindings, and a plan run on it, by Polygraphy."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, NamedTuple

from utterly_export.plans.builder import TensorRT, logger
from utterly_runtime.arrays import Arrays
from utterly_runtime.engines.graph import RunGraph
from utterly_runtime.engines.machine import has_cuda_driver
from utterly_runtime.errors import SetupError


class Gpu(NamedTuple):
    name: str
    capability: int  # 89 for sm_89


def first_gpu() -> Gpu:
    """The first visible one, which TensorRT uses."""
    if not has_cuda_driver():
        raise SetupError("this machine has no NVIDIA driver")
    driver = import_module("cuda.bindings.driver")
    _checked(driver.cuInit(0))
    device = _checked(driver.cuDeviceGet(0))
    name = _checked(driver.cuDeviceGetName(256, device)).partition(b"\0")[0]
    kinds = driver.CUdevice_attribute
    major, minor = (
        _checked(driver.cuDeviceGetAttribute(attribute, device))
        for attribute in (
            kinds.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            kinds.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        )
    )
    try:
        import_module("polygraphy.cuda").wrapper()  # now, and not after a build of minutes
    except OSError:
        raise SetupError("checking a plan needs libcudart: put it on LD_LIBRARY_PATH") from None
    return Gpu(name.decode(), 10 * major + minor)


def _checked(answer: tuple[Any, ...]) -> Any:
    """A call of cuda-bindings gives a status, and then its value if it has one."""
    status, *values = answer
    if status:
        raise SetupError(f"the CUDA driver gave {status.name}")
    return values[0] if values else None


@contextmanager
def running(trt: TensorRT, plan: bytes) -> Iterator[RunGraph]:
    """Runs one batch at a time, to check the plan. Serving is left to Triton Server."""
    log = logger(trt)
    runtime = trt.Runtime(log)  # it must outlive the engine
    # Not Polygraphy's loader, which lets a plan run host code.
    if (engine := runtime.deserialize_cuda_engine(plan)) is None:
        raise SetupError(f"TensorRT cannot load the plan: {log.take()}")
    try:
        with import_module("polygraphy.backend.trt").TrtRunner(engine) as runner:

            def run(inputs: Arrays) -> Arrays:
                outputs = runner.infer(dict(inputs))
                return {name: array.copy() for name, array in outputs.items()}  # it reuses them

            yield run
    except import_module("polygraphy.exception").PolygraphyException as error:
        raise SetupError(f"TensorRT cannot run the plan: {log.take() or error}") from None
