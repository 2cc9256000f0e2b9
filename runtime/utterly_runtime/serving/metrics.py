"""A front model's own series on the server's Prometheus port. No label comes from a request."""

import os
import time
from collections import Counter
from typing import Any, Literal, get_args

import triton_python_backend_utils as backend

Stage = Literal["read", "network", "write"]
Reason = Literal[
    "invalid", "start_again", "busy", "bytes", "utterances", "tokens", "scores", "fault"
]
Shadowed = Literal["same", "different", "failed", "dropped"]

_BATCH_TOKENS = [float(4**power) for power in range(3, 10)]  # 64 to 262,144


class Metrics:
    def __init__(self, model: str, version: str) -> None:
        # The server frees a series with the process that made it, so none is shared (server#8663).
        self.labels = {"model": model, "version": version, "worker": str(os.getpid())}
        self._families: list[Any] = []  # a series must not outlive its family
        self._seconds = dict.fromkeys(get_args(Stage), 0.0)
        self._stage: Stage = "read"
        self._since = 0.0
        self._accepted = 0
        self._runs: list[int] = []
        self._unsent: Counter[Shadowed] = Counter()
        self._shadowed: dict[str, Any] = {}

        tokens = self._family("utterly_tokens_total", "Tokens of the accepted requests")
        self._tokens = tokens.Metric(labels=self.labels)
        sizes = self._family("utterly_batch_tokens", "Tokens in a run of the network", "HISTOGRAM")
        self._batch_tokens = sizes.Metric(labels=self.labels, buckets=_BATCH_TOKENS)
        stages = self._family("utterly_stage_seconds_total", "Time spent in each stage")
        self._stages = self._series(stages, "stage", get_args(Stage))
        refusals = self._family("utterly_refusals_total", "Requests refused, by cause")
        self._refusals = self._series(refusals, "reason", get_args(Reason))

    def accepted(self, tokens: int) -> None:
        self._accepted += tokens

    def ran(self, tokens: int) -> None:
        self._runs.append(tokens)

    def refused(self, reason: Reason) -> None:
        self._refusals[reason].increment(1)

    def shadowed(self, outcome: Shadowed) -> None:
        self._unsent[outcome] += 1

    def send_shadowed(self) -> None:
        if not self._shadowed:
            family = self._family("utterly_shadow_total", "Records shown to a shadow, by outcome")
            self._shadowed = self._series(family, "outcome", get_args(Shadowed))
        while self._unsent:
            outcome, count = self._unsent.popitem()
            self._shadowed[outcome].increment(count)

    def begin(self) -> None:
        """From here to `end`, every moment counts for one stage or another."""
        self._stage, self._since = "read", time.perf_counter()

    def enter(self, stage: Stage) -> Stage:
        """Gives the stage that it leaves."""
        left, now = self._stage, time.perf_counter()
        self._seconds[left] += now - self._since
        self._stage, self._since = stage, now
        return left

    def end(self) -> None:
        """Each update is a round trip to the server, so they are sent once for a batch."""
        if self._accepted:
            self._tokens.increment(self._accepted)
            self._accepted = 0
        while self._runs:
            self._batch_tokens.observe(self._runs.pop())
        self.enter("write")
        for stage, seconds in self._seconds.items():
            self._stages[stage].increment(seconds)
            self._seconds[stage] = 0.0
        self.enter("write")  # the sending goes out with the next batch

    def close(self) -> None:
        """Left to the interpreter's exit, the series crash the process (server#8662)."""
        del self._tokens, self._batch_tokens, self._stages, self._refusals, self._shadowed
        self._families.clear()

    def _family(self, name: str, description: str, kind: str = "COUNTER") -> Any:
        family = backend.MetricFamily(name, description, getattr(backend.MetricFamily, kind))
        self._families.append(family)
        return family

    def _series(self, family: Any, label: str, values: tuple[str, ...]) -> dict[str, Any]:
        return {value: family.Metric(labels={**self.labels, label: value}) for value in values}
