"""The one supervised training loop: seeded, and resumable at any step."""

import time
from collections.abc import Callable
from math import ceil
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers.optimization import get_linear_schedule_with_warmup

from ...models.text.windows import equal_length_batches
from ...support.progress import with_progress
from ..data.corpus import Rows
from ..recipes.fields import Schedule
from ..workspace import Step
from .muon import Muon

CHECKPOINT_SECONDS = 60.0
_INTERCEPT_RATE = 3e-2  # they may have whole logits to travel, in few steps


def plan_batches(
    rows: Rows, lengths: NDArray[np.int_] | None, schedule: Schedule, seed: int
) -> list[Rows]:
    """Given lengths, a batch holds posts of about one."""

    def cut(order: Rows) -> list[Rows]:
        if lengths is not None:
            order = order[np.argsort(lengths[order], kind="stable")]
        return np.array_split(order, -(-len(order) // schedule.batch_size))

    return _plan_epochs(rows, cut, schedule.epochs, seed)


def plan_unpadded_batches(
    rows: Rows, lengths: NDArray[np.int_], schedule: Schedule, seed: int
) -> list[Rows]:
    """Each holds posts of exactly one length, and about as many tokens as any other."""
    tokens = round(schedule.batch_size * lengths[rows].mean())
    return _plan_epochs(
        rows, lambda order: by_length(order, lengths, tokens), schedule.epochs, seed
    )


def by_length(rows: Rows, lengths: NDArray[np.int_], tokens: int) -> list[Rows]:
    """The rows in batches of one length, and of about this many tokens."""
    sized = [*map(range, lengths[rows].tolist())]
    return [rows[batch] for batch in equal_length_batches(sized, tokens)]


def _plan_epochs(
    rows: Rows, cut: Callable[[Rows], list[Rows]], epochs: float, seed: int
) -> list[Rows]:
    """Every epoch's batches in random order. `cut` makes batches of the shuffled rows."""
    random = np.random.default_rng(seed)
    plan: list[Rows] = []
    for _ in range(ceil(epochs)):
        batches = cut(random.permutation(rows))
        plan += [batches[index] for index in random.permutation(len(batches))]
    return plan[: ceil(len(plan) * epochs / ceil(epochs))]


def fit(
    module: nn.Module,
    loss_of: Callable[[Rows], Tensor],
    batches: list[Rows],
    schedule: Schedule,
    checkpoint: Step,
    description: str,
    warm_up_share: float = 0.06,
    after_step: Callable[[int], None] = lambda _: None,
) -> None:
    optimisers = _optimisers(module, schedule)
    warm_up = round(warm_up_share * len(batches))
    rates = [get_linear_schedule_with_warmup(own, warm_up, len(batches)) for own in optimisers]
    parts: list[Any] = [module, *optimisers, *rates]
    if state := checkpoint.load():
        for part, saved in zip(parts, state["parts"], strict=True):
            part.load_state_dict(saved)
        torch.set_rng_state(state["random"])

    module.train()
    save_at = time.monotonic() + CHECKPOINT_SECONDS
    for batch in with_progress(batches[rates[0].last_epoch :], description):
        loss_of(batch).backward()
        nn.utils.clip_grad_norm_(module.parameters(), 1.0, foreach=True)
        for optimiser, rate in zip(optimisers, rates, strict=True):
            optimiser.step()
            optimiser.zero_grad()
            rate.step()
        after_step(rates[0].last_epoch)
        if batch is batches[-1] or time.monotonic() > save_at:
            started = time.monotonic()
            states = [part.state_dict() for part in parts]
            checkpoint.save({"parts": states, "random": torch.get_rng_state()})
            # A large model takes long to save, and is saved less often.
            save_at = time.monotonic() + CHECKPOINT_SECONDS * max(
                1, (time.monotonic() - started) / 5
            )
    module.eval()


def _optimisers(module: nn.Module, schedule: Schedule) -> list[torch.optim.Optimizer]:
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    matrices = []
    for name, parameter in module.named_parameters():
        if not parameter.requires_grad:
            continue
        if schedule.muon and "layers." in name and parameter.ndim == 2:
            matrices.append(parameter)
        elif name.endswith(("offsets", "heads.bias")):
            groups.setdefault((_INTERCEPT_RATE, 0.0), []).append(parameter)
        else:
            rate = schedule.head_rate if "heads." in name else schedule.rate
            decay = schedule.weight_decay if parameter.ndim > 1 else 0.0
            groups.setdefault((rate, decay), []).append(parameter)
    settings = [{"params": p, "lr": r, "weight_decay": decay} for (r, decay), p in groups.items()]
    optimisers: list[torch.optim.Optimizer] = [torch.optim.AdamW(settings, fused=True)]
    if matrices:
        optimisers.append(Muon(matrices, schedule.rate, schedule.weight_decay))
    return optimisers
