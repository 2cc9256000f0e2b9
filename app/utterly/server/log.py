"""What matters in `tritonserver`'s log."""

import re

_ERROR_LINE = re.compile(r'^(?:E\d{4} [^\]]*\] "?|error: )(.*?)(?:\\n.*|"?)$')
# Without a GPU the server starts with these warnings and errors, which stop nothing.
_NO_DRIVER = "CudaDriverHelper has not been initialized"
_HARMLESS = re.compile(
    f"{_NO_DRIVER}|(pinned system memory|unable to create stream).*CUDA driver version"
    "|no pinned memory pool"
    "|Failed to initialize NVML|DCGM unable to start"
)


def for_people(line: str) -> str:
    if _NO_DRIVER in line:
        return "Triton Server found no GPU driver, so it runs on the CPU.\n"
    return "" if _HARMLESS.search(line) else line


def first_error(log: str) -> str | None:
    lines = (line for line in log.splitlines() if not _HARMLESS.search(line))
    return next((match[1] for line in lines if (match := _ERROR_LINE.match(line))), None)
