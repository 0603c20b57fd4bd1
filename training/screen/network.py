"""An exit: a small network that estimates the full model's outputs from token vectors."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_HEAD_WIDTH = 256


class ExitNetwork(nn.Module):
    """One layer over each token, mean and max pooling, and a head. It takes no mask: every window
    of a batch has the same length."""

    centre: Tensor
    whitening: Tensor

    def __init__(self, sample: Tensor, width: int, outputs: int) -> None:
        """`sample` has some of the vectors that it will read, one a row."""
        super().__init__()
        self.centre, self.whitening = map(nn.Buffer, _whitening_of(sample))
        self.projection = nn.Linear(sample.shape[1], width)
        self.norm = nn.LayerNorm(2 * width)
        self.from_pooled = nn.Linear(2 * width, _HEAD_WIDTH)
        self.from_mean = nn.Linear(sample.shape[1], _HEAD_WIDTH)
        self.out = nn.Linear(_HEAD_WIDTH, outputs + 1)  # the last is the logarithm of the spread

    def folded(self, layer: nn.Linear) -> tuple[Tensor, Tensor]:
        """The weight and bias with which a layer reads vectors that were not whitened."""
        weight = layer.weight @ self.whitening
        return weight, layer.bias - weight @ self.centre

    def forward(self, vectors: Tensor) -> Tensor:
        tokens = functional.linear(vectors, *self.folded(self.projection)).relu()
        pooled = self.norm(torch.cat([tokens.mean(1), tokens.max(1).values], dim=1))
        mean = self.from_mean((vectors.mean(1) - self.centre) @ self.whitening)
        return self.out(functional.gelu(self.from_pooled(pooled) + mean))


def _whitening_of(sample: Tensor) -> tuple[Tensor, Tensor]:
    """The centre of these rows, and the symmetric matrix that then evens out their spread.
    Training on whitened vectors takes far fewer steps, and the export folds the matrix in."""
    centre = sample.mean(0)
    variances, directions = torch.linalg.eigh(sample.T.cov())
    matrix = directions * (variances + 0.05 * variances.mean()).rsqrt() @ directions.T
    return centre, matrix / ((sample - centre) @ matrix).std()
