import base64
import random
from collections import Counter

import numpy as np
import pytest

from tests.runtime.live.fuzz_state import outcome, real_states, seal, unseal
from utterly_runtime.calls.architecture import PRESETS
from utterly_runtime.errors import InputError
from utterly_runtime.live.records import StartAgainError
from utterly_runtime.live.state import LiveState, StateFormat
from utterly_runtime.live.step import LiveScorer

SMALL = PRESETS["small"]
FORMAT = StateFormat(SMALL, "a bundle", "fp32")
STATE = LiveState(
    model=FORMAT.fingerprint,
    tokens=1_000,
    utterances=60,
    tail=np.arange(300, dtype=np.int32),
    unsettled_ends=np.array([160, 200, 300], np.int32),
    max_pooled=np.float32([[2], [1]]).repeat(768, axis=1),
    tally=np.zeros(0),
)


def test_a_state_reads_back_as_written():
    read = FORMAT.read(bytes(STATE))
    for field, value in STATE._asdict().items():
        np.testing.assert_array_equal(getattr(read, field), value)


def test_a_tally_reads_back_exactly_and_a_forged_one_is_refused():
    states = StateFormat(SMALL, "a bundle", "fp32", bag_labels=2)
    written = bytes(STATE._replace(tally=np.array([1e9 + 0.1, -3])))
    assert states.read(written).tally.tolist() == [1e9 + 0.1, -3]
    for tally, cause in (([0, np.nan], "tally"), ([-1e300, 0], "tally"), ([0], "length")):
        with pytest.raises(InputError, match=cause):
            states.read(bytes(STATE._replace(tally=np.array(tally))))


@pytest.mark.parametrize(("preset", "size"), [("small", 10_648), ("large", 25_260)])
def test_the_largest_state_is_under_32_kb(preset, size):
    architecture = PRESETS[preset]
    left, right = architecture.receptive_field
    max_pooled, tail = np.ones((2, architecture.features), np.float32), np.zeros(left + right)
    one_token_utterances = np.arange(left + 1, left + right + 1)
    states = StateFormat(architecture, "a bundle", "fp32")
    state = LiveState(
        states.fingerprint, 2**40, 2**40, tail, one_token_utterances, max_pooled, np.zeros(0)
    )
    assert len(bytes(state)) == size < 32_000
    assert states.read(bytes(state)).tokens == 2**40


@pytest.mark.parametrize(
    "other",
    [
        StateFormat(SMALL, "another bundle", "fp32"),
        StateFormat(SMALL, "a bundle", "int8"),
        StateFormat(PRESETS["tiny"], "another bundle", "fp32"),
    ],
)
@pytest.mark.parametrize("form", [bytes, lambda state: state], ids=["bytes", "in process"])
def test_another_models_state_means_start_again(other, form):
    with pytest.raises(StartAgainError, match=r"^start again") as caught:
        other.read(form(STATE))
    assert not isinstance(caught.value, InputError)


def _with(array, value, at=-1):
    changed = array.copy()
    changed[at] = value
    return changed


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"tokens": 299}, "length"),
        ({"tokens": 2**63}, "counts"),
        ({"utterances": 2}, "counts"),
        ({"utterances": 1_001}, "counts"),
        ({"tail": _with(STATE.tail, -1)}, "vocabulary"),
        ({"tail": _with(STATE.tail, SMALL.vocabulary)}, "vocabulary"),
        ({"unsettled_ends": np.array([])}, "tile"),
        ({"unsettled_ends": np.array([150, 300])}, "tile"),
        ({"unsettled_ends": np.array([200, 200, 300])}, "tile"),
        ({"unsettled_ends": np.array([200, 301])}, "tile"),
        ({"unsettled_ends": np.array([2**31 - 1, -(2**31), -1, 300])}, "tile"),  # rises, in int32
        ({"max_pooled": _with(STATE.max_pooled, np.nan, (0, -1))}, "maximum"),
        ({"max_pooled": _with(STATE.max_pooled, 3e38, (0, -1))}, "maximum"),
        ({"max_pooled": _with(STATE.max_pooled, -1, (1, -1))}, "maximum"),
        ({"max_pooled": _with(STATE.max_pooled, 3, (1, -1))}, "maximum"),
        ({"max_pooled": STATE.max_pooled.ravel()[1:]}, "length"),
    ],
)
def test_a_forged_state_is_refused(fields, cause):
    with pytest.raises(InputError, match=f"not a valid state: .*{cause}"):
        FORMAT.read(bytes(STATE._replace(**fields)))


@pytest.mark.parametrize(
    ("encoded", "cause"),
    [
        (b"\x80\x04pickle.", "base64"),
        (bytes(STATE) + b"\n", "base64"),
        (bytes(STATE)[:-4], "checksum"),
        (b"AAAA", "short"),
        (seal(FORMAT.fingerprint), "short"),
        (b"A" * 2**21, "long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_bytes_are_refused(encoded, cause):
    with pytest.raises(InputError, match=cause):
        FORMAT.read(encoded)


def test_damage_to_any_byte_is_never_taken_for_another_model(model):
    scorer = LiveScorer(model)
    decoded = base64.b64decode(real_states(scorer)[-1])
    for at in range(len(decoded)):
        damaged = decoded[:at] + bytes([decoded[at] ^ 1]) + decoded[at + 1 :]
        assert outcome(scorer, base64.b64encode(damaged)) is InputError


@pytest.mark.parametrize("causal", [False, True])
def test_seeded_fuzzing(model_of, causal):
    scorer, rng = LiveScorer(model_of(causal=causal)), random.Random(0)
    contents = [unseal(encoded) for encoded in real_states(scorer)]
    outcomes = Counter()
    for _ in range(3_000):
        content = bytearray(rng.choice(contents))
        for _ in range(rng.randint(1, 3)):
            # Half of the changes go to the counts, on which the layout depends.
            at = rng.randrange(rng.choice([36, len(content)]))
            new = rng.choice([rng.randbytes(1), bytes([rng.randrange(32)]), b"\xff" * 4, bytes(4)])
            content[at : at + rng.choice([len(new)] * 8 + [0, 8])] = new
        outcomes[outcome(scorer, seal(bytes(content)))] += 1
    assert min(outcomes[kind] for kind in (None, InputError, StartAgainError)) > 100
