"""What it costs the starter's served throughput that no request can fail another, or a shadow.

python -m perf.server.isolation [--rounds 15]
"""

import argparse
import json
import shutil
import tempfile
from functools import partial
from pathlib import Path

import utterly
from perf.record import time_paths, write_result
from utterly.examples import example_calls
from utterly.starters import starter
from utterly_export.repository.configs import config_text, read_config
from utterly_runtime.serving.layout import CONFIG

_CALLS, _IN_FLIGHT = 2_000, 64
_UNGUARDED = "A front that batches BYTES tensors"


def add_unguarded_front(repository: Path) -> None:
    """The same front and network, with the inputs that one malformed request fails a batch by."""
    folder = shutil.copytree(repository / "calls_front", repository / "unguarded")
    config = read_config(folder)
    config.name = folder.name
    del config.input[:]
    for name in ("speaker", "text"):
        config.input.add(name=name, data_type="TYPE_STRING", dims=[-1], allow_ragged_batch=True)
    (folder / CONFIG).write_text(config_text(config))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds

    examples = example_calls()
    calls = examples * (_CALLS // len(examples))
    with tempfile.TemporaryDirectory() as scratch:
        for name, shadow in (("calls", False), ("shadowed", False), ("shadowed", True)):
            utterly.export(starter("calls"), scratch, name=name, shadow=shadow, threads=1)
        add_unguarded_front(Path(scratch))
        with utterly.serve(scratch, utterly.ServerOptions(grace_seconds=0)) as server:
            client = partial(utterly.Client, server.grpc, in_flight=_IN_FLIGHT)
            clients = {
                _UNGUARDED: client(model="unguarded"),
                "Our client": client(),
                "Our client, with a shadow": client(model="shadowed"),
                "Through the gate": (gated := client()),
            }
            gated._requester._forms["calls"] = "tensors"
            tokens = sum(result.tokens for result in gated.analyze(examples)) / len(examples)
            paths = {name: partial(own.analyze, calls) for name, own in clients.items()}
            times = time_paths(paths, rounds)
    for row in times.values():
        row["calls_per_s"] = 1e3 * len(calls) / row["p50_ms"]
        row["share_of_unguarded"] = times[_UNGUARDED]["p50_ms"] / row["p50_ms"]
    print(json.dumps(times, indent=1))
    print(write_result("server_isolation", {"tokens_a_call": tokens, "paths": times}))


if __name__ == "__main__":
    main()
