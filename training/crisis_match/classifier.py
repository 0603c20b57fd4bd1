"""The model that CrisisMatch trains, with TextMixUp on its hidden states."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..nn.network import Top, Trunk, mixed_precision, pad, run_rows

_CPU_ROWS, _GPU_ROWS = 12, 512  # run at once


@dataclass(frozen=True)
class Mix:
    """Equation 7: at the input of `layer`, each row becomes a blend of itself and its partner.

    The number after the last layer's stands for the pooled output."""

    layer: int
    weight: float
    partners: Tensor  # a permutation of the rows

    def __call__(self, rows: Tensor) -> Tensor:
        return self.weight * rows + (1 - self.weight) * rows[self.partners]


class Classifier(nn.Module):
    """With a trunk it reads rows of tokens. Without one it reads the trunk's cached activations.

    Wherever its weights are, what goes in and what comes out is on the CPU."""

    def __init__(self, top: Top, trunk: Trunk | None = None) -> None:
        super().__init__()
        self.trunk = trunk
        self.top = top

    @property
    def device(self) -> torch.device:
        return self.top.query.device

    def forward(self, rows: Sequence[Tensor], mix: Mix | None = None) -> Tensor:
        return self.top.logits(self._embed(*pad(rows), mix)).cpu()

    @torch.no_grad()
    def embeddings(self, rows: Sequence[Tensor]) -> Tensor:
        """For inference: no dropout or gradients."""
        was_training = self.training
        self.eval()
        if self.device.type == "cpu":
            embeddings = torch.stack(run_rows(self._embed, rows, "Scoring"))
        else:
            starts = range(0, len(rows), _GPU_ROWS)
            embeddings = torch.cat([self._embed(*pad(rows[i : i + _GPU_ROWS])) for i in starts])
        self.train(was_training)
        return embeddings.float().cpu()

    def predict(self, rows: Sequence[Tensor]) -> Tensor:
        return self.top.logits(self.embeddings(rows).to(self.device)).detach().cpu()

    def _embed(self, batch: Tensor, mask: Tensor, mix: Mix | None = None) -> Tensor:
        batch, mask, layers = batch.to(self.device), mask.to(self.device), list(self.top.layers)
        with mixed_precision(self.device):
            hidden = self.trunk(batch, mask) if self.trunk else batch.float()
            if mix and mix.layer < len(layers):
                # Until the blend, a partner is needed as far as the row that it is blended into.
                needed = mask | mask[mix.partners.argsort()]
                hidden = mix(_run_layers(layers[: mix.layer], hidden, mask, needed))
                layers, mix = layers[mix.layer :], None
            pooled = self.top.pool(_run_layers(layers, hidden, mask, mask), mask)
        return mix(pooled) if mix else pooled


def _run_layers(layers: list[nn.Module], hidden: Tensor, mask: Tensor, needed: Tensor) -> Tensor:
    """Right at the `needed` positions. On a CPU, padding would be over a third of the work, so
    rows of like length run together. A GPU is quicker with one large batch."""

    def run(hidden: Tensor, mask: Tensor) -> Tensor:
        for layer in layers:
            hidden = layer(hidden, mask)
        return hidden

    if not hidden.is_cpu or needed.all():
        return run(hidden, mask)
    lengths, parts = needed.sum(1), []
    order = lengths.argsort(stable=True)
    for group in order.split(_CPU_ROWS):
        length = int(lengths[group].max())
        part = run(hidden[group, :length], mask[group, :length])
        parts.append(functional.pad(part, (0, 0, 0, hidden.shape[1] - length)))
    return torch.cat(parts)[order.argsort()]
