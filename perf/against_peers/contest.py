"""One mode on one workload: the paths are screened, and then the contenders take turns."""

import time
from collections.abc import Iterable

from perf.against_peers.grid import Job, Row
from perf.against_peers.pool import Pool
from perf.against_peers.sheet import Sheet
from perf.record import quantiles

TURNS = 5

_MARGIN = 1.1  # on the time that the turns are expected to take


class Contest:
    """A job gets a time only from all of its turns.

    The contest takes on what should fit its `share` of the time left, and stops at the `deadline`.
    """

    def __init__(
        self, pool: Pool, sheet: Sheet, deadline: float, share: float, job_seconds: float
    ) -> None:
        self._pool, self._sheet = pool, sheet
        self._deadline, self._job_seconds = deadline, job_seconds
        self._planned_end = deadline - (1 - share) * (deadline - time.monotonic())
        self._contenders: dict[Job, Row] = {}

    def run(self, jobs: Iterable[Job]) -> None:
        """The jobs that come last are those left out where the time is short."""
        for job in jobs:
            self._screen(job)
        samples: dict[Job, list[float]] = {job: [] for job in self._contenders}
        for turn in range(TURNS if samples else 0):
            for job in list(self._contenders):
                row = self._pool.turn(job, self._allowed(self._deadline))
                if self._went_well(job, row):
                    samples[job] += row["milliseconds"]
            self._sheet.say(f"turn {turn + 1} of {TURNS} is over")
        for job in list(self._contenders):
            self._sheet.add(job, _times(job, samples[job]) | _untimed(self._drop(job)))

    def _screen(self, job: Job) -> None:
        rival = next((other for other in self._contenders if other.group == job.group), None)
        # It needs time for a first run, and for turns unless it would take over a rival's.
        guess = self._sheet.expected_seconds(job)
        if guess + (0 if rival else self._turns_seconds(guess)) > self._spare_seconds():
            self._sheet.say(f"{job}: left out for lack of time")
            return
        row = self._pool.open(job, self._allowed(self._deadline - self._owed_seconds()))
        if not self._went_well(job, row):
            return
        self._contenders[job] = row
        self._sheet.say(f"{job}: a first run took {row['rough_ms']:,.1f} ms")
        if rival:
            slower = max(job, rival, key=lambda each: self._contenders[each]["rough_ms"])
            self._sheet.add(slower, _untimed(self._drop(slower)))
        elif self._spare_seconds() < 0:
            self._drop(job)
            self._sheet.say(f"{job}: left out for lack of time")

    def _went_well(self, job: Job, row: Row) -> bool:
        if row and "failure" not in row:
            return True
        self._drop(job)
        if row:
            self._sheet.add(job, row)
        else:
            self._sheet.say(f"{job}: left out, as it ran out of time")
        return False

    def _drop(self, job: Job) -> Row:
        self._pool.close_job(job)
        return self._contenders.pop(job, {})

    def _allowed(self, until: float) -> float:
        return min(until - time.monotonic(), self._job_seconds)

    def _spare_seconds(self) -> float:
        return self._planned_end - time.monotonic() - self._owed_seconds()

    def _owed_seconds(self) -> float:
        """For the turns of the contenders so far."""
        return sum(self._turns_seconds(row["rough_ms"] / 1e3) for row in self._contenders.values())

    def _turns_seconds(self, sample: float) -> float:
        return _MARGIN * TURNS * (sample + self._pool.bench.seconds)


def _untimed(row: Row) -> Row:
    return {key: value for key, value in row.items() if key != "rough_ms"}


def _times(job: Job, milliseconds: list[float]) -> Row:
    row: Row = quantiles(milliseconds)
    row["tokens_per_s"] = 1e3 * job.tokens / row["p50_ms"]
    if job.mode == "training":
        row["steps_per_s"] = 1e3 / row["p50_ms"]
    return row
