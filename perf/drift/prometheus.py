"""A Prometheus on loopback, with the shipped rules."""

import json
import re
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

MONITORING = Path(__file__).parents[2] / "deploy" / "monitoring"
RULES = MONITORING / "rules.yaml"

Query = Callable[[str], list[dict[str, Any]]]

_DURATION = re.compile(r"(?:(?<=\[)|(?<=for: )|(?<=offset )|(?<=interval: ))(\d+)([mhd])\b")
_SECONDS = {"m": 60, "h": 3_600, "d": 86_400}


def dashboard_queries(rate_interval: str) -> list[str]:
    """As Grafana sends them with every model and version chosen."""
    panels = json.loads((MONITORING / "dashboard.json").read_text("utf-8"))["panels"]
    queries = (target["expr"] for panel in panels for target in panel["targets"])
    return [
        re.sub(r"\$(model|version|\{model\})", ".+", query).replace(
            "$__rate_interval", rate_interval
        )
        for query in queries
    ]


@contextmanager
def prometheus(target: str, folder: Path, speed: int) -> Iterator[Query]:
    """Every duration in the rules is `speed` times shorter, as is a scrape interval of 30 s."""

    def shortened(match: re.Match[str]) -> str:
        return f"{1000 * int(match[1]) * _SECONDS[match[2]] // speed}ms"

    (folder / "rules.yaml").write_text(_DURATION.sub(shortened, RULES.read_text()))
    config = {
        "global": {"scrape_interval": f"{30_000 // speed}ms"},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [{"job_name": "utterly", "static_configs": [{"targets": [target]}]}],
    }
    (folder / "prometheus.json").write_text(json.dumps(config))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def query(expression: str) -> list[dict[str, Any]]:
        url = f"http://{address}/api/v1/query?{urlencode({'query': expression})}"
        with build_opener(ProxyHandler({})).open(url, timeout=60) as answer:
            found: list[dict[str, Any]] = json.load(answer)["data"]["result"]
        return found

    flags = ["--config.file=prometheus.json", "--storage.tsdb.path=data", "--log.level=error"]
    command = ["prometheus", *flags, f"--web.listen-address={address}"]
    with subprocess.Popen(command, cwd=folder) as process:
        try:
            _wait_for_a_scrape(query)
            yield query
        finally:
            process.terminate()


def _wait_for_a_scrape(query: Query) -> None:
    for _ in range(120):
        try:
            if query("up == 1"):
                return
        except OSError:  # it is still starting
            pass
        time.sleep(0.5)
    raise TimeoutError("Prometheus has not scraped the server")
