"""What the live benchmark sends, made ahead of time so that sending costs the machine little."""

from collections.abc import Sequence

from perf.server.connection import Connection
from perf.workloads import text_calls
from utterly_runtime.calls.records import Utterance, as_call
from utterly_runtime.live.records import StepRequest
from utterly_runtime.wire import bytes_output
from utterly_runtime.wire.calls import NEXT_STATE, encode_step

# A two-hour call has about 25,000 tokens, and an utterance of the workloads has 15.
SECONDS_BETWEEN_UPDATES = 7_200 / (25_000 / 15)

_LIVE_CALLS = 4
_EARLIER_TOKENS, _LATER_TOKENS = 1_000, 250


def live_updates(server: Connection) -> list[bytes]:
    """Updates of one utterance each, from calls that are long enough to have a full state.

    A state belongs to one model at one precision, so the server itself makes them.
    """

    def step(state: bytes, utterances: Sequence[Utterance]) -> tuple[bytes, bytes]:
        request = server.serialized(encode_step(StepRequest(state, utterances)))
        return request, bytes_output(server.ask(request), NEXT_STATE)

    updates = []
    for seed in range(_LIVE_CALLS):
        earlier, later = map(as_call, text_calls([_EARLIER_TOKENS, _LATER_TOKENS], seed))
        _, state = step(b"", earlier.utterances)
        for utterance in later.utterances:
            update, state = step(state, [utterance])
            updates.append(update)
    return updates
