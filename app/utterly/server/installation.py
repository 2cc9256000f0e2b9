"""Finds a `tritonserver`: the one on PATH, as in NVIDIA's image, or the `server` extra's."""

import os
import platform
import re
import shutil
import sys
import sysconfig
from ctypes.util import find_library
from dataclasses import dataclass
from importlib.metadata import distribution, version
from pathlib import Path

from utterly_runtime.errors import SetupError
from utterly_runtime.extras import require

_WHEEL_GLIBC = (2, 35)
# Release 26.07. Earlier ones have published ways to run code through their HTTP port.
_FIRST_WITH_SAFE_HTTP = (2, 71)


@dataclass(frozen=True)
class Installation:
    program: Path
    backends: Path
    environment: dict[str, str]

    @property
    def may_expose_http(self) -> bool:
        """NVIDIA's image says its release in this file. The wheel's has none, and is 2.51."""
        file = self.program.parents[1] / "TRITON_VERSION"
        numbers = re.findall(r"\d+", file.read_text()) if file.exists() else []
        return tuple(map(int, numbers)) >= _FIRST_WITH_SAFE_HTTP

    def has_backend(self, name: str) -> bool:
        return (self.backends / name).is_dir()


def find_installation(scratch: Path) -> Installation:
    """`scratch` is a folder that must last as long as the server runs."""
    if found := shutil.which("tritonserver"):
        program = Path(found).resolve()
        return Installation(program, program.parents[1] / "backends", dict(os.environ))
    check_installed()
    return _from_wheel(scratch)


def check_installed() -> None:
    if shutil.which("tritonserver"):
        return
    libc, release = platform.libc_ver()
    if libc != "glibc" or tuple(map(int, release.split(".")[:2])) < _WHEEL_GLIBC:
        raise SetupError("Triton Server runs only on Linux with glibc 2.35 or later, or in Docker")
    require("pytriton", extra="server", purpose="Running Triton Server")
    if not version("numpy").startswith("1."):
        raise SetupError("this Triton Server breaks under numpy 2: run pip install 'numpy<2'")
    python = f"python{sysconfig.get_python_version()}"
    beside_python = (folder / f"lib{python}.so.1.0" for folder in _python_libraries())
    if not any(map(Path.exists, beside_python)) and not find_library(python):
        raise SetupError(
            f"Triton Server needs Python's shared library: install lib{python} (as Debian and "
            "Ubuntu name it), or use a Python built with --enable-shared"
        )


def _python_libraries() -> tuple[Path, Path]:
    return Path(sys.base_prefix, "lib"), Path(sysconfig.get_config_var("LIBDIR"))


def _from_wheel(scratch: Path) -> Installation:
    packages = Path(str(distribution("nvidia-pytriton").locate_file("")))
    root = packages / "pytriton" / "tritonserver"

    # The wheel has a stub for each Python, and the server wants just one, beside the back end.
    backend = scratch / "backends" / "python"
    backend.mkdir(parents=True)
    for name in ("libtriton_python.so", "triton_python_backend_utils.py"):
        (backend / name).symlink_to(root / "backends" / "python" / name)
    stub = "triton_python_backend_stub"
    shutil.copy(root / "python_backend_stubs" / sysconfig.get_python_version() / stub, backend)
    (backend / stub).chmod(0o755)

    # The stub embeds libpython, which takes its packages from the first python3 on PATH.
    environment = {
        **os.environ,
        "PATH": _prepend("PATH", Path(sys.executable).parent),
        "LD_LIBRARY_PATH": _prepend(
            "LD_LIBRARY_PATH", *_python_libraries(), packages / "nvidia_pytriton.libs"
        ),
    }
    return Installation(root / "bin" / "tritonserver", backend.parent, environment)


def _prepend(variable: str, *folders: Path) -> str:
    return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(variable)]))
