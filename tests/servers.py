"""A real Triton Server for tests, on free loopback ports."""

import re
import subprocess
import time
from importlib.util import find_spec
from pathlib import Path
from shutil import which
from types import SimpleNamespace
from urllib.request import ProxyHandler, build_opener

import pytest

from utterly import server
from utterly.server import Ports, ServerOptions
from utterly_export import repository
from utterly_runtime.bundle import Bundle


def require_server():
    if not (which("tritonserver") or find_spec("pytriton")):
        pytest.skip("Triton Server is not installed: it comes with the 'server' extra")


def export_repository(path, bundles, **options):
    """Exporting to the same path again adds a version, which a running server swaps in."""
    bundles = [bundle if isinstance(bundle, Bundle) else Bundle(bundle) for bundle in bundles]
    repository.export_repository(Path(path), bundles, repository.ExportOptions(**options))
    return Path(path)


def running_server(path, *, ports=None, **options):
    require_server()
    options = {"poll_seconds": 1, "grace_seconds": 0, **options}
    return server.running_server(Path(path), ServerOptions(ports=ports or Ports(), **options))


def http(address, path, body=None):
    """The answer's text; with a body, to a POST."""
    with build_opener(ProxyHandler({})).open(f"http://{address}{path}", body, timeout=60) as answer:
        return answer.read().decode()


def metric(running, name, **labels):
    """The sum of a metric's series that have these labels."""
    series = re.findall(rf"^{name}\{{(.*)\}} (\S+)$", http(running.metrics, "/metrics"), re.M)
    wanted = {f'{label}="{value}"' for label, value in labels.items()}
    return sum(float(value) for found, value in series if wanted <= set(found.split(",")))


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def certificates(folder):
    """PEM files: `ca`, and `server`, `server_key`, `client` and `client_key`, which it signed."""
    if not which("openssl"):
        pytest.skip("openssl is not installed")
    files = {}
    for name in ("ca", "server", "client"):
        certificate, key = Path(folder, f"{name}.pem"), Path(folder, f"{name}.key")
        command = ["openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", f"/CN={name}"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-keyout", key, "-out", certificate]
        if name != "ca":
            command += ["-CA", files["ca"], "-CAkey", files["ca_key"]]
            command += ["-addext", "basicConstraints=CA:FALSE"]
            command += ["-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
        subprocess.run(command, check=True, capture_output=True)
        files |= {name: certificate, f"{name}_key": key}
    return SimpleNamespace(**files)
