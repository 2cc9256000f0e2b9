"""Fits any module: one cycle, mixed precision, weight averaging, and exact resuming.

Every step's randomness comes from the seed and the step's number. So the weights and the
optimiser are the whole state, and a resumed run takes the very steps that an unbroken one takes.
"""

import copy
import hashlib
import math
import time
from collections.abc import Callable
from typing import Any

import msgspec
import torch
from torch import Tensor, nn

from utterly_models.training.optimizers import optimizers_for
from utterly_models.training.plan import Plan
from utterly_models.training.process_group import ProcessGroup
from utterly_models.training.progress import line_is_due, steps_with_bar
from utterly_models.training.run import Run
from utterly_runtime.errors import InputError

__all__ = ["Plan", "fit", "has_fast_bf16"]


def fit(
    network: nn.Module,
    loss_at: Callable[[int], Tensor],
    plan: Plan,
    run: Run,
    *,
    identity: object,
    score: Callable[[Any], float] | None = None,
) -> None:
    """Trains `network`, which is on `run.device`, and leaves it in eval mode with the average.

    `loss_at(step)` must depend only on the step, the weights and torch's random state. In a group,
    the mean of the processes' losses is what descends.
    `identity` is the data and options behind it, as plain data: a checkpoint must match it.
    With `score(averaged network)`, higher being better, the best weights are kept, not the last.
    """
    key = hashlib.sha256(msgspec.msgpack.encode((identity, plan, run.seed))).hexdigest()[:16]
    state = _State(network, plan, run.process_group)
    checkpoints = run.checkpoints if run.process_group.is_rank_zero else None
    if checkpoints and (saved := checkpoints.load(key)):
        state.restore(saved)
        run.report(f"Resuming from step {state.step:,}")
    if run.process_group.size > 1:
        state.restore(run.process_group.broadcast(state.snapshot()))
    bf16 = plan.mixed_precision and has_fast_bf16(run.device)
    processes = run.process_group.size
    where = str(run.device) + (f" ({processes} processes)" if processes > 1 else "")
    run.report(f"Training for {plan.steps:,} steps on {where} in {'bf16' if bf16 else 'fp32'}")
    network.train()
    losses: list[Tensor] = []
    saved_at = time.monotonic()
    for step in steps_with_bar(state.step, plan.steps, run):
        _seed(run, step)
        with torch.autocast(run.device.type, torch.bfloat16, enabled=bf16):
            loss = loss_at(step)
        state.descend(loss)
        losses.append(loss.detach())
        if line_is_due(state.step, plan.steps):
            run.report(f"Step {state.step:,} of {plan.steps:,}: loss {_mean(losses):.4f}")
            losses.clear()
        if score and (state.step % plan.score_every == 0 or state.step == plan.steps):
            with torch.no_grad():
                state.keep_if_best(value := score(state.average))
            run.report(f"Step {state.step:,} of {plan.steps:,}: validation score {value:.4f}")
        if checkpoints and time.monotonic() - saved_at >= checkpoints.every_seconds:
            checkpoints.save(key, state.snapshot())
            saved_at = time.monotonic()
    network.load_state_dict(state.best or state.average.state_dict())
    network.eval()


def has_fast_bf16(device: torch.device) -> bool:
    """Whether the device multiplies bf16 in hardware. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return bool(torch.cpu._is_avx512_bf16_supported())


def _seed(run: Run, step: int) -> None:
    # The CPU's generator reads only the low 32 bits, and `torch.manual_seed` visits every device.
    name = f"{run.seed} {step}" + (
        "" if run.process_group.is_rank_zero else f" {run.process_group.rank}"
    )
    seed = int.from_bytes(hashlib.sha256(name.encode()).digest()[:4])
    torch.default_generator.manual_seed(seed)
    if run.device.type == "cuda":
        with torch.cuda.device(run.device):
            torch.cuda.manual_seed(seed)


def _mean(losses: list[Tensor]) -> float:
    mean = torch.stack(losses).mean().item()
    if not math.isfinite(mean):
        raise InputError("the loss is no longer finite: train with a lower learning rate")
    return mean


class _State:
    """All that changes during a run."""

    def __init__(self, network: nn.Module, plan: Plan, process_group: ProcessGroup) -> None:
        self._network, self._plan, self._process_group = network, plan, process_group
        self._weights = [weight for weight in network.parameters() if weight.requires_grad]
        self._optimizers = optimizers_for(self._weights, plan)
        self.average = copy.deepcopy(network).eval()
        self._averages = [weight for weight in self.average.parameters() if weight.requires_grad]
        self.step = 0
        self.best: dict[str, Tensor] = {}
        self._best_score = -math.inf

    def descend(self, loss: Tensor) -> None:
        self._network.zero_grad()
        loss.backward()
        self._process_group.average([w.grad for w in self._weights if w.grad is not None])
        nn.utils.clip_grad_norm_(self._weights, self._plan.largest_gradient)
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = self._plan.rate_at(self.step)
            optimizer.step()
        self.step += 1
        # The span grows with the run, so that an early average is not held back by the start.
        span = max(1.0, self._plan.averaging * self.step)
        with torch.no_grad():
            torch._foreach_lerp_(list(self._averages), list(self._weights), 1 / span)
            for mine, theirs in zip(self.average.buffers(), self._network.buffers(), strict=True):
                mine.copy_(theirs)

    def keep_if_best(self, score: float) -> None:
        if score > self._best_score:
            self._best_score, self.best = float(score), copy.deepcopy(self.average.state_dict())

    def snapshot(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "network": self._network.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self._optimizers],
            "average": self.average.state_dict(),
            "best": self.best,
            "best_score": self._best_score,
        }

    def restore(self, saved: dict[str, Any]) -> None:
        self._network.load_state_dict(saved["network"])
        for optimizer, state in zip(self._optimizers, saved["optimizers"], strict=True):
            optimizer.load_state_dict(state)
        self.average.load_state_dict(saved["average"])
        self.step, self.best, self._best_score = saved["step"], saved["best"], saved["best_score"]
