"""What both torch engines are: fp32 on a CPU, and fp16 on a GPU, which runs a batch ahead."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator

from utterly_models.gpu import device as devices
from utterly_runtime.engines.interface import Batch, BatchLimits, Engine, Output, Precision
from utterly_runtime.errors import SetupError


class LaunchingEngine(Engine[Batch, Output]):
    """`name` is "torch" for the fastest right path, or a family of paths: "triton" or "cudnn"."""

    def __init__(
        self, device: str, name: str, cpu_limits: BatchLimits, gpu_limits: BatchLimits
    ) -> None:
        self._gpu = devices.gpu_of(device)
        self._batch_limits = gpu_limits if self._gpu else cpu_limits
        if not self._gpu and name != "torch":
            raise SetupError(f"the {name} engine needs a CUDA GPU: on a CPU, choose onnx or torch")

    @property
    def batch_limits(self) -> BatchLimits:
        return self._batch_limits

    @property
    def precision(self) -> Precision:
        return "fp16" if self._gpu else "fp32"

    @abstractmethod
    def launch(self, batch: Batch) -> Callable[[], Output]:
        """Starts a batch, and returns a function that waits for its output. It may be dropped."""

    def __call__(self, batch: Batch, /) -> Output:
        return self.launch(batch)()

    def run_all(self, batches: Iterable[Batch]) -> Iterator[Output]:
        if not self._gpu:
            yield from super().run_all(batches)
            return
        running = None
        for ahead in map(self.launch, batches):
            if running:
                yield running()
            running = ahead
        if running:
            yield running()
