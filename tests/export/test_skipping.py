from dataclasses import replace

import numpy as np
import pytest

from perf.workloads import token_sequences
from tests.bundles import ARCHITECTURE, random_call_weights
from tests.engines import heads_of, pooled
from utterly_export.calls import skipping
from utterly_export.calls.int8 import int8_call_graph
from utterly_export.graph_builder import GraphBuilder
from utterly_runtime.calls.architecture import ReceptiveField
from utterly_runtime.calls.graph import PIECE, PIECES, TOKENS, GapEncoder
from utterly_runtime.calls.host_heads import HostHeads
from utterly_runtime.calls.packing import CPU_LIMITS, SpannedTokens
from utterly_runtime.engines.graph import GraphEngine, TensorSpec
from utterly_runtime.engines.onnx_session import open_session


def test_a_conv_is_given_only_the_rows_that_its_wanted_outputs_read():
    graph = GraphBuilder()
    is_token = graph.op("Less", TOKENS, np.int32(400))
    x = skipping.with_zero_row(graph, graph.op("Reshape", TOKENS, [1, -1, 1]))
    wanted = skipping.pooled_positions(graph)
    read = skipping.Skipping(graph, is_token, wanted, ReceptiveField(2, 1)).gather(x)
    output = TensorSpec("read", "int32", (1,), (9,), (99,))
    tensors = replace(GapEncoder(ARCHITECTURE, CPU_LIMITS).signature, outputs=(output,))
    run = open_session(graph.serialize(tensors, {"read": graph.op("Reshape", read, [-1])}))

    tokens = np.int32([10, 11, 12, 13, 14, 400, 16, 17, 18, 19, 20, 21])
    pieces = np.int32([[4] * PIECE, [10] + [11] * (PIECE - 1)])
    got = run({TOKENS: tokens, PIECES: pieces})["read"]
    assert got.tolist() == [12, 13, 14, 0, 18, 19, 20, 21, 0]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"causal": True},
        {"kernel_sizes": (1, 4)},
        {"filters": (8, 12)},  # its last layer has a skip conv
        {"filters": (8,), "dilations": (2,)},
    ],
    ids=str,
)
def test_skipping_changes_no_bit(changes):
    architecture = replace(ARCHITECTURE, **changes)
    sequences = token_sequences([1, 90, 3, 200, 40], architecture.vocabulary)
    weights = random_call_weights(architecture)
    graph = int8_call_graph(architecture, weights, sequences)
    binding = HostHeads(GapEncoder(architecture, CPU_LIMITS), heads_of(architecture, weights))
    engine = GraphEngine(open_session(graph, 1), binding, CPU_LIMITS, "int8")
    rng = np.random.default_rng(0)
    each_token = [
        SpannedTokens(s.tokens, np.arange(len(s.tokens) + 1, dtype=np.int32)) for s in sequences
    ]
    whole = [pooled(engine, [sequence]) for sequence in each_token]
    for _ in range(20):
        cuts = [slice(*sorted(rng.choice(len(s.bounds), 2, replace=False))) for s in each_token]
        windows = [
            SpannedTokens(sequence.tokens, np.arange(cut.start, cut.stop + 1, dtype=np.int32))
            for sequence, cut in zip(sequences, cuts, strict=True)
        ]
        expected = np.concatenate([rows[cut] for rows, cut in zip(whole, cuts, strict=True)])
        np.testing.assert_array_equal(pooled(engine, windows), expected)
