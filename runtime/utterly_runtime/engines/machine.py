"""What this machine has, as far as can be told without loading torch."""

import ctypes
import os
import sys
from pathlib import Path

_CPU_INFO = Path("/proc/cpuinfo")


def is_x86_without_vnni() -> bool:
    """There, int8 is less than twice as fast as fp32. Only Linux tells."""
    flags = set(_CPU_INFO.read_text().split() if _CPU_INFO.exists() else ())
    return "sse2" in flags and flags.isdisjoint({"avx_vnni", "avx512_vnni"})


def has_cuda_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def usable_cores() -> int:
    """Those that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def has_room_beside(threads: int | None) -> bool:
    """Whether the host's work gains by running beside a CPU network with so many threads.

    On one or two cores that the network fills, the two would only take turns.
    """
    cores = usable_cores()
    return cores > 2 or (threads or cores) < cores
