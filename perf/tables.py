"""`analyze_table` against `analyze` on the same chats, with the starter on one thread.

python -m perf.tables [--calls 2000] [--rounds 9]
"""

import argparse
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from perf.record import time_paths, write_result
from utterly.examples import example_calls
from utterly.loading import load
from utterly_runtime.calls.records import as_calls

_UTTERANCES = (30, 51)  # from, and up to


def chats(count: int, first: int = 0) -> pa.Table:
    """A row for each chat, of 30 to 50 of the example calls' utterances, drawn at random."""
    rng = np.random.default_rng(first)
    said = [own for call in example_calls() for own in call.utterances]
    pool = pa.array([{"speaker": own.speaker, "text": own.text} for own in said])
    offsets = np.append(0, rng.integers(*_UTTERANCES, count).cumsum())
    drawn = pool.take(rng.integers(len(pool), size=offsets[-1]))
    return pa.table(
        {
            "call_id": np.arange(first, first + count),
            "queue": rng.choice(["billing", "sales", "support"], count),
            "utterances": pa.ListArray.from_arrays(offsets, drawn),
        }
    )


def _flat(nested: pa.Table) -> pa.Table:
    lists = nested["utterances"]
    speakers, texts = pc.list_flatten(lists).flatten()
    calls = nested.drop_columns("utterances").take(pc.list_parent_indices(lists))
    return calls.append_column("speaker", speakers).append_column("text", texts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=2_000)
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()

    model, nested = load(threads=1), chats(args.calls)
    dicts = nested.to_pylist()
    records = list(as_calls(dicts))
    tables = {"table_flat": _flat(nested), "table_nested": nested}
    paths = {
        "analyze_records": partial(model.analyze, records),
        "analyze_dicts": partial(model.analyze, dicts),
        **{name: partial(model.analyze_table, table) for name, table in tables.items()},
    }
    expected = model.analyze(records)
    tokens = sum(result.tokens for result in expected)
    figures: dict[str, Any] = time_paths(paths, args.rounds)
    for own in figures.values():
        own["tokens_per_s"] = 1e3 * tokens / own["p50_ms"]
        own["speed_over_records"] = figures["analyze_records"]["p50_ms"] / own["p50_ms"]
    for name, table in tables.items():
        rows = list(zip(model.analyze_table(table).to_pylist(), expected, strict=True))
        figures[name]["passed"] = all(tuple(row["labels"]) == own.labels for row, own in rows)
        figures[name]["score_error"] = max(
            abs(row[f"score_{label}"] - own.scores[label])
            for row, own in rows
            for label in own.scores
        )
    for name, own in figures.items():
        print(name, own)
    work = {"calls": args.calls, "tokens": tokens, "precision": model.engine.precision}
    print(write_result("tables", work | figures))


if __name__ == "__main__":
    main()
