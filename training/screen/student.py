"""Training one exit to give the full model's outputs, and to know how far off it may be."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ...models.decision.targets import PRIORITY
from ...models.onnx.exits import PRIORITY_RANGE
from ..data.corpus import Rows
from ..nn.fit import fit, plan_unpadded_batches
from ..recipes.fields import ExitPlan
from ..workspace import Step
from .network import ExitNetwork
from .teacher import Taught


def train_exit(
    plan: ExitPlan,
    taught: Taught,
    read: Callable[[Rows], Tensor],
    rows: Rows,
    high: float,
    seed: int,
    checkpoint: Step,
) -> ExitNetwork:
    """`high` is the priority logit at which alerts begin."""
    torch.manual_seed(seed)
    batches = plan_unpadded_batches(rows, np.diff(taught.starts), plan.schedule, seed)
    sample = torch.cat([read(batch).flatten(0, 1) for batch in batches[:20]])
    width, targets = taught.width, taught.outputs
    network = ExitNetwork(sample, plan.width, targets.shape[1])
    network.out.bias.data[:-1] = targets[rows].mean(0)
    variance, bounds = targets[rows, :width].var(0).sum(), [high + b for b in PRIORITY_RANGE]

    def loss_of(batch: Rows) -> Tensor:
        found, wanted = network(read(batch)), targets[batch]
        embedding = (found[:, :width] - wanted[:, :width]).square().sum() / variance
        chances = binary_cross_entropy_with_logits(
            found[:, width:-1], wanted[:, width:].sigmoid(), reduction="sum"
        )
        estimate, priority = found[:, width + PRIORITY], wanted[:, width + PRIORITY].clamp(*bounds)
        error = estimate - priority
        error = error.where(estimate.clamp(*bounds) != priority, 0)  # not if both are beyond it
        # A normal distribution's log loss, which trains only the spread.
        spread = found[:, -1] + (error.detach().square() + 0.01) * (-2 * found[:, -1]).exp() / 2
        total = embedding + 0.5 * chances + 0.5 * error.square().sum() + 0.4 * spread.sum()
        return total / plan.schedule.batch_size  # a rare length's small batch counts for less

    fit(network, loss_of, batches, plan.schedule, checkpoint, f"Training exit {plan.depth}")
    return network
