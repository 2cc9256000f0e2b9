"""Flips 5% of some calls' labels, and counts those among as many of `utterly suggest`'s picks.

python -m perf.experiments.label_errors NAME FILE

The model is trained on the flipped labels, with no teacher, unless --model names one.
"""

import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

import utterly
from perf.record import write_result
from utterly.discovery.teacher import TeacherOptions

_FLIPPED = 0.05


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m perf.experiments.label_errors", description=__doc__)
    parser.add_argument("name", help="of the result")
    parser.add_argument("file", type=Path, help="calls with an id and one label each")
    parser.add_argument("--model", type=Path, metavar="DIR")
    parser.add_argument("--max-steps", type=int, metavar="N")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--teacher-cache", type=Path, metavar="DIR")
    args = parser.parse_args(argv)
    calls = utterly.read_calls(args.file)
    runs = [_run(calls, args, seed) for seed in range(args.seeds)]
    results = {"records": len(calls), "max_steps": args.max_steps, "runs": runs}
    print(write_result(f"label_errors_{args.name}", results), results)


def _run(calls: Sequence[utterly.Call], args: argparse.Namespace, seed: int) -> dict[str, float]:
    # With the bare seed, the flipped calls would be the very ones that training holds out.
    rng, noisy = np.random.default_rng([seed, len(calls)]), list(calls)
    names = sorted({name for call in calls for name in call.labels or ()})
    flipped = rng.permutation(len(calls))[: round(_FLIPPED * len(calls))].tolist()
    for at in flipped:
        others = [name for name in names if (name,) != calls[at].labels]
        noisy[at] = replace(calls[at], labels=(str(rng.choice(others)),))
    with tempfile.TemporaryDirectory() as folder:
        options = utterly.CallTraining(level="calls", max_steps=args.max_steps, seed=seed)
        if args.model:
            model = utterly.load(args.model, kind="calls")
        else:
            model = utterly.train("calls", noisy, Path(folder, "model"), options)
        teacher = TeacherOptions(teacher_cache=args.teacher_cache, seed=seed)
        picked = utterly.suggest(model, noisy, count=len(flipped), options=teacher)
        results = model.analyze(noisy)
    own_scores = [r.scores[(call.labels or ())[0]] for r, call in zip(results, noisy, strict=True)]
    by_the_model = np.argsort(own_scores)[: len(flipped)]
    return {
        "flipped": len(flipped),
        "found": 100 * float(np.mean([calls[at].id in {p.id for p in picked} for at in flipped])),
        "found_by_the_model_alone": 100 * float(np.isin(flipped, by_the_model).mean()),
    }


if __name__ == "__main__":
    main()
