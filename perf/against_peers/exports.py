"""Writes the peers' ONNX files into a folder, for a later run with `--graphs` to find."""

import argparse
import hashlib
import json
from pathlib import Path

import torch

import perf.peers
from perf.against_peers import peer_models
from perf.against_peers.grid import PEERS
from perf.against_peers.meters import PROBE, Bench
from perf.against_peers.steps import calls_of
from perf.peers.graphs import KINDS, encoder_graph, heads_graph

HEADS = "heads.onnx"
LIBRARY = "library.json"  # the model's counts, and the library's logits on the probe


def exported(name: str, bench: Bench) -> Path:
    """The folder of a peer's files, which are written unless this same code has written them."""
    folder = bench.graphs / f"{name}{'-tiny' * bench.tiny}"
    library, digest = folder / LIBRARY, _digest()
    if library.exists() and json.loads(library.read_bytes())["digest"] == digest:
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    library.unlink(missing_ok=True)
    network = peer_models.new_peer(name, bench)
    (folder / HEADS).write_bytes(heads_graph(network))
    for kind in KINDS:
        (folder / f"{kind}.onnx").write_bytes(encoder_graph(network.encoder, kind))
    logits = [level.tolist() for level in peer_models.exact_logits(network, bench)]
    facts = {"digest": digest, "counts": peer_models.counts(network), "logits": logits}
    library.write_text(json.dumps(facts))  # last, as it marks the folder as whole
    return folder


def _digest() -> str:
    """Of the code that makes the weights, the graphs and the probe."""
    files = [*sorted(Path(perf.peers.__file__).parent.rglob("*.py")), Path(peer_models.__file__)]
    probe = repr(calls_of(PROBE, 100))
    return hashlib.sha256(b"".join([probe.encode(), *map(Path.read_bytes, files)])).hexdigest()


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m perf.against_peers.exports", description=__doc__)
    parser.add_argument("graphs", type=Path, metavar="FOLDER")
    parser.add_argument("--models", nargs="+", choices=PEERS, default=PEERS, metavar="MODEL")
    parser.add_argument("--tiny", action="store_true", help="tiny models, to try the harness")
    args = parser.parse_args(arguments)
    bench = Bench(torch.device("cpu"), Path(), 0, args.tiny, args.graphs)
    for name in args.models:
        print(exported(name, bench), flush=True)


if __name__ == "__main__":
    main()
