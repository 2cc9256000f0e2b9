"""Starts a program that dies with its parent, with some arguments kept out of the process list.

Triton Server takes a token only as an argument, and any user can read a process's arguments. Only
its owner can read its environment. So a secret argument goes there, and the command line has a
placeholder. Before the program's first instruction, we point that entry of `argv` at the secret.
"""

import ctypes
import os
import signal
import struct
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from utterly_runtime.errors import SetupError

# prctl(PR_SET_PDEATHSIG, SIGTERM), and with secrets ptrace(PTRACE_TRACEME), which stops it at exec.
_PRELUDE = """
import ctypes, os, sys
libc = ctypes.CDLL(None)
libc.prctl(1, 15)
if "(hidden)" in sys.argv and libc.ptrace(0, 0, None, None):
    sys.exit(1)
os.execv(sys.argv[1], sys.argv[1:])
"""
_PLACEHOLDER, _VARIABLE = "(hidden)", "UTTERLY_ARGUMENT_{}"
_PTRACE_DETACH = 17
_STACK_START, _ENVIRONMENT_START = 25, 47  # in /proc/PID/stat, after the program's name
_POINTER = struct.Struct("P")


def launch(
    command: Sequence[str], secret_arguments: Sequence[str], environment: Mapping[str, str]
) -> "subprocess.Popen[str]":
    """The signal at a parent's death follows the thread that calls this, which must live on."""
    hidden = {_VARIABLE.format(index): own for index, own in enumerate(secret_arguments)}
    process = subprocess.Popen(
        [sys.executable, "-ISc", _PRELUDE, *command, *[_PLACEHOLDER] * len(hidden)],
        env={**environment, **hidden},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,  # Ctrl-C must reach the models only through the server
    )
    if hidden:
        try:
            _repoint(process.pid, len(command), list(hidden))
        except (OSError, ValueError) as error:
            process.kill()
            process.communicate()
            raise SetupError(
                f"cannot keep the token out of the process list ({error}): "
                "allow a process to ptrace its own child, or use mutual TLS with no token"
            ) from None
    return process


def _repoint(pid: int, first: int, variables: Sequence[str]) -> None:
    _, status = os.waitpid(pid, 0)
    if not os.WIFSTOPPED(status) or os.WSTOPSIG(status) != signal.SIGTRAP:
        raise OSError("ptrace is not permitted")
    process = Path("/proc", str(pid))
    stat = (process / "stat").read_bytes().rpartition(b")")[2].split()
    environment = b"\0" + (process / "environ").read_bytes()
    with (process / "mem").open("r+b", buffering=0) as memory:
        memory.seek(int(stat[_STACK_START]))  # argc, and then argv
        if _POINTER.unpack(memory.read(_POINTER.size)) != (first + len(variables),):
            raise ValueError("tritonserver is a script, or this kernel hides its stack")
        memory.seek(first * _POINTER.size, os.SEEK_CUR)
        for variable in variables:
            offset = environment.index(f"\0{variable}=".encode()) + len(variable) + 1
            memory.write(_POINTER.pack(int(stat[_ENVIRONMENT_START]) + offset))
    if ctypes.CDLL(None).ptrace(_PTRACE_DETACH, pid, None, None):
        raise OSError("ptrace could not detach")
