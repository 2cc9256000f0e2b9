"""All that the served `calls` model does outside the network, against only tokenising its text.

python -m perf.server.front CALLS [--rounds 9]

Both sides of that ratio must run on one machine, so it takes no --url. `perf.server.calls` gives a
deployment's stages.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

from tokenizers import Tokenizer

from perf.record import write_result
from perf.scores import largest_score_error
from perf.server.stages import totals_of
from utterly import load
from utterly.server import Server, ServerOptions, running_server
from utterly.starters import starter
from utterly_client import Client
from utterly_export.repository import ExportOptions, export_repository
from utterly_readers.calls.reader import read_calls
from utterly_runtime import wire
from utterly_runtime.bundle import Bundle
from utterly_runtime.calls.records import Call
from utterly_runtime.calls.tokenizer import TOKENIZER

_FRONT_STAGES = ("read", "write")


def measure(server: Server, bundle: Bundle, calls: Sequence[Call], rounds: int) -> dict[str, Any]:
    """The two take turns. In the first round the front has met none of the words."""
    tokenizer = Tokenizer.from_str(bundle.read(TOKENIZER).decode())
    texts = [said.text for call in calls for said in call.utterances]
    front, library = [], []
    with Client(server.grpc) as client:
        for _ in range(1 + rounds):
            before = totals_of(server.metrics, wire.CALLS)
            results = client.analyze(calls)
            after = totals_of(server.metrics, wire.CALLS)
            front.append(sum(after[stage] - before[stage] for stage in _FRONT_STAGES))
            start = time.perf_counter()
            tokenizer.encode_batch_fast(texts, add_special_tokens=False)
            library.append(time.perf_counter() - start)
    shares = [ours / theirs for ours, theirs in zip(front, library, strict=True)]
    tokens = sum(result.tokens for result in results)
    return {
        "calls": len(calls),
        "tokens": tokens,
        "rounds": rounds,
        "front_ms": 1e3 * median(front[1:]),
        "tokenizers_ms": 1e3 * median(library[1:]),
        "front_tokens_per_s": tokens / median(front[1:]),
        "front_over_tokenizers": median(shares[1:]),
        "first_round_over_tokenizers": shares[0],
        "score_error": largest_score_error(results, load(bundle.path).analyze(calls)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", type=Path, help="real ones, as made-up words tokenise otherwise")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()

    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # a front has one thread
    bundle, calls = Bundle(starter("calls")), list(read_calls(args.calls))
    with tempfile.TemporaryDirectory() as scratch:
        export_repository(Path(scratch), [bundle], ExportOptions())
        with running_server(Path(scratch), ServerOptions(grace_seconds=0)) as server:
            results = measure(server, bundle, calls, args.rounds)
    print("  ".join(f"{key} {value:.3g}" for key, value in results.items()))
    print(write_result("server_front", results))


if __name__ == "__main__":
    main()
