"""Verifies `calls` and `calls_live`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, cycle, islice

from utterly.batch.chunks import results_of
from utterly.examples import example_calls
from utterly.loading import load
from utterly.verification.agreement import TOLERANCES, Agreement, MismatchError
from utterly_client import Client
from utterly_client.plans import run
from utterly_runtime import wire
from utterly_runtime.bundle import Bundle
from utterly_runtime.calls.records import Call, CallResult, Utterance, UtteranceResult
from utterly_runtime.calls.settings import CallSettings, LabelSet
from utterly_runtime.engines.interface import Precision
from utterly_runtime.errors import InputError
from utterly_runtime.live.records import StepRequest
from utterly_runtime.live.state import StateFormat, fingerprint_of

_LONG_CALL_UTTERANCES = 400  # more than one window on a CPU
_LIVE_UTTERANCES = 40  # past the receptive field, so that a state's pooled features count


def probe_calls() -> list[Call]:
    """The examples, the shortest call that there can be, and a long one."""
    examples = example_calls()
    utterances = [utterance for call in examples for utterance in call.utterances]
    long_call = Call(tuple(islice(cycle(utterances), _LONG_CALL_UTTERANCES)))
    return [long_call, *examples, Call((Utterance("customer", ""),))]


def verify_calls(
    client: Client, bundle: Bundle, calls: Iterable[Call], tolerance: float | None
) -> Iterator[Agreement]:
    precision = _served_precision(client, bundle)
    model = load(bundle.path, "onnx-int8" if precision == "int8" else "onnx")
    tolerance = tolerance or TOLERANCES[precision]

    def both(chunk: list[Call]) -> Iterator[tuple[CallResult, CallResult]]:
        return zip(client.analyze(chunk), model.analyze(chunk), strict=True)

    calls = iter(calls)
    if (first := next(calls, None)) is None:
        raise InputError("the input has no call with anything said, so nothing was verified")
    whole = Agreement(wire.CALLS, tolerance)
    for served, own in results_of(both, chain([first], calls)):
        _compare(whole, served, own, model.settings)
    yield whole

    live, start = Agreement(wire.CALLS_LIVE, tolerance), first.utterances[:_LIVE_UTTERANCES]
    _compare(live, _live_result(client, start), model.analyze([Call(start)])[0], model.settings)
    yield live


def _served_precision(client: Client, bundle: Bundle) -> Precision:
    """A live state holds a fingerprint of the bundle and the precision that gave it."""
    step = client._step(StepRequest(b"", [Utterance("customer", "hello")]))
    served = fingerprint_of(bytes(run(step).state))
    architecture = bundle.settings("calls", CallSettings).architecture
    for precision in TOLERANCES:
        if StateFormat(architecture, bundle.fingerprint, precision).fingerprint == served:
            return precision
    raise MismatchError(f"the server's call model differs from {bundle.path}: it is another bundle")


def _live_result(client: Client, utterances: Sequence[Utterance]) -> CallResult:
    live = client.live()
    for index, utterance in enumerate(utterances):
        live.update(id=index, speaker=utterance.speaker, text=utterance.text)
    return live.result()


def _compare(
    agreement: Agreement, served: CallResult, own: CallResult, settings: CallSettings
) -> None:
    agreement.records += 1
    agreement.require(served.tokens == own.tokens, "it counts other tokens")
    _compare_level(agreement, served, own, settings.call_labels)
    for pair in zip(served.utterances, own.utterances, strict=True):
        _compare_level(agreement, *pair, settings.utterance_labels)


def _compare_level(
    agreement: Agreement,
    served: CallResult | UtteranceResult,
    own: CallResult | UtteranceResult,
    labels: LabelSet | None,
) -> None:
    agreement.compare(served.scores, own.scores)
    for label in set(served.labels) ^ set(own.labels):
        assert labels
        borders = [max(own.scores.values())] if labels.multi_class else []
        if labels.thresholds:
            borders.append(labels.thresholds[labels.names.index(label)])
        on_the_border = any(abs(own.scores[label] - b) <= 2 * agreement.tolerance for b in borders)
        agreement.require(on_the_border, f"only one of the two gives the label {label!r}")
