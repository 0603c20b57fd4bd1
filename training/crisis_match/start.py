"""Where the classification layer starts, before any step of training."""

import re
from dataclasses import dataclass, replace

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn.functional import normalize

_SHARPNESS, _NAME_WEIGHT, _MIN_NAME_MARGIN = 10, 0.6, 0.1


def linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0])
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer


def logistic_head(labelled: Tensor, targets: Tensor) -> nn.Linear:
    centre = labelled.mean(0)
    scale = (labelled - centre).norm(dim=1).mean()
    model = LogisticRegression(C=30, max_iter=1000)
    model.fit(((labelled - centre) / scale).numpy(), targets.argmax(1).numpy())
    weight, bias = torch.tensor(model.coef_).float() / scale, torch.tensor(model.intercept_).float()
    if len(weight) == 1:  # two classes get a single logit
        weight, bias = torch.cat([-weight, weight]) / 2, torch.cat([-bias, bias]) / 2
    return linear(weight, bias - weight @ centre)


@dataclass(frozen=True)
class Prototypes:
    """A direction for each class, around the centre of the event's posts."""

    directions: Tensor
    log_prior: Tensor
    centre: Tensor
    spread: Tensor

    @classmethod
    def from_labels(
        cls, labelled: Tensor, targets: Tensor, pool: Tensor, names: Tensor | None
    ) -> "Prototypes":
        centre = pool.mean(0)
        directions = normalize(targets.T @ normalize(labelled - centre))
        if names is not None and _names_fit(directions, names := normalize(names - centre)):
            directions = normalize(directions + _NAME_WEIGHT * names)
        spread = (pool - centre).norm(dim=1).mean().clamp(min=1e-6)
        return cls(directions, torch.zeros(len(directions)), centre, spread)

    def refined(self, pool: Tensor, rounds: int) -> "Prototypes":
        """Moves each class towards the surer half of the unlabelled posts that it claims.

        The labels keep half the say, and class sizes count by their root: with either given
        full weight, a large class takes over its neighbours."""
        points, current = normalize(pool - self.centre), self
        for _ in range(rounds):
            chances = (_SHARPNESS * points @ current.directions.T + current.log_prior).softmax(1)
            confidence, claimed = chances.max(1)
            centres = self.directions.clone()
            for index in claimed.unique():
                own = claimed == index
                centres[index] = points[own & (confidence >= confidence[own].median())].mean(0)
            directions = normalize(self.directions + normalize(centres))
            current = replace(self, directions=directions, log_prior=chances.mean(0).log() / 2)
        return current

    def head(self) -> nn.Linear:
        weight = _SHARPNESS * self.directions / self.spread
        return linear(weight, self.log_prior - weight @ self.centre)


def _names_fit(directions: Tensor, names: Tensor) -> bool:
    """Names such as "class 3" say nothing, and would only blur the prototypes."""
    similarity = names @ directions.T
    return bool(similarity.diag().mean() - similarity.mean() > _MIN_NAME_MARGIN)


def name_as_text(name: str) -> str:
    return re.sub(r"[_/-]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
