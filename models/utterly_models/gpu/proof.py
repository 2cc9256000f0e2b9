"""The self-check: tries an engine's paths, or recalls how they did, and chooses among them."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import torch

from utterly_kernels.arguments import obstacle
from utterly_models.gpu.cache import CachedTrials, sole_use_of_the_gpu
from utterly_models.gpu.trials import WHOLE, Candidates, Family, GpuLostError, Trial, fastest
from utterly_runtime.errors import SetupError

Served = TypeVar("Served")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Proof:
    trials: Sequence[Trial]

    @cached_property
    def chosen(self) -> Mapping[int, Trial]:
        """The fastest right path for each size of batch. Empty if any size has none."""
        wholes = [trial for trial in self.trials if trial.part == WHOLE]
        sizes = sorted({trial.tokens for trial in wholes})
        best = {size: path for size in sizes if (path := fastest(_of_size(wholes, size)))}
        return best if len(best) == len(sizes) else {}

    @property
    def faults(self) -> list[Trial]:
        return [trial for trial in self.trials if not trial.right]

    def serves(self, trial: Trial) -> bool:
        """Whether it is a chosen path, or a kernel of one with its chosen tile."""
        path = self.chosen.get(trial.tokens)
        if path is None or trial.part == WHOLE:
            return trial is path
        # A path that pools in its last conv is named after the one whose other kernels it shares.
        return path.path.startswith(trial.path) and path.kernels.get(trial.part) == trial.tile


def prove(candidates: Candidates, name: str = "torch", *, afresh: bool = False) -> Proof:
    """The trials of every path that the engine of this name may take."""
    families = _families(candidates, name)
    return Proof([trial for family in families for trial in _trials(candidates, family, afresh)])


def open_proven(
    candidates: Candidates, name: str, open_paths: Callable[[Mapping[int, Trial]], Served]
) -> Served:
    """What `open_paths` makes of the chosen paths. It warns of any path that was turned down."""
    gpu = candidates.gpu

    def opened(proof: Proof) -> Served:
        if not proof.chosen:
            raise SetupError(
                f"the {name} engine has no right path on the {gpu.name} "
                f"({proof.faults[0].fault}): see `utterly doctor`"
            )
        gpu.release_memory()
        with gpu.working():
            return open_paths(proof.chosen)

    proof = prove(candidates, name)
    try:
        served = opened(proof)
    except (SetupError, torch.OutOfMemoryError):
        raise
    except Exception as cause:  # the machine has changed in a way that the cache's key misses
        _log.warning("A path that had passed the GPU self-check fails (%r): checking again", cause)
        proof = prove(candidates, name, afresh=True)
        served = opened(proof)
    gpu.release_memory()
    if proof.faults:
        _log.warning(
            "%d of %d self-checks failed on the %s (%s). Using %s, which passed. "
            "`utterly doctor` checks again.",
            len(proof.faults),
            len(proof.trials),
            gpu.name,
            proof.faults[0].fault,
            " and ".join(dict.fromkeys(trial.path for trial in proof.chosen.values())),
        )
    return served


def _families(candidates: Candidates, name: str) -> list[Family]:
    cause = obstacle(candidates.gpu.like)
    if name == "triton":
        if cause:
            raise SetupError(f"the triton engine cannot run on the {candidates.gpu.name}: {cause}")
        return ["triton"]
    return ["cudnn"] if cause or name == "cudnn" else ["cudnn", "triton"]


def _trials(candidates: Candidates, family: Family, afresh: bool) -> list[Trial]:
    cached, gpu = CachedTrials(candidates, family), candidates.gpu
    if not afresh and (trials := cached.read()):
        return trials
    with sole_use_of_the_gpu(), gpu.working():
        if not afresh and (trials := cached.read()):  # the load that held the lock has written them
            return trials
        gpu.mark()()  # an earlier crash must not be blamed on this family
        try:
            trials = list(candidates.trials(family))
        except GpuLostError as lost:
            cached.write([Trial(family, lost.trial.tokens, failure=str(lost))])
            raise SetupError(
                f"a self-check left the {gpu.name} unusable in this process ({lost}): "
                f"start again, and the {family} paths will be left out"
            ) from lost
        if not any(trial.transient for trial in trials):
            cached.write(trials)
    return trials


def _of_size(trials: Sequence[Trial], tokens: int) -> list[Trial]:
    return [trial for trial in trials if trial.tokens == tokens]
