"""Muon (Jordan and others, 2024): momentum, with each matrix's update made orthogonal.

PyTorch's own always works in bfloat16, which takes seconds a step on a CPU that lacks it."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from .network import fastest_dtype

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_ADAM_SIZE = 0.2  # the root mean square of AdamW's updates, so that its rates carry over


class Muon(torch.optim.Optimizer):
    """For matrices only."""

    def __init__(self, matrices: Iterable[nn.Parameter], rate: float, decay: float) -> None:
        super().__init__(matrices, {"lr": rate, "weight_decay": decay})

    @torch.no_grad()
    def step(self) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        [group] = self.param_groups
        for matrix in group["params"]:
            velocity = self.state[matrix].setdefault("velocity", torch.zeros_like(matrix))
            velocity.mul_(_MOMENTUM).add_(matrix.grad)
            update = _orthogonal(matrix.grad + _MOMENTUM * velocity)
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.sub_(update, alpha=group["lr"] * _ADAM_SIZE * max(matrix.shape) ** 0.5)


def _orthogonal(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    first, third, fifth = _NEWTON_SCHULZ
    matrix = (matrix / (matrix.norm() + 1e-7)).to(fastest_dtype(matrix.device))
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=third, alpha=fifth), matrix, beta=first)
    return matrix
