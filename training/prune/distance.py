"""How far a pruned network is from the whole one."""

import torch
from torch import Tensor

from ...models.decision.targets import PRIORITY
from ...schemas.ontology import IRRELEVANT
from ..nn.loss import ALL_OUTPUTS
from ..nn.network import Network, mixed_precision

_SURE = 6.0  # in logits; errors count for less and less where a network is surer than this
_OUTPUT_WEIGHTS = torch.full([ALL_OUTPUTS], 0.05)
_OUTPUT_WEIGHTS[PRIORITY], _OUTPUT_WEIGHTS[IRRELEVANT] = 1.3, 0.3


class Reading:
    """What a network makes of a batch that has no padding."""

    def __init__(self, network: Network, tokens: Tensor) -> None:
        self.hidden = [network.trunk.embed(tokens)]
        with mixed_precision(tokens.device):
            for layer in network.layers:
                self.hidden.append(layer(self.hidden[-1]))
            self.embedding = network.top.pool(self.hidden[-1], torch.ones_like(tokens).bool())
        self.logits = network.top.all_logits(self.embedding)


class Distance:
    """Squared errors, scaled by how much the whole network's own values vary."""

    @torch.no_grad()
    def __init__(self, whole: Network, batches: list[Tensor], embedding_weight: float) -> None:
        readings = [Reading(whole, tokens) for tokens in batches]
        embeddings = torch.cat([reading.embedding for reading in readings])
        self._embedding_scale = (embedding_weight / embeddings.var(0).sum()).sqrt()
        self._logit_scales = _OUTPUT_WEIGHTS.sqrt().to(whole.device)
        self._token_variances = [
            torch.cat([hidden.flatten(0, 1) for hidden in layer]).var(0).sum()
            for layer in zip(*(reading.hidden[1:] for reading in readings), strict=True)
        ]

    def outputs(self, reading: Reading) -> Tensor:
        """A row for each post, in which plain distance is the error."""
        logits = _SURE * (reading.logits / _SURE).tanh() * self._logit_scales
        return torch.cat([logits, reading.embedding * self._embedding_scale], dim=1)

    def of_outputs(self, found: Reading, wanted: Reading) -> Tensor:
        return (self.outputs(found) - self.outputs(wanted)).square().sum(1).mean()

    def of_tokens(self, found: Reading, wanted: Reading) -> Tensor:
        """The mean over the layers."""
        layers = zip(found.hidden[1:], wanted.hidden[1:], self._token_variances, strict=True)
        errors = [(a - b).square().sum(2).mean() / variance for a, b, variance in layers]
        return torch.stack(errors).mean()
