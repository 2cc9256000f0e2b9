"""From one of Triton Server's requests to a front's own, within the limits of its version."""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from utterly_runtime.errors import InputError
from utterly_runtime.serving.gate import envelope_of
from utterly_runtime.wire import RESULT, Limits, Options, Tensors
from utterly_runtime.wire.calls import BINARY_OUTPUTS
from utterly_runtime.wire.envelope import ENVELOPE, unseal
from utterly_runtime.wire.utterances import separators_in

Measure = Literal["bytes", "utterances", "tokens", "scores"]

# Every score is computed even where only the top ones go back, but a number in an array is small.
_COMPUTED_FOR_EACH_RETURNED = 4
_MOST_BYTES_AROUND_AN_UTTERANCE, _MOST_OTHER_BYTES = 10, 1_024  # in an envelope


class Request(NamedTuple):
    tensors: Tensors
    options: Options
    wanted: Collection[str]  # the outputs


class LimitError(InputError):
    def __init__(self, measure: Measure, found: int, limit: int, mend: str = "send less") -> None:
        has = "the answer would have" if measure == "scores" else "the request has"
        super().__init__(
            f"{has} {found:,} {measure}, and this server's limit is {limit:,}: "
            f"{mend}, or export with a higher --max-{measure}"
        )
        self.measure = measure


def receive(request: Any, limits: Limits) -> Request:
    wanted, (first, *_) = request.requested_output_names(), request.inputs()
    if first.name() != ENVELOPE:  # in an older repository
        envelope = envelope_of(request)
        # To a model, a request that names no output names them all. That one gets the JSON alone.
        if RESULT in wanted and all(name in wanted for name in BINARY_OUTPUTS):
            wanted = [RESULT]
        return Request(envelope.inputs, envelope.options, wanted)
    content = first.as_numpy()
    if content.ndim != 3 or len(content) != 1:
        raise InputError(f"{ENVELOPE} must have one row")
    around = _MOST_BYTES_AROUND_AN_UTTERANCE * limits.utterances + _MOST_OTHER_BYTES
    if content.size > limits.bytes + around:
        raise LimitError("bytes", content.size, limits.bytes)
    envelope = unseal(content[0, 0].data)
    return Request(envelope.inputs, envelope.options, wanted)


def check_size(request: Request, limits: Limits, labels: int) -> int:
    """Gives the size of its answer, in scores. `labels` is how many an utterance has."""
    tensors = request.tensors
    separators = separators_in(tensors)
    if (utterances := max(map(len, tensors.values())) + separators) > limits.utterances:
        raise LimitError("utterances", utterances, limits.utterances)
    size = sum([sum(map(len, elements)) for elements in tensors.values()]) - 2 * separators
    if size > limits.bytes:
        raise LimitError("bytes", size, limits.bytes)
    computed = utterances * labels
    if computed > (most := _COMPUTED_FOR_EACH_RETURNED * limits.scores):
        raise LimitError("scores", computed, most)
    returned = utterances * min(labels, request.options.top or labels)
    if returned > limits.scores:
        raise LimitError("scores", returned, limits.scores, "ask for only the top scores")
    return max(returned, computed // _COMPUTED_FOR_EACH_RETURNED)
