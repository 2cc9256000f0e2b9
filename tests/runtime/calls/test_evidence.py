from dataclasses import replace

import numpy as np
import pytest

import utterly
from tests.bundles import random_call_bundle, random_calls
from tests.engines import Watched, pooled
from utterly_runtime.calls.evidence import explain
from utterly_runtime.calls.packing import SpannedTokens
from utterly_runtime.calls.records import Utterance
from utterly_runtime.engines.interface import BatchLimits


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return utterly.load(random_call_bundle(tmp_path_factory.mktemp("bundle")).path, "onnx")


@pytest.mark.parametrize("windowed", [False, True])
def test_the_strongest_word_is_where_the_max_pool_and_the_bag_of_words_add_most(model, windowed):
    (call,) = random_calls([9], seed=3)
    call = replace(call, utterances=(*call.utterances, Utterance("agent", "")))
    engine = Watched(model.engine, BatchLimits(40, 2) if windowed else None)
    found = explain(replace(model, engine=engine), call)
    (expected,) = model.analyze([call])
    pairs = zip(
        (found.result, *found.result.utterances), (expected, *expected.utterances), strict=True
    )
    for own, other in pairs:
        assert dict(own.scores) == pytest.approx(dict(other.scores), abs=1e-5)

    (tokens,) = model.tokenizer.encode([call.utterances])
    every_token = np.arange(len(tokens.tokens) + 1, dtype=np.int32)
    features = pooled(model.engine, [SpannedTokens(tokens.tokens, every_token)])
    owners = []
    for index, said in enumerate(call.utterances):
        owners.append(None)
        for position, word in enumerate(said.text.split()):
            (alone,) = model.tokenizer.encode([[Utterance("agent", word)]])
            owners += [(index, position)] * (len(alone.tokens) - 1)

    def strongest(head, label, start, end):
        parts = dict.fromkeys(owners, 0.0)
        added = head.evidence(label, features[start:end].max(axis=0))
        for winner, part in zip(start + features[start:end].argmax(axis=0), added, strict=True):
            parts[owners[winner]] += part
        if head is model.heads.call:
            divisor = len(tokens.tokens) + model.heads.bag_of_words.usual_tokens
            for owner, token in zip(owners, tokens.tokens, strict=True):
                parts[owner] += model.heads.bag_of_words.table[token, head.columns[label]] / divisor
        del parts[None]
        return [max(parts, key=parts.get)] if max(parts.values()) > 0 else []

    assert found.call
    for label, words in found.call.items():
        assert words[:1] == strongest(model.heads.call, label, 0, len(features))
    assert any(found.utterances)
    for index, drivers in enumerate(found.utterances):
        for label, words in drivers.items():
            assert words[:1] == strongest(
                model.heads.utterance, label, *tokens.bounds[index : index + 2]
            )
