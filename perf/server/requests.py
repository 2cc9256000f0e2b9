"""What the server benchmarks send, made ahead of time so that sending costs the machine little."""

from collections.abc import Sequence

from perf.workloads import text_calls
from utterly_client.channel import infer_request
from utterly_runtime import wire
from utterly_runtime.calls.model import CallModel
from utterly_runtime.calls.records import as_call
from utterly_runtime.live.records import StepRequest
from utterly_runtime.live.step import LiveScorer
from utterly_runtime.wire.calls import encode_step

# A two-hour call has about 25,000 tokens, and an utterance of the workloads has 15.
SECONDS_BETWEEN_UPDATES = 7_200 / (25_000 / 15)

_LIVE_CALLS = 4
_EARLIER_TOKENS, _LATER_TOKENS = 1_000, 250


def live_updates(model: CallModel) -> list[wire.Request]:
    """Updates of one utterance each, from calls that are long enough to have a full state."""
    scorer, updates = LiveScorer(model), []
    for seed in range(_LIVE_CALLS):
        earlier, later = map(as_call, text_calls([_EARLIER_TOKENS, _LATER_TOKENS], seed))
        state = scorer.step(StepRequest(b"", earlier.utterances)).state
        for utterance in later.utterances:
            request = StepRequest(state, [utterance])
            updates.append(encode_step(request))
            state = scorer.step(request).state
    return updates


def serialized(model: str, requests: Sequence[wire.Request]) -> list[bytes]:
    return [infer_request(model, request).SerializeToString() for request in requests]
