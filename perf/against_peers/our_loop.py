"""Our network in the loop of `utterly train`, which also packs batches and averages weights."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from queue import SimpleQueue

import numpy as np
from torch.optim.optimizer import register_optimizer_step_post_hook

from perf.against_peers.grid import Path
from perf.against_peers.meters import Bench, Memory, Trial
from perf.against_peers.ours import training_error
from perf.workloads import LABELS, token_sequences
from utterly_models.calls.corpus import Corpus
from utterly_models.calls.examples import Example
from utterly_models.calls.fitting import fit_calls
from utterly_models.calls.labels import Level, Task
from utterly_models.calls.recipe import RECIPES
from utterly_models.calls.starting import new_network
from utterly_models.calls.vocabulary import Vocabulary
from utterly_models.training.run import Run
from utterly_runtime.bundle import Bundle
from utterly_runtime.calls.packing import SpannedTokens
from utterly_runtime.calls.settings import CallSettings


class _EnoughError(Exception):
    """Leaves the training loop."""


class _PausedLoop:
    """Runs a training loop on a thread of its own, one optimiser's step for each call of `step`."""

    def __init__(self, loop: Callable[[], object]) -> None:
        self._goes_on: SimpleQueue[bool] = SimpleQueue()
        self._stepped: SimpleQueue[Exception | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, args=(loop,), daemon=True)
        self._thread.start()

    def step(self) -> None:
        self._goes_on.put(True)
        if error := self._stepped.get():
            raise error

    def close(self) -> None:
        self._goes_on.put(False)
        self._thread.join()

    def _run(self, loop: Callable[[], object]) -> None:
        try:
            with register_optimizer_step_post_hook(self._after_step):
                self._wait()
                loop()
            raise RuntimeError("the training loop ended before its turns did")
        except _EnoughError:
            return
        except Exception as error:
            self._stepped.put(error)

    def _after_step(self, *_: object) -> None:
        if threading.current_thread() is self._thread:  # the hook sees every optimiser
            self._stepped.put(None)
            self._wait()

    def _wait(self) -> None:
        if not self._goes_on.get():
            raise _EnoughError


def training(path: Path, lengths: Sequence[int], bench: Bench) -> Trial:
    settings, memory = Bundle(bench.bundle).settings("calls", CallSettings), Memory(bench)
    corpus = _corpus(lengths, settings)
    # Every step sees all the tokens, as the peers' steps do.
    whole = replace(RECIPES["small"], token_dropout=0, prefixes=0, excerpt_tokens=None)
    recipe = replace(whole, batch_size=len(lengths), least_steps=10**6)
    network = new_network(corpus, settings.architecture, recipe).to(bench.device)
    memory.forget_peak()
    loop = _PausedLoop(lambda: fit_calls(network, corpus, recipe, Run(bench.device)))
    for _ in range(3 if bench.gpu else 1):
        loop.step()
    return Trial(loop.step, memory, lambda: training_error(network, path, bench), loop.close)


def _corpus(lengths: Sequence[int], settings: CallSettings) -> Corpus:
    rng, size = np.random.default_rng(0), settings.architecture.vocabulary
    tasks: dict[Level, Task] = {
        "calls": Task(tuple(map(str, range(LABELS[0]))), multi_class=True),
        "utterances": Task(tuple(map(str, range(LABELS[1]))), multi_class=False),
    }

    def labelled(call: SpannedTokens) -> Example:
        classes = np.eye(LABELS[0], dtype=np.float32)[rng.integers(LABELS[0], size=1)]
        marks = (rng.random((len(call.bounds) - 1, LABELS[1])) < 0.1).astype(np.float32)
        return Example(call, {"calls": classes, "utterances": marks})

    examples = [labelled(call) for call in token_sequences(lengths, size)]
    return Corpus(tasks, Vocabulary("", settings.roles, size), None, examples, examples)
