"""Any mix of partials, repeats and reorderings gives the scores of the whole call sent at once."""

import random

import pytest

import utterly
from perf.live.recogniser import messy_updates
from tests.bundles import EXAMPLE_CALLS, random_calls
from tests.runtime.live.checks import Listener, assert_same_result
from utterly_readers.calls.reader import read_calls
from utterly_runtime.calls.records import Call


def check(model, call, rng):
    live, listener = model.live(), Listener()
    for update in messy_updates(call.utterances, rng):
        listener.hear(live.update(**update))
    assert_same_result(live.result(), model.analyze([call])[0], model.engine.precision)
    listener.assert_knows(live.result())


@pytest.mark.parametrize("precision", ["fp32", "int8"])
@pytest.mark.parametrize("causal", [False, True], ids=["bidirectional", "causal"])
def test_random_models(model_of, causal, precision):
    model = model_of(precision, causal=causal)
    assert model.engine.precision == precision
    for seed in range(24):
        rng = random.Random(seed)
        (call,) = random_calls([rng.randint(1, 45)], seed=seed, most_words=rng.choice([1, 8, 40]))
        check(model, call, rng)


@pytest.mark.parametrize("engine", ["onnx", "onnx-int8"])
def test_the_starter_on_a_call_several_times_its_receptive_field(engine):
    model = utterly.load(engine=engine)
    call = Call(tuple(said for call in read_calls(EXAMPLE_CALLS) for said in call.utterances) * 2)
    assert model.analyze([call])[0].tokens > 2 * sum(model.settings.architecture.receptive_field)
    check(model, call, random.Random(0))
