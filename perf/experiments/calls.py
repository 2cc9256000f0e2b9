"""Trains models on labelled calls, and tabulates their macro-F1 on the test file over seeds.

The defaults are the paper's experiment: six models, joint and single-task, with four seeds.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from perf.experiments import call_models, trials
from perf.peers import ENCODERS
from utterly.terminal import note
from utterly_models.calls.corpus import prepare_corpus
from utterly_models.calls.evaluation import score_logits
from utterly_models.calls.examples import encode_examples
from utterly_models.calls.fitting import fit_calls, label_sets, logits_of, plan_for
from utterly_models.calls.labels import LEVELS, Level, labels_at
from utterly_models.training.run import Run
from utterly_readers.calls.reader import read_calls
from utterly_runtime.calls.architecture import PRESETS
from utterly_runtime.calls.records import Call
from utterly_runtime.errors import InputError

_TASKS: dict[str, Level | None] = {"joint": None, "calls": "calls", "utterances": "utterances"}


def main(argv: Sequence[str] | None = None) -> None:
    args = _parser().parse_args(argv)
    if "causal" in args.directions and not set(args.models) <= PRESETS.keys():
        raise InputError("only the CNNs can be causal: name them with --models")
    splits = [_read(args.data, name) for name in ("train", "valid", "test")]
    if "Longformer" in args.models and args.longformer:
        call_models.load_longformer(args.longformer)  # fails now, not after the other models
    trials.run_trials(
        {
            f"{model}, {task}, {direction}": partial(
                _trial, args, splits, model, _TASKS[task], direction == "causal"
            )
            for model, task, direction in product(args.models, args.tasks, args.directions)
        },
        args,
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m perf.experiments.calls", description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="a folder with train, valid and test, as .jsonl or .jsonl.gz")
    add("--models", nargs="+", choices=[*PRESETS, *ENCODERS], default=call_models.PAPER_MODELS)
    add("--tasks", nargs="+", choices=_TASKS, default=list(_TASKS))
    add("--directions", nargs="+", choices=("bidirectional", "causal"), default=["bidirectional"])
    add("--recipe", choices=("paper", "default"), default="paper", help="the CNNs'")
    add("--pretrained", metavar="NAME|DIR", help="a RoBERTa model (default: the recipe's)")
    add(
        "--longformer",
        type=lambda source: None if source == "none" else source,
        default=call_models.LONGFORMER,
        metavar="NAME|DIR|none",
        help="its checkpoint (default: %(default)s); none starts it as the other transformers",
    )
    trials.add_arguments(parser)
    return parser


def _read(folder: Path, split: str) -> list[Call]:
    for path in (folder / f"{split}.jsonl", folder / f"{split}.jsonl.gz"):
        if path.exists():
            return list(read_calls(path, on_skip=note))
    raise InputError(f"{folder} has no {split}.jsonl or {split}.jsonl.gz")


def _trial(
    args: argparse.Namespace,
    splits: Sequence[Sequence[Call]],
    model: str,
    level: Level | None,
    causal: bool,
    run: Run,
) -> trials.Figures:
    train, valid, test = splits
    recipe = call_models.recipe_of(model, args.recipe)
    recipe = replace(
        recipe, max_steps=args.max_steps, pretrained=args.pretrained or recipe.pretrained
    )
    architecture = call_models.architecture_of(model, causal)
    corpus = prepare_corpus(train, valid, architecture, recipe, run, level)
    network = call_models.start(model, corpus, architecture, recipe, args.longformer)
    bag_of_words = fit_calls(network.to(run.device), corpus, recipe, run)
    labels = label_sets(network, corpus, recipe.batch_size, run.device, bag_of_words)
    examples = encode_examples(test, corpus.vocabulary.tokenizer(), corpus.tasks)
    logits = logits_of(network, examples, recipe.batch_size, run.device, bag_of_words)
    figures: trials.Figures = {"steps": plan_for(corpus, recipe).steps}
    for at in LEVELS:
        if (own := labels[at]) and any(truth := labels_at(at, test)):
            figures[f"{at}_f1"] = score_logits(truth, own, logits[at]).macro_f1
    return figures


if __name__ == "__main__":
    trials.run_program(main)
