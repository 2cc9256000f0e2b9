"""The peers that are timed: their seeded weights, their sizes and their results on the probe."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import nn

from perf.against_peers.meters import PROBE, Bench
from perf.against_peers.steps import on_host, parts_of
from perf.peers import TIMED_ENCODERS, PeerNetwork, Size
from perf.workloads import LABELS
from utterly_runtime.arrays import Float32

_TINY = {"layers": 2, "heads": 2, "width": 32, "feed_forward": 64, "vocabulary": 100}


def size_of(name: str, bench: Bench) -> Size:
    return replace(TIMED_ENCODERS[name].SIZE, **(_TINY if bench.tiny else {}))


def new_peer(name: str, bench: Bench, lengths: Sequence[int] = PROBE) -> PeerNetwork:
    """With positions for calls of those lengths."""
    encoder, size = TIMED_ENCODERS[name], size_of(name, bench)
    size = replace(size, positions=max(size.positions, *encoder.windows(lengths)))
    torch.manual_seed(0)
    with bench.device:
        return PeerNetwork(encoder(size), *LABELS).to(bench.device).eval()


def counts(network: PeerNetwork) -> dict[str, float]:
    """The multiply-accumulates are the linear layers' alone. Attention comes on top."""
    used = (
        layer
        for name, layer in network.encoder.named_modules()
        if isinstance(layer, nn.Linear) and not name.endswith("_global")  # Longformer's spares
    )
    return {
        "parameters": sum(weight.numel() for weight in network.parameters()),
        "macs_per_token": sum(layer.weight.numel() for layer in used),
    }


def exact_logits(network: PeerNetwork, bench: Bench) -> list[Float32]:
    """Of the library's forward in fp32, a call at a time."""
    network.fill = 1.0
    return probe_logits(network, bench)


@torch.no_grad()
def probe_logits(network: PeerNetwork, bench: Bench) -> list[Float32]:
    """The calls', then the utterances'."""
    [probe] = parts_of(PROBE, network.encoder.size.vocabulary, bench)
    features = []
    for tokens in probe.tokens.split(probe.lengths):
        torch.manual_seed(0)  # Reformer hashes at random
        features.append(network.encode(tokens, [len(tokens)]))
    spans = (probe.starts, probe.ends, probe.call_spans)
    return on_host(network.classify(torch.cat(features), *spans))
