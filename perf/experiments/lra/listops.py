"""Writes ListOps (Nangia and Bowman 2018) as Long Range Arena has it: long nested expressions."""

import argparse
import random
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import median

from utterly.cli.arguments import at_least

OPERATORS: dict[str, Callable[[list[int]], int]] = {
    "[MIN": min,
    "[MAX": max,
    "[MED": lambda values: int(median(values)),
    "[SM": lambda values: sum(values) % 10,
}
_NAMES = tuple(OPERATORS)
_DEEPEST = 10
_MOST_ARGUMENTS = 10
_OPERATOR_SHARE = 0.25
_LENGTHS = range(501, 2_000)  # in digits, operators and closing brackets


def expressions(seed: int) -> Iterator[tuple[str, int]]:
    """Each with its value. Any two are all but certain to differ."""
    rng = random.Random(seed)
    while True:
        text, value, length = _expression(rng, 1)
        if length in _LENGTHS:
            yield text, value


def _expression(rng: random.Random, depth: int) -> tuple[str, int, int]:
    if depth == _DEEPEST or rng.random() > _OPERATOR_SHARE:
        digit = int(10 * rng.random())
        return str(digit), digit, 1
    arguments = [_expression(rng, depth + 1) for _ in range(rng.randint(2, _MOST_ARGUMENTS))]
    texts, values, lengths = zip(*arguments, strict=True)
    name = rng.choice(_NAMES)
    # The round brackets give a binary parse, which the format has and the task ignores.
    text = f"{'( ' * (len(texts) + 1)}{name} {' ) '.join(texts)} ) ] )"
    return text, OPERATORS[name](list(values)), 2 + sum(lengths)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m perf.experiments.lra.listops", description=__doc__)
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", required=True)
    sizes = {"train": 96_000, "val": 2_000, "test": 2_000}
    for split, size in sizes.items():
        parser.add_argument(f"--{split}", type=at_least(1), default=size, help=f"default: {size}")
    args = parser.parse_args(argv)
    args.output.mkdir(parents=True, exist_ok=True)
    for seed, split in enumerate(sizes):
        with (args.output / f"basic_{split}.tsv").open("w") as file:
            file.write("Source\tTarget\n")
            for text, value in islice(expressions(seed), getattr(args, split)):
                file.write(f"{text}\t{value}\n")


if __name__ == "__main__":
    main()
