"""A narrow network while it learns, and how far it is from its teachers."""

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from ...models.bundle.base import Shape
from ...models.decision.targets import PRIORITY
from ...schemas.ontology import IRRELEVANT
from ..nn.loss import ALL_OUTPUTS
from ..nn.network import Layer, Network, Top, Trunk, mixed_precision
from ..nn.whitening import whitening_of
from ..recipes.fields import NarrowPlan
from .teachers import Lesson

_SURE = 6.0  # in logits; errors count for less and less where a teacher is surer than this
_OUTPUT_WEIGHTS = torch.full([ALL_OUTPUTS], 0.05)
_OUTPUT_WEIGHTS[PRIORITY], _OUTPUT_WEIGHTS[IRRELEVANT] = 1.3, 0.3


class Pupil(nn.Module):
    """It starts from random weights, over its teacher's word table."""

    def __init__(self, plan: NarrowPlan, teacher: Network, sample: Lesson) -> None:
        """`sample` is a lesson on posts of all kinds."""
        super().__init__()
        words, wide = teacher.trunk.words, teacher.top.shape
        shape = Shape(plan.width, plan.inner_width, plan.heads, wide.norm_epsilon, words.shape[1])
        *lower, upper = (Layer(shape, plan.dropout) for _ in range(plan.layers))
        self._words = words
        self._centre, self._whitening = whitening_of(words)
        trunk = Trunk(
            (words - self._centre) @ self._whitening,
            0.2 * torch.randn(len(teacher.trunk.positions), plan.width),
            nn.LayerNorm(plan.width, shape.norm_epsilon),
            lower,
            plan.dropout,
            nn.Linear(words.shape[1], plan.width, bias=False),
        )
        self.network = Network(trunk, Top(shape, [upper]))
        # Only training needs this: each token's vector, as wide as the teacher's.
        self.widen = nn.Linear(plan.width, wide.width)
        self.to(words.device)

        # The embedding is the teacher's along its main directions, so posts stay as far apart.
        embeddings = sample.embedding
        self._directions = torch.linalg.eigh(embeddings.T @ embeddings)[1][:, -plan.width :]
        self._output_weights = _OUTPUT_WEIGHTS.to(words.device)
        self._embedding_weight = plan.embedding_weight / embeddings.var(0).mean()
        self._token_weight = plan.token_weight / sample.hidden[:, :8].var((0, 1)).mean()
        with torch.no_grad():
            spread, centre = torch.std_mean(embeddings @ self._directions, dim=0)
            self.widen.load_state_dict(
                {"weight": self._directions, "bias": torch.zeros(wide.width)}
            )
            upper.out_norm.load_state_dict({"weight": 1.5 * spread, "bias": centre})
            for own, known in zip(self.network.top.all_heads, teacher.top.all_heads, strict=True):
                own.load_state_dict({"weight": known.weight @ self._directions, "bias": known.bias})

    def losses(self, tokens: Tensor, lesson: Lesson) -> Tensor:
        """For each post of a batch that has no padding."""
        top, mask = self.network.top, torch.ones_like(tokens, dtype=torch.bool)
        with mixed_precision(tokens.device):
            hidden = top.hidden(self.network.trunk(tokens, mask), mask)
            embedding, widened = top.pool(hidden, mask), self.widen(hidden)
        logits = top.all_logits(embedding)
        errors = _SURE * ((logits / _SURE).tanh() - (lesson.logits / _SURE).tanh())
        drift = mse_loss(embedding, lesson.embedding @ self._directions, reduction="none").mean(1)
        token_drift = mse_loss(widened.float(), lesson.hidden, reduction="none").mean((1, 2))
        drifts = self._embedding_weight * drift + self._token_weight * token_drift
        return errors.square() @ self._output_weights + drifts

    @torch.no_grad()
    def finished(self) -> Network:
        """The network, changed to read the word table as it is stored."""
        trunk = self.network.trunk
        assert trunk.projection
        trunk.projection.weight.copy_(trunk.projection.weight @ self._whitening)
        trunk.positions -= trunk.projection(self._centre)
        trunk.words = self._words
        return self.network
