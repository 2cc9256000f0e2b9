import pytest
import torch

pytest.importorskip("transformers")
pytest.importorskip("performer_pytorch")

from perf.peers import TIMED_ENCODERS, PeerNetwork, Size
from perf.peers.graphs import PeerSessions, encoder_graph, heads_graph
from perf.peers.network import length_buckets
from perf.workloads import token_sequences
from utterly_models.calls.examples import Example, network_inputs
from utterly_runtime.errors import InputError

TINY = Size(layers=3, heads=2, feed_forward=32, width=16, vocabulary=50, positions=1_024)
# Past Longformer's and MiniLM's windows, a whole number of blocks, and part of a block over.
LENGTHS = [600, 128, 131]


def tiny_peer(name):
    torch.manual_seed(0)
    network = PeerNetwork(TIMED_ENCODERS[name](TINY), 3, 4).eval()
    # As the libraries start them, the weights are too small for attention to show in the result.
    for weight in network.parameters():
        if weight.ndim > 1:
            torch.nn.init.normal_(weight, std=0.3)
    return network


def tokens_of(lengths):
    return torch.randint(2, TINY.vocabulary, (sum(lengths),), generator=torch.manual_seed(1))


@pytest.fixture
def fixed_hashes(monkeypatch):
    """Reformer draws its rotations anew at each call, so that no two runs would agree."""
    randn = torch.randn
    monkeypatch.setattr(
        torch, "randn", lambda *shape, **rest: randn(*shape, **rest, generator=torch.manual_seed(2))
    )


@pytest.mark.usefixtures("fixed_hashes")
@pytest.mark.parametrize("name", TIMED_ENCODERS)
def test_unpadded_batch_equals_the_library_on_each_call_alone(name):
    # Nyströmformer's library drops the landmarks for a call of one block.
    lengths = LENGTHS if name == "Nyströmformer" else [*LENGTHS, 9]
    network, tokens = tiny_peer(name), tokens_of(lengths)
    with torch.no_grad():
        unpadded = network.encode(tokens, lengths)
        network.fill = 1.0
        library = network.encode(tokens, lengths)
    assert library.std() > 0.5
    torch.testing.assert_close(unpadded, library, atol=2e-4, rtol=0)


def sessions_of(network, kind):
    heads = heads_graph(network)
    return PeerSessions(encoder_graph(network.encoder, kind), heads, network.encoder.windows)


@pytest.mark.parametrize("name", TIMED_ENCODERS)
def test_the_onnx_graph_equals_the_library_at_every_length(name):
    network = tiny_peer(name)
    network.fill, sessions = 1.0, sessions_of(network, "fp32")
    for length in LENGTHS if name == "Nyströmformer" else [*LENGTHS, 9]:
        tokens = tokens_of([length])
        torch.manual_seed(0)  # from which the graph has Reformer's rotations
        with torch.no_grad():
            library = network.encode(tokens, [length])
        exported = torch.from_numpy(sessions.encode(tokens.int().numpy()))
        assert library.std() > 0.5
        torch.testing.assert_close(exported, library, atol=2e-4, rtol=0)


@pytest.mark.parametrize("name", TIMED_ENCODERS)
def test_the_onnx_graph_takes_a_call_past_its_positions(name):
    network, length = tiny_peer(name), TINY.positions + 70
    features = sessions_of(network, "fp32").encode(tokens_of([length]).int().numpy())
    assert features.shape == (length, network.encoder.features)
    assert features[-1].std() > 0.1


def test_minilm_reads_each_window_of_512_alone():
    network, tokens = tiny_peer("MiniLM"), tokens_of([1_100])
    with torch.no_grad():
        whole = network.encode(tokens, [1_100])
        windows = [network.encoder.library(part[None])[0][0] for part in tokens.split(512)]
    torch.testing.assert_close(whole, torch.cat(windows), atol=2e-4, rtol=0)


@pytest.mark.parametrize("fill", [None, 0.5])
@pytest.mark.parametrize("name", TIMED_ENCODERS)
def test_both_heads_train_the_embeddings_in_mixed_precision(name, fill):
    network = tiny_peer(name).train()
    network.fill = fill
    sequences = token_sequences([70, 130], TINY.vocabulary)
    inputs = network_inputs([Example(s, {}) for s in sequences], torch.device("cpu"))
    with torch.autocast("cpu", torch.bfloat16):
        calls, utterances = network(*inputs)
    (calls.square().mean() + utterances.square().mean()).backward()
    assert calls.shape == (2, 3)
    assert utterances.shape == (sum(len(s.bounds) - 1 for s in sequences), 4)
    assert 0 < network.encoder.embedding.weight.grad.abs().max() < torch.inf


def test_nystromformer_uses_its_landmarks():
    network = tiny_peer("Nyströmformer")
    network.fill = 1.0
    shapes = []
    attention = network.encoder.library.encoder.layer[0].attention.self
    inverse = attention.iterative_inv
    attention.iterative_inv = lambda matrix: shapes.append(matrix.shape[-2:]) or inverse(matrix)
    network.encode(tokens_of([600]), [600])
    assert shapes == [(64, 64)]


@pytest.mark.parametrize(
    ("name", "millions"),
    [
        ("Longformer", 148.1),
        ("Nyströmformer", 84.3),
        ("Performer", 76.4),
        ("Reformer", 104.3),
        ("ModernBERT", 149.0),
        ("MiniLM", 22.6),
    ],
)
def test_is_built_on_the_default_device_with_its_parameter_count(name, millions):
    with torch.device("meta"):
        encoder = TIMED_ENCODERS[name]()
    assert all(tensor.is_meta for tensor in (*encoder.parameters(), *encoder.buffers()))
    assert round(sum(weight.numel() for weight in encoder.parameters()) / 1e6, 1) == millions


def test_a_call_past_the_positions_is_refused():
    with pytest.raises(InputError, match="takes 1,024 tokens, and a call has 1,025"):
        tiny_peer("ModernBERT").encode(tokens_of([1_025]), [1_025])


@pytest.mark.parametrize(
    ("fill", "buckets"), [(0, [[1, 2, 0, 3]]), (0.5, [[1, 2], [0, 3]]), (1, [[1], [2], [0, 3]])]
)
def test_length_buckets(fill, buckets):
    assert list(length_buckets([10, 100, 50, 10], fill)) == buckets
