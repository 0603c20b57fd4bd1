"""Whitening vectors. Training on them takes far fewer steps, and an export can fold it in."""

import torch
from torch import Tensor


def whitening_of(sample: Tensor) -> tuple[Tensor, Tensor]:
    """The centre of these rows, and the symmetric matrix that then evens out their spread."""
    centre = sample.mean(0)
    variances, directions = torch.linalg.eigh(sample.T.cov())
    matrix = directions * (variances + 0.05 * variances.mean()).rsqrt() @ directions.T
    return centre, matrix / ((sample - centre) @ matrix).std()
