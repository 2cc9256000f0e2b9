"""Compiles kernels for a GPU that is not here, just as their launchers would on it."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import triton
from triton.backends.compiler import GPUTarget

from utterly_kernels import chips


@dataclass(frozen=True)
class Compiled:
    """A kernel that was compiled in place of being launched."""

    name: str
    ttgir: str  # Triton's last own form, in which loops can still be seen
    ptx: str
    cubin: bytes
    shared_bytes: int

    def resources(self) -> dict[str, int]:
        """What the assembler gave each thread: REG, and STACK and LOCAL, which hold spills."""
        report = self._read_with(triton.knobs.nvidia.cuobjdump.path, "-res-usage")
        return {key: int(size) for key, size in re.findall(r"(REG|STACK|LOCAL):(\d+)", report)}

    def serialises_products(self) -> bool:
        """Whether the assembler added fences, so that each wgmma waits for the one before."""
        if "wgmma.fence" not in self.ptx:
            return False
        code = self._read_with(triton.knobs.nvidia.nvdisasm.path, "--print-code")
        return code.count("WARPGROUP.ARRIVE") > self.ptx.count("wgmma.fence")

    def _read_with(self, *command: str) -> str:
        with tempfile.TemporaryDirectory() as folder:
            cubin = Path(folder, "kernel.cubin")
            cubin.write_bytes(self.cubin)
            return subprocess.check_output([*command, cubin], text=True)


@dataclass(frozen=True)
class _Driver:
    capability: int

    def get_current_target(self) -> object:
        return GPUTarget("cuda", self.capability, 32)

    def get_current_device(self) -> object:
        return self  # Triton keeps its compiled kernels by device

    def get_current_stream(self, device: object) -> int:
        return 0


@contextmanager
def compiling_for(chip: chips.Chip) -> Iterator[list[Compiled]]:
    """Inside, a launch on CPU tensors compiles its kernel, adds it to the list and runs nothing."""
    if triton.knobs.runtime.interpret:
        raise RuntimeError("kernels cannot be compiled in a process with TRITON_INTERPRET set")
    compiled: list[Compiled] = []
    launch = triton.JITFunction.run

    def compile_only(function: Any, *args: Any, **kwargs: Any) -> None:
        kernel = launch(function, *args, **{**kwargs, "warmup": True})
        metadata = kernel.metadata
        ttgir, ptx, cubin = (kernel.asm[form] for form in ("ttgir", "ptx", "cubin"))
        compiled.append(Compiled(metadata.name, ttgir, ptx, cubin, metadata.shared))

    with (
        mock.patch.object(triton.runtime.driver, "_active", _Driver(chip.capability)),
        mock.patch.object(triton.JITFunction, "run", compile_only),
        mock.patch.object(chips, "of", return_value=chip),
    ):
        yield compiled
