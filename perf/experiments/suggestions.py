"""Compares suggested labels with random ones, with the true labels standing in for a person.

python -m perf.experiments.suggestions NAME TRAIN TEST

Each run starts from 100 labelled tickets: one of each topic, and the rest at random. Two rounds of
200 suggestions bring it to 500. The learner is the teacher's head, fitted as `utterly train` fits
it, and no student is trained: its scores are the doubts, and it is what is scored on TEST.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import utterly
from perf.record import write_result
from utterly.discovery.teacher import TeacherOptions, open_teacher
from utterly_models.calls.labels import Task
from utterly_models.devices import choose_device
from utterly_models.suggestion.coverage import pick_unsure
from utterly_models.teachers.cache import Embeddings
from utterly_models.teachers.frozen import Frozen, fit_heads
from utterly_models.training.run import Run
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.text.cleaning import clean

Positions = NDArray[np.int64]

_START, _ROUNDS, _RANDOM = 100, (200, 200), (500, 750)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m perf.experiments.suggestions", description=__doc__)
    parser.add_argument("name", help="of the result")
    parser.add_argument("train", type=Path, help="labelled tickets, which are the pool")
    parser.add_argument("test", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--teacher-cache", type=Path, metavar="DIR")
    args = parser.parse_args(argv)
    pool, test = _read(args.train), _read(args.test)
    embeddings = open_teacher(TeacherOptions(teacher_cache=args.teacher_cache), pool)
    trial = _Trial(pool, test, embeddings)
    runs = [trial.run(seed) for seed in range(args.seeds)]
    means = {
        arm: {name: np.mean([run[arm][name] for run in runs]) for name in figures}
        for arm, figures in runs[0].items()
    }
    print(write_result(f"suggestions_{args.name}", {"mean": means, "runs": runs}), means)


def _read(path: Path) -> list[Call]:
    tickets = utterly.read_tickets(path)
    return [Call((Utterance("", clean(own.text)),), labels=(str(own.label),)) for own in tickets]


class _Trial:
    def __init__(self, pool: Sequence[Call], test: Sequence[Call], embeddings: Embeddings) -> None:
        self._pool, self._test, self._embeddings = pool, test, embeddings
        self._bare = [Call(call.utterances) for call in pool]
        self._task = Task.of("calls", pool)

    def run(self, seed: int) -> dict[str, dict[str, float]]:
        order = np.random.default_rng(seed).permutation(len(self._pool))
        labels = self._task.targets([self._pool[at].labels for at in order])
        firsts = labels.argmax(axis=0)
        order = np.append(order[firsts], np.delete(order, firsts))
        chosen = order[:_START]
        for count in _ROUNDS:
            chosen = np.append(chosen, self._suggested(chosen, count, seed))
        arms = {f"random_{count}": order[:count] for count in _RANDOM}
        arms[f"suggested_{len(chosen)}"] = chosen
        return {arm: self._scored(self._fitted(own, seed)) for arm, own in arms.items()}

    def _fitted(self, labelled: Positions, seed: int) -> Frozen:
        calls = list(self._bare)
        for at in labelled:
            calls[at] = self._pool[at]
        run = Run(choose_device("cpu"), seed)
        return fit_heads(self._embeddings, calls, {"calls": self._task}, {}, run)

    def _suggested(self, labelled: Positions, count: int, seed: int) -> Positions:
        others = np.delete(np.arange(len(self._pool)), labelled)
        scores = self._fitted(labelled, seed).label([self._bare[at] for at in others])["calls"]
        second, best = np.sort(scores.scores)[:, -2:].T
        texts, known = (
            [self._pool[at].utterances[0].text for at in own] for own in (others, labelled)
        )
        return others[pick_unsure(texts, 1 - (best - second), known, count, self._embeddings, seed)]

    def _scored(self, teacher: Frozen) -> dict[str, float]:
        best = np.argsort(-teacher.label(self._test)["calls"].scores)[:, :3]
        right = np.take_along_axis(self._task.targets([c.labels for c in self._test]), best, axis=1)
        return {"top1": 100 * float(right[:, 0].mean()), "top3": 100 * float(right.sum(1).mean())}


if __name__ == "__main__":
    main()
