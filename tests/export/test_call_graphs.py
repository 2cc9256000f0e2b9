"""Every form of the call graph against torch, on ONNX Runtime."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.bundles import ARCHITECTURE, random_call_weights
from tests.engines import heads_of, pooled
from tests.export.references import relative_error, sequences, torch_max_pooled, within_profile
from utterly_export.calls.graph import call_graph
from utterly_export.calls.heads import with_heads
from utterly_export.calls.int8 import int8_call_graph
from utterly_export.calls.weights import folding_pays
from utterly_export.calls.winograd import WinogradNetwork
from utterly_export.calls.winograd_transforms import transforms
from utterly_export.graph_builder import GraphBuilder
from utterly_export.plugins.graphs import call_plugin_graph
from utterly_runtime.calls.architecture import PRESETS, Architecture
from utterly_runtime.calls.graph import MAX_POOLED, TOKENS, GapEncoder
from utterly_runtime.calls.graph_heads import GraphHeads
from utterly_runtime.calls.host_heads import HostHeads
from utterly_runtime.calls.packing import pack
from utterly_runtime.calls.plugin_graph import PluginEncoder
from utterly_runtime.engines.graph import GraphEngine
from utterly_runtime.engines.interface import BatchLimits

BATCH_LIMITS = BatchLimits(tokens=8_192, sequences=8)

# The largest error allowed, as a share of the largest feature.
FORMS = {"fp32": 2e-6, "winograd": 1e-5, "fp16": 3e-3, "plugins": 3e-3, "int8": 4e-2}

ARCHITECTURES = {
    "plain": ARCHITECTURE,
    "folded first layer": Architecture(300, 128, (5, 11), (8, 16, 32), (1, 2, 8)),
    "folded and causal": Architecture(300, 128, (5, 11), (8, 16), (2, 4), causal=True),
    "even kernels, late skips": Architecture(300, 12, (2, 6), (12, 20, 8), (3, 1, 5)),
}

# Spans' lengths in each sequence of each batch. Pieces hold 16 or 256 tokens, and tiles 24.
BATCHES = [[[1]], [[24]], [[3, 16, 17, 1], [1], [1, 1], [257, 2, 33], [23, 1]], [[192], [193]]]


def export(form, architecture, weights, batch):
    """int8 is calibrated on `batch`, so that on it the only error is rounding."""
    if form == "plugins":
        return call_plugin_graph(architecture, weights, BATCH_LIMITS)
    if form == "int8":
        return int8_call_graph(architecture, weights, batch)
    if form == "winograd":
        builder = GraphBuilder()
        max_pooled = WinogradNetwork(builder, architecture, weights).max_pooled()
        return builder.serialize(
            GapEncoder(architecture, BATCH_LIMITS).signature, {MAX_POOLED: max_pooled}
        )
    return call_graph(architecture, weights, form)


def binding_of(form, architecture, weights, tensors=HostHeads, **options):
    encoder = (PluginEncoder if form == "plugins" else GapEncoder)(architecture, BATCH_LIMITS)
    return tensors(encoder, heads_of(architecture, weights), **options)


def engine_on(content, binding):
    onnx.checker.check_model(content)
    return GraphEngine(within_profile(content, binding.signature), binding, BATCH_LIMITS, "fp32")


def engine_of(form, architecture, weights, batch):
    content = export(form, architecture, weights, batch)
    return engine_on(content, binding_of(form, architecture, weights))


@pytest.mark.parametrize("architecture", ARCHITECTURES.values(), ids=ARCHITECTURES)
@pytest.mark.parametrize("form", FORMS)
def test_a_packed_batch_matches_torch_on_each_sequence_alone(form, architecture):
    weights = random_call_weights(architecture)
    batches = [sequences(architecture, spans) for spans in BATCHES]
    everything = [sequence for batch in batches for sequence in batch]
    engine = engine_of(form, architecture, weights, everything)
    given = np.concatenate([pooled(engine, batch) for batch in batches])
    right = torch_max_pooled(architecture, weights, everything)
    assert relative_error(given, right) < FORMS[form]


# Spans of one piece and of every level of merges, and the most rows that each level can get.
MERGED = [
    *BATCHES,
    [[64, 65, 1], [2_048, 2_049, 3]],
    [[8_192]],
    [[1] * 8_192],
    [[1] * 1_024] * 8,
    [[17] * 60] * 8,
    [[65] * 15] * 8,
]


@pytest.mark.parametrize("labels", [(3, 4), (0, 4), (3, 0)], ids=str)
@pytest.mark.parametrize("form", ["fp32", "int8", "plugins"])
def test_the_heads_in_a_graph_give_what_they_give_on_the_host(form, labels):
    weights = random_call_weights(ARCHITECTURE, call_labels=labels[0], utterance_labels=labels[1])
    batches = [sequences(ARCHITECTURE, spans) for spans in MERGED]
    content = export(form, ARCHITECTURE, weights, batches[2])
    on_host = engine_on(content, binding_of(form, ARCHITECTURE, weights))
    binding = binding_of(form, ARCHITECTURE, weights, GraphHeads, bucketed=form == "plugins")
    in_graph = engine_on(with_heads(content, binding), binding)
    for batch in batches if all(labels) else batches[:3]:
        rows = sum(len(sequence.bounds) for sequence in batch)
        for kept in ([], [rows - 1, 0], range(rows)) if rows < 100 else [range(rows)]:
            packed = pack(batch, np.array(kept, np.int32))
            for given, right in zip(in_graph(packed), on_host(packed), strict=True):
                assert given.shape == right.shape
                np.testing.assert_allclose(given, right, atol=1e-5)


def test_buckets_leave_a_few_lengths_of_the_stream_and_change_no_result():
    weights = random_call_weights(ARCHITECTURE)
    plain = binding_of("fp32", ARCHITECTURE, weights)
    bucketed = replace(plain, encoder=replace(plain.encoder, bucketed=True))
    content = call_graph(ARCHITECTURE, weights, "fp32")
    engines = [engine_on(content, binding) for binding in (plain, bucketed)]
    batches = [sequences(ARCHITECTURE, [[n], [7]]) for n in (*range(1, 8_185, 499), 8_185)]
    assert len({len(bucketed.feed(pack(batch)).inputs[TOKENS]) for batch in batches}) == 4
    for batch in batches[::4]:
        np.testing.assert_allclose(*(pooled(engine, batch) for engine in engines), atol=1e-5)


def test_the_architectures_cover_both_forms_of_the_first_layer():
    assert [folding_pays(a) for a in ARCHITECTURES.values()] == [False, True, True, False]
    assert [name for name, preset in PRESETS.items() if folding_pays(preset)] == ["small"]


def test_small_takes_the_winograd_graph_and_matches_torch():
    small = replace(PRESETS["small"], vocabulary=300)
    weights = random_call_weights(small)
    content = call_graph(small, weights, "fp32")
    assert "Conv" not in {node.op_type for node in onnx.load_from_string(content).graph.node}
    engine = engine_on(content, binding_of("fp32", small, weights))
    batch = sequences(small, [[200, 1, 140], [9]])
    assert (
        relative_error(pooled(engine, batch), torch_max_pooled(small, weights, batch))
        < FORMS["winograd"]
    )


def test_int8_gives_a_sequence_the_same_bits_in_any_batch():
    architecture = ARCHITECTURES["folded first layer"]
    batch = sequences(architecture, BATCHES[2])
    engine = engine_of("int8", architecture, random_call_weights(architecture), batch)
    alone = np.concatenate([pooled(engine, [sequence]) for sequence in batch])
    np.testing.assert_array_equal(pooled(engine, batch), alone)


def test_int8_is_exact_where_x86_without_vnni_would_saturate():
    """Every weight and activation is the largest there is, so each pair of products is too."""
    architecture = Architecture(10, 16, (3, 5), (32, 32), (1, 2))
    weights = {
        name: np.full_like(weight, name.endswith("weight") / 16)
        for name, weight in random_call_weights(architecture).items()
    }
    batch = sequences(architecture, [[100]])
    given = pooled(engine_of("int8", architecture, weights, batch), batch)
    assert relative_error(given, torch_max_pooled(architecture, weights, batch)) < 1e-2


@pytest.mark.parametrize(
    ("outputs", "taps", "products"),
    [(8, 1, 8), (8, 4, 12), (8, 5, 12), (24, 6, 37), (24, 11, 44), (24, 65, 125)],
)
def test_a_tiles_transforms_give_its_conv(outputs, taps, products):
    forward, filters, inverse = transforms(outputs, taps)
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=outputs + taps - 1), rng.normal(size=taps)
    assert len(forward) == products
    assert relative_error(inverse @ (forward @ x * (filters @ w)), np.correlate(x, w)) < 1e-5


def test_int8_survives_a_dead_filter_with_a_bias():
    weights = random_call_weights(ARCHITECTURE)
    weights["layers.1.long.conv2.weight"][0] = 0
    weights["layers.1.long.conv2.bias"][0] = 1.5
    batch = sequences(ARCHITECTURE, BATCHES[2])
    given = pooled(engine_of("int8", ARCHITECTURE, weights, batch), batch)
    assert relative_error(given, torch_max_pooled(ARCHITECTURE, weights, batch)) < FORMS["int8"]


@pytest.mark.parametrize("form", FORMS)
def test_one_long_utterance_among_many_short_takes_linear_memory(form, tmp_path):
    weights = random_call_weights(ARCHITECTURE)
    batch = sequences(ARCHITECTURE, [[8] * 250 + [4_000] + [8] * 250])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    binding = binding_of(form, ARCHITECTURE, weights, GraphHeads)
    content = with_heads(export(form, ARCHITECTURE, weights, batch), binding)
    session, names = onnxruntime.InferenceSession(content, options), binding.output_names

    def run(inputs):
        return dict(zip(names, session.run(names, inputs), strict=True))

    given = pooled(GraphEngine(run, binding, BATCH_LIMITS, "fp32"), batch)
    assert relative_error(given, torch_max_pooled(ARCHITECTURE, weights, batch)) < FORMS[form]

    events = json.loads(Path(session.end_profiling()).read_text())
    largest = max(int(event["args"].get("output_size", 0)) for event in events)
    features = 4 * 8_000 * ARCHITECTURE.features  # a gather as wide as the longest is 250 of these
    assert features / 8 <= largest < 3 * features
