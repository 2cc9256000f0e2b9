"""A coverage-guided fuzzer for live states. It needs atheris; `test_state.py` does not.

python -m tests.runtime.live.fuzz_state CORPUS_FOLDER -max_total_time=60
"""

import base64
import inspect
import sys
import tempfile
import warnings
import zlib
from pathlib import Path

from tests.bundles import random_call_bundle, random_calls
from utterly_runtime.calls.kind import CallKind
from utterly_runtime.errors import InputError
from utterly_runtime.live import state, step
from utterly_runtime.live.records import StartAgainError, StepRequest

UTTERANCES = random_calls([12], most_words=5)[0].utterances


def seal(content):
    """With a right checksum, as a forger would send it, so that the checks behind it are met."""
    return base64.b64encode(zlib.crc32(content).to_bytes(4, "little") + content)


def unseal(encoded):
    return base64.b64decode(encoded)[4:]


def real_states(scorer):
    replies = (scorer.step(StepRequest(b"", UTTERANCES[:count])) for count in (1, 2, 5, 12))
    return [bytes(reply.state) for reply in replies]


def outcome(scorer, encoded):
    """A state is refused with one of two errors, or gives sound scores and a sound next state."""
    try:
        scorer.read_state(encoded)
    except (InputError, StartAgainError) as error:
        return type(error)
    with warnings.catch_warnings(action="error"):
        reply = scorer.step(StepRequest(encoded, UTTERANCES[:1]))
    tokens, *levels, _, _ = reply.result.predicted
    assert all(((level.scores >= 0) & (level.scores <= 1)).all() for level in levels)
    assert reply.result.first_index >= 0
    if tokens <= 2**52:
        scorer.read_state(bytes(reply.state))
    return None


def main():
    import atheris

    for owner in (state, state.StateFormat, step, step.LiveScorer):
        for _, function in inspect.getmembers(owner, inspect.isfunction):
            atheris.instrument_func(function)

    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    scorers = [_scorer(causal) for causal in (False, True)]
    for index, encoded in enumerate(s for scorer in scorers for s in real_states(scorer)):
        (corpus / f"content-{index}").write_bytes(unseal(encoded))
        (corpus / f"encoded-{index}").write_bytes(encoded)

    def one_input(data):
        for scorer in scorers:
            outcome(scorer, data)
            outcome(scorer, seal(data))

    # The seeds differ in their numbers more than in the branches that they take.
    atheris.Setup([*sys.argv, "-keep_seed=1", "-use_value_profile=1"], one_input)
    atheris.Fuzz()


def _scorer(causal):
    with tempfile.TemporaryDirectory() as scratch:
        kind = CallKind(random_call_bundle(scratch, causal=causal))
        model = kind.model(kind.onnx_engine("fp32", threads=1))
    return step.LiveScorer(model)


if __name__ == "__main__":
    main()
