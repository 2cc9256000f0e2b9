"""The rows so far, and the run's log."""

import json
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from perf.against_peers.grid import TARGET, Job, Mode, Row
from perf.record import RESULTS, write_result


class Sheet:
    def __init__(self, name: str, resume: bool) -> None:
        self._name, self.failures = name, 0
        self._started = time.monotonic()
        kept = RESULTS / f"{name}.json"
        resumed = resume and kept.exists()
        self.rows: dict[str, Any] = json.loads(kept.read_bytes())["results"] if resumed else {}

    def row(self, job: Job) -> Row:
        of_model = self.rows.get(job.mode, {}).get(job.workload, {}).get(job.model, {})
        return dict(of_model.get(job.path.name, {}))

    def has_times(self, mode: Mode, workload: str) -> bool:
        by_model = self.rows.get(mode, {}).get(workload, {})
        return any("p50_ms" in row for by_path in by_model.values() for row in by_path.values())

    def expected_seconds(self, job: Job) -> float:
        """Of one sample, from the same path's speed on the target's workload."""
        speed = self.row(replace(job, workload=TARGET)).get("tokens_per_s")
        return job.tokens / speed if speed else 0

    def add(self, job: Job, row: Row) -> None:
        of_workload = self.rows.setdefault(job.mode, {}).setdefault(job.workload, {})
        of_workload.setdefault(job.model, {})[job.path.name] = row
        self.failures += "failure" in row
        self.say(f"{job}: {row.get('failure') or _figures(row)}")

    def say(self, line: str) -> None:
        print(f"{time.monotonic() - self._started:4.0f} s  {line}", flush=True)

    def save(self) -> Path:
        return write_result(self._name, self.rows)


def _figures(row: Row) -> str:
    timed = f"{row['p50_ms']:,.2f} ms" if "p50_ms" in row else "screened out"
    error = f", error {row['error']:.0e}" if "error" in row else ""
    return f"{timed}, {row['peak_mb']:,.0f} MB{error}"
