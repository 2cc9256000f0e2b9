"""How often drift is found between two random parts of the same validation calls."""

from itertools import repeat
from pathlib import Path

import numpy as np

import utterly
from utterly.monitoring.shifts import TOLERANCE, Shift
from utterly_runtime.profile import Profile, observe_calls

_TRIALS = 1_000
_SIZES = ((20, 800), (100, 100), (400, 400), (800, 20))  # of the profile, and of the batch


def false_alarms(model: utterly.CallModel, valid: Path) -> dict[str, dict[str, int]]:
    """Of a thousand trials, for each pair of sizes and each tolerance."""
    profile, calls = Profile.from_bundle(model.bundle), utterly.read_calls(valid)
    assert profile, "the bundle has no profile"
    predicted = model.predict(model.tokenizer.encode(call.utterances for call in calls))
    counts = (profile.count(observe_calls([call])).values() for call in predicted)
    inside = np.array([np.concatenate(list(own)) for own in counts])  # [calls, buckets]
    random = np.random.default_rng(0)

    def largest(first: int, second: int) -> float:
        drawn = np.split(random.permutation(inside)[: first + second], [first])
        before, now = (own.sum(axis=0).tolist() for own in drawn)
        shifts = map(Shift.of, repeat(""), before, repeat(first), now, repeat(second))
        return max(shift.drift for shift in shifts)

    found = {}
    for first, second in (own for own in _SIZES if sum(own) <= len(calls)):
        drifts = [largest(first, second) for _ in range(_TRIALS)]
        found[f"{first} and {second}"] = {
            f"{points:g}": sum(own > points for own in drifts) for points in (0, 5, TOLERANCE)
        }
    return found
